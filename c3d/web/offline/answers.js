// The back end of an exported page. It answers what server.js would ask the server.

import { EXPORTED, RULES, range, sum } from "./exported.js";
import { NOISE_SIZE, predict } from "./networks.js";
import { checkGame, readText } from "./reading.js";
import { readPosition, viewOf } from "./rules.js";

const ADVISER = { noise: 0, temperature: 0 }; // so that a hint stays the same

const normalDraw = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
const gumbelDraw = () => -Math.log(-Math.log(Math.random() || 0.5));

function positionOf({ game = EXPORTED.options.game, position = null }) {
  checkGame(game);
  return readPosition(position);
}

// As c3d/agents/neural.py and sampling.py.
function think(question) {
  const { board, turn } = positionOf(question);
  const { noise, temperature } = RULES.opponents.find(({ id }) => id === question.agent) ?? ADVISER;
  const draws = range(NOISE_SIZE).map(() => Math.min(noise, 1) * normalDraw());
  const predicted = predict(board.map((stone) => stone * turn), draws);
  const excess = EXPORTED.constants.LOGITS_PER_NOISE * Math.max(noise - 1, 0);
  const logits = predicted.logits.map((logit) => logit + excess * normalDraw());
  const perturbed = logits.map((logit) => logit + temperature * gumbelDraw());
  const top = Math.max(...logits);
  const odds = logits.map((logit) => Math.exp(logit - top));
  const total = sum(odds);
  return {
    cell: perturbed.indexOf(Math.max(...perturbed)),
    reason: null,
    policy: odds.map((each) => each / total),
    value: turn * predicted.value,
  };
}

function move(question) {
  const { board, turn } = positionOf(question);
  const thought = question.cell === null ? think(question) : null;
  const last = question.cell ?? thought.cell;
  const played = { board: board.map((stone, cell) => (cell === last ? turn : stone)), turn: -turn, last };
  const view = viewOf(played);
  const mirrors = Object.keys(RULES.mirrors);
  const flipsByChance = question.flips && !view.done && Math.random() < question.chance;
  const axes = question.flip ?? (flipsByChance ? mirrors[Math.floor(Math.random() * mirrors.length)] : null);
  if (!axes) return { ...view, flip: null, thought };
  const from = RULES.mirrors[axes];
  const flipped = { board: from.map((cell) => played.board[cell]), turn: -turn, last: from[last] };
  return { ...viewOf(flipped), flip: { axes, from }, thought };
}

const ANSWERS = {
  options: () => EXPORTED.options,
  view: (question) => viewOf(positionOf(question)),
  read: (question) => readText(question, move),
  think,
  move,
};

export async function ask(route, question) {
  await new Promise((resolve) => setTimeout(resolve)); // the page is drawn between two answers
  return ANSWERS[route](question);
}

window.c3d = { predict }; // for those who want the network without the page
