// What the page says about the game.

import { HUMAN, markToMove, playedBy, playedCell, sideToMove } from "./record.js";

export function moveName(rules, cell) {
  const name = rules.moveNames[cell];
  return name.includes(",") ? name : `column ${name}`;
}

// A name from a record, as the lists of players would show it.
export function labelOf(rules, name) {
  return name === HUMAN ? "Person" : (rules.opponents.find(({ spec }) => spec === name)?.label ?? name);
}

export function statusText({ view, state, mover, failed }) {
  const side = markToMove(view);
  if (view.done) return `${view.outcome}.`;
  if (failed) return `${side} could not move.`;
  if (mover !== HUMAN) return state.paused ? `Paused, with ${side} to move.` : `${side} is thinking…`;
  return state.players.every((id) => id === HUMAN) ? `${side} to move.` : `Your move, as ${side}.`;
}

// `ply` counts the moves before the one that is judged.
export function verdictText({ history, rules }, ply) {
  const [entry, side] = [history[ply + 1], markToMove(history[ply])];
  const { deciding, worst, remark } = entry.verdict;
  const title = deciding ? "The deciding move. " : worst ? `${side}'s worst. ` : "";
  return `${title}Move ${ply + 1}, ${side} at ${moveName(rules, playedCell(entry, rules))}. ${remark}`;
}

export function lineText({ state }, line) {
  if (!line) return "The game as played";
  const shared = state.lines[line].findIndex((entry, ply) => entry.position !== state.lines[0][ply]?.position);
  return `Variation ${line}, from move ${shared}`;
}

// An agent answers at once, so a flip after the move before its own is still news.
function flipTexts({ history, rules, state: { cursor, players } }) {
  const answered = cursor > 1 && players[sideToMove(history[cursor - 1])] !== HUMAN;
  return (answered ? [cursor - 1, cursor] : [cursor]).filter((ply) => history[ply].flip).map((ply) =>
    `Flip! After ${markToMove(history[ply - 1])}'s move the board was mirrored ${rules.mirrorWords[history[ply].flip]}.`);
}

// This follows from what is saved, so it holds after a reload too.
function replacementTexts({ history, rules, view, seatName }) {
  return [0, 1].map((side) => {
    const [before, now] = [playedBy(history, side).at(-1), seatName(side)];
    return before && before !== now && !view.done && `“${labelOf(rules, now)}” takes ${"XO"[side]}'s place from “${labelOf(rules, before)}”.`;
  });
}

export function noticeText(game) {
  const { view, entry, hint, notice, rules, state, mistake } = game;
  return [
    state.line > 0 && "This is a variation.",
    hint !== null && `Hint: ${moveName(rules, hint)}.`,
    mistake ? verdictText(game, state.cursor) : entry.last !== null && `Last move: ${moveName(rules, entry.last)}.`,
    ...flipTexts(game),
    view.decided && !view.done && `No line is open, so the result stands: ${view.outcome}.`,
    notice,
    ...replacementTexts(game),
  ].filter(Boolean).join(" ");
}
