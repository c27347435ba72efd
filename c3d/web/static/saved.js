// The games that this tab remembers. Session storage survives a reload and is not shared by tabs.

const STORAGE_KEY = "c3d";
const SAVED_FORMAT = 2;

export function save(state, shelf) {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ format: SAVED_FORMAT, ...state, shelf }));
  } catch {
    // Storage is off or full. The game goes on, but a reload starts a new one.
  }
}

export function restore() {
  try {
    const { format, shelf = {}, ...state } = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
    if (format <= SAVED_FORMAT) return { state, shelf };
  } catch {
    // Nothing is saved, or storage is off.
  }
  return { state: null, shelf: {} };
}

// Format 1 did not note flips. The positions tell which mirror, if any, followed each move.
export function recoverFlips(history, mirrors) {
  history.forEach((entry, ply) => {
    if (entry.flip !== undefined) return;
    const before = history[ply - 1]?.position;
    const follows = (from) =>
      [...entry.position.slice(0, -2)].every((mark, cell) => cell === entry.last || mark === before[from?.[cell] ?? cell]);
    entry.flip = !before || follows(null) ? null : Object.keys(mirrors).find((axes) => follows(mirrors[axes]));
  });
}
