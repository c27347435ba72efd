// The game in this tab: its history, whose turn it is, and asking agents to move.

import { restore, save } from "./saved.js";
import { ask } from "./server.js";

export const HUMAN = "human";
const ADVISER = "level-5";
const PACE_MS = 350; // an agent's least time for a move, so that people can follow

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const turnOf = (entry) => (entry.position.endsWith(".0") ? 0 : 1);

export class Game {
  // What is saved: { game, players: [X, O], flips, thinking, paused, history, cursor }.
  // An entry of the history is { position, last, value }, the value being for X, or null.
  state = null;
  view = null; // the server's account of the position at the cursor
  policy = null;
  hint = null;
  notice = "";
  busy = false;
  #epoch = 0; // counts changes, so that answers to earlier questions are dropped
  #asked = 0;

  constructor(page) {
    this.page = page;
  }

  get entry() { return this.state.history[this.state.cursor]; }
  get mover() { return this.state.players[turnOf(this.entry)]; }
  get canPlay() { return this.mover === HUMAN && !this.view.done && !this.busy; }
  get undoTarget() {
    const { history, cursor, players } = this.state;
    const stopsAt = (entry) => !players.includes(HUMAN) || players[turnOf(entry)] === HUMAN;
    return history.slice(0, cursor).findLastIndex(stopsAt);
  }

  async open() {
    this.options = await ask("options");
    const saved = restore();
    if (!this.options.games[saved?.game]) return this.start(this.options.game);
    this.state = saved;
    this.state.players = this.#available(saved.game, saved.players);
    return this.goTo(saved.cursor, saved.paused);
  }

  #available(game, players) {
    const ids = this.options.games[game].opponents.map((opponent) => opponent.id);
    const usual = ids[0].startsWith("level") ? "level-2" : ids[0];
    return players.map((id) => (id === HUMAN || ids.includes(id) ? id : usual));
  }

  async start(game, position = null) {
    const view = await this.#viewOf(game, position);
    if (!view) return;
    const same = this.state?.game === game;
    this.state = {
      game,
      players: this.#available(game, this.state?.players ?? [HUMAN, null]),
      flips: same ? this.state.flips : this.options.games[game].flips,
      thinking: this.state?.thinking ?? false,
      paused: false,
      history: [{ position: view.position, last: null, value: null }],
      cursor: 0,
    };
    return this.#arrive(view);
  }

  async goTo(cursor, paused, forget = false) {
    const view = await this.#viewOf(this.state.game, this.state.history[cursor].position);
    if (!view) return;
    if (forget) this.state.history.length = cursor + 1;
    Object.assign(this.state, { cursor, paused });
    return this.#arrive(view);
  }

  undo() {
    return this.goTo(this.undoTarget, !this.state.players.includes(HUMAN), true);
  }

  // Null if a later one has been asked for meanwhile. A refused position disturbs nothing.
  async #viewOf(game, position) {
    const asked = ++this.#asked;
    const view = await ask("view", { game, position });
    return asked === this.#asked ? view : null;
  }

  // A run that is still training adds checkpoints, and prunes old ones.
  async updateOptions() {
    const options = await ask("options").catch(() => null);
    if (!options?.games[this.state?.game] || JSON.stringify(options) === JSON.stringify(this.options)) return;
    this.options = options;
    const players = this.#available(this.state.game, this.state.players);
    if (String(players) === String(this.state.players)) return this.#refresh();
    this.notice = "That checkpoint has been pruned, so the run's best plays on.";
    return this.change({ players });
  }

  change(settings) {
    Object.assign(this.state, settings);
    return this.#arrive(this.view, this.notice);
  }

  // A person's cell, or null for the move of the agent whose turn it is.
  async play(cell) {
    const epoch = ++this.#epoch;
    const { game, flips, history, cursor } = this.state;
    const question = { game, flips, cell, position: this.entry.position, agent: this.mover };
    this.busy = true;
    this.#refresh();
    const [view] = await Promise.all([ask("move", question), sleep(cell === null ? PACE_MS : 0)]).finally(() => {
      if (epoch === this.#epoch) this.busy = false;
    });
    if (epoch !== this.#epoch) return;
    history[cursor].value ??= view.thought?.value ?? null;
    history.splice(cursor + 1, Infinity, { position: view.position, last: view.last, value: null });
    Object.assign(this.state, { cursor: cursor + 1, paused: false });
    const news = [view.flip && `Flip! The board was mirrored in ${view.flip.axes}.`, view.thought?.reason];
    // A flip after a person's move stays in the notice through the agent's reply.
    const earlier = cell === null && this.view.flip && this.state.players.includes(HUMAN) ? this.notice : "";
    return this.#arrive(view, news.filter(Boolean).join(" ") || earlier, view.flip);
  }

  async askHint() {
    const epoch = this.#epoch;
    const thought = await this.#think(this.entry, ADVISER);
    if (epoch !== this.#epoch) return;
    this.hint = thought.cell;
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
    const thinker = [this.mover, ...players, ADVISER].find((id) => id !== HUMAN);
    const earlier = catchUp ? history.filter((entry) => entry !== this.entry && entry.value === null) : [];
    for (const entry of [...(this.view.done ? [] : [this.entry]), ...earlier.reverse()]) {
      const thought = await this.#think(entry, thinker);
      // Agents that play by rules have no value of their own.
      entry.value = thought.value ?? entry.value ?? (await this.#think(entry, ADVISER)).value;
      if (epoch !== this.#epoch) return;
      if (entry === this.entry) this.policy = thought.policy;
      this.#refresh();
    }
  }

  #think(entry, agent) {
    return ask("think", { game: this.state.game, position: entry.position, agent });
  }

  #refresh() {
    save(this.state);
    this.page.show(this);
  }
}
