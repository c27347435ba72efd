// The value over the game, from X's side. Each point goes back to its move.

import { add, onPress, pointList } from "./svg.js";

export function drawGraph(svg, values, current, onPick) {
  const focused = [...svg.querySelectorAll(".target")].indexOf(document.activeElement);
  const step = 336 / Math.max(values.length - 1, 16);
  const at = (value, move) => [12 + move * step, 60 - 48 * (value ?? 0)];
  svg.replaceChildren();
  add(svg, "line", { class: "level", x1: 0, x2: 360, y1: 60, y2: 60 });
  add(svg, "text", { x: 8, y: 12 }, "X is winning");
  add(svg, "text", { x: 8, y: 108 }, "O is winning");
  const known = values.flatMap((value, move) => (value === null ? [] : [at(value, move)]));
  add(svg, "polyline", { class: "curve", points: pointList(known) });
  values.forEach((value, move) => {
    const [cx, cy] = at(value, move);
    const target = add(svg, "rect", {
      class: "target", x: cx - step / 2, y: 0, width: step, height: 120, tabindex: 0,
      "aria-label": `Move ${move}: ${value === null ? "not valued yet" : value.toFixed(2)}`,
    });
    onPress(target, () => onPick(move));
    if (move === focused) target.focus();
    const look = move === current ? { class: "dot current", r: 4.5 } : { class: "dot", r: 2.5 };
    add(svg, "circle", { ...look, cx, cy, opacity: value === null ? 0.3 : 1 });
  });
}
