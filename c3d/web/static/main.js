// The page: shows the game, and passes the controls on to it.

import { Board } from "./board.js";
import { Game } from "./game.js";
import { drawGraph } from "./graph.js";
import { describeRules, drawGuide } from "./guide.js";
import { HUMAN, playedBy, playedCell, writeRecord } from "./record.js";
import { ask } from "./server.js";
import { labelOf, lineText, moveName, noticeText, statusText, verdictText } from "./words.js";

const POLL_MS = 2000;
const COPIED_MS = 1500;
const MOST_RECORD_BYTES = 2 ** 20;
const LOW_SCREEN = matchMedia("(max-height: 480px)");
const STEP_KEYS = { ArrowLeft: -1, ",": -1, ArrowRight: 1, ".": 1 };

const $ = (id) => document.getElementById(id);
const selects = [$("player-x"), $("player-o")];
let board = null;
let boardGame = null;
let isCutOff = false; // from the server
let isDelayed = false;
let isPositionEdited = false;

const clearError = () => ($("error").textContent = "");

const game = new Game({ show, clearError, animateFlip: (from) => board.animateFlip(from) });

function report(error) {
  isCutOff ||= Boolean(error.isOutage);
  isDelayed = Boolean(error.isDelay);
  $("error").textContent = error.message;
  if (game.view) show();
}

async function attempt(action) {
  if (!isCutOff) clearError();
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

const goTo = (ply, line) => attempt(() => game.goTo(ply, line));
const showBoard = () => document.querySelector("header").scrollIntoView({ block: "nearest" });

function makeButton(text, action) {
  const button = Object.assign(document.createElement("button"), { textContent: text });
  button.addEventListener("click", action);
  return button;
}

function showLeading() {
  const rows = (game.leading ?? []).map(({ move, words, line }) =>
    [moveName(game.rules, move), words, line.slice(1, 5).map((cell) => game.rules.moveNames[cell]).join("  ")]);
  fill($("leading"), rows.length ? [["Leading moves", "For the mover", "Then"], ...rows] : [], (texts, index) => {
    const row = document.createElement("tr");
    row.append(...texts.map((textContent) => Object.assign(document.createElement(index ? "td" : "th"), { textContent })));
    return row;
  });
}

function showLines() {
  const { lines, line } = game.state;
  fill($("lines"), lines.length > 1 ? lines.map((_, each) => lineText(game, each)) : [], (text, each) =>
    makeButton(text, () => goTo(game.state.lines[each].length - 1, each)));
  [...$("lines").children].forEach((button, each) => button.setAttribute("aria-pressed", each === line));
}

function showThoughts() {
  const { history, isReviewed, state: { cursor, thinking } } = game;
  const marks = history.map((_, ply) => (history[ply + 1]?.verdict?.marked ? history[ply + 1].verdict : null));
  $("thoughts").hidden = !thinking && !isReviewed;
  $("about-heat").hidden = !thinking;
  $("about-marks").hidden = !isReviewed;
  drawGraph($("graph"), history.map(({ value }) => value), marks, cursor, (ply) => goTo(ply).then(() => marks[ply] && showBoard()));
  const listed = marks.flatMap((mark, ply) => (mark ? [{ ply, text: verdictText(game, ply) }] : []));
  const rank = ({ ply }) => (marks[ply].deciding ? 0 : marks[ply].worst ? 1 : 2);
  fill($("mistakes"), listed.sort((a, b) => rank(a) - rank(b)), ({ ply, text }) => makeButton(text, () => goTo(ply).then(showBoard)));
  showLeading();
}

// The text is left alone while someone is at it.
function showPosition() {
  if (isPositionEdited || document.activeElement === $("position")) return;
  $("position").value = game.positionText;
}

function showControls() {
  const { state, history, view, options, rules } = game;
  fillSelect($("game"), Object.entries(options.games).map(([id, { title }]) => ({ id, label: title })), state.game);
  [$("side-x"), $("side-o")].forEach((card, side) => {
    fillSelect(selects[side], [{ id: HUMAN, label: "Person" }, ...rules.opponents], state.players[side]);
    // A finished game belongs to those who played it, whoever is seated now.
    const played = view.done ? playedBy(history, side) : [];
    card.querySelector(".name").textContent = (played.length ? played : [game.seatName(side)]).map((name) => labelOf(rules, name)).join(", ");
    card.querySelector("output").textContent = rules.win === "points" ? view.points[side] : "";
    card.classList.toggle("to-move", !view.done && view.turn === 1 - 2 * side);
  });
  setEnabled("undo", state.cursor > 0);
  setEnabled("back", state.cursor > 0);
  setEnabled("forward", state.cursor < history.length - 1);
  $("bring-back").hidden = !game.replaced.length;
  setEnabled("hint", game.canPlay);
  setEnabled("review", history.length > 1);
  $("review").hidden = !options.reviews;
  const cannotPause = view.done || (state.players.includes(HUMAN) && !((state.paused || game.failed) && game.mover !== HUMAN));
  if (cannotPause && document.activeElement === $("pause")) $("undo").focus({ preventScroll: true });
  $("pause").hidden = cannotPause;
  $("pause").textContent = game.failed ? "Try again" : state.paused ? "Go on" : "Pause";
  $("flips").checked = state.flips;
  $("thinking").checked = state.thinking;
  showLines();
  showPosition();
}

function show() {
  const { state, view, entry, rules, canPlay, policy, hint, mistake } = game;
  if (boardGame !== state.game) {
    boardGame = state.game;
    board = new Board($("board"), rules, (cell) => attempt(() => game.play(cell)), LOW_SCREEN.matches);
    ask("view", { game: boardGame }).then((empty) => empty.game === boardGame && drawGuide(rules, empty), report);
  }
  const blunder = mistake && playedCell(game.history[state.cursor + 1], rules);
  board.show(view, { last: entry.last, canPlay, policy, hint: hint ?? (mistake?.loss ? mistake.best : null), blunder });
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
    if ($(id).textContent !== label) return;
    $(id).textContent = doing;
    const onProgress = (share) => $(id).textContent !== label && ($(id).textContent = `${doing} ${Math.round(100 * share)}%`);
    await action(onProgress).finally(() => ($(id).textContent = label));
  });
}

function download() {
  const text = writeRecord(game);
  const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  Object.assign(document.createElement("a"), { href, download: `${game.state.game.split(":")[0]}-game.txt` }).click();
}

async function openRecord() {
  const [file] = $("record").files;
  if (!file) return;
  try {
    if (file.size > MOST_RECORD_BYTES) throw new Error("it is too large to be a game record");
    const encoding = (await file.text()).match(/^\s*\(\s*;.*?(?<![A-Za-z])CA\s*\[([^\]]{1,40})\]/s)?.[1]; // SGF names its own
    const reader = new FileReader(); // unlike file.text(), it heeds a byte order mark
    await new Promise((resolve) => Object.assign(reader, { onloadend: resolve }).readAsText(file, encoding));
    await game.load(reader.result ?? "", true);
    showBoard();
  } catch (error) {
    throw error.isOutage ? error : new Error(`${file.name}: ${error.message}`);
  } finally {
    $("record").value = ""; // so that the same file can be chosen again
  }
}

on("new", "click", () => game.start(game.state.game));
on("undo", "click", () => game.undo());
on("back", "click", () => game.goTo(game.state.cursor - 1));
on("forward", "click", () => game.goTo(game.state.cursor + 1));
on("bring-back", "click", () => game.bringBack());
on("pause", "click", () => game.change({ paused: !game.state.paused && !game.failed }));
on("swap", "click", () => game.change({ players: game.state.players.toReversed(), names: game.state.names.toReversed() }));
on("game", "change", () => game.turnTo($("game").value));
on("flips", "change", () => game.change({ flips: $("flips").checked }));
on("thinking", "change", () => game.change({ thinking: $("thinking").checked }));
on("download", "click", download);
on("open", "click", () => $("record").click());
on("record", "change", openRecord);
onSlowClick("hint", "Thinking…", () => game.askHint().then(showBoard));
onSlowClick("review", "Reviewing…", (onProgress) => game.review(onProgress).then((isShown) => isShown && $("thoughts").scrollIntoView({ block: "nearest" })));
onSlowClick("copy", "Copied", async () => {
  isPositionEdited = false;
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
$("position").addEventListener("input", () => (isPositionEdited = $("position").value !== ""));
$("position").addEventListener("blur", () => game.view && showPosition());
$("error").addEventListener("click", clearError);
on("position-form", "submit", async (event) => {
  event.preventDefault();
  const text = $("position").value;
  const isNew = isPositionEdited && text !== game.positionText;
  isPositionEdited = false;
  if (isNew) await game.load(text, false).catch((error) => {
    isPositionEdited = true; // so that it stays there, to be put right
    $("position").value = text;
    throw error;
  });
  if (!isPositionEdited) $("position").value = game.positionText;
  showBoard();
});
selects.forEach(({ id }, side) =>
  on(id, "change", () => game.change({ players: selects.map((select) => select.value), names: game.state.names.with(side, null) })));
document.addEventListener("keydown", ({ key, target, defaultPrevented, ctrlKey, altKey, metaKey }) => {
  const isTaken = defaultPrevented || ctrlKey || altKey || metaKey || target.matches("#position, select");
  if (key in STEP_KEYS && !isTaken && game.view) goTo(game.state.cursor + STEP_KEYS[key]);
});
LOW_SCREEN.addEventListener("change", () => {
  boardGame = null;
  if (game.view) show();
});

// A run that is still training changes the opponents, and a server that was stopped may be back.
async function poll() {
  const options = await ask("options");
  const [isBack, wasAway] = [isCutOff, isCutOff || isDelayed];
  isCutOff = isDelayed = false;
  if (wasAway) clearError();
  if (!game.view) return wasAway && game.open();
  return game.updateOptions(options, isBack);
}

setInterval(() => poll().catch(report), POLL_MS);
attempt(() => game.open());
