// How to play: the rules in words, with pictures of some lines and of a flip on this game's board.

import { Board } from "./board.js";

export function describeRules({ title, shape, connect, win, gravity, wrap }) {
  const sides = shape.filter((side) => side > 1);
  if (win === "rules") return `${title}, ${sides.join("×")}. Shaded cells cannot be played.`;
  const goal = win === "first" ? `The first line of ${connect} wins` : `Most lines of ${connect} on the full board wins`;
  const ways = sides.length === 3 ? "across the layers and diagonally too" : "diagonally too";
  return [`${title}, ${sides.join("×")}`, `${goal}, ${ways}`, gravity && "Stones fall", wrap && "Lines wrap around"]
    .filter(Boolean).join(". ") + ".";
}

function drawPicture(svg, rules, stones, lines) {
  const board = rules.moveNames.map((_, cell) => stones.get(cell) ?? 0);
  new Board(svg, rules, null).show({ board, lines, landing: board.map((_, cell) => cell) }, {});
}

// `emptyView` has every line of the game.
export function drawGuide(rules, emptyView) {
  const [nx, ny, nz] = rules.shape;
  for (const element of document.querySelectorAll(".of-layers")) element.hidden = Math.min(nx, ny, nz) === 1;
  for (const element of document.querySelectorAll("#pictures, .of-lines")) element.hidden = !emptyView.lines.length;
  if (!emptyView.lines.length) return;
  const step = ({ cells }) => Math.abs(cells[1] - cells[0]);
  const standsUp = ({ cells }) => cells.every((cell) => cell >= nx * ny * (nz - 1) || cells.includes(cell + nx * ny));
  const possible = emptyView.lines.filter((line) => !rules.gravity || standsUp(line));
  const steepest = possible.reduce((a, b) => (step(b) > step(a) ? b : a));
  const apart = possible.filter(({ cells }) => !cells.some((cell) => steepest.cells.includes(cell)));
  const other = apart.findLast((line) => (step(line) === nx * ny) !== rules.gravity) ?? apart.at(-1);
  const lines = [steepest, other].filter(Boolean).map((line, i) => ({ ...line, side: 1 - 2 * i, complete: true }));
  const stones = new Map(lines.flatMap(({ cells, side }) => cells.map((cell) => [cell, side])));
  drawPicture(document.getElementById("picture-lines"), rules, stones, lines);

  const [axes, from] = Object.entries(rules.mirrors)[0] ?? [];
  document.getElementById("about-flips").hidden = !axes;
  if (!axes) return;
  document.getElementById("flip-axes").textContent = rules.mirrorWords[axes];
  const mirrored = new Map([...stones].map(([cell, side]) => [from[cell], side]));
  const mirroredLines = lines.map((line) => ({ ...line, cells: line.cells.map((cell) => from[cell]) }));
  drawPicture(document.getElementById("picture-flip"), rules, mirrored, mirroredLines);
}
