// What c3d export put into this file: the game's tables, and the network.

export const EXPORTED = JSON.parse(document.getElementById("exported").textContent);
export const RULES = EXPORTED.options.games[EXPORTED.options.game];
export const CELLS = RULES.cells;

export const range = (count) => Array.from({ length: count }, (_, i) => i);
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

// For each line, how many stones in it are 1, and how many are -1.
export function lineCounts(board) {
  const count = (cells, side) => cells.filter((cell) => board[cell] === side).length;
  return EXPORTED.lines.map((cells) => [count(cells, 1), count(cells, -1)]);
}

export const isLegal = (board, cell) => !board[cell] && (!RULES.drop || board[cell + RULES.drop] !== 0);
