// Game records, as in c3d/game/record.py. They are read here so that an exported page can too.

import { makeLayout } from "./layout.js";
import { ask } from "./server.js";

const RECORD_FORMAT = "1";
const RECORD_KEYS = ["format", "game", "x", "o", "flips", "start"];
const HEADER_LINE = /^([a-z]+)\s*[:=]\s*(.*)$/i;
const SIDES_MOVE = /^[xo]\s*[:=]\s*[([]?\d[\d\s,.;)\]]*(flip.*)?(#.*)?$/i;
const MARKED_MOVE = /^(?:(?<mark>[xo])\s*[:=]?)?(?<typed>.*)$/s;

const axisLetters = (axes) => [...axes.toLowerCase().replace(/\band\b|[\s,]/g, "")].sort().join("");
export const markToMove = (entry) => (entry.position.endsWith(".0") ? "X" : "O");
export const entryOf = (view) => ({ position: view.position, last: view.last, flip: view.flip?.axes ?? null, value: null });
// An entry's `last` is where the stone stands after any flip.
export const playedCell = (entry, rules) => (entry.flip ? rules.mirrors[entry.flip][entry.last] : entry.last);

export function writeRecord({ game, players, flips, history }, rules) {
  const [x, o] = players.map((id) => (rules.opponents.find((each) => each.id === id)?.spec ?? id).replace(/[\r\n]+/g, " "));
  const moves = history.slice(1).map((entry, ply) => {
    const flip = entry.flip ? ` flip ${axisLetters(entry.flip)}` : "";
    return `${ply + 1}. ${markToMove(history[ply])} ${rules.moveNames[playedCell(entry, rules)]}${flip}`;
  });
  const header = [`format: ${RECORD_FORMAT}`, `game: ${game}`, `X: ${x}`, `O: ${o}`, `flips: ${flips * rules.flipChance}`];
  return ["# A c3d game record", ...header, `start: ${history[0].position}`, "", ...moves, ""].join("\n");
}

function splitRecord(text) {
  const [header, moves] = [{}, []];
  const lines = text.split(/\r\n|\r|\n/).map((line) => line.trim());
  // `X: 2,2` is a move. Only above the start, where we write the players, can a name be a number.
  const startAt = lines.findIndex((line) => /^start/i.test(line));
  lines.forEach((line, index) => {
    const isMove = index > startAt && SIDES_MOVE.test(line);
    const [, key, value] = (!isMove && line.replace(/\s+#.*/, "").match(HEADER_LINE)) || [];
    const move = line.split("#")[0].trim();
    if (!key) return move && moves.push({ move, place: `line ${index + 1}, move ${moves.length + 1}` });
    const name = key.toLowerCase();
    if (name === "format" && value !== RECORD_FORMAT) throw new Error(`it is in record format ${value}; this page reads ${RECORD_FORMAT}`);
    if (!RECORD_KEYS.includes(name) || name in header) throw new Error(`line ${index + 1}: ${key} is not a key, or is given twice`);
    header[name] = value;
  });
  if (!header.game) throw new Error("it is not a game record, which has a line such as `game: qubic`");
  return { header, moves };
}

// A cell by its name as a move, its three coordinates, or its number; under gravity, by its column.
function cellNamed(typed, rules, view) {
  const name = /^[\s([]*\d[\d\s,.;]*[\s)\]]*$/.test(typed) ? typed.match(/\d+/g).map(Number).join(",") : null;
  const { coordinates } = makeLayout(rules.shape);
  const isUpright = !rules.moveNames[0].includes(",");
  const legal = [...new Set(view.landing)].filter((cell) => cell >= 0);
  const namesOf = (cell) => [
    rules.moveNames[cell],
    coordinates(cell).join(","),
    rules.gravity && coordinates(cell).slice(0, 2).join(","),
    !rules.moveNames.includes(name) && !(isUpright && cell < 10) && String(cell),
  ];
  const cell = legal.find((each) => namesOf(each).includes(name));
  if (cell === undefined) throw new Error(`${typed.trim().slice(0, 40)} is not a legal move`);
  return cell;
}

// `7. 8,8`, `7)8,8` and `7.8,8` less the 7. But on a cube `1.2.3` is a move in itself.
function withoutMoveNumber(text, { shape, gravity }) {
  const [, plain, glued] = text.match(/^\d+(?:\)|\.(?=\D))\s*(.+)$|^\d+\.(\d.*)$/s) ?? [];
  if (!glued) return plain ?? text;
  const numbers = text.match(/\d+/g).map(Number);
  const areXyz = numbers.length === 3 && shape.every((size, axis) => size > 1 || numbers[axis] === 1);
  const typedAxes = shape.slice(0, gravity ? 2 : 3).filter((size) => size > 1).length;
  return [typedAxes, 3].includes(numbers.length - 1) && !(areXyz && /^[\d.]+\s*$/.test(text)) ? glued : text;
}

function readMove(line, rules, view) {
  const [move, axes] = line.toLowerCase().split("flip");
  const { mark, typed } = withoutMoveNumber(move, rules).match(MARKED_MOVE).groups;
  if (view.done) throw new Error("the game is already over");
  if (mark && mark.toUpperCase() !== markToMove(view)) throw new Error(`it is ${markToMove(view)}'s turn`);
  const flip = axes === undefined ? null : Object.keys(rules.mirrors).find((each) => axisLetters(each) === axisLetters(axes));
  if (flip === undefined) throw new Error(`this game has no flip in '${axes.trim()}'`);
  return { cell: cellNamed(typed, rules, view), flip };
}

// The players come back as the text that names them.
export async function readRecord(text, games) {
  const { header, moves } = splitRecord(text);
  let view = await ask("view", { game: header.game, position: header.start ?? null });
  const [game, rules, history] = [view.game, games[view.game], [entryOf(view)]];
  for (const { move, place } of moves) {
    try {
      view = await ask("move", { game, position: view.position, ...readMove(move, rules, view) });
    } catch (error) {
      throw error.isOutage ? error : new Error(`${place}: ${error.message}`);
    }
    history.push(entryOf(view));
  }
  const flips = header.flips === undefined ? rules.flips : Number(header.flips) > 0;
  return { view, history, flips, players: [header.x, header.o].map((name) => name || "human") };
}
