// Where each cell is drawn: layers in perspective, one above another, or a plain grid.

const MARGIN = 30;

// `across` puts the layers side by side, as plain grids, for a screen with little height.
export function makeLayout([nx, ny, nz], across = false) {
  const flat = ny === 1 || nz === 1;
  const plain = flat || across;
  const [layers, rows] = flat ? [1, ny * nz] : [nz, ny];
  const side = Math.max(nx * layers, rows) > 9 ? 32 : 64; // smaller squares leave the labels legible
  const [width, height] = plain ? [side, side] : [80, 40];
  const slant = plain ? 0 : 17 * rows;
  const [pitchX, pitchY] = plain ? [nx * width + 12, 0] : [0, rows * height + 26];

  // A point of a layer, measured in cells from its back left corner. The back is narrower.
  function project(layer, column, row) {
    const near = row / rows;
    const scale = plain ? 1 : 0.84 + 0.16 * near;
    const x = (nx / 2 + (column - nx / 2) * scale) * width + slant * (1 - near);
    return [MARGIN + layer * pitchX + x, MARGIN + layer * pitchY + row * height];
  }
  const coordinates = (cell) => [cell % nx, Math.floor(cell / nx) % ny, Math.floor(cell / (nx * ny))].map((n) => n + 1);
  const place = (cell) => [Math.floor(cell / (nx * rows)), cell % nx, Math.floor(cell / nx) % rows];
  const box = (layer, column, row, across, down) =>
    [[0, 0], [across, 0], [across, down], [0, down]].map(([x, y]) => project(layer, column + x, row + y));

  return {
    flat, plain, layers, rows, columns: nx, project, box, coordinates,
    stoneRadii: plain ? [0.3 * side, 0.3 * side] : [17, 11.5],
    rowAxis: ny === 1 && nz > 1 ? "z" : "y",
    size: [project(layers - 1, nx, 0)[0] + (flat ? MARGIN : 8), project(layers - 1, 0, rows)[1] + (plain ? 26 : 14)],
    corners: (cell) => box(...place(cell), 1, 1),
    centre(cell) {
      const [layer, column, row] = place(cell);
      return project(layer, column + 0.5, row + 0.5);
    },
    name: (cell) => coordinates(cell).filter((_, axis) => [nx, ny, nz][axis] > 1).join(","),
    adjacent: (a, b) => coordinates(a).every((n, axis) => Math.abs(n - coordinates(b)[axis]) <= 1),
  };
}
