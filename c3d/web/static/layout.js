// Where each cell is drawn: in layers in perspective, one above another; in a plain grid; or in a rhombus of hexagons.

const MARGIN = 30;
const HEX_ROW = Math.sqrt(3) / 2; // the distance between rows of hexagons, in widths

export const coordinatesOf = ([nx, ny], cell) => [cell % nx, Math.floor(cell / nx) % ny, Math.floor(cell / (nx * ny))].map((n) => n + 1);

// `across` puts the layers side by side, as plain grids, for a screen with little height.
export function makeLayout({ shape, grid, hasLetters, unused }, across = false) {
  const [nx, ny, nz] = shape;
  const flat = ny === 1 || nz === 1;
  const plain = flat || across;
  const isHex = flat && grid === "hex";
  const [layers, rows] = flat ? [1, ny * nz] : [nz, ny];
  const side = Math.max(nx * layers + isHex * (rows / 2), rows) > 9 ? 32 : 64; // smaller cells leave the labels legible
  const [width, height] = plain ? [side, isHex ? HEX_ROW * side : side] : [80, 40];
  const slant = plain ? 0 : 17 * rows;
  const [pitchX, pitchY] = plain ? [nx * width + 12, 0] : [0, rows * height + 26];
  const overhang = isHex * (side / 4); // a hexagon's tips and edges reach past its row

  // A point of a layer, measured in cells from its back left corner. The back is narrower.
  function project(layer, column, row) {
    const near = row / rows;
    const scale = plain ? 1 : 0.84 + 0.16 * near;
    const x = (nx / 2 + (column - nx / 2) * scale + isHex * ((row - 0.5) / 2)) * width + slant * (1 - near);
    return [MARGIN + layer * pitchX + x, MARGIN + overhang + layer * pitchY + row * height];
  }
  const place = (cell) => [Math.floor(cell / (nx * rows)), cell % nx, Math.floor(cell / nx) % rows];

  function centre(cell) {
    const [layer, column, row] = place(cell);
    return project(layer, column + 0.5, row + 0.5);
  }

  // Clockwise, and for a hexagon from its top.
  function corners(cell) {
    const [[layer, column, row], [x, y], radius] = [place(cell), centre(cell), side / Math.sqrt(3)];
    if (isHex) return [0, 1, 2, 3, 4, 5].map((n) => [x + radius * Math.sin((n * Math.PI) / 3), y - radius * Math.cos((n * Math.PI) / 3)]);
    return [[0, 0], [1, 0], [1, 1], [0, 1]].map(([dx, dy]) => project(layer, column + dx, row + dy));
  }

  // The points along the two edges of a flat board that lie across an axis: 0 for left and right, 1 for top and bottom.
  function edges(axis) {
    const along = (count, cellAt, picked) => Array.from({ length: count }, (_, i) => picked.map((n) => corners(cellAt(i))[n])).flat();
    const [top, bottom, left, right] = isHex ? [[5, 0, 1], [4, 3, 2], [5, 4], [1, 2]] : [[0, 1], [3, 2], [0, 3], [1, 2]];
    if (axis) return [along(nx, (x) => x, top), along(nx, (x) => x + nx * (rows - 1), bottom)];
    return [along(rows, (y) => nx * y, left), along(rows, (y) => nx * y + nx - 1, right)];
  }

  // Each as [x, y, text].
  function labels() {
    const found = [];
    const put = ([x, y], dx, dy, text) => found.push([x + dx, y + dy, text]);
    for (let column = 0; column < nx; column++) {
      const letter = String.fromCharCode(97 + column);
      put(project(0, column + 0.5, 0), 0, -13 - overhang, hasLetters ? letter : column ? column + 1 : "x=1");
      if (hasLetters) put(project(0, column + 0.5, rows), 0, 13 + overhang, letter);
    }
    for (let layer = 0; layer < layers; layer++) {
      for (let row = 0; row < (plain && layer ? 0 : rows); row++) {
        if (Array.from({ length: nx }, (_, x) => x + nx * (row + rows * layer)).every((cell) => unused.includes(cell))) continue;
        const first = `${ny === 1 && nz > 1 ? "z" : "y"}=1`;
        put(project(layer, 0, row + 0.5), plain ? -15 : -20, 0, row || layer || hasLetters ? row + 1 : first);
      }
      if (!plain) put([22, project(layer, 0, 0.5)[1]], 0, 0, `z=${layer + 1}`);
      else if (!flat) put(project(layer, nx / 2, rows), 0, 13, `z=${layer + 1}`);
    }
    return found;
  }

  const [right, bottom] = [project(layers - 1, nx, isHex * rows)[0], project(layers - 1, 0, rows)[1]];
  return {
    plain, layers, rows, columns: nx, project, centre, corners, edges, labels,
    hasCrossings: flat && grid === "points",
    cellSize: Math.min(width, height),
    stoneRadii: plain ? [(isHex ? 0.26 : 0.3) * side, (isHex ? 0.26 : 0.3) * side] : [17, 11.5],
    size: [right + (flat && !isHex ? MARGIN : 8), bottom + overhang + (plain ? 26 : 14)],
    adjacent: (a, b) => coordinatesOf(shape, a).every((n, axis) => Math.abs(n - coordinatesOf(shape, b)[axis]) <= 1),
  };
}
