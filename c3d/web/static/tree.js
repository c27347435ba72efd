// A game as a tree of positions, with one main line. Every other line is a variation.
//
// A tree is { nodes, main }. A node's id is its index in `nodes`, where a deleted one leaves null,
// and `main` is the id of the main line's last node. A node has its `parent`'s id, its `position`,
// its `value` for X if that is known, and these facts about the move that led to it:
//   move     its parts, which are cells or buttons
//   flip     the axes of the mirror that followed it, or null
//   last     its parts, where that mirror has left them
//   changed  the cells whose contents it changed
//   news     a sentence if it was forced, or if the same side moves again
//   by       who made it, if that is known

export const sideToMove = ({ position }) => Number(position.match(/\.([01])(:|$)/)[1]); // 0 for X, and 1 for O
export const markToMove = (node) => "XO"[sideToMove(node)];
export const isSameMove = (a, b) => a.join() === b.join();

export const newTree = (position) => ({ nodes: [{ parent: null, position, value: null }], main: 0 });

export const childrenOf = ({ nodes }, id) => nodes.flatMap((node, child) => (node?.parent === id ? [child] : []));

// The ids from the start to this node.
export function pathTo({ nodes }, end) {
  const path = [];
  for (let id = end; id !== null; id = nodes[id].parent) path.push(id);
  return path.reverse();
}

// The id of the node that the move leads to, which is added unless the tree has it.
export function addMove(tree, parent, { position, move, flip, last, changed = [], news = null, by = null, value = null }) {
  const isKnown = (id) => isSameMove(tree.nodes[id].move, move) && tree.nodes[id].position === position;
  return childrenOf(tree, parent).find(isKnown) ?? tree.nodes.push({ parent, position, move, flip, last, changed, news, by, value }) - 1;
}

export const addMoves = (tree, parent, moves) => moves.reduce((id, move) => addMove(tree, id, move), parent);

// Where the line through a node ends: with the main line if it is on that, and else by the oldest moves.
export function endOfLine(tree, id) {
  if (pathTo(tree, tree.main).includes(id)) return tree.main;
  for (let [child] = childrenOf(tree, id); child; [child] = childrenOf(tree, id)) id = child;
  return id;
}

// Each as { end, branches }. `branches` has the id of its first move off the main line and, if it is a
// variation of a variation, of each later move at which it leaves another.
export function variationsOf(tree) {
  const children = tree.nodes.map(() => []);
  tree.nodes.forEach((node, id) => id && node && children[node.parent].push(id));
  function leaving(end, branches) {
    const path = pathTo(tree, end);
    const own = path.slice(branches.length ? path.indexOf(branches.at(-1)) : 0);
    return own.flatMap((id, index) => children[id].filter((child) => child !== own[index + 1]).flatMap((child) => {
      const variation = { end: endOfLine(tree, child), branches: [...branches, child] };
      return [variation, ...leaving(variation.end, variation.branches)];
    }));
  }
  return leaving(tree.main, []);
}

// Remove a node and all that follows from it. A node always comes after its parent in `nodes`.
export function deleteFrom({ nodes }, first) {
  nodes[first] = null;
  for (let id = first + 1; id < nodes.length; id++) if (nodes[id] && !nodes[nodes[id].parent]) nodes[id] = null;
}
