// The games that this tab remembers. Session storage survives a reload and is not shared by tabs.

const STORAGE_KEY = "c3d";
const SAVED_FORMAT = 3;

export function save(state, shelf, replaced) {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ format: SAVED_FORMAT, ...state, shelf, replaced }));
  } catch {
    // Storage is off or full. The game goes on, but a reload starts a new one.
  }
}

// `games` has the current one last.
export function restore() {
  try {
    const { format, shelf = {}, replaced = [], ...state } = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
    if (format <= SAVED_FORMAT) return { games: [...Object.values(shelf), state], replaced };
  } catch {
    // Nothing is saved, or storage is off.
  }
  return { games: [], replaced: [] };
}

// Format 1 did not note flips. The positions tell which mirror, if any, followed each move.
function recoverFlips(history, mirrors) {
  history.forEach((entry, ply) => {
    if (entry.flip !== undefined) return;
    const before = history[ply - 1]?.position;
    const follows = (from) =>
      [...entry.position.slice(0, -2)].every((mark, cell) => cell === entry.last || mark === before[from?.[cell] ?? cell]);
    entry.flip = !before || follows(null) ? null : Object.keys(mirrors).find((axes) => follows(mirrors[axes]));
  });
}

// Formats 1 and 2 had one line, did not note who made each move, and kept no words of a review.
export function upgraded({ history, ...state }, rules) {
  if (!history) return state;
  recoverFlips(history, rules.mirrors);
  history.slice(1).forEach((entry, ply) => {
    const id = state.players[Number(history[ply].position.at(-1))];
    entry.by = rules.opponents.find((each) => each.id === id)?.spec ?? id;
    if (entry.verdict) entry.verdict.remark ??= `Better was ${rules.moveNames[entry.verdict.best]}.`;
  });
  return { ...state, lines: [history], line: 0, names: [null, null], flipChance: rules.flipChance };
}
