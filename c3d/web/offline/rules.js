// The rules, from the table of lines: what c3d/web/api.py answers to "view".

import { CELLS, EXPORTED, RULES, isLegal, lineCounts, range, sum } from "./exported.js";

const STONES = { X: 1, O: -1, "-": 0, ".": 0, _: 0, " ": 0 };

export function readPosition(text) {
  if (text === null) return { board: range(CELLS).fill(0), turn: 1 };
  const [, written, digit] = text.match(/^(.*?)(?:\.([01])\s*)?$/s);
  const joined = written.replace(/[/|\r\n]/g, "");
  // Spaces are cells only if that gives a whole board.
  const marks = [...(joined.length === CELLS ? joined : joined.replace(/\s/g, "")).toUpperCase()];
  const odd = marks.findIndex((mark) => !(mark in STONES));
  if (odd >= 0) throw new Error(`a position holds X, O and -, but character ${odd + 1} is '${marks[odd]}'`);
  if (marks.length !== CELLS) throw new Error(`a position of ${RULES.title} has ${CELLS} cells, but this has ${marks.length}`);
  const board = marks.map((mark) => STONES[mark]);
  if (RULES.drop && board.some((stone, cell) => stone && board[cell + RULES.drop] === 0)) {
    throw new Error(`a stone floats, but ${RULES.title} has gravity`);
  }
  const isOsTurn = digit ? digit === "1" : sum(board) > 0;
  return { board, turn: isOsTurn ? -1 : 1 };
}

export function viewOf({ board, turn }) {
  const { connect, win } = RULES.lineRules;
  const counts = lineCounts(board);
  const [x, o] = [0, 1].map((side) => counts.filter((held) => held[side] === connect).length);
  if (win === "first" && x && o) throw new Error("that position is impossible: both sides have a line");
  const done = !board.includes(0) || (win === "first" && x + o > 0);
  const legal = done ? [] : range(CELLS).filter((cell) => isLegal(board, cell));
  const lines = counts.flatMap(([xs, os], line) =>
    xs && os ? [] : [{ cells: EXPORTED.lines[line], side: Math.sign(xs - os), complete: xs + os === connect }]);
  const words = x === o ? "Draw" : `${x > o ? "X" : "O"} wins`;
  return {
    game: EXPORTED.options.game,
    position: board.map((stone) => "O-X"[stone + 1]).join("") + (turn > 0 ? ".0" : ".1"),
    board, turn, lines, done,
    moves: legal.map((cell) => [cell]),
    score: RULES.countsPoints ? [x, o] : null,
    value: done * (win === "first" ? Math.sign(x - o) : (x - o) / (Math.abs(x - o) + 1)),
    decided: lines.every((line) => line.complete),
    outcome: win === "first" ? words : `${words}, ${Math.max(x, o)} to ${Math.min(x, o)}`,
  };
}
