"""The settings in the form that kernels take, and the sizes that follow from them.

The grid has four scales. A *column* is 2 x 2 cells and holds the evidence. A *patch* is about 0.2 m wide and has one
ground height. A *tile* is 64 x 64 cells, and is what gets stored.
"""

from math import log2, radians, tan
from typing import NamedTuple

from lingbot_map.errors import InputError
from lingbot_map.records.mapping import TILE_CELLS
from lingbot_map.settings import OccupancySettings

FINE_CELL_M = 0.05  # coarser grids are drawn at about this size and pooled, so that they miss nothing thin
PATCH_M = 0.2
TILE_COLUMNS = TILE_CELLS // 2
THINNEST_BAND_M = 0.35  # a wall could slip between the rings of a thinner one
MAX_RANGE_CELLS = 2000  # bounds the window's memory


class Rules(NamedTuple):
    cell_m: float
    patch_m: float
    patch_shift: int  # a column's index, shifted right by this, is its patch's
    range_m: float
    step_m: float
    height_m: float
    radius_m: float
    slope: float  # rise over run
    gap_m: float
    min_sweeps: int

    @property
    def column_m(self) -> float:
        return 2 * self.cell_m

    @property
    def tile_m(self) -> float:
        return TILE_CELLS * self.cell_m


def rules_of(settings: OccupancySettings) -> Rules:
    cell_m = settings.resolution_m / max(1, int(settings.resolution_m / FINE_CELL_M + 1e-9))
    if settings.max_range_m > MAX_RANGE_CELLS * cell_m:
        raise InputError(
            f"A range of {settings.max_range_m:g} m holds too many cells of {cell_m:g} m. "
            f"Set occupancy.max_range_m to {MAX_RANGE_CELLS * cell_m:g} or less, or raise occupancy.resolution_m."
        )
    patch_shift = round(log2(PATCH_M / (2 * cell_m)))
    return Rules(
        cell_m=cell_m,
        patch_m=2 * cell_m * 2**patch_shift,
        patch_shift=patch_shift,
        range_m=float(settings.max_range_m),
        step_m=float(settings.step_height_m),
        height_m=float(max(settings.robot_height_m, settings.step_height_m + THINNEST_BAND_M)),
        radius_m=float(settings.robot_radius_m),
        slope=tan(radians(settings.max_slope_deg)),
        gap_m=float(settings.ground_gap_m),
        min_sweeps=settings.min_sweeps,
    )
