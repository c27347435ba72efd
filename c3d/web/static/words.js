// What the page says about the game.

import { HUMAN } from "./game.js";
import { markToMove, playedCell } from "./record.js";

function moveName(rules, cell) {
  const name = rules.moveNames[cell];
  return name.includes(",") ? name : `column ${name}`;
}

export function statusText({ view, state, mover }) {
  const side = markToMove(view);
  if (view.done) return `${view.outcome}.`;
  if (mover !== HUMAN) return state.paused ? `Paused, with ${side} to move.` : `${side} is thinking…`;
  return state.players.every((id) => id === HUMAN) ? `${side} to move.` : `Your move, as ${side}.`;
}

// `ply` counts the moves before the one that is judged.
export function verdictText({ state, rules }, ply) {
  const entry = state.history[ply + 1];
  const { best, loss, exact } = entry.verdict;
  const cost = exact ? "Proved: it changed the result" : `Estimate: it lost about ${loss.toFixed(2)}`;
  const played = moveName(rules, playedCell(entry, rules));
  return `Move ${ply + 1}, ${markToMove(state.history[ply])} at ${played}. ${cost}. Better: ${moveName(rules, best)}.`;
}

// An agent answers at once, so a flip after the move before its own is still news.
function flipTexts({ state: { history, cursor, players } }) {
  const answered = cursor > 1 && players["XO".indexOf(markToMove(history[cursor - 1]))] !== HUMAN;
  return (answered ? [cursor - 1, cursor] : [cursor]).filter((ply) => history[ply].flip).map((ply) =>
    `Flip! After ${markToMove(history[ply - 1])}'s move the board was mirrored in ${history[ply].flip}.`);
}

export function noticeText(game) {
  const { view, entry, hint, notice, rules, state, mistake } = game;
  return [
    hint !== null && `Hint: ${moveName(rules, hint)}.`,
    mistake ? verdictText(game, state.cursor) : entry.last !== null && `Last move: ${moveName(rules, entry.last)}.`,
    ...flipTexts(game),
    view.decided && !view.done && `No line is open, so the result stands: ${view.outcome}.`,
    notice,
  ].filter(Boolean).join(" ");
}
