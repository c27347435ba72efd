// The back end of an exported page. It answers what server.js would ask the server.

import { EXPORTED, RULES, isLegal, range } from "./exported.js";
import { NOISE_SIZE, predict } from "./networks.js";
import { checkGame, readText } from "./reading.js";
import { readPosition, viewOf } from "./rules.js";

const ADVISER = { noise: 0, temperature: 0 }; // so that a hint stays the same
const LEADING_MOVES = 5;

const normalDraw = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
const gumbelDraw = () => -Math.log(-Math.log(Math.random() || 0.5));

function positionOf({ game = EXPORTED.options.game, position = null }) {
  checkGame(game);
  return readPosition(position);
}

// The cell that an opponent plays, as in c3d/agents/neural.py and `SamplingAgent`.
function chooseCell({ board, turn }, agent) {
  const { noise, temperature } = RULES.opponents.find(({ id }) => id === agent) ?? ADVISER;
  const draws = range(NOISE_SIZE).map(() => Math.min(noise, 1) * normalDraw());
  const { logits } = predict(board.map((stone) => stone * turn), draws);
  const excess = EXPORTED.constants.LOGITS_PER_NOISE * Math.max(noise - 1, 0);
  const perturbed = logits.map((logit) => logit + excess * normalDraw() + temperature * gumbelDraw());
  return perturbed.indexOf(Math.max(...perturbed));
}

const withStoneAt = ({ board, turn }, cell) => ({ board: board.with(cell, turn), turn: -turn });
const predictPlainly = ({ board, turn }) => predict(board.map((stone) => stone * turn), range(NOISE_SIZE).fill(0));

function move(question) {
  const before = positionOf(question);
  const [cell] = question.move ?? [chooseCell(before, question.agent)];
  const { board, turn } = withStoneAt(before, cell);
  const mirrors = Object.keys(RULES.mirrors);
  const flipsByChance = Math.random() < (question.chance ?? 0) && !viewOf({ board, turn }).done;
  const flip = question.flip ?? (flipsByChance ? (mirrors[Math.floor(Math.random() * mirrors.length)] ?? null) : null);
  const from = RULES.mirrors[flip] ?? range(RULES.cells);
  const view = viewOf({ board: from.map((each) => board[each]), turn });
  return { view, played: { position: view.position, move: [cell], flip, last: [from[cell]], changed: [from[cell]] }, reason: null };
}

// What a move is worth to its mover. It is proved only if it ends the game, or lets the other side win at once.
function leadingMove(before, cell) {
  const position = withStoneAt(before, cell);
  const view = viewOf(position);
  const completes = ({ side, cells }) => {
    const gaps = cells.filter((each) => !view.board[each]);
    return side === view.turn && gaps.length === 1 && isLegal(view.board, gaps[0]);
  };
  const margin = view.score ? view.score[0] - view.score[1] : view.value;
  const isLost = !view.done && !RULES.countsPoints && view.lines.some(completes);
  const result = view.done ? before.turn * margin : isLost ? -1 : null;
  const value = view.done ? before.turn * view.value : (result ?? -predictPlainly(position).value);
  const chances = (Math.max(-1, Math.min(1, RULES.countsPoints ? 2 * value : value)) + 1) / 2; // as in c3d/analysis/review.py
  return { move: [cell], line: [[cell]], result, value, chances };
}

// With no search, the leading moves are the network's favourites, each valued by the position after it.
function analyze(question) {
  const position = positionOf(question);
  const { logits, value } = predictPlainly(position);
  const favourites = viewOf(position).moves.flat().sort((a, b) => logits[b] - logits[a]).slice(0, question.quick ? 0 : LEADING_MOVES);
  return { moves: favourites.map((cell) => leadingMove(position, cell)), value: position.turn * value, source: "the network, with no search" };
}

const ANSWERS = {
  options: () => EXPORTED.options,
  view: (question) => viewOf(positionOf(question)),
  read: (question) => readText(question, move),
  analyze,
  move,
};

export async function ask(route, question) {
  await new Promise((resolve) => setTimeout(resolve)); // the page is drawn between two answers
  return ANSWERS[route](question);
}

window.c3d = { predict }; // for those who want the network without the page
