// The three networks. Each follows `heads` in its module under c3d/nets, for one board.

import { CELLS, EXPORTED, RULES, isLegal, range, sum } from "./exported.js";
import { CLOSED, DEPTHS, IN_PLAY_STONES, LINES_THROUGH, LINE_KINDS, MOST_LACKING, featuresOf, overlapsAt } from "./features.js";
import { linear, oneHot, plus, relu, scaledSum, tableRow, weightsOf } from "./layers.js";

const SPEC = EXPORTED.network;
const { BOARD_MAXIMUM_SCALE, BOARD_SCALE, CONTEXT_LIMIT, MASKED, MESSAGE_SCALE, MOST_OUT_OF_PLAY, NOISE_LIMIT, OUT_OF_PLAY, POOLING_SCALE, WIDE_GAIN } = EXPORTED.constants;
const ACTIVATIONS = { relu: (x) => Math.max(x, 0), tanh: Math.tanh, sigmoid: (x) => 1 / (1 + Math.exp(-x)) };
export const NOISE_SIZE = SPEC.noise === "single" ? 1 : CELLS;

function wide(planesAt, noise, cell) {
  if (!SPEC.wide) return 0;
  const counts = planesAt(cell);
  const worths = plus(linear("wide", counts), weightsOf("wide.bias"), WIDE_GAIN - 1); // `linear` adds the bias once
  return sum(worths.map((worth, kind) => worth * counts[kind])) + weightsOf("wide.noise")[0] * noise[cell % NOISE_SIZE];
}

function mlp(board, noise, { kinds, summary, depths, planesAt }) {
  let hidden = [...board, ...noise];
  if (SPEC.line_features) {
    const owned = range(LINE_KINDS - MOST_LACKING).flatMap((kind) => kinds.map((each) => Number(each === kind)));
    hidden = hidden.concat(owned, summary, RULES.lineRules.gravity ? depths.map((depth) => depth / 2) : []);
  }
  for (const layer of range(SPEC.depth)) {
    const activation = ACTIVATIONS[SPEC.activations[layer] ?? SPEC.activations.at(-1)];
    hidden = linear(`hidden.${2 * layer}`, hidden).map(activation);
  }
  const outputs = linear("outputs", hidden);
  return { logitAt: (cell) => outputs[cell] + wide(planesAt, noise, cell), value: outputs[CELLS] };
}

// The cells under a convolution's kernel, in the order of its weights; -1 is off the board.
function neighbours(cell) {
  const [nx, ny, nz] = RULES.shape;
  const along = (at, size, wraps) => (size === 1 ? [0] : [at - 1, at, at + 1]).map((n) => {
    if (wraps) return (n + size) % size;
    return n >= 0 && n < size ? n : -Infinity;
  });
  const xs = along(cell % nx, nx, RULES.lineRules.wrap);
  const ys = along(Math.floor(cell / nx) % ny, ny, RULES.lineRules.wrap);
  const zs = along(Math.floor(cell / (nx * ny)), nz, RULES.lineRules.wrap && !RULES.lineRules.gravity);
  return zs.flatMap((z) => ys.flatMap((y) => xs.map((x) => Math.max(x + nx * (y + ny * z), -1))));
}

// What each cell gets back from the open lines through it.
function linePooling(name, board, kinds, cells) {
  const pooled = EXPORTED.lines.map((members, line) => {
    if (kinds[line] === CLOSED) return null;
    const sums = scaledSum(members.filter((cell) => !board[cell]).map((cell) => cells[cell]), POOLING_SCALE);
    return relu(plus(linear(`${name}.sums`, sums), linear(`${name}.kinds`, oneHot(kinds[line], LINE_KINDS))));
  });
  return LINES_THROUGH.map((lines) => scaledSum(lines.map((line) => pooled[line]).filter(Boolean), POOLING_SCALE));
}

function conv3d(board, noise, { kinds, summary, depths, planesAt }) {
  let cells = board.map((stone, cell) => {
    const planes = planesAt(cell).map((count) => (stone ? 0 : count));
    return relu(linear("stem", oneHot(stone + 1, 3), planes, RULES.lineRules.gravity ? oneHot(depths[cell], DEPTHS) : []));
  });
  for (const block of range(SPEC.depth)) {
    const pooled = SPEC.line_pooling && linePooling(`blocks.${block}.pooling`, board, kinds, cells);
    cells = cells.map((vector, cell, before) => {
      const around = neighbours(cell);
      const patch = range(SPEC.width).map((channel) => around.map((other) => before[other]?.[channel] ?? 0));
      const spread = linear(`blocks.${block}.spread`, ...patch);
      return relu(plus(vector, linear(`blocks.${block}.mix`, relu(pooled ? plus(spread, pooled[cell]) : spread))));
    });
  }
  const whole = relu(linear("whole", scaledSum(cells, 1 / CELLS), summary));
  const context = linear("context", whole);
  const deep = (cell) => linear("policy", relu(plus(linear("policy_hidden", cells[cell], noise[cell]), context)))[0];
  return { logitAt: (cell) => deep(cell) + wide(planesAt, noise, cell), value: linear("value", whole)[0] };
}

function inPlay(board, { kinds, stones }) {
  const isEmpty = board.map((stone) => !stone);
  const lines = kinds.map((kind, line) => kind !== CLOSED && (!SPEC.sparse || stones[line] >= IN_PLAY_STONES));
  if (!SPEC.sparse) return [isEmpty, lines];
  const nearness = (line) => (lines[line] ? RULES.lineRules.connect : (kinds[line] !== CLOSED) * stones[line]);
  const near = isEmpty.map((empty, cell) => empty && sum(LINES_THROUGH[cell].map(nearness)) >= RULES.lineRules.connect - 1);
  return [near.includes(true) ? near : isEmpty, lines];
}

const update = (vector, sums) => (SPEC.version === 2 ? relu(plus(vector, sums)) : plus(vector, relu(sums)));

// As in c3d/nets/kernels/rows.py, of the vectors that are not null.
function pool(vectors, scale, maximumScale = scale) {
  const present = vectors.filter(Boolean);
  const maximum = (channel) => maximumScale * present.reduce((most, vector) => Math.max(most, vector[channel]), 0);
  return scaledSum(present, scale).map((total, channel) => (SPEC.version === 2 && channel % 2 ? maximum(channel) : total));
}

// A cell or a line that is out of play has null for its vector.
function linenet(board, noise, features) {
  const { kinds, summary, depths, empties } = features;
  const { drop } = RULES;
  const [cellInPlay, lineInPlay] = inPlay(board, features);
  const parity = (cell) => (SPEC.parity ? (empties - Math.floor(cell / drop)) & 1 : 0);
  const openLines = kinds.map((kind) => (kind === CLOSED ? null : tableRow("line_start", kind)));
  let cells = depths.map((depth, cell) => (cellInPlay[cell] ? tableRow("cell_start", depth + DEPTHS * parity(cell)) : null));
  let lines = openLines.map((vector, line) => (lineInPlay[line] ? vector : null));

  const wholeBoard = () => [cells, lines].flatMap((all) => pool(all, BOARD_SCALE, BOARD_MAXIMUM_SCALE)).concat(summary);
  const limit = SPEC.clipped ? CONTEXT_LIMIT : Infinity;
  const zeros = scaledSum([], 0);
  const stacked = [...(drop ? [-drop] : []), ...(SPEC.beneath ? [drop] : [])]; // the cells above and beneath, as offsets
  function fromIdleLine(step, line) {
    const members = EXPORTED.lines[line];
    const outOfPlay = members.filter((cell) => !board[cell] && !cellInPlay[cell]).length;
    if (step > SPEC.idle_layers || features.stones[line] !== 1 || outOfPlay > MOST_OUT_OF_PLAY) return null;
    const pooled = pool(members.map((cell) => cells[cell]), MESSAGE_SCALE);
    return linear(`idle_steps.${step - 1}`, ...(kinds[line] < MOST_LACKING ? [pooled, zeros] : [zeros, pooled]));
  }
  function cellLayer(step) {
    const context = linear(`contexts.${step}`, wholeBoard()).map((x) => Math.min(Math.max(x, -limit), limit));
    // The layer is linear, so each part of its input can be put through it alone.
    const layer = (...parts) => linear(`cell_steps.${step}`, ...parts);
    const messages = (step ? lines : openLines).map((vector, line) => {
      if (vector) return layer(zeros, vector, ...stacked.map(() => zeros));
      return step ? fromIdleLine(step, line) : null;
    });
    return cells.map((vector, cell) => {
      if (!vector) return null;
      const own = layer(vector, zeros, ...stacked.map((offset) => cells[cell + offset] ?? zeros));
      const incoming = LINES_THROUGH[cell].map((line) => messages[line]).filter(Boolean);
      const aggregated = step ? pool(incoming, MESSAGE_SCALE) : scaledSum(incoming, MESSAGE_SCALE);
      const overlaps = !step && SPEC.version === 2 ? overlapsAt(cell, kinds).map((row) => tableRow("overlaps", row)) : [];
      return scaledSum([own, aggregated, context, ...overlaps], 1);
    });
  }

  for (const step of range(SPEC.depth)) {
    cells = cellLayer(step).map((sums, cell) => sums && update(cells[cell], sums));
    lines = lines.map((vector, line) => {
      if (!vector) return null;
      const aggregated = pool(EXPORTED.lines[line].map((cell) => cells[cell]), MESSAGE_SCALE);
      return update(vector, linear(`line_steps.${step}`, vector, aggregated));
    });
  }
  const hidden = cellLayer(SPEC.depth);
  return {
    logitAt: (cell) => (hidden[cell] ? linear("policy", relu(plus(hidden[cell], weightsOf("noise"), noise[cell])))[0] : OUT_OF_PLAY),
    value: linear("value", relu(linear("value_hidden", wholeBoard())))[0],
  };
}

// `board` has 1 for the side to move, and -1 for the other.
export function predict(board, noise) {
  const clipped = noise.map((x) => Math.min(Math.max(x, -NOISE_LIMIT), NOISE_LIMIT));
  const { logitAt, value } = { mlp, conv3d, linenet }[SPEC.kind](board, clipped, featuresOf(board));
  return { logits: range(CELLS).map((cell) => (isLegal(board, cell) ? logitAt(cell) : MASKED)), value: Math.tanh(value) };
}
