// How to play: the rules in words, with pictures of some lines and of a flip on this game's board.

import { Board } from "./board.js";
import { $, make } from "./dom.js";
import { ask } from "./server.js";

// As paragraphs. Those of a rules file are its docstring's.
function rulesInWords({ title, shape, lineRules, description }) {
  if (!lineRules) return description.split(/\n\s*\n/);
  const { connect, win, gravity, wrap } = lineRules;
  const sides = shape.filter((side) => side > 1);
  const goal = win === "first" ? `The first line of ${connect} wins` : `Most lines of ${connect} on the full board wins`;
  const ways = sides.length === 3 ? "across the layers and diagonally too" : "diagonally too";
  const sentences = [`${title}, ${sides.join("×")}`, `${goal}, ${ways}`, gravity && "Stones fall", wrap && "Lines wrap around"];
  return [`${sentences.filter(Boolean).join(". ")}.`];
}

function drawPicture(svg, rules, stones, lines) {
  const board = rules.cellNames.map((_, cell) => stones.get(cell) ?? 0);
  new Board(svg, rules, null).show({ board, lines, moves: [] }, {});
}

let describedGame = null;

export async function showGuide(rules, options) {
  const [summary, ...details] = rulesInWords(rules);
  $("rules").textContent = summary;
  $("more-rules").replaceChildren(...details.map((text) => make("p", text)));
  const applies = {
    "of-layers": Math.min(...rules.shape) > 1,
    "of-lines": rules.lineRules,
    "of-parts": rules.parts > 1,
    "of-lit-cells": rules.lightsMoves,
    "of-edges": rules.edges.length,
    "of-exported": !options.reviews,
  };
  for (const [name, isShown] of Object.entries(applies)) document.querySelectorAll(`.${name}`).forEach((each) => (each.hidden = !isShown));
  describedGame = rules.game;
  const emptyView = rules.lineRules && (await ask("view", { game: rules.game }));
  if (emptyView && describedGame === rules.game) drawPictures(rules, emptyView);
}

// `emptyView` has every line of the game.
function drawPictures(rules, emptyView) {
  const [[nx, ny, nz], { gravity }] = [rules.shape, rules.lineRules];
  const step = ({ cells }) => Math.abs(cells[1] - cells[0]);
  const standsUp = ({ cells }) => cells.every((cell) => cell >= nx * ny * (nz - 1) || cells.includes(cell + nx * ny));
  const possible = emptyView.lines.filter((line) => !gravity || standsUp(line));
  const steepest = possible.reduce((a, b) => (step(b) > step(a) ? b : a));
  const apart = possible.filter(({ cells }) => !cells.some((cell) => steepest.cells.includes(cell)));
  const other = apart.findLast((line) => (step(line) === nx * ny) !== gravity) ?? apart.at(-1);
  const lines = [steepest, other].filter(Boolean).map((line, i) => ({ ...line, side: 1 - 2 * i, complete: true }));
  const stones = new Map(lines.flatMap(({ cells, side }) => cells.map((cell) => [cell, side])));
  drawPicture($("picture-lines"), rules, stones, lines);

  const [axes, from] = Object.entries(rules.mirrors)[0] ?? [];
  $("about-flips").hidden = !axes;
  if (!axes) return;
  $("flip-axes").textContent = rules.mirrorWords[axes];
  const mirrored = new Map([...stones].map(([cell, side]) => [from[cell], side]));
  const mirroredLines = lines.map((line) => ({ ...line, cells: line.cells.map((cell) => from[cell]) }));
  drawPicture($("picture-flip"), rules, mirrored, mirroredLines);
}
