// The network's weights, and the few operations on vectors that its layers need.

import { EXPORTED, range } from "./exported.js";

const WEIGHTS = new Map(Object.entries(EXPORTED.weights).map(([name, { shape, floats }]) => {
  const { buffer } = Uint8Array.from(atob(floats), (character) => character.charCodeAt(0));
  return [name, { shape, values: new Float32Array(buffer) }];
}));

export const weightsOf = (name) => WEIGHTS.get(name).values;

export function tableRow(name, row) {
  const width = WEIGHTS.get(name).shape[1];
  return Array.from(weightsOf(name).subarray(row * width, (row + 1) * width));
}

// As torch.nn.Linear, of the inputs end to end.
export function linear(name, ...inputs) {
  const { shape, values } = WEIGHTS.get(`${name}.weight`);
  const bias = WEIGHTS.get(`${name}.bias`)?.values;
  const input = new Float32Array([].concat(...inputs));
  return range(shape[0]).map((row) => {
    let total = bias?.[row] ?? 0;
    for (let i = 0, at = row * input.length; i < input.length; i++) total += values[at + i] * input[i];
    return total;
  });
}

export const relu = (vector) => vector.map((x) => Math.max(x, 0));
export const plus = (a, b, scale = 1) => a.map((x, i) => x + scale * b[i]);
export const oneHot = (index, count) => range(count).map((i) => Number(i === index));

export function scaledSum(vectors, scale) {
  const total = range(EXPORTED.network.width).fill(0);
  for (const vector of vectors) {
    for (let i = 0; i < total.length; i++) total[i] += scale * vector[i];
  }
  return total;
}
