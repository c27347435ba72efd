// The value over the game, from X's side. Each point goes back to its move.

import { add, isPressKey, pointList } from "./svg.js";

const MARK_REACH = 9;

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
      class: "target", x: cx - step / 2, y: 0, width: step, height: 140, tabindex: 0, role: "button",
      "aria-label": `${move ? `After move ${move}` : "The start"}: ${value?.toFixed(2) ?? "not valued yet"}`,
    });
    target.addEventListener("keydown", (event) => isPressKey(event) && onPick(move));
    if (move === focused) target.focus({ preventScroll: true });
    const look = move === current ? { class: "dot current", r: 4.5 } : { class: "dot", r: 2.5 };
    add(svg, "circle", { ...look, cx, cy, opacity: value === null ? 0.3 : 1 });
  });
  const marked = marks.flatMap((mark, move) => (mark ? [move] : []));
  for (const move of marked) {
    const [cx, cy] = at(values[move], move);
    add(svg, "circle", { class: `mistake ${marks[move].exact ? "proved" : "estimated"}`, cx, cy, r: marks[move].deciding ? 8 : 6 });
  }
  // The graph is redrawn as values arrive, which may be between a press and its release. So the svg
  // takes the release, and goes to the nearest mark if that is close, or else to the nearest move.
  svg.onpointerup = ({ clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
    const distance = (move) => Math.hypot(at(values[move], move)[0] - x, at(values[move], move)[1] - y);
    const [nearest] = marked.filter((move) => distance(move) <= MARK_REACH).sort((a, b) => distance(a) - distance(b));
    onPick(nearest ?? Math.min(Math.max(Math.round((x - at(0, 0)[0]) / step), 0), values.length - 1));
  };
}
