// The games that this tab keeps in session storage, which survives a reload and is not shared by tabs.

import { addMoves, newTree, pathTo, sideToMove } from "./tree.js";

const STORAGE_KEY = "c3d";
const SAVED_FORMAT = 4;
const MOST_REPLACED = 20;

const hasMoves = ({ tree, lines, history }) => (tree?.nodes ?? lines?.[0] ?? history).length > 1;

// Each game is a state, as game.js describes it. One of an earlier format is upgraded when it is next shown.
export class SavedGames {
  latest = {}; // for each kind of game, the one that was last shown
  replaced = []; // those that another of their kind took the place of, the latest last
  shown = null; // the kind of game on screen
  served = null; // the kind that the back end was started with, when this tab last heard

  constructor() {
    try {
      const { format, ...saved } = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
      if (format === SAVED_FORMAT) Object.assign(this, saved);
      if (format >= SAVED_FORMAT) return;
      const { shelf = {}, replaced = [], ...state } = saved;
      Object.assign(this, { latest: { ...shelf, [state.game]: state }, replaced, shown: state.game });
    } catch {
      // Nothing is saved, or storage is off.
    }
  }

  save() {
    try {
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ format: SAVED_FORMAT, ...this }));
    } catch {
      // Storage is off or full. The game goes on, but a reload starts a new one.
    }
  }

  // Whether it had moves, and so was worth keeping.
  keep(state) {
    if (!state || !hasMoves(state)) return false;
    this.replaced = [...this.replaced, state].slice(-MOST_REPLACED);
    return true;
  }

  // The game that it displaces goes to the other end of the queue, so every one comes round.
  bringBack(state) {
    const displaced = this.latest[state.game];
    this.replaced = [...(displaced && hasMoves(displaced) ? [displaced] : []), ...this.replaced.filter((other) => other !== state)];
    this.latest[state.game] = state;
  }

  // `nameOf` gives the name by which the back end now knows a saved game.
  async rename(nameOf) {
    for (const state of this.replaced) state.game = await nameOf(state);
    for (const [before, state] of Object.entries(this.latest)) {
      const now = await nameOf(state);
      if (now === before) continue;
      this.keep(this.latest[now]);
      delete this.latest[before];
      this.latest[now] = Object.assign(state, { game: now });
      if (this.shown === before) this.shown = now;
    }
  }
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
function asFormat3({ history, ...state }, rules) {
  recoverFlips(history, rules.mirrors);
  history.slice(1).forEach((entry, ply) => {
    const id = state.players[sideToMove(history[ply])];
    entry.by = rules.opponents.find((each) => each.id === id)?.spec ?? id;
    if (entry.verdict) entry.verdict.remark ??= `Better was ${rules.names[entry.verdict.best]}.`;
  });
  return { ...state, lines: [history], line: 0, names: [null, null], flipChance: rules.flipChance };
}

// Format 3 had each line whole, the main one first. A move was one cell, and held its own review.
function asFormat4({ lines, line, ...state }, rules) {
  const tree = newTree(lines[0][0].position);
  tree.nodes[0].value = lines[0][0].value ?? null;
  const asMove = ({ last, flip, ...entry }) => ({ ...entry, flip, last: [last], move: [flip ? rules.mirrors[flip][last] : last] });
  const ends = lines.map((entries) => addMoves(tree, 0, entries.slice(1).map(asMove)));
  tree.main = ends[0];
  const reviews = lines.map((entries, index) => {
    const verdicts = entries.flatMap(({ verdict }) => (verdict ? [{ ...verdict, best: [verdict.best] }] : []));
    return { end: pathTo(tree, ends[index])[verdicts.length], verdicts };
  });
  const recordEnd = state.names.some(Boolean) && tree.main ? tree.main : null;
  return { ...state, tree, end: ends[line], recordEnd, undone: null, reviews: reviews.filter(({ end }) => end).reverse() };
}

export function upgraded(state, rules) {
  return state.tree ? state : asFormat4(state.history ? asFormat3(state, rules) : state, rules);
}
