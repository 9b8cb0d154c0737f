"""Laying a floor's tiles out as one grid in the map frame."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, floor, sqrt

import numpy as np

from lingbot_map.arrays import Floats, Ints
from lingbot_map.export.tile import Tile, grown
from lingbot_map.jit import lean_kernel, step
from lingbot_map.records.mapping import FREE, OCCUPIED, TILE_CELLS, UNKNOWN, Cells, Grid, Mark, Marks

MAX_SIDE = 32_767  # nav2 refuses more
MAX_CELLS = 170_000_000  # and image libraries take much more for an attack
MARGIN = 2  # unknown cells round the map
GROUND_STEP_M = 1.0  # between two tiles, at most. Seen at a tilt it opens a crack, so tiles reach over their edges.

# Where several fine cells fall into one of the grid, the highest rank wins: it is free only if all are, or if driven.
UNTOUCHED, SEEN_FREE, UNSEEN, DRIVEN, BLOCKED = range(5)
RANK_OF_MARK = np.array([UNSEEN, SEEN_FREE, BLOCKED, SEEN_FREE, BLOCKED, DRIVEN], np.int8)
BLOCKING_MARKS = int(Mark.LIKELY_OCCUPIED), int(Mark.SURELY_OCCUPIED)


def grid_of(tiles: Sequence[Tile], T_map_odom: Floats, resolution_m: float) -> Grid | None:
    """The grid, at this resolution or the least multiple of it that fits. None if no cell is known."""
    tiles = [tile for tile in tiles if tile.known_cells]
    if not tiles:
        return None
    cell_m, turn = tiles[0].cell_m, np.ascontiguousarray(T_map_odom[:2, :2])
    middles = (np.array([tile.middle for tile in tiles]) @ T_map_odom[:2, :3].T + T_map_odom[:2, 3]) / cell_m
    half = TILE_CELLS / 2 + 0.01 + min(float(np.linalg.norm(T_map_odom[:2, 2])) * GROUND_STEP_M / cell_m / 2, 2.0)
    reach = half * np.abs(turn).sum(axis=1) + 1
    low, high = middles.min(axis=0) - reach, middles.max(axis=0) + reach

    pool = round(resolution_m / cell_m)
    multiple = _multiple_that_fits(*((high - low) / pool))
    pool, resolution_m = pool * multiple, round(resolution_m * multiple, 9)
    first = np.floor(low / pool).astype(np.int64) - MARGIN
    width, height = np.ceil(high / pool).astype(np.int64) + MARGIN - first
    cells = np.zeros((height, width), np.int8)
    marks, middles = np.array([tile.marks for tile in tiles]), middles - first * pool
    _pull_cells(cells, marks, middles, turn, half, pool)
    _push_obstacles(cells, marks, middles, turn, pool)
    _ranks_to_cells(cells.ravel())
    return _cropped(cells, first, resolution_m)


def with_closed_border(grid: Grid) -> Grid:
    """Unknown cells that touch a free one, even at a corner, become occupied."""
    border = grown(grid.cells == FREE) & (grid.cells == UNKNOWN)
    return replace(grid, cells=np.where(border, np.int8(OCCUPIED), grid.cells))


def _multiple_that_fits(width: float, height: float) -> int:
    border = 2 * MARGIN + 2
    multiple = max(1, floor(max(width, height) / MAX_SIDE), floor(sqrt(width * height / MAX_CELLS)))
    while (
        max(width, height) / multiple + border > MAX_SIDE
        or (width / multiple + border) * (height / multiple + border) > MAX_CELLS
    ):
        multiple += 1
    return multiple


def _cropped(cells: Cells, first: Ints, resolution_m: float) -> Grid:
    rows, cols = (np.flatnonzero(cells.max(axis=axis) != UNKNOWN) for axis in (1, 0))
    if len(rows):  # else pooling has left nothing known
        first = first + np.array((cols[0], rows[0])) - MARGIN
        cells = cells[rows[0] - MARGIN : rows[-1] + MARGIN + 1, cols[0] - MARGIN : cols[-1] + MARGIN + 1]
    x, y = (first * resolution_m).round(9).tolist()
    return Grid(np.ascontiguousarray(cells), resolution_m, (x, y))


@lean_kernel
def _pull_cells(ranks: Cells, tiles: Marks, middles: Floats, turn: Floats, half: float, pool: int) -> None:
    """Each fine cell of the map looks up the tile under it, in steps of fixed-point numbers."""
    xx, xy, yx, yy = turn[0, 0], turn[0, 1], turn[1, 0], turn[1, 1]
    scale, per_pool = 65536 / (xx * yy - xy * yx), (1 << 40) // pool + 1
    reach_x, reach_y, edge = half * (abs(xx) + abs(xy)), half * (abs(yx) + abs(yy)), int(half * 65536)
    step_u, step_v, last = int(yy * scale), int(-yx * scale), TILE_CELLS // 2 - 1
    for i in range(len(tiles)):
        first_col, end_col = int(middles[i, 0] - reach_x), ceil(middles[i, 0] + reach_x)
        for row in range(int(middles[i, 1] - reach_y), ceil(middles[i, 1] + reach_y)):
            x, y = first_col + 0.5 - middles[i, 0], row + 0.5 - middles[i, 1]
            u, v, line = int((yy * x - xy * y) * scale), int((xx * y - yx * x) * scale), np.uint32(row // pool)
            for col in range(first_col, end_col):
                if max(abs(u), abs(v)) < edge:
                    tile_row = np.uint32(min(max(v >> 16, ~last), last) + last + 1)
                    tile_col = np.uint32(min(max(u >> 16, ~last), last) + last + 1)
                    cell = line, np.uint32(col * per_pool >> 40)
                    ranks[cell] = max(ranks[cell], RANK_OF_MARK[tiles[i, tile_row, tile_col]])
                u, v = u + step_u, v + step_v


@step
def _blocks(mark: int) -> bool:
    return (mark == BLOCKING_MARKS[0]) | (mark == BLOCKING_MARKS[1])


@step
def _cell_under(row: float, col: float, middle: Floats, turn: Floats, pool: int) -> tuple[int, int]:
    u, v = col + 0.5 - TILE_CELLS / 2, row + 0.5 - TILE_CELLS / 2
    x, y = middle[0] + turn[0, 0] * u + turn[0, 1] * v, middle[1] + turn[1, 0] * u + turn[1, 1] * v
    return int(y / pool), int(x / pool)


@lean_kernel
def _push_obstacles(ranks: Cells, tiles: Marks, middles: Floats, turn: Floats, pool: int) -> None:
    """Looking cells up in a tile that is turned can skip a thin pole, or part two cells that meet at a corner."""
    for i in range(len(tiles)):
        for row in range(TILE_CELLS):
            any_blocks = False
            for col in range(TILE_CELLS):
                any_blocks |= _blocks(tiles[i, row, col])
            for col in range(TILE_CELLS if any_blocks else 0):
                if not _blocks(tiles[i, row, col]):
                    continue
                cell = _cell_under(float(row), float(col), middles[i], turn, pool)
                ranks[cell] = BLOCKED
                for next_col in (max(col - 1, 0), min(col + 1, TILE_CELLS - 1)):
                    if row + 1 < TILE_CELLS and _blocks(tiles[i, row + 1, next_col]):
                        other = _cell_under(row + 1.0, float(next_col), middles[i], turn, pool)
                        if max(abs(other[0] - cell[0]), abs(other[1] - cell[1])) > 1:
                            ranks[(cell[0] + other[0]) // 2, (cell[1] + other[1]) // 2] = BLOCKED


@lean_kernel
def _ranks_to_cells(cells: Cells) -> None:
    for i in range(len(cells)):
        is_free = (cells[i] == SEEN_FREE) | (cells[i] == DRIVEN)
        cells[i] = OCCUPIED if cells[i] == BLOCKED else FREE if is_free else UNKNOWN
