"""The grid as square PNG tiles. A pixel of level n stands for 2^n x 2^n cells.

Tiles are counted from a fixed anchor and not from the grid's corner, so a map that grows leaves them as they were.
"""

from collections.abc import Iterator
from threading import Lock

import numpy as np

from lingbot_map.arrays import Bools
from lingbot_map.planning.floorplan import Floorplan
from lingbot_map.planning.picture import UNSEEN, Shades, halved, image_of, png_of, shades_of

TILE_PX = 256
LEVELS = 9

Key = tuple[int, int, int]  # level, x, y


class Tiles:
    """Nothing is drawn until a page asks for it, and then only once."""

    def __init__(self, floorplan: Floorplan, reachable: Bools | None = None) -> None:
        self._floorplan, self._reachable = floorplan, reachable
        grid, (height, width) = floorplan.grid, floorplan.grid.cells.shape
        x, y = (0 if grid.origin_yaw_rad else round(each / grid.resolution_m) for each in grid.origin_xy_m)
        anchor_m = np.array(grid.origin_xy_m) - np.array([x, y]) * grid.resolution_m
        self.lattice = {
            "cell": grid.resolution_m,
            "anchor": (anchor_m.round(4) + 0.0).tolist(),
            "yaw": grid.origin_yaw_rad,
        }
        self.bounds = x, y, x + width, y + height  # in cells from the anchor
        self._levels: list[Shades] = []
        self._pngs: dict[Key, bytes] = {}
        self._lock = Lock()

    def keys(self, level: int, left: int, bottom: int, right: int, top: int) -> Iterator[Key]:
        """Of the tiles in this range, ends included, that hold a part of the grid."""
        span, (x0, y0, x1, y1) = TILE_PX << level, self.bounds
        for y in range(max(bottom, y0 // span), min(top, (y1 - 1) // span) + 1):
            for x in range(max(left, x0 // span), min(right, (x1 - 1) // span) + 1):
                yield level, x, y

    def png(self, key: Key) -> bytes:
        """Its first row has the lowest y."""
        with self._lock:
            if key not in self._pngs:
                level, x, y = key
                left, bottom = x * TILE_PX - (self.bounds[0] >> level), y * TILE_PX - (self.bounds[1] >> level)
                part = self._level(level)[max(bottom, 0) : bottom + TILE_PX, max(left, 0) : left + TILE_PX]
                tile = np.full((TILE_PX, TILE_PX), UNSEEN, np.uint8)
                tile[max(-bottom, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
                self._pngs[key] = png_of(image_of(tile))
            return self._pngs[key]

    def _level(self, level: int) -> Shades:
        if not self._levels:
            self._levels.append(shades_of(self._floorplan, self._reachable))
        while (last := len(self._levels) - 1) < level:
            odd_x, odd_y = ((corner >> last) & 1 for corner in self.bounds[:2])
            self._levels.append(halved(np.pad(self._levels[last], ((odd_y, 0), (odd_x, 0)), constant_values=UNSEEN)))
        return self._levels[level]
