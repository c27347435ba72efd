// What the page says about the game.

import { HUMAN, axisLetters, playedBy } from "./record.js";
import { markToMove, pathTo, sideToMove } from "./tree.js";

export const shortName = (rules, move) => move.map((part) => rules.names[part]).join("-");
export const moveName = (rules, move) => (rules.isUpright ? "column " : "") + shortName(rules, move);

// The back end's sentences name cells as a record does, as in 8,2. A board with letters calls that h2.
export function inBoardNames(rules, text) {
  if (!rules?.hasLetters) return text;
  return text.replace(/(?<![\d,])\d+,\d+(?!,?\d)/g, (name) => rules.names[rules.recordNames.indexOf(name)] ?? name);
}

// A name from a record, as the lists of players would show it.
export function labelOf(rules, name) {
  return name === HUMAN ? "Person" : (rules.opponents.find(({ spec }) => spec === name)?.label ?? name);
}

export function statusText({ view, state, mover, failed, chosen, rules, busy }) {
  const side = markToMove(view);
  if (view.done) return `${view.outcome}.`;
  if (failed) return `${side} could not move.`;
  if (chosen.length && !busy) return `${shortName(rules, chosen)}: choose the next part.`;
  if (mover !== HUMAN) return state.paused ? `Paused, with ${side} to move.` : `${side} is thinking…`;
  return state.players.every((id) => id === HUMAN) ? `${side} to move.` : `Your move, as ${side}.`;
}

// What a leading move is worth to its mover: short enough for a cell, and in words. Only a proof is certain.
export function worthTexts({ countsPoints }, { result, chances }) {
  if (result === null) {
    const percentage = `${Math.min(Math.max(Math.round(100 * chances), 1), 99)}%`;
    return { short: percentage, long: `chances of ${percentage}` };
  }
  const word = ["loss", "draw", "win"][Math.sign(result) + 1];
  if (!countsPoints || !result) return { short: word, long: `a ${word}` };
  return { short: `${result > 0 ? "+" : "−"}${Math.abs(result)}`, long: `a ${word} by ${Math.abs(result)}` };
}

// `ply` counts the moves before the one that is reviewed.
export function verdictText(rules, line, ply, { deciding, worst, remark }) {
  const [{ move }, side] = [line[ply + 1], markToMove(line[ply])];
  const title = deciding ? "The deciding move. " : worst ? `${side}'s worst. ` : "";
  const at = move.length === 1 && move[0] < rules.cells ? "at " : "";
  return `${title}Move ${ply + 1}, ${side} ${at}${moveName(rules, move)}. ${inBoardNames(rules, remark)}`;
}

export function variationName(rules, tree, { branches }) {
  const names = branches.map((id) => {
    const { parent, move } = tree.nodes[id];
    return `${pathTo(tree, id).length - 1}. ${markToMove(tree.nodes[parent])} ${moveName(rules, move)}`;
  });
  return `Variation from ${names.join(", then ")}`;
}

// How the board has turned in a jump from the end of one list of nodes to the end of another. Mirrors
// commute, and each undoes itself, so all that counts is which axes were reversed an odd number of times.
export function netFlipText(rules, before, after) {
  if (after.at(-2) === before.at(-1)) return ""; // one move on, which tells of its own flip
  const letters = [...before, ...after].flatMap(({ flip }) => [...axisLetters(flip ?? "")]);
  const axes = [..."xyz"].filter((axis) => letters.filter((letter) => letter === axis).length % 2);
  const whole = Object.keys(rules.mirrorWords).find((each) => axisLetters(each) === axes.join(""));
  const words = (whole ? [whole] : axes).map((each) => rules.mirrorWords[each]).filter(Boolean).join(" and ");
  return words && `The board is mirrored${before.includes(after.at(-1)) ? " back," : ""} ${words}.`;
}

// The numbers of the moves that the last mover has just made in a row.
export function lastTurn({ line, state: { cursor } }) {
  const plies = [];
  for (let ply = cursor; ply > 0 && sideToMove(line[ply - 1]) === sideToMove(line[cursor - 1]); ply--) plies.unshift(ply);
  return plies;
}

function lastMovesText(game) {
  const [{ rules, line }, plies] = [game, lastTurn(game)];
  if (!plies.length) return "";
  const names = plies.map((ply) => moveName(rules, line[ply].last));
  if (names.join().toLowerCase() === "pass") return line[plies[0]].news ? "" : `${markToMove(line[plies[0] - 1])} passed.`;
  return `Last move${names.length > 1 ? "s" : ""}: ${names.join(", then ")}.`;
}

// An agent answers at once, so what came of the move before its own is still news.
function newsTexts(game) {
  const { line, rules, state: { players } } = game;
  const plies = lastTurn(game);
  const isAnswer = plies[0] > 1 && players[sideToMove(line[plies[0] - 1])] !== HUMAN;
  const texts = (isAnswer ? [plies[0] - 1, ...plies] : plies).flatMap((ply) => {
    const { flip, news } = line[ply];
    const isStale = news?.endsWith("again.") && ply !== plies.at(-1);
    return [flip && `Flip! After ${markToMove(line[ply - 1])}'s move the board was mirrored ${rules.mirrorWords[flip]}.`, !isStale && news];
  });
  return [...new Set(texts)];
}

// This follows from what is saved, so it holds after a reload too.
function replacementTexts({ line, rules, view, seatName, state }) {
  return [0, 1].map((side) => {
    const [before, now] = [playedBy(line, side).at(-1), seatName(side)];
    const isTakenOver = before && before !== now && (now !== HUMAN || rules.opponents.some(({ spec }) => spec === before));
    return isTakenOver && !view.done && state.end === state.tree.main && `“${labelOf(rules, now)}” takes ${"XO"[side]}'s place from “${labelOf(rules, before)}”.`;
  });
}

function promptText({ view, rules, canPlay, chosen, restsOfMoves }) {
  if (!canPlay) return "";
  if (chosen.length) return restsOfMoves.some((rest) => !rest.length) ? "Or press End move. Escape cancels." : "Escape cancels.";
  const [only, other] = view.moves;
  return !other && only.length === 1 && only[0] >= rules.cells ? `${markToMove(view)}'s only move is “${rules.names[only[0]]}”.` : "";
}

export function noticeText(game) {
  const { view, line, hint, notice, rules, verdicts, state: { cursor } } = game;
  return [
    game.isInVariation && "This is a variation.",
    promptText(game),
    hint && `Hint: ${moveName(rules, hint)}.`,
    verdicts[cursor]?.marked ? verdictText(rules, line, cursor, verdicts[cursor]) : lastMovesText(game),
    ...newsTexts(game),
    view.decided && !view.done && `No line is open, so the result stands: ${view.outcome}.`,
    inBoardNames(rules, notice),
    ...replacementTexts(game),
  ].filter(Boolean).join(" ");
}
