// Positions and game records, as c3d/games/reading.py reads them. Other programs' files need c3d itself.

import { makeLayout } from "../static/layout.js";
import { HUMAN, THEN, axisLetters, entryOf, markToMove } from "../static/record.js";
import { EXPORTED, RULES } from "./exported.js";
import { readPosition, viewOf } from "./rules.js";

const KNOWN_FORMAT = "1";
// A position may follow its game's spec, which always has a letter that no position has.
const GAME_AND_POSITION = /^(?=[xo]*[a-np-wyz])([a-z]\S*)\s+(.*)$/is;
const QUOTES = /^\s*["'‘’“”]+|["'‘’“”]+\s*$/g;
const COLUMNS_PLAYED = /^\s*\d[\d\s,]*$/;
const IS_UPRIGHT = !RULES.moveNames[0].includes(",");
const RECORD_KEYS = ["format", "game", "x", "o", "flips", "start"];
const HEADER_LINE = /^([a-z]+)\s*[:=]\s*(.*)$/i;
const SIDES_MOVE = /^[xo]\s*[:=]\s*[([]?\d[\d\s,.;)\]]*(flip.*)?(#.*)?$/i;
const MARKED_MOVE = /^(?:(?<mark>[xo])\s*[:=]?)?(?<typed>.*)$/s;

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
    if (name === "format" && value !== KNOWN_FORMAT) throw new Error(`it is in record format ${value}; this page reads ${KNOWN_FORMAT}`);
    if (!RECORD_KEYS.includes(name) || name in header) throw new Error(`line ${index + 1}: ${key} is not a key, or is given twice`);
    header[name] = value;
  });
  if (!header.game) throw new Error("it is not a game record, which has a line such as `game: qubic`");
  return { header, moves };
}

// A cell by its name as a move, its three coordinates, or its number; under gravity, by its column.
function cellNamed(typed, view) {
  const text = typed.trim().slice(0, 40);
  if (!/^[([]*\d[\d\s,.;]*[)\]]*$/.test(text)) throw new Error(`'${text}' is not a move`);
  const name = text.match(/\d+/g).map(Number).join(",");
  const { coordinates } = makeLayout(RULES.shape);
  const columnOf = (cell) => (IS_UPRIGHT ? RULES.moveNames[cell] : coordinates(cell).slice(0, 2).join(","));
  const namesOf = (cell) => [
    RULES.moveNames[cell],
    coordinates(cell).join(","),
    RULES.gravity && columnOf(cell),
    !RULES.moveNames.includes(name) && !(IS_UPRIGHT && cell < 10) && String(cell),
  ];
  const named = [...view.board.keys()].filter((cell) => namesOf(cell).includes(name));
  const cell = named.find((each) => view.landing[each] === each);
  if (cell !== undefined) return cell;
  if (named.length !== 1) throw new Error(named.length ? "that column is full" : `${text} is off the board`);
  throw new Error(`${text} ${view.board[named[0]] ? "is taken" : "has an empty cell beneath it"}`);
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

function readMove(line, view) {
  const [move, axes] = line.toLowerCase().split("flip");
  const { mark, typed } = withoutMoveNumber(move, RULES).match(MARKED_MOVE).groups;
  if (view.done) throw new Error("the game is already over");
  if (mark && mark.toUpperCase() !== markToMove(view)) throw new Error(`it is ${markToMove(view)}'s turn`);
  const flip = axes === undefined ? null : Object.keys(RULES.mirrors).find((each) => axisLetters(each) === axisLetters(axes));
  if (flip === undefined) throw new Error(`this game has no flip in '${axes.trim()}'`);
  return { cell: cellNamed(typed, view), flip };
}

// Two sizes are a flat board, and so are three of which one is 1.
const flattened = (spec) => spec.toLowerCase().replace(/shape=(\d+)x(?:1x(\d+)|(\d+)x1)\b/, "shape=$1x$2$3");

export function checkGame(spec) {
  if (!EXPORTED.specs.includes(flattened(spec))) throw new Error(`this file plays only ${RULES.title}, not ${spec}`);
}

// `play` gives the view after a move.
function replay(start, moves, play) {
  let view = viewOf(readPosition(start));
  const history = [entryOf(view)];
  for (const { move, place } of moves) {
    try {
      view = play({ position: view.position, ...readMove(move, view) });
    } catch (error) {
      throw new Error(`${place}: ${error.message}`);
    }
    history.push(entryOf(view));
  }
  return history;
}

function playerNamed(name) {
  const last = (name || HUMAN).split(THEN).at(-1);
  return { name: name || HUMAN, isPerson: !/[:/\\]/.test(last) && !EXPORTED.agents.includes(last.toLowerCase()) };
}

export function readText({ text, file }, play) {
  const bare = text.replace(QUOTES, "");
  const read = { game: EXPORTED.options.game, players: [null, null].map(playerNamed), flips: 0 };
  if (IS_UPRIGHT && COLUMNS_PLAYED.test(bare)) {
    const moves = bare.match(/\d/g).map((move, ply) => ({ move, place: `move ${ply + 1}` }));
    return { ...read, history: replay(null, moves, play) };
  }
  if (!file) {
    const [, game, position] = bare.match(GAME_AND_POSITION) ?? [null, read.game, bare];
    checkGame(game);
    return { ...read, history: replay(position.replace(QUOTES, ""), [], play) };
  }
  const { header, moves } = splitRecord(text);
  checkGame(header.game);
  const flips = header.flips === undefined ? RULES.flips * RULES.flipChance : Number(header.flips || NaN);
  if (!(flips >= 0 && flips <= 1)) throw new Error(`flips must be a number from 0 to 1, not '${header.flips}'`);
  if (!moves.length && !/[xo]/i.test(header.start ?? "")) throw new Error("it holds no moves, so nothing was opened");
  return { ...read, flips, players: [header.x, header.o].map(playerNamed), history: replay(header.start ?? null, moves, play) };
}
