// The page: shows the game, and passes the controls on to it.

import { Board } from "./board.js";
import { Game, HUMAN } from "./game.js";
import { drawGraph } from "./graph.js";
import { ask } from "./server.js";

const $ = (id) => document.getElementById(id);
const selects = [$("player-x"), $("player-o")];
let board = null;
let boardGame = null;

const game = new Game({ show, animateFlip: (from) => board.animateFlip(from) });

function report(error) {
  $("error").textContent = error.message;
  if (game.view) show();
}

async function attempt(action) {
  $("error").textContent = "";
  try {
    await action();
  } catch (error) {
    report(error);
  }
}

// Rebuilding a list would close it under the pointer, so that is done only when it has changed.
function fill(select, choices, chosen) {
  const listed = JSON.stringify(choices);
  if (select.dataset.listed !== listed) {
    select.dataset.listed = listed;
    select.replaceChildren(...choices.map(({ id, label }) => new Option(label, id)));
  }
  if (select.value !== chosen) select.value = chosen;
}

function describe({ shape, connect, win, gravity, wrap }) {
  const goal = win === "first" ? `The first line of ${connect} wins` : `Most lines of ${connect} on the full board wins`;
  const size = shape.filter((side) => side > 1).join("×");
  return [size, goal, gravity && "Stones fall", wrap && "Lines wrap around"].filter(Boolean).join(". ") + ".";
}

function statusText() {
  const { view, state, mover } = game;
  const side = view.turn > 0 ? "X" : "O";
  if (view.done) return `${view.outcome}.`;
  if (mover !== HUMAN) return state.paused ? `Paused, with ${side} to move.` : `${side} is thinking…`;
  return state.players.every((id) => id === HUMAN) ? `${side} to move.` : `Your move, as ${side}.`;
}

function noticeText() {
  const { view, entry, hint, notice } = game;
  return [
    entry.last !== null && `Last move: ${board.layout.name(entry.last)}.`,
    hint !== null && `Hint: ${board.layout.name(hint)}.`,
    view.decided && !view.done && `No line is open, so the result stands: ${view.outcome}.`,
    notice,
  ].filter(Boolean).join(" ");
}

function show() {
  const { state, view, entry, options, canPlay, policy, hint } = game;
  const rules = options.games[state.game];
  if (boardGame !== state.game) {
    boardGame = state.game;
    board = new Board($("board"), rules, (cell) => attempt(() => game.play(cell)));
  }
  board.show(view, { last: entry.last, canPlay, policy, hint });

  fill($("game"), Object.keys(options.games).map((id) => ({ id, label: id })), state.game);
  [$("side-x"), $("side-o")].forEach((card, side) => {
    fill(selects[side], [{ id: HUMAN, label: "Person" }, ...rules.opponents], state.players[side]);
    card.querySelector(".name").textContent = selects[side].selectedOptions[0]?.label ?? "";
    card.querySelector("output").textContent = rules.win === "points" ? view.points[side] : "";
    card.classList.toggle("to-move", !view.done && view.turn === 1 - 2 * side);
  });
  $("rules").textContent = describe(rules);
  $("status").textContent = statusText();
  $("notice").textContent = noticeText();
  $("undo").disabled = game.undoTarget < 0;
  $("hint").disabled = !canPlay;
  $("pause").hidden = view.done || (state.players.includes(HUMAN) && !state.paused);
  $("pause").textContent = state.paused ? "Go on" : "Pause";
  $("flips").checked = state.flips;
  $("thinking").checked = state.thinking;
  // Only a new position replaces the text, which may be something half typed.
  if ($("position").dataset.shown !== view.position) {
    $("position").value = $("position").dataset.shown = view.position;
  }
  $("thoughts").hidden = !state.thinking;
  drawGraph($("graph"), state.history.map(({ value }) => value), state.cursor, (move) =>
    attempt(() => game.goTo(move, move < state.history.length - 1)));
}

const on = (id, event, action) => $(id).addEventListener(event, (details) => attempt(() => action(details)));

on("new", "click", () => game.start(game.state.game));
on("undo", "click", () => game.undo());
on("hint", "click", () => game.askHint());
on("pause", "click", () => game.change({ paused: !game.state.paused }));
on("swap", "click", () => game.change({ players: game.state.players.toReversed() }));
on("game", "change", () => game.start($("game").value));
on("flips", "change", () => game.change({ flips: $("flips").checked }));
on("thinking", "change", () => game.change({ thinking: $("thinking").checked }));
on("copy", "click", () => navigator.clipboard.writeText(game.view.position));
on("position", "focus", () => $("position").select());
on("position-form", "submit", (event) => {
  event.preventDefault();
  return game.start(game.state.game, $("position").value);
});
for (const { id } of selects) {
  on(id, "change", () => game.change({ players: selects.map((select) => select.value) }));
}

setInterval(() => game.updateOptions().catch(report), 5000);

attempt(() => game.open());
