// Drawing the board, and turning clicks and keys into choices of cells.

import { makeLayout } from "./layout.js";
import { add, onPress, pointList } from "./svg.js";

const SIDES = { 1: "x", "-1": "o", 0: "" };
const FLIP_MS = 900;
const FINGER_PIXELS = 25; // a tap on a smaller cell is too easily a slip

// With no `onChoose` it is only a picture.
export class Board {
  constructor(svg, rules, onChoose, across = false) {
    this.rules = rules;
    this.layout = makeLayout(rules, across);
    this.isPicture = !onChoose;
    this.tapped = null; // the small cell that waits for a second tap
    this.pointed = null;
    svg.replaceChildren();
    svg.setAttribute("viewBox", `0 0 ${this.layout.size.join(" ")}`);
    svg.style.maxWidth = `${(this.layout.cellSize < 40 ? 2 : 1.6) * this.layout.size[0]}px`;
    svg.classList.toggle("tall", this.layout.layers > 5 && !across);
    svg.classList.toggle("crossings", this.layout.hasCrossings);
    const groups = ["frame", "cells", "grid", "hover", "marks", "pointer"].map((name) => add(svg, "g", { class: name, "aria-hidden": name !== "cells" }));
    const [frame, cells, grid] = groups;
    [this.hover, this.marks, this.pointer] = groups.slice(3);
    this.cells = Array.from({ length: rules.cells }, (_, cell) => this.#addCell(cells, cell, onChoose));
    if (onChoose) this.#drawFrame(frame, grid);
  }

  #drawFrame(frame, grid) {
    const { plain, hasCrossings, rows, columns, project, corners, edges, labels } = this.layout;
    for (const [x, y, text] of labels()) add(frame, "text", { x, y }, text);
    this.cells.forEach((_, cell) => {
      const isOnSlab = !plain && !this.rules.unused.includes(cell);
      if (isOnSlab) add(frame, "polygon", { class: "slab", points: pointList(corners(cell).map(([x, y]) => [x, y + 7])) });
    });
    const rule = (...ends) => add(grid, "polyline", { class: "rule", points: pointList(ends.map(([x, y]) => project(0, x + 0.5, y + 0.5))) });
    for (let x = 0; hasCrossings && x < columns; x++) rule([x, 0], [x, rows - 1]);
    for (let y = 0; hasCrossings && y < rows; y++) rule([0, y], [columns - 1, y]);
    this.rules.edges.forEach((side, axis) => {
      for (const points of edges(axis)) add(grid, "polyline", { class: `edge ${SIDES[side]}`, points: pointList(points) });
    });
  }

  #addCell(group, cell, onChoose) {
    const points = pointList(this.layout.corners(cell));
    if (this.isPicture) return add(group, "polygon", { points, class: "square" });
    const element = add(group, "polygon", { points, tabindex: cell ? -1 : 0, "data-cell": cell });
    element.addEventListener("pointerdown", ({ pointerType }) => (this.isTouched = pointerType === "touch"));
    onPress(element, () => {
      const target = this.#targetOf(cell);
      if (target === undefined) return this.chosen.length && onChoose(cell);
      const { width, height } = element.getBoundingClientRect();
      if (this.isTouched && Math.min(width, height) < FINGER_PIXELS && this.tapped !== cell) {
        this.tapped = cell;
        return this.#pointAnew(cell);
      }
      this.tapped = null;
      // The preview would now look like a move, whether or not this one gets played.
      this.previews = false;
      if (this.isTouched) this.#point(null); // a finger never leaves the cell, as a mouse does
      onChoose(target);
    }, () => this.tapped === cell);
    element.addEventListener("pointerenter", ({ pointerType }) => pointerType !== "touch" && this.#pointAnew(cell));
    element.addEventListener("pointerleave", ({ pointerType }) => pointerType !== "touch" && this.#point(null));
    element.addEventListener("blur", () => this.pointed === cell && this.#point(null));
    element.addEventListener("focus", () => {
      this.cells.forEach((other, index) => other.setAttribute("tabindex", index === cell ? 0 : -1));
      if (element.matches(":focus-visible")) this.#pointAnew(cell);
    });
    element.addEventListener("keydown", (event) => {
      const { columns, rows } = this.layout;
      const step = {
        ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns,
        PageUp: -columns * rows, PageDown: columns * rows,
      }[event.key];
      this.isTouched = false;
      if (!step) return;
      event.preventDefault();
      this.cells[cell + step]?.focus();
    });
    return element;
  }

  // Of some cells, the one that a click on this one means. Under gravity, that is the one in its column.
  #among(cells, cell) {
    const { drop } = this.rules;
    return cells.find((other) => other === cell || (drop && other % drop === cell % drop));
  }

  #targetOf(cell) {
    return this.#among(this.next, cell);
  }

  // `next` has the parts that a person may choose now, after those in `chosen`. `last` has the moves of the
  // last turn, `hint` and `blunder` are moves, and `leading` has the best moves as { move, text }.
  show(view, { next = [], chosen = [], last = [], changed = [], leading = [], hint = null, blunder = null }) {
    const { rules } = this;
    const onBoard = (parts) => parts.filter((part) => part < rules.cells);
    Object.assign(this, { view, chosen, next: onBoard(next) });
    this.marks.replaceChildren();
    const inMoves = new Set(view.moves.flat());
    this.isBlank = (cell) => rules.unused.includes(cell) && !view.board[cell] && !inMoves.has(cell);
    if (!this.isPicture) this.cells.forEach((element, cell) => {
      const isLit = (rules.lightsMoves || chosen.length > 0) && this.next.includes(cell);
      const classes = {
        playable: this.#targetOf(cell) !== undefined,
        lit: isLit,
        chosen: chosen.includes(cell),
        last: last.flat().includes(cell),
        changed: changed.includes(cell),
        unused: this.isBlank(cell),
        waiting: !rules.lightsMoves && !view.board[cell] && !view.done && !inMoves.has(cell),
      };
      element.setAttribute("class", ["cell", ...Object.keys(classes).filter((name) => classes[name])].join(" "));
      const remark = classes.chosen ? ", chosen" : isLit ? ", can be chosen" : "";
      element.setAttribute("aria-label", `${rules.cellNames[cell]}: ${this.#textOf(cell) || "empty"}${remark}`);
      if (isLit && !this.#textOf(cell)) this.#dot(this.marks, cell, "option", 0.3 * this.layout.stoneRadii[1]).dataset.option = cell;
      else if (isLit && (chosen.length || classes.changed || classes.last)) this.#outline(this.marks, cell, "option");
    });
    for (const cell of last.flatMap((move) => onBoard(move).slice(-1))) this.#outline(this.marks, cell, "");
    for (const cell of onBoard(chosen)) this.#outline(this.marks, cell, "chosen");
    if (hint) this.#drawMove(onBoard(hint), "hinted");
    if (blunder) this.#drawMove(onBoard(blunder), "blunder");
    this.stones = view.board.map((value, cell) => this.#textOf(cell) && this.#drawPiece(this.marks, cell, value, ""));
    this.lines = view.lines.filter((line) => line.complete).map((line) => this.#drawLine(this.marks, line, "complete"));
    if (!chosen.length) this.#drawLeading(leading.map(({ move, text }) => ({ cells: onBoard(move), text })));
    this.#point(this.pointed);
  }

  // Slide each stone from where it stood before the mirror.
  async animateFlip(from) {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
    const timing = { duration: FLIP_MS, easing: "ease-in-out" };
    this.stones.forEach((stone, cell) => {
      const [[x0, y0], [x1, y1]] = [from[cell], cell].map(this.layout.centre);
      if (stone) stone.animate({ transform: [`translate(${x0 - x1}px, ${y0 - y1}px)`, "none"] }, timing);
    });
    for (const line of this.lines) line.animate({ opacity: [0, 0] }, timing);
    await new Promise((resolve) => setTimeout(resolve, FLIP_MS));
  }

  #pointAnew(cell) {
    this.previews = true;
    this.#point(cell);
  }

  // The lines that are open through the cell go beneath the stones and the complete lines.
  #point(cell) {
    this.pointed = cell;
    this.hover.replaceChildren();
    this.pointer.replaceChildren();
    if (cell === null || !this.view) return;
    const landing = this.#among(this.view.moves.flat(), cell) ?? cell;
    for (const line of this.view.done ? [] : this.view.lines) {
      if (line.complete || !line.cells.includes(landing)) continue;
      this.#drawLine(this.hover, line, "open");
      for (const each of line.cells) this.#dot(this.hover, each, `bead ${SIDES[line.side]}`, 3.5);
    }
    const isFocused = this.cells[cell].matches(":focus-visible");
    if (isFocused || !this.isBlank(cell)) this.#outline(this.pointer, cell, isFocused ? "focused" : "pointed");
    if (this.tapped === cell) add(this.pointer, "text", { class: "again", x: this.layout.size[0] / 2, y: 8 }, "Tap it again to play");
    const placesAStone = this.rules.parts === 1 && this.rules.hasSides && !this.view.board[landing];
    if (this.previews && placesAStone && this.next.includes(landing)) this.#drawPiece(this.pointer, landing, this.view.turn, "ghost");
  }

  #outline(group, cell, style) {
    add(group, "polygon", { class: `outline ${style}`, points: pointList(this.layout.corners(cell)) });
  }

  #dot(group, cell, style, r) {
    const [cx, cy] = this.layout.centre(cell);
    return add(group, "circle", { class: style, cx, cy, r });
  }

  #drawMove(cells, style) {
    for (const cell of cells) this.#outline(this.marks, cell, style);
    this.#drawArrow(cells, style);
  }

  // From the first cell of a move to the second, stopping short of both centres.
  #drawArrow([from, to], style) {
    if (to === undefined || to === from) return;
    const [[x0, y0], [x1, y1]] = [from, to].map(this.layout.centre);
    const step = (0.27 * this.layout.cellSize) / Math.hypot(x1 - x0, y1 - y0);
    const [dx, dy] = [step * (x1 - x0), step * (y1 - y0)];
    const barb = (sign) => `M${x1 - dx} ${y1 - dy}l${0.5 * (sign * dy * 0.7 - dx)} ${-0.5 * (sign * dx * 0.7 + dy)}`;
    add(this.marks, "path", { class: `arrow ${style}-arrow`, d: `M${x0 + dx} ${y0 + dy}L${x1 - dx} ${y1 - dy}${barb(1)}${barb(-1)}` });
  }

  // A move's value goes on the cell where it arrives. Where several arrive, the best is shown.
  #drawLeading(moves) {
    const { cellSize, centre, corners } = this.layout;
    const taken = new Set();
    moves.forEach(({ cells, text }, rank) => {
      const cell = cells[1] ?? cells[0];
      if (cell === undefined || taken.has(cell)) return;
      taken.add(cell);
      this.marks.prepend(add(this.marks, "polygon", { class: "heat", points: pointList(corners(cell)), opacity: rank ? 0.25 : 0.55 }));
      this.marks.querySelector(`[data-option="${cell}"]`)?.remove();
      this.#drawArrow(cells, "leading");
      const [x, y] = centre(cell);
      const belowAPiece = this.#textOf(cell) ? 0.34 * cellSize : 0;
      add(this.marks, "text", { class: "worth", x, y: y + belowAPiece, "font-size": cellSize < 40 ? 11 : 14 }, text);
    });
  }

  #textOf(cell, value = this.view.board[cell]) {
    if (this.isBlank(cell)) return "";
    return this.rules.pieces[value] ?? (Math.abs(value) === 1 ? SIDES[value].toUpperCase() : String(value || ""));
  }

  // X and O are drawn, on a disc where the board has crossings. Any other piece is its text.
  #drawPiece(group, cell, value, style) {
    const { centre, stoneRadii, hasCrossings, cellSize } = this.layout;
    const [[x, y], text] = [centre(cell), this.#textOf(cell, value)];
    const isMark = text === "X" || text === "O";
    const side = isMark ? text.toLowerCase() : this.rules.hasSides ? SIDES[Math.sign(value)] : "";
    const piece = add(group, "g", { class: `${this.isPicture ? "drawn" : "stone"} ${side} ${style}` });
    if (!isMark) {
      const size = Math.min(0.6, 1.15 / [...text].length) * cellSize;
      add(piece, "text", { class: "piece", x, y, "font-size": size }, text);
      return piece;
    }
    if (hasCrossings) this.#dot(piece, cell, "disc", 0.45 * cellSize);
    const [rx, ry] = stoneRadii.map((radius) => (hasCrossings ? 0.55 : 1) * radius);
    const [dx, dy, look] = [0.85 * rx, 0.9 * ry, { class: "mark", "stroke-width": 0.31 * rx }];
    if (text === "O") add(piece, "ellipse", { ...look, cx: x, cy: y, rx, ry });
    else add(piece, "path", { ...look, d: `M${x - dx} ${y - dy}l${2 * dx} ${2 * dy}M${x + dx} ${y - dy}l${-2 * dx} ${2 * dy}` });
    return piece;
  }

  #drawLine(group, line, style) {
    // The pen lifts where a line wraps round an edge.
    const { adjacent, centre } = this.layout;
    const d = line.cells.map((cell, i) => `${i && adjacent(line.cells[i - 1], cell) ? "L" : "M"}${centre(cell)}l0,0`);
    return add(group, "path", { class: `${this.isPicture ? "drawn" : "line"} ${style} ${SIDES[line.side]}`, d: d.join("") });
  }
}
