// The game as this tab remembers it. Session storage survives a reload and is not shared by tabs.

const KEY = "c3d";
const FORMAT = 1;

export function save(state) {
  try {
    sessionStorage.setItem(KEY, JSON.stringify({ format: FORMAT, ...state }));
  } catch {
    // Storage is off or full. The game goes on, but a reload starts a new one.
  }
}

export function restore() {
  try {
    const { format, ...state } = JSON.parse(sessionStorage.getItem(KEY));
    return format === FORMAT ? state : null;
  } catch {
    return null;
  }
}
