// Which game the tab shows: a new one, a saved one or an opened record, as far as the back end offers it.

import { HUMAN, THEN } from "./record.js";
import { SavedGames, upgraded } from "./saved.js";
import { ask } from "./server.js";
import { addMoves, newTree, pathTo, sideToMove } from "./tree.js";

const KEPT = "The game before this one is kept.";

// For a question to which a refusal is an answer, but an outage is not.
function nullIfRefused(error) {
  if (error.isOutage || error.isDelay) throw error;
  return null;
}

export class Tab {
  saved = new SavedGames();

  constructor(game) {
    this.game = game;
  }

  // The latest replaced game that can be played here. Another page in this tab may have left others.
  get returnable() {
    return this.saved.replaced.findLast((state) => this.#isPlayable(state));
  }

  // Take in what the back end offers: at first, and whenever that changes. With `resumes`, whatever an
  // outage cut short is taken up again.
  adopt(options, resumes = false) {
    const { game, saved } = this;
    return game.inOrder(async () => {
      if (!resumes && JSON.stringify(options) === JSON.stringify(game.options)) return false;
      const before = game.state && { name: game.state.game, rules: game.rules, players: game.state.players };
      const offered = await this.#withSavedGames(options);
      const [isNewlyServed, name] = [offered.isNamed && saved.served !== offered.game, saved.shown];
      const [served, rules] = [offered.game, name].map((each) => offered.games[each]);
      const isUntouched = saved.latest[name]?.tree?.nodes.length === 1;
      const isSameGame = before?.name === name && rules && before.rules.version === rules.version;
      let notice = "";
      if (name && !rules && offered.reviews) notice = `The server no longer offers ${before?.rules.title ?? name}. That game is kept for when it does.`;
      else if (isNewlyServed && name && name !== offered.game) notice = `The server was started with ${served.title}. ${isUntouched ? "" : "Choose it under Game."}`.trim();
      const next = !rules || (isNewlyServed && isUntouched) ? offered.game : name;

      if (isSameGame && next === name) {
        [game.options, saved.served] = [offered, offered.game];
        game.state.players = this.#availablePlayers(before.players, rules);
        const gone = before.players.find((id, side) => id !== game.state.players[side]);
        if (gone) game.page.clearError(); // it can only have been about the player that is gone
        if (gone) notice = `“${before.rules.opponents.find(({ id }) => id === gone).label}” is no longer on the server's list. ${notice}`.trim();
        return notice || resumes ? game.display(game.view, notice || game.notice) : game.page.show();
      }
      return this.#resume(next, notice, offered);
    });
  }

  // Go on with this kind of game where it was left, or else begin it.
  turnTo(name) {
    return this.game.inOrder(() => this.#resume(name));
  }

  startAgain() {
    return this.game.inOrder(() => this.#start(this.game.state.game));
  }

  bringBack() {
    return this.game.inOrder(() => {
      const [state, { latest, replaced }] = [this.returnable, this.saved];
      if (!state) return false;
      const before = { latest: { ...latest }, replaced };
      this.saved.bringBack(state);
      return this.#resume(state.game).catch((error) => {
        Object.assign(this.saved, before); // or the game on screen would no longer be saved
        throw error;
      });
    });
  }

  // A position, or a whole record if it comes from a file. It is to be looked at, so no agent moves.
  load(text, isFile) {
    const { game } = this;
    return game.inOrder(async () => {
      const read = await ask("read", { game: game.state.game, text, file: isFile });
      const options = game.options.games[read.game] ? game.options : await ask("options");
      const tree = newTree(read.start);
      const line = [tree.nodes[0], ...read.moves];
      tree.main = addMoves(tree, 0, read.moves.map((move, ply) => ({ ...move, by: read.players[sideToMove(line[ply])].name })));
      for (const { shared, moves } of read.variations) addMoves(tree, pathTo(tree, tree.main)[shared], moves);
      const view = await game.viewOf(read.game, line.at(-1).position, read.moves.length);
      const given = { tree, end: tree.main, cursor: read.moves.length, paused: true };
      if (!isFile) return this.#begin(view, given, "", options);
      const { opponents, flipChance } = options.games[read.game];
      const players = read.players.map(({ name, isPerson }) => {
        const last = name.split(THEN).at(-1);
        return isPerson ? HUMAN : opponents.find(({ id, spec }) => spec === last || id === last.toLowerCase())?.id;
      });
      const recorded = { players, names: read.players.map(({ name }) => name), recordEnd: tree.main || null };
      return this.#begin(view, { ...given, ...recorded, flips: read.flips > 0, flipChance: read.flips || flipChance }, "", options);
    });
  }

  // The back end may know a saved game by another name, or offer it only once it is asked for.
  async #withSavedGames(options) {
    await this.saved.rename(async ({ game, version }) => {
      if (options.games[game]) return game;
      if (version) return Object.keys(options.games).find((name) => options.games[name].version === version) ?? game;
      const view = await this.game.viewOf(game, null).catch(nullIfRefused);
      if (view && !options.games[view.game]) options = await ask("options");
      return view?.game ?? game;
    });
    return options;
  }

  // A game that was saved before format 4 has no version, so only a refusal shows that the rules differ.
  #isPlayable({ game, version, refusedBy }, options = this.game.options) {
    const offered = options.games[game]?.version;
    return offered !== undefined && (version === undefined ? !refusedBy || refusedBy !== offered : version === offered);
  }

  async #resume(name, notice = "", options = this.game.options) {
    const [saved, rules] = [this.saved.latest[name], options.games[name]];
    if (!saved) return this.#start(name, notice, options);
    const state = this.#isPlayable(saved, options) && upgraded(saved, rules);
    const position = state && state.tree.nodes[pathTo(state.tree, state.end)[state.cursor]].position;
    const view = state && (await this.game.viewOf(name, position, state.cursor).catch(nullIfRefused));
    if (!view) {
      saved.refusedBy = rules.version;
      const why = `The rules in ${name} have changed, so this is a new game.`;
      return this.#start(name, `${why} ${notice}`, options, "The old one can be brought back under the old rules.");
    }
    return this.#show(Object.assign(state, { version: rules.version }), view, notice, options);
  }

  async #start(name, notice = "", options = this.game.options, ifKept = KEPT) {
    const view = await this.game.viewOf(name, null);
    return this.#begin(view, { tree: newTree(view.position), end: 0, cursor: 0, paused: false }, notice, options, ifKept);
  }

  // A game takes the place of the latest one of its kind, and takes over that one's players.
  #begin(view, given, notice, options, ifKept = KEPT) {
    const { game: name } = view;
    const [old, rules] = [this.saved.latest[name], options.games[name]];
    const hasServedAgent = rules.opponents[0].id === "served";
    const usualPlayers = (this.game.state?.players ?? [HUMAN, null]).map((id) => (hasServedAgent && id !== HUMAN ? null : id));
    const { players = usualPlayers, flips = rules.flips } = old ?? {};
    const blank = { names: [null, null], recordEnd: null, undone: null, reviews: [], flipChance: rules.flipChance };
    const state = { ...blank, players, flips, thinking: false, ...given, game: name, version: rules.version };
    return this.#show(state, view, `${notice.trim()} ${this.saved.keep(old) ? ifKept : ""}`.trim(), options);
  }

  #show(state, view, notice, options) {
    const { game, saved } = this;
    state.players = this.#availablePlayers(state.players, options.games[state.game]);
    state.thinking = game.state?.thinking ?? state.thinking;
    saved.latest[state.game] = state;
    Object.assign(saved, { shown: state.game, served: options.game });
    Object.assign(game, { state, options });
    return game.display(view, notice);
  }

  #availablePlayers(players, { opponents }) {
    const ids = opponents.map(({ id }) => id);
    const usual = ids[0].startsWith("level") ? "level-2" : ids[0];
    return players.map((id) => (id === HUMAN || ids.includes(id) ? id : usual));
  }
}
