// The game on screen: playing moves, going through its lines, and asking for their values.

import { HUMAN } from "./record.js";
import { ask } from "./server.js";
import { addMove, childrenOf, deleteFrom, endOfLine, isSameMove, pathTo, sideToMove } from "./tree.js";
import { netFlipText } from "./words.js";

// An agent's least time for a move, so that people see each one: in reply, against an agent, and after its own.
const [REPLY_MS, WATCHED_MS, REPEATED_MS] = [150, 350, 700];
const PROGRESS_MS = 400;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Game {
  // What is saved:
  //   game, version        its name, and for a rules file a hash of the rules
  //   tree                 see tree.js
  //   end, cursor          the id of the last node of the line on screen, and how many of its moves are shown
  //   recordEnd            the id at which an opened record ended, or null
  //   undone               where the main line ended before Undo, for Forward to return to, or null
  //   reviews              each as { end, verdicts }, the latest last
  //   players, names       who plays on as X and O, and what an opened record called them
  //   flips, flipChance, thinking, paused
  state = null;
  options = null; // the games and opponents that the back end offers
  view = null; // the back end's account of the position at the cursor
  chosen = []; // the first parts of a person's move
  analysis = null; // of that position: { moves, value, source }
  hint = null;
  notice = "";
  busy = false;
  failed = false; // the agent's move did not come
  #epoch = 0; // counts changes, so that answers to earlier questions are dropped
  #lastStep = Promise.resolve();
  #lastAnalysis = Promise.resolve();

  // `page` has show(), and animateFlip(from).
  constructor(page) {
    this.page = page;
  }

  get rules() { return this.options.games[this.state.game]; }
  get path() { return pathTo(this.state.tree, this.state.end); }
  get line() { return this.path.map((id) => this.state.tree.nodes[id]); }
  get node() { return this.line[this.state.cursor]; }
  get mover() { return this.state.players[sideToMove(this.node)]; }
  get positionText() { return `${this.state.game} ${this.view.position}`; }
  get isReviewed() { return this.state.reviews.length > 0; }
  // After a review they are shown while the game is looked through, but not while it is played on.
  get showsLeadingMoves() { return this.state.thinking || (this.isReviewed && this.state.paused && this.options.reviews); }
  get isInVariation() { return !this.#isOnMainLine(this.path[this.state.cursor]); }
  get canGoForward() { return this.state.cursor < this.path.length - 1 || this.#redone() !== undefined; }
  // While an agent waits, a person may move in its place.
  get canPlay() { return (this.mover === HUMAN || this.state.paused) && !this.view.done && !this.busy; }

  // The legal moves that begin with the chosen parts, less those parts.
  get restsOfMoves() {
    const { chosen } = this;
    return this.view.moves.filter((move) => chosen.every((part, index) => move[index] === part)).map((move) => move.slice(chosen.length));
  }

  // For each move of the line, its verdict in the review that shares most of the line.
  get verdicts() {
    const { path, state: { tree, reviews } } = this;
    const shared = reviews.map(({ end, verdicts }) => {
      const reviewed = pathTo(tree, end);
      return verdicts.filter((_, ply) => reviewed[ply + 1] === path[ply + 1]);
    });
    return shared.reduce((most, each) => (each.length >= most.length ? each : most), []);
  }

  // Who plays on for a side, as a record would say it.
  seatName = (side) => {
    const id = this.state.players[side];
    return this.rules.opponents.find((each) => each.id === id)?.spec ?? id;
  };

  // Run a step that changes what is shown, which it does by calling `display`. Steps wait for each
  // other, so that the second click of a double click starts from where the first has led.
  async inOrder(step) {
    const finished = this.#lastStep.then(async () => {
      const before = this.#epoch;
      return (await step()) && before !== this.#epoch && this.#epoch;
    });
    this.#lastStep = finished.catch(() => {});
    const epoch = await finished;
    if (epoch) await this.#proceed(epoch);
  }

  display(view, notice = "") {
    this.#epoch++;
    Object.assign(this, { view, notice, chosen: [], analysis: null, hint: null, failed: false, busy: false });
    if (view.done) this.node.value = view.value;
    this.page.show();
    return true;
  }

  change(settings) {
    return this.inOrder(() => Object.assign(this.state, settings) && this.display(this.view, this.notice));
  }

  // -- Going through the lines

  goToPly(ply) {
    return this.inOrder(() => this.#goTo(this.path[ply]));
  }

  goToLine(end) {
    return this.inOrder(() => this.state.tree.nodes[end] && this.#goTo(end, () => ({ end, paused: end !== this.state.tree.main || this.state.paused })));
  }

  back() {
    return this.inOrder(() => this.#goTo(this.path[this.state.cursor - 1]));
  }

  forward() {
    return this.inOrder(() => {
      const [next, redone, { state }] = [this.path[this.state.cursor + 1], this.#redone(), this];
      if (next !== undefined) return this.#goTo(next);
      return this.#goTo(redone, () => {
        state.tree.main = redone;
        return { end: redone, paused: true };
      });
    });
  }

  // Back to a person's last turn, or with no person by one move. On the main line, that then ends
  // there, and the moves that were taken back stay as a variation.
  undo() {
    return this.inOrder(() => {
      const { state, path, line } = this;
      if (!state.cursor) return false;
      const isPersons = (node) => state.players[sideToMove(node)] === HUMAN;
      const ply = state.players.includes(HUMAN) ? Math.max(line.slice(0, state.cursor).findLastIndex(isPersons), 0) : state.cursor - 1;
      if (state.end !== state.tree.main) return this.#goTo(path[ply]);
      return this.#goTo(path[ply], () => {
        const undone = this.#redone() === undefined ? state.tree.main : state.undone;
        state.tree.main = path[ply];
        return { end: path[ply], undone, paused: !isPersons(line[ply]) };
      });
    });
  }

  makeMainLine() {
    return this.inOrder(() => {
      this.state.tree.main = this.state.end;
      this.state.undone = null;
      return this.display(this.view, "This is now the main line.");
    });
  }

  // `first` is the id of its first move. `keep` is given a copy of the game as it was.
  deleteVariation(first, keep) {
    return this.inOrder(() => {
      const { state, path } = this;
      const { tree } = state;
      if (!tree.nodes[first] || this.#isOnMainLine(first)) return false;
      const target = path.slice(0, state.cursor + 1).includes(first) ? tree.nodes[first].parent : path[state.cursor];
      return this.#goTo(target, () => {
        keep(structuredClone(state));
        deleteFrom(tree, first);
        const [undone, end] = [state.undone, state.end].map((id) => (tree.nodes[id] ? id : null));
        return { end: end ?? endOfLine(tree, target), undone, reviews: state.reviews.filter((review) => tree.nodes[review.end]) };
      }, "The variation is deleted. Bring back restores it.");
    });
  }

  // `alter` gives further settings, once the back end has answered. An agent waits in the middle of a line.
  async #goTo(id, alter = () => ({}), notice = "") {
    if (id === undefined) return false;
    const { state, rules } = this;
    const cursor = pathTo(state.tree, id).length - 1;
    const view = await this.viewOf(state.game, state.tree.nodes[id].position, cursor);
    const before = this.line.slice(0, state.cursor + 1);
    // An agent's move may have landed meanwhile, and put another line on screen.
    const settings = { end: this.path.includes(id) ? state.end : endOfLine(state.tree, id), ...alter() };
    Object.assign(state, { cursor, paused: id !== settings.end || state.paused }, settings);
    return this.display(view, `${notice} ${netFlipText(rules, before, this.line.slice(0, state.cursor + 1))}`.trim());
  }

  // `ply` counts the moves that led to the position, since an endless game is drawn.
  viewOf(game, position, ply = 0) {
    return ask("view", { game, position, ply });
  }

  #isOnMainLine(id) {
    return pathTo(this.state.tree, this.state.tree.main).includes(id);
  }

  // The id of the first move that Undo took back, while nothing else has been played in its place.
  #redone() {
    const { tree, undone, end } = this.state;
    const path = undone !== null && end === tree.main ? pathTo(tree, undone) : [];
    return path.includes(end) ? path[path.indexOf(end) + 1] : undefined;
  }

  // -- Playing

  // A click on a cell or a button. One that cannot continue the move begins another, or cancels it.
  choose(part) {
    if (!this.canPlay) return;
    const continues = () => this.restsOfMoves.some(([next]) => next === part);
    if (!continues()) {
      const wasChosen = this.chosen.includes(part);
      this.chosen = [];
      if (wasChosen || !continues()) return this.page.show();
    }
    this.chosen = [...this.chosen, part];
    return this.restsOfMoves.every((rest) => !rest.length) ? this.play(this.chosen) : this.page.show();
  }

  cancel() {
    this.chosen = [];
    this.page.show();
  }

  // A person's move, or null for that of the agent whose turn it is.
  async play(move) {
    const epoch = ++this.#epoch;
    const { state, node, mover, line } = this;
    const { game, tree, flips, flipChance, players, cursor } = state;
    const isRepeated = cursor > 0 && sideToMove(line[cursor - 1]) === sideToMove(node);
    const pace = move ? 0 : isRepeated ? REPEATED_MS : players.includes(HUMAN) ? REPLY_MS : WATCHED_MS;
    const parent = this.path[cursor];
    Object.assign(this, { busy: true, failed: false });
    this.page.show();
    let answer, known;
    try {
      const question = { game, position: node.position, ply: cursor, move, agent: mover, chance: flips * flipChance };
      [answer] = await Promise.all([ask("move", question), sleep(pace)]);
      // A move that the tree has keeps the flip that it had, or the same line could stand in it twice.
      known = childrenOf(tree, parent).find((id) => isSameMove(tree.nodes[id].move, answer.played.move));
      if (known && tree.nodes[known].position !== answer.view.position) answer = { view: await this.viewOf(game, tree.nodes[known].position, cursor + 1) };
    } catch (error) {
      if (epoch === this.#epoch) Object.assign(this, { busy: false, failed: !move, chosen: [] });
      throw error;
    }
    if (epoch !== this.#epoch) return;
    this.#stepTo(known ?? addMove(tree, parent, { ...answer.played, by: move ? HUMAN : this.seatName(sideToMove(node)) }));
    this.display(answer.view, answer.reason ? `Its plan: ${answer.reason}.` : "");
    return this.#proceed(this.#epoch, answer.played?.flip);
  }

  // Only a move at the end of the main line makes it longer, and not if a record ended there.
  #stepTo(id) {
    const { state, mover, path, isReviewed } = this;
    const { tree } = state;
    const extendsMainLine = tree.nodes[id].parent === tree.main && tree.main !== state.recordEnd;
    if (extendsMainLine) tree.main = id;
    const end = extendsMainLine || !path.includes(id) ? endOfLine(tree, id) : state.end;
    // Someone who is trying moves for both sides is not answered until they press Go on.
    const isTrying = state.paused && (mover !== HUMAN || (isReviewed && !extendsMainLine));
    Object.assign(state, { end, cursor: state.cursor + 1, paused: isTrying });
  }

  // What follows once a position is shown: a flip's animation, the values, and an agent's move.
  async #proceed(epoch, flip = null) {
    const isCurrent = () => epoch === this.#epoch;
    if (flip) {
      this.busy = true;
      this.page.show();
      await this.page.animateFlip(this.rules.mirrors[flip]);
      if (!isCurrent()) return;
      this.busy = false;
      this.page.show();
    }
    if (!isCurrent()) return;
    const { thinking, paused, players } = this.state;
    const agentMoves = this.mover !== HUMAN && !this.view.done && !paused;
    // A person is not kept waiting for the values of the agent's position. They are filled in afterwards.
    const wantsAnalysis = agentMoves ? thinking && !players.includes(HUMAN) : this.showsLeadingMoves;
    if (wantsAnalysis && !this.view.done) await this.#analyse(this.node, isCurrent);
    if (agentMoves) return isCurrent() && this.play(null);
    for (const node of thinking && isCurrent() ? this.line.toReversed() : []) if (node.value === null) await this.#analyse(node, isCurrent);
  }

  // -- Values

  // One at a time, so that going quickly through a game does not leave a search running for each move.
  #analyse(node, isCurrent) {
    const finished = this.#lastAnalysis.then(async () => {
      if (!isCurrent()) return;
      const { game, players, thinking } = this.state;
      const isShown = node === this.node;
      const agent = thinking ? [players[sideToMove(node)], ...players].find((id) => id !== HUMAN) : null;
      const analysis = await ask("analyze", { game, position: node.position, agent, quick: !isShown });
      node.value ??= analysis.value;
      if (!isCurrent()) return;
      if (isShown) this.analysis = analysis;
      this.page.show();
    });
    this.#lastAnalysis = finished.catch(() => {});
    return finished;
  }

  async askHint() {
    const epoch = this.#epoch;
    const { played } = await ask("move", { game: this.state.game, position: this.node.position, agent: this.options.adviser });
    if (epoch !== this.#epoch) return;
    this.hint = played.move;
    this.page.show();
  }

  // Its verdicts go to the line that was asked about, whatever is shown by then. `onProgress` gets a
  // share. It tells whether that game is still on screen.
  async review(onProgress) {
    const { state, line } = this;
    const [{ game, end }, id] = [state, String(Math.random())];
    const moves = line.slice(1).map(({ move, flip }) => [move, flip]);
    const watch = setInterval(() => ask("progress", { game, id }).then(({ share }) => onProgress(share), () => {}), PROGRESS_MS);
    const { verdicts } = await ask("review", { game, position: line[0].position, moves, id }).finally(() => clearInterval(watch));
    if (!state.tree.nodes[end]) return false;
    state.reviews = [...state.reviews.filter((review) => review.end !== end), { end, verdicts }];
    verdicts.forEach(({ value, loss }, ply) => {
      const moverSign = 1 - 2 * sideToMove(line[ply]);
      line[ply + 1].value = moverSign * value;
      if (ply === 0) line[0].value = moverSign * (value + loss);
    });
    const isShown = state === this.state;
    if (isShown && !verdicts.some(({ marked }) => marked)) this.notice = "The review found no mistake.";
    this.page.show();
    return isShown;
  }
}
