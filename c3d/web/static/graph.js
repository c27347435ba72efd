// The value over the game, from X's side. Each point goes back to its move.

import { add, onPress, pointList } from "./svg.js";

// `marks` has the verdict on each position from which a review found a mistake played.
export function drawGraph(svg, values, marks, current, onPick) {
  const focused = [...svg.querySelectorAll(".target")].indexOf(document.activeElement);
  const step = 336 / Math.max(values.length - 1, 16);
  const at = (value, move) => [12 + move * step, 70 - 44 * (value ?? 0)]; // the bands above and below are for the labels
  svg.replaceChildren();
  add(svg, "line", { class: "level", x1: 0, x2: 360, y1: 70, y2: 70 });
  add(svg, "text", { x: 8, y: 9 }, "X is winning");
  add(svg, "text", { x: 8, y: 131 }, "O is winning");
  const known = values.flatMap((value, move) => (value === null ? [] : [at(value, move)]));
  add(svg, "polyline", { class: "curve", points: pointList(known) });
  values.forEach((value, move) => {
    const [cx, cy] = at(value, move);
    const target = add(svg, "rect", {
      class: "target", x: cx - step / 2, y: 0, width: step, height: 140, tabindex: 0,
      "aria-label": `${move ? `After move ${move}` : "The start"}: ${value?.toFixed(2) ?? "not valued yet"}`,
    });
    onPress(target, () => onPick(move));
    if (move === focused) target.focus();
    const look = move === current ? { class: "dot current", r: 4.5 } : { class: "dot", r: 2.5 };
    add(svg, "circle", { ...look, cx, cy, opacity: value === null ? 0.3 : 1 });
  });
  // In a long game the marks overlap, so a click goes to the one whose centre is nearest.
  const marked = marks.flatMap((mark, move) => (mark ? [move] : []));
  function pickNearest({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
    const distance = (move) => Math.hypot(at(values[move], move)[0] - x, at(values[move], move)[1] - y);
    onPick(marked.reduce((a, b) => (distance(b) < distance(a) ? b : a)));
  }
  for (const move of marked) {
    const [cx, cy] = at(values[move], move);
    const style = `mistake ${marks[move].exact ? "proved" : "estimated"}`;
    add(svg, "circle", { class: style, cx, cy, r: marks[move].deciding ? 8 : 6 }).addEventListener("click", pickNearest);
  }
}
