// A line of play is a list of entries, one for each position. This also writes one as a game record.

const RECORD_FORMAT = "1";
export const HUMAN = "human";
export const THEN = ", then "; // between those who played one side in turn

export const axisLetters = (axes) => [...axes.toLowerCase().replace(/\band\b|[\s,]/g, "")].sort().join("");
export const sideToMove = (entry) => Number(entry.position.at(-1)); // 0 for X, and 1 for O
export const markToMove = (entry) => "XO"[sideToMove(entry)];
export const entryOf = (view) => ({ position: view.position, last: view.last, flip: view.flip?.axes ?? null, value: null });
// An entry's `last` is where the stone stands after any flip.
export const playedCell = (entry, rules) => (entry.flip ? rules.mirrors[entry.flip][entry.last] : entry.last);

// The names of those who have moved for a side, in order.
export function playedBy(history, side) {
  const names = history.slice(1).filter((_, ply) => sideToMove(history[ply]) === side).flatMap(({ by }) => by.split(THEN));
  return [...new Set(names)];
}

export function writeRecord({ state, history, rules, seatName }) {
  const [x, o] = [0, 1].map((side) => (playedBy(history, side).join(THEN) || seatName(side)).replace(/[\r\n]+/g, " "));
  const moves = history.slice(1).map((entry, ply) => {
    const flip = entry.flip ? ` flip ${axisLetters(entry.flip)}` : "";
    return `${ply + 1}. ${markToMove(history[ply])} ${rules.moveNames[playedCell(entry, rules)]}${flip}`;
  });
  const header = [`format: ${RECORD_FORMAT}`, `game: ${state.game}`, `X: ${x}`, `O: ${o}`, `flips: ${state.flips * state.flipChance}`];
  return ["# A c3d game record", ...header, `start: ${history[0].position}`, "", ...moves, ""].join("\n");
}
