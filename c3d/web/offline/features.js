// What networks are told about a board, as in c3d/nets/features.py.

import { CELLS, EXPORTED, RULES, lineCounts, range, sum } from "./exported.js";

export const { CLOSED, DEPTHS, IN_PLAY_STONES, LINE_KINDS, MOST_DEPTH, MOST_LACKING, MOST_OVERLAPPING } = EXPORTED.constants;
export const LINES_THROUGH = range(CELLS).map(() => []);
EXPORTED.lines.forEach((cells, line) => cells.forEach((cell) => LINES_THROUGH[cell].push(line)));

// The cell's overlaps: one for each side and direction in which it has an open line with stones.
export function overlapsAt(cell, kinds) {
  const groups = new Map();
  for (const line of LINES_THROUGH[cell].filter((each) => kinds[each] < 2 * MOST_LACKING)) {
    const key = 2 * EXPORTED.directions[line] + Math.floor(kinds[line] / MOST_LACKING);
    groups.set(key, [...(groups.get(key) ?? []), kinds[line]]);
  }
  return [...groups.values()].map((parallel) => {
    const fullest = Math.min(...parallel);
    const overlapping = parallel.filter((kind) => kind === fullest).length;
    return fullest * MOST_OVERLAPPING + Math.min(overlapping, MOST_OVERLAPPING) - 1;
  });
}

export function featuresOf(board) {
  const { connect } = RULES.lineRules;
  const counts = lineCounts(board);
  const kinds = counts.map(([own, other]) => {
    if ((own && other) || own + other === connect) return CLOSED;
    const owner = own ? 0 : other ? 1 : 2;
    return owner * MOST_LACKING + Math.min(connect - own - other, MOST_LACKING) - 1;
  });
  const lead = sum(counts.map(([own, other]) => (own === connect) - (other === connect)));
  const empties = board.filter((stone) => !stone).length;
  const depthOf = (cell) => (RULES.drop && board[cell + RULES.drop] === 0 ? 1 + depthOf(cell + RULES.drop) : 0);
  return {
    kinds, empties,
    stones: counts.map(sum),
    summary: [lead / 2, empties / CELLS, empties % 2],
    depths: range(CELLS).map((cell) => Math.min(depthOf(cell), MOST_DEPTH)),
    // The open lines of each kind through a cell.
    planesAt: (cell) => range(LINE_KINDS).map((kind) => LINES_THROUGH[cell].filter((line) => kinds[line] === kind).length),
  };
}
