// The page: shows the game, and passes the controls on to it.

import { Board } from "./board.js";
import { Game, HUMAN } from "./game.js";
import { drawGraph } from "./graph.js";
import { describeRules, drawGuide } from "./guide.js";
import { playedCell, writeRecord } from "./record.js";
import { ask } from "./server.js";
import { noticeText, statusText, verdictText } from "./words.js";

const POLL_MS = 2000;
const COPIED_MS = 1500;
const MOST_RECORD_BYTES = 2 ** 20;

const $ = (id) => document.getElementById(id);
const selects = [$("player-x"), $("player-o")];
let board = null;
let boardGame = null;
let isCutOff = false; // from the server

const game = new Game({ show, animateFlip: (from) => board.animateFlip(from) });

function report(error) {
  isCutOff ||= Boolean(error.isOutage);
  $("error").textContent = error.message;
  if (game.view) show();
}

async function attempt(action) {
  if (!isCutOff) $("error").textContent = "";
  try {
    await action();
  } catch (error) {
    report(error);
  }
}

// Rebuilding a list would close it or lose its focus, so that is done only when it has changed.
function fill(parent, items, makeChild) {
  if (parent.dataset.listed === JSON.stringify(items)) return;
  parent.dataset.listed = JSON.stringify(items);
  parent.replaceChildren(...items.map(makeChild));
}

function fillSelect(select, choices, chosen) {
  fill(select, choices, ({ id, label }) => new Option(label, id));
  if (select.value !== chosen) select.value = chosen;
}

// A button that is really disabled would drop the keyboard's focus.
const setEnabled = (id, isEnabled) => $(id).setAttribute("aria-disabled", !isEnabled);

const goTo = (ply) => attempt(() => game.goTo(ply, ply < game.state.history.length - 1));
const showBoard = () => document.querySelector("header").scrollIntoView({ block: "nearest" });

function showThoughts() {
  const { history, cursor, thinking } = game.state;
  const isReviewed = history.some(({ verdict }) => verdict);
  const marks = history.map((_, ply) => (history[ply + 1]?.verdict?.marked ? history[ply + 1].verdict : null));
  $("thoughts").hidden = !thinking && !isReviewed;
  $("about-heat").hidden = !thinking;
  $("about-marks").hidden = !isReviewed;
  drawGraph($("graph"), history.map(({ value }) => value), marks, cursor, (ply) => goTo(ply).then(() => marks[ply] && showBoard()));
  const listed = marks.flatMap((mark, ply) => (mark ? [{ ply, text: verdictText(game, ply) }] : []));
  fill($("mistakes"), listed, ({ ply, text }) => {
    const button = Object.assign(document.createElement("button"), { textContent: text });
    button.addEventListener("click", () => goTo(ply).then(showBoard));
    return button;
  });
}

function showControls() {
  const { state, view, options, rules } = game;
  fillSelect($("game"), Object.entries(options.games).map(([id, { title }]) => ({ id, label: title })), state.game);
  [$("side-x"), $("side-o")].forEach((card, side) => {
    fillSelect(selects[side], [{ id: HUMAN, label: "Person" }, ...rules.opponents], state.players[side]);
    card.querySelector(".name").textContent = selects[side].selectedOptions[0]?.label ?? "";
    card.querySelector("output").textContent = rules.win === "points" ? view.points[side] : "";
    card.classList.toggle("to-move", !view.done && view.turn === 1 - 2 * side);
  });
  setEnabled("undo", state.cursor > 0);
  setEnabled("hint", game.canPlay);
  setEnabled("review", state.history.length > 1);
  $("review").hidden = !options.reviews;
  const cannotPause = view.done || (state.players.includes(HUMAN) && !(state.paused && game.mover !== HUMAN));
  if (cannotPause && document.activeElement === $("pause")) $("undo").focus({ preventScroll: true });
  $("pause").hidden = cannotPause;
  $("pause").textContent = state.paused ? "Go on" : "Pause";
  $("flips").checked = state.flips;
  $("thinking").checked = state.thinking;
  // Only a new position replaces the text, which may be something half typed.
  if ($("position").dataset.shown !== game.positionText) {
    $("position").value = $("position").dataset.shown = game.positionText;
  }
}

function show() {
  const { state, view, entry, rules, canPlay, policy, hint, mistake } = game;
  if (boardGame !== state.game) {
    boardGame = state.game;
    board = new Board($("board"), rules, (cell) => attempt(() => game.play(cell)));
    ask("view", { game: boardGame }).then((empty) => empty.game === boardGame && drawGuide(rules, empty), report);
  }
  const blunder = mistake && playedCell(state.history[state.cursor + 1], rules);
  board.show(view, { last: entry.last, canPlay, policy, hint: hint ?? mistake?.best ?? null, blunder });
  $("rules").textContent = describeRules(rules);
  $("status").textContent = statusText(game);
  $("notice").textContent = noticeText(game);
  showControls();
  showThoughts();
}

function on(id, event, action) {
  $(id).addEventListener(event, (details) => $(id).getAttribute("aria-disabled") === "true" || attempt(() => action(details)));
}

// The button says what it is doing until that is done.
function onSlowClick(id, doing, action) {
  const label = $(id).textContent;
  on(id, "click", async () => {
    if ($(id).textContent === doing) return;
    $(id).textContent = doing;
    await action().finally(() => ($(id).textContent = label));
  });
}

function download() {
  const text = writeRecord(game.state, game.rules);
  const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  Object.assign(document.createElement("a"), { href, download: `${game.state.game.split(":")[0]}-game.txt` }).click();
}

async function openRecord() {
  const [file] = $("record").files;
  if (!file) return;
  try {
    if (file.size > MOST_RECORD_BYTES) throw new Error("it is too large to be a game record");
    const reader = new FileReader(); // unlike file.text(), it heeds a byte order mark
    await new Promise((resolve) => Object.assign(reader, { onloadend: resolve }).readAsText(file));
    await game.openRecord(reader.result ?? "");
    showBoard();
  } catch (error) {
    throw error.isOutage ? error : new Error(`${file.name}: ${error.message}`);
  } finally {
    $("record").value = ""; // so that the same file can be chosen again
  }
}

on("new", "click", () => game.start(game.state.game));
on("undo", "click", () => game.undo());
on("pause", "click", () => game.change({ paused: !game.state.paused }));
on("swap", "click", () => game.change({ players: game.state.players.toReversed() }));
on("game", "change", () => game.turnTo($("game").value));
on("flips", "change", () => game.change({ flips: $("flips").checked }));
on("thinking", "change", () => game.change({ thinking: $("thinking").checked }));
on("download", "click", download);
on("open", "click", () => $("record").click());
on("record", "change", openRecord);
onSlowClick("hint", "Thinking…", () => game.askHint().then(showBoard));
onSlowClick("review", "Reviewing…", () => game.review().then(() => $("thoughts").scrollIntoView({ block: "nearest" })));
onSlowClick("copy", "Copied", async () => {
  $("position").value = game.positionText;
  try {
    await navigator.clipboard.writeText(game.positionText);
  } catch {
    $("position").select();
    throw new Error("The browser keeps this page from its clipboard. The position is selected for you to copy.");
  }
  await new Promise((resolve) => setTimeout(resolve, COPIED_MS));
});
$("position").addEventListener("focus", () => $("position").select());
$("error").addEventListener("click", () => ($("error").textContent = ""));
on("position-form", "submit", (event) => {
  event.preventDefault();
  return game.paste($("position").value).then(showBoard);
});
for (const { id } of selects) {
  on(id, "change", () => game.change({ players: selects.map((select) => select.value) }));
}

// A run that is still training changes the opponents, and a server that was stopped may be back.
async function poll() {
  const options = await ask("options");
  const isBack = isCutOff;
  isCutOff = false;
  if (isBack) $("error").textContent = "";
  if (!game.view) return isBack && game.open();
  return game.updateOptions(options, isBack);
}

setInterval(() => poll().catch(report), POLL_MS);
attempt(() => game.open());
