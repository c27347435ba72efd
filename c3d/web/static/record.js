// Writing a game, with all its variations, as a game record.

import { markToMove, pathTo, sideToMove, variationsOf } from "./tree.js";

export const HUMAN = "human";
export const THEN = ", then "; // between those who played one side in turn

export const axisLetters = (axes) => [...axes.toLowerCase().replace(/\band\b|[\s,]/g, "")].sort().join("");

// The names of those who have moved for a side along a line, in order.
export function playedBy(line, side) {
  const moves = line.slice(1).filter((_, ply) => sideToMove(line[ply]) === side);
  return [...new Set(moves.flatMap(({ by }) => (by ?? HUMAN).split(THEN)))];
}

function moveLines(line, rules) {
  return line.slice(1).map(({ move, flip }, ply) => {
    const name = move.map((part) => rules.recordNames[part]).join("-");
    return `${ply + 1}. ${markToMove(line[ply])} ${name}${flip ? ` flip ${axisLetters(flip)}` : ""}`;
  });
}

export function writeRecord({ state, rules, seatName }) {
  const { tree, game, names, flips, flipChance } = state;
  const lineTo = (end) => pathTo(tree, end).map((id) => tree.nodes[id]);
  const main = lineTo(tree.main);
  const [x, o] = [0, 1].map((side) => (playedBy(main, side).join(THEN) || names[side] || seatName(side)).replace(/[\r\n]+/g, " "));
  const variations = variationsOf(tree).flatMap(({ end, branches: [first] }) => {
    const number = pathTo(tree, first).length - 1;
    return ["", `variation: from move ${number}`, ...moveLines(lineTo(end), rules).slice(number - 1)];
  });
  // Without variations it is of format 1, which earlier releases open too.
  const header = [`format: ${variations.length ? 2 : 1}`, `game: ${game}`, `X: ${x}`, `O: ${o}`, `flips: ${flips * flipChance}`];
  return ["# A c3d game record", ...header, `start: ${main[0].position}`, "", ...moveLines(main, rules), ...variations, ""].join("\n");
}
