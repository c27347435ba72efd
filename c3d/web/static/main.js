// The page: shows the game, and passes the controls on to it.

import { Board } from "./board.js";
import { $, fill, fillSelect, makeButton, setEnabled } from "./dom.js";
import { Game } from "./game.js";
import { showGuide } from "./guide.js";
import { HUMAN, playedBy, writeRecord } from "./record.js";
import { ask } from "./server.js";
import { showStudy } from "./study.js";
import { Tab } from "./tab.js";
import { inBoardNames, labelOf, lastTurn, noticeText, statusText, worthTexts } from "./words.js";

const POLL_MS = 2000;
const COPIED_MS = 1500;
const MOST_RECORD_BYTES = 2 ** 20;
const LOW_SCREEN = matchMedia("(max-height: 480px)");
const STEP_KEYS = { ArrowLeft: "back", ",": "back", ArrowRight: "forward", ".": "forward" };

const selects = [$("player-x"), $("player-o")];
let board = null;
let drawnRules = null; // those that the board was built for
let isCutOff = false; // from the server
let isDelayed = false;
let isPositionEdited = false;

const clearError = () => ($("error").textContent = "");
const showBoard = () => document.querySelector("header").scrollIntoView({ block: "nearest" });

const game = new Game({ show, clearError, animateFlip: (from) => board.animateFlip(from) });
const tab = new Tab(game);

function report(error) {
  isCutOff ||= Boolean(error.isOutage);
  isDelayed = Boolean(error.isDelay);
  $("error").textContent = inBoardNames(game.view && game.rules, error.message);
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

const choose = (part) => attempt(() => game.choose(part));
const studyActions = {
  goToPly(ply, showsBoard) {
    if (showsBoard) showBoard();
    attempt(() => game.goToPly(ply));
  },
  goToLine: (end) => attempt(() => game.goToLine(end)),
  deleteVariation: (first) => attempt(() => game.deleteVariation(first, (copy) => tab.saved.keep(copy))),
};

function showSides() {
  const { state, line, view, rules } = game;
  [$("side-x"), $("side-o")].forEach((card, side) => {
    fillSelect(selects[side], [{ id: HUMAN, label: "Person" }, ...rules.opponents], state.players[side]);
    // A finished game and an opened record belong to those who played them, whoever is seated now.
    const isOver = view.done || state.tree.main === state.recordEnd;
    const played = isOver && !game.isInVariation ? playedBy(line.slice(0, line.indexOf(state.tree.nodes[state.tree.main]) + 1), side) : [];
    const name = (played.length ? played : [game.seatName(side)]).map((each) => labelOf(rules, each)).join(", ");
    Object.assign(card.querySelector(".name"), { textContent: name, title: name });
    card.querySelector("output").textContent = view.score?.[side] ?? "";
    card.classList.toggle("to-move", !view.done && view.turn === 1 - 2 * side);
  });
}

// The game's own buttons, such as "pass", and those for a move of several parts.
function showChoices(next) {
  const { rules, chosen, canPlay, restsOfMoves } = game;
  $("choices").hidden = rules.parts === 1 && rules.names.length === rules.cells;
  fill($("buttons"), rules.names.slice(rules.cells).map((name, index) => ({ name, part: rules.cells + index })),
    ({ name, part }) => makeButton(name, () => choose(part)));
  [...$("buttons").children].forEach((button, index) => setEnabled(button, next.includes(rules.cells + index)));
  $("cancel").hidden = rules.parts === 1;
  $("end-move").hidden = rules.parts === 1;
  setEnabled($("cancel"), canPlay && chosen.length > 0);
  setEnabled($("end-move"), canPlay && chosen.length > 0 && restsOfMoves.some((rest) => !rest.length));
}

// No button is ever hidden or resized during a game, so that none moves under the pointer.
function showControls() {
  const { state, line, view, options, rules, failed, mover } = game;
  fillSelect($("game"), Object.entries(options.games).map(([id, { title }]) => ({ id, label: title })), state.game);
  setEnabled($("undo"), state.cursor > 0);
  setEnabled($("back"), state.cursor > 0);
  setEnabled($("forward"), game.canGoForward);
  setEnabled($("bring-back"), Boolean(tab.returnable));
  setEnabled($("hint"), game.canPlay);
  setEnabled($("review"), line.length > 1);
  $("review").hidden = !options.reviews;
  const isAgentWaiting = (state.paused || failed) && mover !== HUMAN;
  setEnabled($("pause"), !view.done && (isAgentWaiting || !state.players.includes(HUMAN)));
  $("pause").textContent = failed ? "Try again" : isAgentWaiting ? "Go on" : "Pause";
  $("flips").checked = state.flips;
  $("flips").parentElement.hidden = !Object.keys(rules.mirrors).length;
  $("thinking").checked = state.thinking;
  showPosition();
}

// The text is left alone while someone is at it.
function showPosition() {
  if (isPositionEdited || document.activeElement === $("position")) return;
  $("position").value = game.positionText;
}

function show() {
  const { state, view, line, rules, canPlay, chosen, analysis, hint, verdicts } = game;
  tab.saved.save();
  const look = JSON.stringify({ ...rules, opponents: null });
  if (drawnRules !== look) {
    drawnRules = look;
    board = new Board($("board"), rules, choose, LOW_SCREEN.matches);
    showGuide(rules, game.options).catch(report);
  }
  const next = canPlay ? [...new Set(game.restsOfMoves.flatMap((rest) => rest.slice(0, 1)))] : [];
  const mistake = verdicts[state.cursor]?.marked ? verdicts[state.cursor] : null;
  board.show(view, {
    next,
    chosen,
    last: lastTurn(game).map((ply) => line[ply].last),
    changed: lastTurn(game).flatMap((ply) => line[ply].changed),
    leading: (analysis?.moves ?? []).map((each) => ({ move: each.move, text: worthTexts(rules, each).short })),
    hint: hint ?? (mistake?.loss ? mistake.best : null),
    blunder: mistake && line[state.cursor + 1].move,
  });
  $("status").textContent = statusText(game);
  $("notice").textContent = noticeText(game);
  showSides();
  showChoices(next);
  showControls();
  showStudy(game, studyActions);
}

function on(id, event, action) {
  $(id).addEventListener(event, (details) => !game.view || $(id).getAttribute("aria-disabled") === "true" || attempt(() => action(details)));
}

// The button says what it is doing until that is done.
function onSlowClick(id, doing, action) {
  const label = $(id).textContent;
  on(id, "click", async () => {
    if ($(id).textContent !== label) return;
    $(id).textContent = doing;
    const onProgress = (share) => $(id).textContent !== label && ($(id).textContent = `${Math.round(100 * share)}% done`);
    await action(onProgress).finally(() => ($(id).textContent = label));
  });
}

function download() {
  const href = URL.createObjectURL(new Blob([writeRecord(game)], { type: "text/plain" }));
  const name = game.state.game.match(/([^/\\:]+?)(\.py)?(:[^/\\]*)?$/i)[1];
  Object.assign(document.createElement("a"), { href, download: `${name}-game.txt` }).click();
}

async function openRecord() {
  const [file] = $("record").files;
  if (!file) return;
  try {
    if (file.size > MOST_RECORD_BYTES) throw new Error("it is too large to be a game record");
    const encoding = (await file.text()).match(/^\s*\(\s*;.*?(?<![A-Za-z])CA\s*\[([^\]]{1,40})\]/s)?.[1]; // SGF names its own
    const reader = new FileReader(); // unlike file.text(), it heeds a byte order mark
    await new Promise((resolve) => Object.assign(reader, { onloadend: resolve }).readAsText(file, encoding));
    $("record").value = ""; // so that the same file can be chosen again
    await tab.load(reader.result ?? "", true);
    showBoard();
  } catch (error) {
    $("record").value = "";
    throw error.isOutage ? error : new Error(`${file.name}: ${error.message}`);
  }
}

on("new", "click", () => tab.startAgain());
on("undo", "click", () => game.undo());
on("back", "click", () => game.back());
on("forward", "click", () => game.forward());
on("cancel", "click", () => game.cancel());
on("end-move", "click", () => game.play(game.chosen));
on("promote", "click", () => game.makeMainLine());
on("bring-back", "click", () => tab.bringBack());
on("pause", "click", () => game.change({ paused: !game.state.paused && !game.failed }));
on("swap", "click", () => game.change({ players: game.state.players.toReversed() }));
on("game", "change", () => tab.turnTo($("game").value));
on("flips", "change", () => game.change({ flips: $("flips").checked }));
on("thinking", "change", () => game.change({ thinking: $("thinking").checked }));
on("download", "click", download);
on("open", "click", () => $("record").click());
on("record", "change", openRecord);
onSlowClick("hint", "Thinking…", () => game.askHint().then(showBoard));
onSlowClick("review", "Reviewing…", (onProgress) => game.review(onProgress).then((isShown) => isShown && $("graph").scrollIntoView({ block: "nearest" })));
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
  if (isNew) await tab.load(text, false).catch((error) => {
    isPositionEdited = true; // so that it stays there, to be put right
    $("position").value = text;
    throw error;
  });
  if (!isPositionEdited) $("position").value = game.positionText;
  showBoard();
});
selects.forEach(({ id }, side) => on(id, "change", () => game.change({ players: game.state.players.with(side, selects[side].value) })));
document.addEventListener("keydown", ({ key, target, defaultPrevented, ctrlKey, altKey, metaKey }) => {
  const isTaken = defaultPrevented || ctrlKey || altKey || metaKey || target.matches("#position, select");
  if (isTaken || !game.view) return;
  if (key === "Escape") game.cancel();
  if (key in STEP_KEYS) attempt(() => game[STEP_KEYS[key]]());
});
// A page that the browser restores from its cache would write its old saved games over newer ones.
window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
LOW_SCREEN.addEventListener("change", () => {
  drawnRules = null;
  if (game.view) show();
});

// A run that is still training changes the opponents, and a server that was stopped may be back.
async function poll() {
  const options = await ask("options");
  const [isBack, wasAway] = [isCutOff, isCutOff || isDelayed];
  isCutOff = isDelayed = false;
  if (wasAway) clearError();
  return tab.adopt(options, isBack);
}

setInterval(() => poll().catch(report), POLL_MS);
poll().catch(report);
