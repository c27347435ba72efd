// The panel for studying a game: its lines, the graph of its value, the leading moves and the mistakes.

import { $, fill, make, makeButton, setEnabled } from "./dom.js";
import { drawGraph } from "./graph.js";
import { markToMove, variationsOf } from "./tree.js";
import { moveName, shortName, variationName, verdictText, worthTexts } from "./words.js";

const SHOWN_REPLIES = 3;

function showLines({ rules, state: { tree, end } }, actions) {
  const variations = variationsOf(tree).map((each) => ({ end: each.end, first: each.branches.at(-1), name: variationName(rules, tree, each) }));
  const lines = [{ end: tree.main, name: "Main line: the game as played" }, ...variations];
  fill($("lines"), lines, ({ end: last, first, name }) => {
    const row = make("li", "", makeButton(name, () => actions.goToLine(last)));
    if (first) row.append(Object.assign(makeButton("Delete", () => actions.deleteVariation(first)), { title: `Delete this: ${name}` }));
    return row;
  });
  [...$("lines").children].forEach((row, index) => row.firstChild.setAttribute("aria-pressed", lines[index].end === end));
  setEnabled($("promote"), end !== tree.main);
}

function showLeading({ rules, view, analysis, showsLeadingMoves }) {
  const rows = (analysis?.moves ?? []).map((each) => [
    moveName(rules, each.move), worthTexts(rules, each).long, each.line.slice(1, 1 + SHOWN_REPLIES).map((move) => shortName(rules, move)).join("  "),
  ]);
  const headings = ["Leading moves", `For ${markToMove(view)}`, "Then"];
  fill($("leading"), rows.length ? [headings, ...rows] : [], (texts, index) => make("tr", "", ...texts.map((text) => make(index ? "td" : "th", text))));
  $("source").textContent = analysis ? `By ${analysis.source}.` : showsLeadingMoves && !view.done ? "…" : "";
}

// `actions` has goToPly(ply, showsBoard), goToLine(end) and deleteVariation(first).
export function showStudy(game, actions) {
  const { rules, line, verdicts, isReviewed, state: { cursor, thinking } } = game;
  showLines(game, actions);
  $("thoughts").hidden = !thinking && !isReviewed;
  $("about-marks").hidden = !isReviewed;
  const marks = line.map((_, ply) => (verdicts[ply]?.marked ? verdicts[ply] : null));
  drawGraph($("graph"), line.map(({ value }) => value), marks, cursor, (ply) => actions.goToPly(ply, Boolean(marks[ply])));
  showLeading(game);
  const listed = marks.flatMap((mark, ply) => (mark ? [{ ply, text: verdictText(rules, line, ply, mark) }] : []));
  const rank = ({ ply }) => (marks[ply].deciding ? 0 : marks[ply].worst ? 1 : 2);
  fill($("mistakes"), listed.sort((a, b) => rank(a) - rank(b)), ({ ply, text }) => makeButton(text, () => actions.goToPly(ply, true)));
}
