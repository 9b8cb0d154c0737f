"""Another height band for a map that is already drawn, judged from its cloud."""

from dataclasses import replace

import numpy as np

from lingbot_map.arrays import Bools
from lingbot_map.export.tile import Tile, by_column, grown
from lingbot_map.records.mapping import FREE_MARKS, OCCUPIED_MARKS, TILE_CELLS, Mark
from lingbot_map.settings import OccupancySettings

SIDE = TILE_CELLS // 2  # in columns of 2 x 2 cells
GROUND_REACH = 10  # columns: how far from seen ground its height is still known
GROUND_WITHIN_M = 0.6  # of the tile's own; a lowest point farther off is a ceiling over floor that was only bridged


def with_band(tile: Tile, drawn: OccupancySettings, wanted: OccupancySettings) -> Tile:
    """Points that the band gains block their cells. A cell is freed only if its own ground was seen."""
    points = tile.points()
    columns, z = tile.columns_of(points), points[:, 2]
    lowest = np.full(SIDE * SIDE, np.inf, np.float32)
    np.minimum.at(lowest, columns, z)
    is_open = by_column(FREE_MARKS.take(tile.marks)) & ~by_column(OCCUPIED_MARKS.take(tile.marks))
    is_ground = is_open.ravel() & (np.abs(lowest - tile.ground_m) < GROUND_WITHIN_M)
    heights_m = z - _spread(np.where(is_ground, lowest, np.nan).reshape(SIDE, SIDE)).take(columns)

    def holding(chosen: Bools) -> Bools:
        return (np.bincount(columns[chosen], minlength=SIDE * SIDE) > 0).reshape(SIDE, SIDE)

    was_in, is_in = ((heights_m > band.step_height_m) & (heights_m < band.robot_height_m) for band in (drawn, wanted))
    gained, lost = holding(is_in & ~was_in), grown(holding(was_in & ~is_in)) & ~holding(is_in | np.isnan(heights_m))
    opened = np.where(holding(np.abs(heights_m) <= wanted.step_height_m), Mark.LIKELY_FREE, Mark.UNSEEN)
    marks = np.where(_cells(lost) & OCCUPIED_MARKS.take(tile.marks), _cells(opened), tile.marks)
    marks = np.where(_cells(gained), Mark.SURELY_OCCUPIED, marks).astype(np.uint8)
    return replace(tile, marks=marks, known_cells=int(np.count_nonzero(marks)))


def _spread(ground_m: np.ndarray) -> np.ndarray:
    """Heights that are not known, from their neighbours'."""
    for _ in range(GROUND_REACH):
        wide = np.pad(ground_m, 1, constant_values=np.nan)
        beside = np.fmin(np.fmin(wide[:-2, 1:-1], wide[2:, 1:-1]), np.fmin(wide[1:-1, :-2], wide[1:-1, 2:]))
        ground_m = np.where(np.isnan(ground_m), beside, ground_m)
    return ground_m


def _cells(columns: np.ndarray) -> np.ndarray:
    return columns.repeat(2, axis=0).repeat(2, axis=1)
