// Drawing the board, and turning clicks and keys into moves.

import { makeLayout } from "./layout.js";
import { add, onPress, pointList } from "./svg.js";

const SIDES = { 1: "x", "-1": "o", 0: "" };
const FLIP_MS = 900;
const FINGER_PIXELS = 25; // a tap on a smaller cell is too easily a slip

// With no `onPlay` it is only a picture.
export class Board {
  constructor(svg, game, onPlay, across = false) {
    this.layout = makeLayout(game.shape, across);
    this.hasLetters = game.hasLetters;
    this.tapped = null; // the small cell that waits for a second tap
    this.pointed = null;
    svg.replaceChildren();
    svg.setAttribute("viewBox", `0 0 ${this.layout.size.join(" ")}`);
    svg.style.maxWidth = `${1.6 * this.layout.size[0]}px`;
    svg.classList.toggle("tall", this.layout.layers > 5 && !across);
    this.isPicture = !onPlay;
    if (onPlay) this.#drawFrame(add(svg, "g", { "aria-hidden": true }));
    const cells = add(svg, "g", { class: "cells" });
    this.marks = add(svg, "g", { "aria-hidden": true });
    this.overlay = add(svg, "g", { "aria-hidden": true });
    const count = game.shape.reduce((a, b) => a * b);
    this.cells = Array.from({ length: count }, (_, cell) => this.#addCell(cells, cell, onPlay));
  }

  #drawFrame(group) {
    const { flat, plain, layers, rows, columns, project, box, rowAxis } = this.layout;
    const label = ([x, y], text) => add(group, "text", { x, y }, text);
    for (let column = 0; column < columns; column++) {
      const [x, y] = project(0, column + 0.5, 0);
      label([x, y - 13], column ? column + 1 : "x=1");
      if (this.hasLetters) label([x, project(0, 0, rows)[1] + 13], String.fromCharCode(97 + column));
    }
    for (let layer = 0; layer < layers; layer++) {
      for (let row = 0; row < (plain && layer ? 0 : rows); row++) {
        const [x, y] = project(layer, 0, row + 0.5);
        label([x - (plain ? 15 : 20), y], row || layer ? row + 1 : `${rowAxis}=1`);
      }
      if (plain && !flat) label([project(layer, columns / 2, 0)[0], project(0, 0, rows)[1] + 13], `z=${layer + 1}`);
      if (plain) continue;
      const slab = box(layer, 0, 0, columns, rows).map(([x, y]) => [x, y + 7]);
      add(group, "polygon", { class: "slab", points: pointList(slab) });
      label([22, project(layer, 0, 0.5)[1]], `z=${layer + 1}`).setAttribute("font-weight", 700);
    }
  }

  #addCell(group, cell, onPlay) {
    const points = pointList(this.layout.corners(cell));
    if (this.isPicture) return add(group, "polygon", { points, class: "square" });
    const element = add(group, "polygon", { points, tabindex: cell ? -1 : 0, "data-cell": cell });
    element.addEventListener("pointerdown", ({ pointerType }) => (this.isTouched = pointerType === "touch"));
    onPress(element, () => {
      if (!this.canPlay || this.view.landing[cell] < 0) return;
      const { width, height } = element.getBoundingClientRect();
      if (this.isTouched && Math.min(width, height) < FINGER_PIXELS && this.tapped !== cell) {
        this.tapped = cell;
        return this.#pointAnew(cell);
      }
      this.tapped = null;
      // The preview would now look like a move, whether or not this one gets played.
      this.previews = false;
      onPlay(this.view.landing[cell]);
    }, () => this.tapped === cell);
    // A finger has no hover: its preview would stay after the tap.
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
      if (!step) return;
      event.preventDefault();
      this.cells[cell + step]?.focus();
    });
    return element;
  }

  show(view, { last = null, canPlay = false, policy = null, hint = null, blunder = null }) {
    Object.assign(this, { view, canPlay });
    this.marks.replaceChildren();
    this.cells.forEach((element, cell) => {
      if (this.isPicture) return;
      const stone = view.board[cell];
      element.setAttribute("class", "cell");
      element.classList.toggle("playable", canPlay && view.landing[cell] >= 0);
      element.classList.toggle("last", cell === last);
      element.classList.toggle("waiting", !stone && !view.done && view.landing[cell] !== cell);
      element.setAttribute("aria-label", `${this.layout.name(cell)}: ${SIDES[stone].toUpperCase() || "empty"}`);
    });
    if (policy) this.#drawPolicy(policy);
    if (last !== null) this.#outline(this.marks, last, "");
    if (hint !== null) this.#outline(this.marks, hint, "hinted");
    if (blunder !== null) this.#outline(this.marks, blunder, "blunder");
    this.stones = view.board.map((side, cell) => side && this.#drawStone(this.marks, cell, side, ""));
    this.lines = view.lines.filter((line) => line.complete).map((line) => this.#drawLine(this.marks, line, "complete"));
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

  #point(cell) {
    this.pointed = cell;
    this.overlay.replaceChildren();
    if (cell === null || !this.view) return;
    const landing = this.view.landing[cell];
    const target = landing >= 0 ? landing : cell;
    for (const line of this.view.lines) {
      if (line.complete || !line.cells.includes(target)) continue;
      this.#drawLine(this.overlay, line, "open");
      for (const [cx, cy] of line.cells.map(this.layout.centre)) {
        add(this.overlay, "circle", { class: `bead ${SIDES[line.side]}`, cx, cy, r: 3.5 });
      }
    }
    this.#outline(this.overlay, cell, this.cells[cell].matches(":focus-visible") ? "focused" : "pointed");
    if (this.tapped === cell) add(this.overlay, "text", { class: "again", x: this.layout.size[0] / 2, y: 8 }, "Tap it again to play");
    if (this.previews && this.canPlay && landing >= 0) this.#drawStone(this.overlay, landing, this.view.turn, "ghost");
  }

  #outline(group, cell, style) {
    add(group, "polygon", { class: `outline ${style}`, points: pointList(this.layout.corners(cell)) });
  }

  #drawPolicy(policy) {
    const most = Math.max(...policy);
    policy.forEach((share, cell) => {
      if (share < 0.005) return;
      const points = pointList(this.layout.corners(cell));
      add(this.marks, "polygon", { class: "heat", points, opacity: 0.1 + (0.55 * share) / most });
      const [x, y] = this.layout.centre(cell);
      if (share >= 0.02) add(this.marks, "text", { class: "share", x, y }, `${Math.round(100 * share)}%`);
    });
  }

  #drawStone(group, cell, side, style) {
    const [x, y] = this.layout.centre(cell);
    const [rx, ry] = this.layout.stoneRadii;
    const look = { class: `${this.isPicture ? "drawn" : "stone"} ${SIDES[side]} ${style}`, "stroke-width": 0.31 * rx };
    if (side < 0) return add(group, "ellipse", { ...look, cx: x, cy: y, rx, ry });
    const [dx, dy] = [0.85 * rx, 0.9 * ry];
    const d = `M${x - dx} ${y - dy}l${2 * dx} ${2 * dy}M${x + dx} ${y - dy}l${-2 * dx} ${2 * dy}`;
    return add(group, "path", { ...look, d });
  }

  #drawLine(group, line, style) {
    // The pen lifts where a line wraps round an edge.
    const { adjacent, centre } = this.layout;
    const d = line.cells.map((cell, i) => `${i && adjacent(line.cells[i - 1], cell) ? "L" : "M"}${centre(cell)}l0,0`);
    return add(group, "path", { class: `${this.isPicture ? "drawn" : "line"} ${style} ${SIDES[line.side]}`, d: d.join("") });
  }
}
