"""Laying a floor's tiles out as one grid in the map frame."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, floor, sqrt

import numpy as np

from lingbot_map.arrays import Floats, Ints
from lingbot_map.export.atlas import Tile
from lingbot_map.jit import kernel
from lingbot_map.records.mapping import FREE, OCCUPIED, TILE_CELLS, UNKNOWN, Cells, Grid, Marks

MAX_SIDE = 32_767  # nav2 refuses more
MAX_CELLS = 170_000_000  # and image libraries take much more for an attack
MARGIN = 2  # unknown cells round the map
SEAM = 0.1  # cells by which a tile reaches over its edge, so that no crack opens between two that lie slightly apart

# Where several fine cells fall into one of the grid, the highest rank wins: it is free only if all are, or if driven.
UNTOUCHED, SEEN_FREE, UNSEEN, DRIVEN, BLOCKED = range(5)
RANK_OF_MARK = np.array([UNSEEN, SEEN_FREE, BLOCKED, SEEN_FREE, BLOCKED, DRIVEN], np.uint8)
CELL_OF_RANK = np.array([UNKNOWN, FREE, UNKNOWN, FREE, OCCUPIED], np.int8)


def grid_of(tiles: Sequence[Tile], cell_m: float, T_map_odom: Floats, resolution_m: float) -> Grid | None:
    """The grid, at this resolution or the least multiple of it that fits. None if no cell is known."""
    tiles = [tile for tile in tiles if tile.marks.any()]
    if not tiles:
        return None
    corners = _corners(tiles, cell_m, T_map_odom)
    turn = np.ascontiguousarray(T_map_odom[:2, :2])
    reach = TILE_CELLS * np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) @ turn.T
    low, high = corners.min(axis=0) + reach.min(axis=0) - 1, corners.max(axis=0) + reach.max(axis=0) + 1

    pool = round(resolution_m / cell_m)
    multiple = _multiple_that_fits(*((high - low) / pool))
    pool, resolution_m = pool * multiple, round(resolution_m * multiple, 9)
    first = np.floor(low / pool).astype(np.int64) - MARGIN
    width, height = np.ceil(high / pool).astype(np.int64) + MARGIN - first
    ranks = np.zeros((height, width), np.uint8)
    _lay_out(ranks, np.stack([tile.marks for tile in tiles]), corners - first * pool, turn, pool, RANK_OF_MARK)
    return _cropped(ranks, first, resolution_m)


def with_closed_border(grid: Grid) -> Grid:
    """Unknown cells that touch a free one, even at a corner, become occupied."""
    near_free = np.pad(grid.cells == FREE, 1)
    near_free = near_free[:-2] | near_free[1:-1] | near_free[2:]
    near_free = near_free[:, :-2] | near_free[:, 1:-1] | near_free[:, 2:]
    return replace(grid, cells=np.where(near_free & (grid.cells == UNKNOWN), np.int8(OCCUPIED), grid.cells))


def _corners(tiles: Sequence[Tile], cell_m: float, T_map_odom: Floats) -> Floats:
    """Where each tile's first corner lies in the map frame, in fine cells."""
    odom = np.array([(*tile.place, tile.ground_m, 1.0) for tile in tiles]) * (TILE_CELLS, TILE_CELLS, 1, 1)
    odom[:, 2:] /= cell_m
    return odom @ T_map_odom[:2].T


def _multiple_that_fits(width: float, height: float) -> int:
    border = 2 * MARGIN + 2
    multiple = max(1, floor(max(width, height) / MAX_SIDE), floor(sqrt(width * height / MAX_CELLS)))
    while (
        max(width, height) / multiple + border > MAX_SIDE
        or (width / multiple + border) * (height / multiple + border) > MAX_CELLS
    ):
        multiple += 1
    return multiple


def _cropped(ranks: Marks, first: Ints, resolution_m: float) -> Grid | None:
    cells, known_rows, known_cols = ranks.view(np.int8), np.zeros(len(ranks), np.uint8), np.zeros_like(ranks[0])
    _ranks_to_cells(ranks, cells, known_rows, known_cols, CELL_OF_RANK)
    rows, cols = np.flatnonzero(known_rows), np.flatnonzero(known_cols)
    if len(rows) == 0:
        return None
    x, y = ((first + (cols[0], rows[0]) - MARGIN) * resolution_m).round(9).tolist()
    cells = cells[rows[0] - MARGIN : rows[-1] + MARGIN + 1, cols[0] - MARGIN : cols[-1] + MARGIN + 1]
    return Grid(np.ascontiguousarray(cells), resolution_m, (x, y))


@kernel
def _lay_out(ranks: Marks, tiles: Marks, corners: Floats, turn: Floats, pool: int, rank_of_mark: Marks) -> None:
    """Each fine cell of the map looks up the tile under it. That can skip a thin pole, so obstacles are also pushed."""
    xx, xy, yx, yy = turn[0, 0], turn[0, 1], turn[1, 0], turn[1, 1]
    half, per_area, per_pool = TILE_CELLS / 2, 1 / (xx * yy - xy * yx), 1 / pool
    reach_x, reach_y = half * (abs(xx) + abs(xy)), half * (abs(yx) + abs(yy))
    for i in range(len(tiles)):
        x0, y0 = corners[i, 0], corners[i, 1]
        middle_x, middle_y = x0 + half * (xx + xy), y0 + half * (yx + yy)
        for row in range(int(middle_y - reach_y), ceil(middle_y + reach_y)):
            for col in range(int(middle_x - reach_x), ceil(middle_x + reach_x)):
                x, y = col + 0.5 - x0, row + 0.5 - y0
                u, v = (yy * x - xy * y) * per_area, (xx * y - yx * x) * per_area
                if max(abs(u - half), abs(v - half)) < half + SEAM:
                    mark = tiles[i, min(int(v), TILE_CELLS - 1), min(int(u), TILE_CELLS - 1)]
                    cell = int((row + 0.5) * per_pool), int((col + 0.5) * per_pool)
                    ranks[cell] = max(ranks[cell], rank_of_mark[mark])
        for row in range(TILE_CELLS):
            for col in range(TILE_CELLS):
                if rank_of_mark[tiles[i, row, col]] == BLOCKED:
                    x, y = x0 + xx * (col + 0.5) + xy * (row + 0.5), y0 + yx * (col + 0.5) + yy * (row + 0.5)
                    ranks[int(y * per_pool), int(x * per_pool)] = BLOCKED


@kernel
def _ranks_to_cells(ranks: Marks, cells: Cells, known_rows: Marks, known_cols: Marks, cell_of_rank: Cells) -> None:
    for row in range(ranks.shape[0]):
        for col in range(ranks.shape[1]):
            cells[row, col] = cell_of_rank[ranks[row, col]]
            if cells[row, col] != UNKNOWN:
                known_rows[row] = known_cols[col] = 1
