// The game in this tab: its lines of play, whose turn it is, and asking agents to move.

import { HUMAN, THEN, entryOf, playedCell, sideToMove } from "./record.js";
import { restore, save, upgraded } from "./saved.js";
import { ask } from "./server.js";

const PACE_MS = 150; // an agent's least time for a move, so that people see two moves and not one
const WATCHING_PACE_MS = 350; // the same between two agents
const PROGRESS_MS = 400;
const MOST_REPLACED = 20;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const hasMoves = (state) => (state.lines?.[0] ?? state.history).length > 1;

export class Game {
  // What is saved: { game, players: [X, O], names, flips, flipChance, thinking, paused, lines, line, cursor }.
  // `players` play on, and `names` are what a record called them, if it did. The first of the
  // `lines` is the game as played, and the others are variations.
  // An entry of a line is { position, last, flip, by, value, verdict }: the value is for X, or null,
  // and `by` and the verdict are the maker and a review of the move that led to it.
  state = null;
  shelf = {}; // the states of the other kinds of game, as they were left
  replaced = []; // those that another took the place of, the latest last
  view = null; // the back end's account of the position at the cursor
  policy = null;
  leading = null; // the leading moves there, once the line is reviewed
  hint = null;
  notice = "";
  busy = false;
  failed = false; // the agent's move did not come
  #epoch = 0; // counts changes, so that answers to earlier questions are dropped
  #asked = 0;

  constructor(page) {
    this.page = page;
  }

  get rules() { return this.options.games[this.state.game]; }
  get history() { return this.state.lines[this.state.line]; }
  get entry() { return this.history[this.state.cursor]; }
  get mover() { return this.state.players[sideToMove(this.entry)]; }
  get canPlay() { return this.mover === HUMAN && !this.view.done && !this.busy; }
  get positionText() { return `${this.state.game} ${this.view.position}`; }
  get isReviewed() { return this.history.some(({ verdict }) => verdict); }
  // The verdict on the move that was played from here, if a review has marked it.
  get mistake() {
    const verdict = this.history[this.state.cursor + 1]?.verdict;
    return verdict?.marked ? verdict : null;
  }

  // Who plays on for a side, as a record would say it.
  seatName = (side) => {
    const id = this.state.players[side];
    return this.state.names[side] ?? this.rules.opponents.find((each) => each.id === id)?.spec ?? id;
  };

  async open() {
    const { games, replaced } = restore();
    let current = null;
    for (const saved of games) {
      // The back end may know the game by another of its specs, or not offer it now.
      current = (await ask("view", { game: saved.game }).catch(() => null))?.game;
      this.shelf[current ?? saved.game] = { ...saved, game: current ?? saved.game };
    }
    this.replaced = replaced;
    this.options = await ask("options");
    return this.turnTo(current ?? this.options.game);
  }

  // Go on with this kind of game where it was left, or else begin it.
  async turnTo(game) {
    if (!this.shelf[game]) return this.start(game);
    const state = upgraded(this.shelf[game], this.options.games[game]);
    const view = await this.#viewOf(game, state.lines[state.line][state.cursor].position);
    if (!view) return;
    delete this.shelf[game];
    return this.#begin(view, state);
  }

  async start(game) {
    const view = await this.#viewOf(game, null);
    if (view) return this.#begin(view, { lines: [[entryOf(view)]], cursor: 0, paused: false });
  }

  // A position, or a whole record if it comes from a file. It is to be looked at, so no agent moves.
  async load(text, isFile) {
    const { game, history, players, flips } = await ask("read", { game: this.state.game, text, file: isFile });
    if (!this.options.games[game]) this.options = await ask("options");
    const view = await this.#viewOf(game, history.at(-1).position);
    if (!view) return;
    const line = history.map((entry, ply) => ({ ...entry, value: null, by: ply && players[sideToMove(history[ply - 1])].name }));
    const given = { lines: [line], cursor: line.length - 1, paused: true };
    if (!isFile) return this.#begin(view, given);
    const { opponents, flipChance } = this.options.games[game];
    const seats = players.map(({ name, isPerson }) => {
      const last = name.split(THEN).at(-1);
      if (isPerson) return { id: HUMAN, name: last };
      return { id: opponents.find(({ id, spec }) => spec === last || id === last.toLowerCase())?.id, name: null };
    });
    const [ids, names] = [seats.map(({ id }) => id), seats.map(({ name }) => name)];
    return this.#begin(view, { ...given, players: ids, names, flips: flips > 0, flipChance: flips || flipChance });
  }

  // The game that it displaces goes to the other end of the queue, so every one comes round.
  async bringBack() {
    const saved = this.replaced.at(-1);
    const view = await this.#viewOf(saved.game, null);
    if (!view) return;
    this.replaced.pop();
    const displaced = this.state.game === view.game ? this.state : this.shelf[view.game];
    if (displaced && hasMoves(displaced)) this.replaced.unshift(displaced);
    if (displaced === this.state) this.state = null;
    this.shelf[view.game] = { ...saved, game: view.game };
    return this.turnTo(view.game);
  }

  #begin(view, given) {
    const { game } = view;
    if (this.state) this.shelf[this.state.game] = this.state;
    const { flips: flipsAtFirst, flipChance } = this.options.games[game];
    const old = this.shelf[game];
    const { players = this.state?.players ?? [HUMAN, null], flips = flipsAtFirst } = old ?? {};
    delete this.shelf[game];
    const isKept = old && hasMoves(old);
    if (isKept) this.replaced = [...this.replaced, old].slice(-MOST_REPLACED);
    const thinking = this.state?.thinking ?? false;
    this.state = { players, names: [null, null], flips, flipChance, thinking, line: 0, ...given, game };
    this.state.players = this.#availablePlayers();
    return this.#arrive(view, isKept ? "The game before this one is kept." : "");
  }

  #availablePlayers() {
    const ids = this.rules.opponents.map((opponent) => opponent.id);
    const usual = ids[0].startsWith("level") ? "level-2" : ids[0];
    return this.state.players.map((id) => (id === HUMAN || ids.includes(id) ? id : usual));
  }

  // An agent whose turn it is there waits, unless that is the end of the line.
  async goTo(cursor, line = this.state.line) {
    const [state, history] = [this.state, this.state.lines[line]];
    if (!history[cursor]) return;
    this.#epoch++; // no move that is on its way may land meanwhile
    const view = await this.#viewOf(state.game, history[cursor].position);
    if (!view) return;
    const undone = line === state.line ? history.slice(cursor + 1, state.cursor + 1).filter(({ flip }) => flip) : [];
    const turns = undone.toReversed().map(({ flip }) => this.rules.mirrorWords[flip]).join(", then ");
    Object.assign(state, { line, cursor, paused: cursor < history.length - 1 || state.paused });
    return this.#arrive(view, turns && `The board is mirrored back, ${turns}.`);
  }

  // Back to a person's last turn, or else to the start. The moves after it stay in the line.
  undo() {
    const { cursor, players } = this.state;
    const isPersons = (entry) => players[sideToMove(entry)] === HUMAN;
    const target = players.includes(HUMAN) ? this.history.slice(0, cursor).findLastIndex(isPersons) : cursor - 1;
    return this.goTo(Math.max(target, 0));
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
    this.state.players = players;
    this.page.clearError(); // it can only have been about the player that is gone
    return this.#arrive(this.view, `“${known.find(({ id }) => id === before[side]).label}” is no longer on the server's list.`);
  }

  change(settings) {
    Object.assign(this.state, settings);
    return this.#arrive(this.view, this.notice);
  }

  // A person's cell, or null for the move of the agent whose turn it is.
  async play(cell) {
    const epoch = ++this.#epoch;
    const { game, flips, flipChance, players } = this.state;
    const question = { game, flips, chance: flipChance, cell, position: this.entry.position, agent: this.mover };
    const pace = players.includes(HUMAN) ? PACE_MS : WATCHING_PACE_MS;
    Object.assign(this, { busy: true, failed: false });
    this.#refresh();
    const [view] = await Promise.all([ask("move", question), sleep(cell === null ? pace : 0)]).catch((error) => {
      if (epoch === this.#epoch) Object.assign(this, { busy: false, failed: cell === null });
      throw error;
    });
    if (epoch !== this.#epoch) return;
    this.entry.value ??= view.thought?.value ?? null;
    this.#extend({ ...entryOf(view), by: this.seatName(sideToMove(this.entry)) });
    const reason = view.thought?.reason;
    return this.#arrive(view, reason ? `Its plan: ${reason}.` : "", view.flip);
  }

  // A move that leaves the line begins a variation, so nothing is ever written over.
  #extend(entry) {
    const { state, history } = this;
    const next = history[state.cursor + 1];
    if (!next) history.push(entry);
    else if (next.position !== entry.position) {
      state.line = state.lines.push([...structuredClone(history.slice(0, state.cursor + 1)), entry]) - 1;
    }
    Object.assign(state, { cursor: state.cursor + 1, paused: false });
  }

  async askHint() {
    const epoch = this.#epoch;
    const thought = await this.#think(this.entry, this.options.adviser);
    if (epoch !== this.#epoch) return;
    this.hint = thought.cell;
    this.#refresh();
  }

  // Its verdicts go to the line that was asked about, whatever is shown by then. `onProgress` gets a share.
  async review(onProgress) {
    const [history, game, id] = [this.history, this.state.game, String(Math.random())];
    const [start, ...entries] = history;
    const moves = entries.map((entry) => [playedCell(entry, this.rules), entry.flip]);
    const watch = setInterval(() => ask("progress", { game, id }).then(({ share }) => onProgress(share), () => {}), PROGRESS_MS);
    const { verdicts } = await ask("review", { game, position: start.position, moves, id }).finally(() => clearInterval(watch));
    entries.forEach((entry, ply) => {
      const [verdict, moverSide] = [verdicts[ply], 1 - 2 * sideToMove(history[ply])];
      Object.assign(entry, { verdict, value: moverSide * verdict.value });
      if (ply === 0) start.value = moverSide * (verdict.value + verdict.loss);
    });
    if (history === this.history && !verdicts.some(({ marked }) => marked)) this.notice = "The review found no mistake.";
    this.#refresh();
    return history === this.history;
  }

  async #arrive(view, notice = "", flip = null) {
    const epoch = ++this.#epoch;
    Object.assign(this, { view, notice, policy: null, leading: null, hint: null, failed: false, busy: Boolean(flip) });
    if (view.done) this.entry.value = view.value;
    this.#refresh();
    if (flip) {
      await this.page.animateFlip(flip.from);
      if (epoch !== this.#epoch) return;
      this.busy = false;
      this.#refresh();
    }
    const agentMoves = this.mover !== HUMAN && !view.done && !this.state.paused;
    if (this.isReviewed && this.options.reviews && !agentMoves && !view.done) await this.#showLeading(epoch);
    if (this.state.thinking && epoch === this.#epoch) await this.#showThinking(epoch, !agentMoves);
    if (agentMoves && epoch === this.#epoch) return this.play(null);
  }

  async #showLeading(epoch) {
    const { moves } = await ask("analyze", { game: this.state.game, position: this.entry.position });
    if (epoch !== this.#epoch) return;
    this.leading = moves;
    this.#refresh();
  }

  // The current position first; then, if nobody is waiting, any earlier one without a value.
  async #showThinking(epoch, catchUp) {
    const thinker = [this.mover, ...this.state.players, this.options.adviser].find((id) => id !== HUMAN);
    const others = catchUp ? this.history.filter((entry) => entry !== this.entry && entry.value === null) : [];
    for (const entry of [...(this.view.done ? [] : [this.entry]), ...others.reverse()]) {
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
    save(this.state, this.shelf, this.replaced);
    this.page.show(this);
  }
}
