// The grid's tiles: asking for those in view, keeping some, and drawing them. See viewer/tiles.py.

import { sharpness } from "./dom.js";
import { latest, on, send, wish } from "./link.js";
import { extent, turned } from "./plane.js";

const TILE_PX = 256, LEVELS = 9, KEPT = 400;

const tiles = new Map(); // by "level,x,y", the least recently drawn first
let lattice = "", asked = "", decoding = Promise.resolve();

export function watchTiles(redraw) {
  on("layout", (layout) => {
    if (lattice !== JSON.stringify(layout.lattice)) decoding = decoding.then(() => tiles.clear());
    lattice = JSON.stringify(layout.lattice);
    redraw();
  });
  on("tile", ({ key, body }) => {
    const image = createImageBitmap(new Blob([body]));
    return decoding = decoding.then(async () => keep(String(key), await image)).then(redraw, console.error);
  });
  on("drawn", (drawn) => decoding = decoding.then(() => (latest.shown = drawn, redraw())));
}

function keep(key, image) {
  tiles.get(key)?.close();
  tiles.delete(key);
  tiles.set(key, image);
  if (tiles.size <= KEPT) return;
  const [[oldest, stale]] = tiles;
  stale.close();
  tiles.delete(oldest);
  send({ dropped: [oldest.split(",").map(Number)] });
}

/** The grid's corners in metres. */
export function gridCorners() {
  const { lattice: { cell, anchor, yaw }, bounds: [left, bottom, right, top] } = latest.layout;
  return [[left, bottom], [right, bottom], [right, top], [left, top]]
    .map((corner) => turned(corner, yaw).map((cells, i) => anchor[i] + cells * cell));
}

/** Returns whether all tiles in view have come. */
export function drawTiles(plane) {
  const { lattice: { cell, anchor, yaw }, bounds } = latest.layout, { pen, size: [width, height] } = plane;
  const cellPx = cell * plane.scale, fineness = Math.min(sharpness(), 2500 / Math.max(width, height));
  const level = Math.min(Math.max(Math.round(-Math.log2(cellPx * fineness)), 0), LEVELS - 1), span = TILE_PX << level;
  const { low, high } = extent(
    [[0, 0], [width, 0], [0, height], [width, height]]
      .map((corner) => turned(plane.toMetres(corner).map((metres, i) => (metres - anchor[i]) / cell), -yaw)),
  );
  const view = [level, ...[...low, ...high].map((cells) => Math.floor(cells / span))];
  if (String(view) !== asked) wish({ view });
  asked = String(view);

  const [left, bottom] = [0, 1].map((i) => Math.max(view[1 + i], Math.floor(bounds[i] / span)));
  const [right, top] = [0, 1].map((i) => Math.min(view[3 + i], Math.floor((bounds[2 + i] - 1) / span)));
  const tilePx = span * cellPx;
  pen.imageSmoothingEnabled = tilePx * sharpness() < 1.5 * TILE_PX;
  for (let y = bottom; y <= top; y++) {
    for (let x = left; x <= right; x++) {
      const corner = turned([x * span * cell, y * span * cell], yaw).map((metres, i) => metres + anchor[i]);
      pen.save();
      pen.translate(...plane.toPixels(corner));
      pen.scale(1, -1);
      pen.rotate(yaw);
      drawTile(pen, level, x, y, tilePx + 0.7); // the overlap hides the seams
      pen.restore();
    }
  }
  return String(latest.shown?.view) === asked;
}

/** Until a tile has come, a part of a coarser one stands in for it, or the four finer ones. */
function drawTile(pen, level, x, y, side) {
  for (let up = 0; level + up < LEVELS; up++) {
    const key = String([level + up, x >> up, y >> up]), image = tiles.get(key);
    if (!image) continue;
    tiles.delete(key);
    tiles.set(key, image);
    const part = TILE_PX >> up, within = (1 << up) - 1;
    return pen.drawImage(image, (x & within) * part, (y & within) * part, part, part, 0, 0, side, side);
  }
  for (const [dx, dy] of [[0, 0], [1, 0], [0, 1], [1, 1]]) {
    const image = tiles.get(String([level - 1, 2 * x + dx, 2 * y + dy]));
    if (image) pen.drawImage(image, dx * side / 2, dy * side / 2, side / 2, side / 2);
  }
}
