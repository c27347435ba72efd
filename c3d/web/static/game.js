// The game in this tab: its history, whose turn it is, and asking agents to move.

import { entryOf, markToMove, playedCell, readRecord } from "./record.js";
import { recoverFlips, restore, save } from "./saved.js";
import { ask } from "./server.js";

export const HUMAN = "human";
const PACE_MS = 150; // an agent's least time for a move, so that people see two moves and not one
const WATCHING_PACE_MS = 350; // the same between two agents
// A position may follow its game's spec, which always has a letter that no position has.
const GAME_AND_POSITION = /^\s*["']?(?=[xo]*[a-np-wyz])([a-z]\S*)\s+(.*?)["']?\s*$/is;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const turnOf = (entry) => "XO".indexOf(markToMove(entry));

export class Game {
  // What is saved: { game, players: [X, O], flips, thinking, paused, history, cursor }.
  // An entry of the history is { position, last, flip, value, verdict }: the value is for X, or
  // null, and the verdict is a review's on the move that led to it.
  state = null;
  shelf = {}; // the states of the other games, as they were left
  view = null; // the back end's account of the position at the cursor
  policy = null;
  hint = null;
  notice = "";
  busy = false;
  #epoch = 0; // counts changes, so that answers to earlier questions are dropped
  #asked = 0;

  constructor(page) {
    this.page = page;
  }

  get rules() { return this.options.games[this.state.game]; }
  get entry() { return this.state.history[this.state.cursor]; }
  get mover() { return this.state.players[turnOf(this.entry)]; }
  get canPlay() { return this.mover === HUMAN && !this.view.done && !this.busy; }
  get positionText() { return `${this.state.game} ${this.view.position}`; }
  // The verdict on the move that was played from here, if a review has marked it.
  get mistake() {
    const verdict = this.state.history[this.state.cursor + 1]?.verdict;
    return verdict?.marked ? verdict : null;
  }

  async open() {
    this.options = await ask("options");
    const { state, shelf } = restore();
    let current = this.options.game;
    for (const saved of [...Object.values(shelf), state].filter(Boolean)) {
      // The back end may know the game by another of its specs, or not offer it now.
      const view = await ask("view", { game: saved.game }).catch(() => null);
      this.shelf[view?.game ?? saved.game] = { ...saved, game: view?.game ?? saved.game };
      if (view && saved === state) current = view.game;
    }
    return this.turnTo(current);
  }

  // Go on with this game where it was left, or else begin it.
  async turnTo(game) {
    const state = this.shelf[game];
    if (!state) return this.start(game);
    const view = await this.#viewOf(game, state.history[state.cursor].position);
    if (!view) return;
    delete this.shelf[game];
    recoverFlips(state.history, this.options.games[view.game].mirrors);
    return this.#begin(view, state);
  }

  async start(game, position = null) {
    const view = await this.#viewOf(game, position);
    // A position that was given is to be looked at, before an agent moves on from it.
    if (view) return this.#begin(view, { history: [entryOf(view)], cursor: 0, paused: position !== null });
  }

  paste(text) {
    const [, game, position] = text.match(GAME_AND_POSITION) ?? [null, this.state.game, text];
    return this.start(game, position);
  }

  async openRecord(text) {
    const { view, history, flips, players } = await readRecord(text, this.options.games);
    const { opponents } = this.options.games[view.game];
    const idOf = (name) => opponents.find(({ spec }) => spec === name)?.id ?? name.toLowerCase();
    return this.#begin(view, { history, flips, players: players.map(idOf), cursor: history.length - 1, paused: true });
  }

  #begin(view, given) {
    const { game } = view;
    if (this.state) this.shelf[this.state.game] = this.state;
    const { players = this.state?.players ?? [HUMAN, null], flips = this.options.games[game].flips } = this.shelf[game] ?? {};
    delete this.shelf[game];
    this.state = { players, flips, thinking: this.state?.thinking ?? false, ...given, game };
    this.state.players = this.#availablePlayers();
    return this.#arrive(view);
  }

  #availablePlayers() {
    const ids = this.rules.opponents.map((opponent) => opponent.id);
    const usual = ids[0].startsWith("level") ? "level-2" : ids[0];
    return this.state.players.map((id) => (id === HUMAN || ids.includes(id) ? id : usual));
  }

  async goTo(cursor, paused, forget = false) {
    const view = await this.#viewOf(this.state.game, this.state.history[cursor].position);
    if (!view) return;
    if (forget) this.state.history.length = cursor + 1;
    Object.assign(this.state, { cursor, paused });
    return this.#arrive(view);
  }

  // Back to a person's last turn, or else to the start. If that is an agent's turn, it waits.
  undo() {
    const { history, cursor, players } = this.state;
    const isPersons = (entry) => players[turnOf(entry)] === HUMAN;
    const target = players.includes(HUMAN) ? Math.max(history.slice(0, cursor).findLastIndex(isPersons), 0) : cursor - 1;
    return this.goTo(target, !isPersons(history[target]), true);
  }

  // Null if a later one has been asked for meanwhile. A refused position disturbs nothing.
  async #viewOf(game, position) {
    const asked = ++this.#asked;
    const view = await ask("view", { game, position });
    return asked === this.#asked ? view : null;
  }

  // With `resumes`, whatever an outage cut short is taken up again.
  async updateOptions(options, resumes) {
    if (!resumes && JSON.stringify(options) === JSON.stringify(this.options)) return;
    const [before, known] = [this.state.players, this.rules.opponents];
    if (!options.games[this.state.game]) {
      this.options = { ...options, games: { ...options.games, [this.state.game]: this.rules } };
      return this.turnTo(options.game);
    }
    this.options = options;
    const players = this.#availablePlayers();
    const side = players.findIndex((id, i) => id !== before[i]);
    if (side < 0) return resumes ? this.change({}) : this.#refresh();
    const labelOf = (opponents, id) => opponents.find((each) => each.id === id).label;
    const [gone, next] = [labelOf(known, before[side]), labelOf(this.rules.opponents, players[side])];
    this.state.players = players;
    return this.#arrive(this.view, `“${gone}” is no longer on the server's list, so “${next}” plays on.`);
  }

  change(settings) {
    Object.assign(this.state, settings);
    return this.#arrive(this.view, this.notice);
  }

  // A person's cell, or null for the move of the agent whose turn it is.
  async play(cell) {
    const epoch = ++this.#epoch;
    const { game, flips, history, cursor, players } = this.state;
    const question = { game, flips, cell, position: this.entry.position, agent: this.mover };
    const pace = players.includes(HUMAN) ? PACE_MS : WATCHING_PACE_MS;
    this.busy = true;
    this.#refresh();
    const [view] = await Promise.all([ask("move", question), sleep(cell === null ? pace : 0)]).finally(() => {
      if (epoch === this.#epoch) this.busy = false;
    });
    if (epoch !== this.#epoch) return;
    history[cursor].value ??= view.thought?.value ?? null;
    history.splice(cursor + 1, Infinity, entryOf(view));
    Object.assign(this.state, { cursor: cursor + 1, paused: false });
    const reason = view.thought?.reason;
    return this.#arrive(view, reason ? `Its plan: ${reason}.` : "", view.flip);
  }

  async askHint() {
    const epoch = this.#epoch;
    const thought = await this.#think(this.entry, this.options.adviser);
    if (epoch !== this.#epoch) return;
    this.hint = thought.cell;
    this.#refresh();
  }

  async review() {
    const [start, ...entries] = this.state.history;
    const moves = entries.map((entry) => [playedCell(entry, this.rules), entry.flip]);
    const { verdicts } = await ask("review", { game: this.state.game, position: start.position, moves });
    entries.forEach((entry, ply) => {
      const verdict = verdicts[ply];
      const moverSide = 1 - 2 * turnOf(entries[ply - 1] ?? start);
      Object.assign(entry, { verdict, value: moverSide * verdict.value });
      if (ply === 0) start.value = moverSide * (verdict.value + verdict.loss);
    });
    if (!verdicts.some(({ marked }) => marked)) this.notice = "The review found no mistake.";
    this.#refresh();
  }

  async #arrive(view, notice = "", flip = null) {
    const epoch = ++this.#epoch;
    Object.assign(this, { view, notice, policy: null, hint: null, busy: Boolean(flip) });
    if (view.done) this.entry.value = view.value;
    this.#refresh();
    if (flip) {
      await this.page.animateFlip(flip.from);
      if (epoch !== this.#epoch) return;
      this.busy = false;
      this.#refresh();
    }
    const agentMoves = this.mover !== HUMAN && !view.done && !this.state.paused;
    if (this.state.thinking) await this.#showThinking(epoch, !agentMoves);
    if (agentMoves && epoch === this.#epoch) return this.play(null);
  }

  // The current position first; then, if nobody is waiting, any earlier one without a value.
  async #showThinking(epoch, catchUp) {
    const { players, history } = this.state;
    const thinker = [this.mover, ...players, this.options.adviser].find((id) => id !== HUMAN);
    const earlier = catchUp ? history.filter((entry) => entry !== this.entry && entry.value === null) : [];
    for (const entry of [...(this.view.done ? [] : [this.entry]), ...earlier.reverse()]) {
      const thought = await this.#think(entry, thinker);
      // Agents that play by rules have no value of their own.
      if (!entry.verdict) entry.value = thought.value ?? entry.value ?? (await this.#think(entry, this.options.adviser)).value;
      if (epoch !== this.#epoch) return;
      if (entry === this.entry) this.policy = thought.policy;
      this.#refresh();
    }
  }

  #think(entry, agent) {
    return ask("think", { game: this.state.game, position: entry.position, agent });
  }

  #refresh() {
    save(this.state, this.shelf);
    this.page.show(this);
  }
}
