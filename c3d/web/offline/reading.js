// Positions and game records, as c3d/games/reading.py reads them. Other programs' files need c3d itself.

import { coordinatesOf } from "../static/layout.js";
import { HUMAN, THEN, axisLetters } from "../static/record.js";
import { markToMove } from "../static/tree.js";
import { EXPORTED, RULES } from "./exported.js";
import { readPosition, viewOf } from "./rules.js";

const KNOWN_FORMATS = ["1", "2"];
const OTHER_PROGRAMS = {
  "an SGF file": /^\s*\(\s*;/,
  "a Piskvork record": /^\s*piskvorky|^[^:=\n]*\n[^:=\n]*\n\d+,\d+,\d+\s/i,
  "a list of moves with letters": /^\s*([a-z]\d\d?[\s,;]*)+$/i,
  "one of Kaggle's boards": /^\s*\[[\s,012]*\]\s*$/,
};
// A position may follow its game's spec, which always has a letter that no position has.
const GAME_AND_POSITION = /^(?=[xo]*[a-np-wyz])([a-z]\S*)\s+(.*)$/is;
const QUOTES = /^\s*["'‘’“”]+|["'‘’“”]+\s*$/g;
const COLUMNS_PLAYED = /^\s*\d[\d\s,]*$/;
const RECORD_KEYS = ["format", "game", "x", "o", "flips", "start"];
const HEADER_LINE = /^([a-z]+)\s*[:=]\s*(.*)$/i;
const SIDES_MOVE = /^[xo]\s*[:=]\s*([([]?\d[\d\s,.;)\]]*|[a-z]\d\d?\s*)(flip.*)?(#.*)?$/i;
const MARKED_MOVE = RULES.hasLetters && RULES.shape[0] > 14 // on so wide a board, o3 is a cell
  ? /^(?:(?<mark>x|o(?!\d\d?\s*$))\s*[:=]?)?(?<typed>.*)$/s
  : /^(?:(?<mark>[xo])\s*[:=]?)?(?<typed>.*)$/s;

function splitRecord(text) {
  const [header, main, variations] = [{}, [], []];
  const lines = text.split(/\r\n|\r|\n/).map((line) => line.trim());
  // `X: 2,2` is a move. Only above the start, where we write the players, can a name be a number.
  const startAt = lines.findIndex((line) => /^start/i.test(line));
  lines.forEach((line, index) => {
    const isMove = index > startAt && SIDES_MOVE.test(line);
    const [, key, value] = (!isMove && line.replace(/\s+#.*/, "").match(HEADER_LINE)) || [];
    const move = line.split("#")[0].trim();
    const { shared, moves } = variations.at(-1) ?? { shared: 0, moves: main };
    if (!key) return move && moves.push({ move, place: `line ${index + 1}, move ${shared + moves.length + 1}` });
    const name = key.toLowerCase();
    if (name === "format" && !KNOWN_FORMATS.includes(value)) throw new Error(`it is in record format ${value}; this page reads up to ${KNOWN_FORMATS.at(-1)}`);
    if (name === "variation") {
      const number = Number(value.match(/^(?:from\s+)?(?:move\s+)?(\d+)$/i)?.[1]);
      if (number >= 1 && number <= main.length + 1) return variations.push({ shared: number - 1, moves: [] });
      throw new Error(`line ${index + 1}: a variation begins with \`variation: from move N\`, where N is from 1 to ${main.length + 1}`);
    }
    if (!RECORD_KEYS.includes(name) || name in header) throw new Error(`line ${index + 1}: ${key} is not a key, or is given twice`);
    header[name] = value;
  });
  if (!header.game) throw new Error("it is not a game record, which has a line such as `game: qubic`");
  return { header, main, variations };
}

// A cell by its name as a move, its three coordinates, or its number; under gravity, by its column.
function cellNamed(typed, view) {
  const lettered = RULES.hasLetters && RULES.recordNames[RULES.names.indexOf(typed.trim())];
  const text = lettered || typed.trim().slice(0, 40);
  if (!/^[([]*\d[\d\s,.;]*[)\]]*$/.test(text)) throw new Error(`'${text}' is not a move`);
  const name = text.match(/\d+/g).map(Number).join(",");
  const coordinates = (cell) => coordinatesOf(RULES.shape, cell);
  const columnOf = (cell) => (RULES.isUpright ? RULES.recordNames[cell] : coordinates(cell).slice(0, 2).join(","));
  const namesOf = (cell) => [
    RULES.recordNames[cell],
    coordinates(cell).join(","),
    RULES.drop && columnOf(cell),
    !RULES.recordNames.includes(name) && !(RULES.isUpright && cell < 10) && String(cell),
  ];
  const named = [...view.board.keys()].filter((cell) => namesOf(cell).includes(name));
  const cell = named.find((each) => view.moves.flat().includes(each));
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
  const { mark, typed } = withoutMoveNumber(move, RULES.lineRules).match(MARKED_MOVE).groups;
  if (view.done) throw new Error("the game is already over");
  if (mark && mark.toUpperCase() !== markToMove(view)) throw new Error(`it is ${markToMove(view)}'s turn`);
  const flip = axes === undefined ? null : Object.keys(RULES.mirrors).find((each) => axisLetters(each) === axisLetters(axes));
  if (flip === undefined) throw new Error(`this game has no flip in '${axes.trim()}'`);
  return { move: [cellNamed(typed, view)], flip };
}

// Two sizes are a flat board, and so are three of which one is 1.
const flattened = (spec) => spec.toLowerCase().replace(/shape=(\d+)x(?:1x(\d+)|(\d+)x1)\b/, "shape=$1x$2$3");

export function checkGame(spec) {
  if (!EXPORTED.specs.includes(flattened(spec))) throw new Error(`this file plays only ${RULES.title}, not ${spec}`);
}

// The nodes of the moves that are written after a position. `play` answers as the route "move" does.
function replay(position, moves, play) {
  let view = viewOf(readPosition(position));
  return moves.map(({ move, place }) => {
    try {
      const answer = play({ position: view.position, ...readMove(move, view) });
      view = answer.view;
      return answer.played;
    } catch (error) {
      throw new Error(`${place}: ${error.message}`);
    }
  });
}

function playerNamed(name) {
  const last = (name || HUMAN).split(THEN).at(-1);
  return { name: name || HUMAN, isPerson: !/[:/\\]/.test(last) && !EXPORTED.agents.includes(last.toLowerCase()) };
}

export function readText({ text, file }, play) {
  const bare = text.replace(QUOTES, "");
  if (file && !bare.trim()) throw new Error("it is empty");
  const [kind] = Object.entries(OTHER_PROGRAMS).find(([, pattern]) => pattern.test(bare)) ?? [];
  if (kind) throw new Error(`that is ${kind}, which needs c3d itself: open it in the page of \`c3d serve\`. This page opens only c3d's own records`);
  const startAt = (position) => viewOf(readPosition(position)).position;
  const read = { game: EXPORTED.options.game, moves: [], variations: [], players: [null, null].map(playerNamed), flips: 0 };
  if (RULES.isUpright && COLUMNS_PLAYED.test(bare)) {
    const moves = bare.match(/\d/g).map((move, ply) => ({ move, place: `move ${ply + 1}` }));
    return { ...read, start: startAt(null), moves: replay(null, moves, play) };
  }
  if (!file) {
    const [, game, position] = bare.match(GAME_AND_POSITION) ?? [null, read.game, bare];
    checkGame(game);
    return { ...read, start: startAt(position.replace(QUOTES, "")) };
  }
  const { header, main, variations } = splitRecord(text);
  checkGame(header.game);
  const flips = header.flips === undefined ? RULES.flips * RULES.flipChance : Number(header.flips || NaN);
  if (!(flips >= 0 && flips <= 1)) throw new Error(`flips must be a number from 0 to 1, not '${header.flips}'`);
  if (!main.length && !variations.length && !/[xo]/i.test(header.start ?? "")) throw new Error("it holds no moves, so nothing was opened");
  const start = startAt(header.start ?? null);
  const moves = replay(start, main, play);
  const branches = variations.map(({ shared, moves: written }) => ({ shared, moves: replay(moves[shared - 1]?.position ?? start, written, play) }));
  return { ...read, flips, players: [header.x, header.o].map(playerNamed), start, moves, variations: branches };
}
