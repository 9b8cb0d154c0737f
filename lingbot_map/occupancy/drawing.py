"""From what was found in the columns to marks in the cells."""

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Floats32, Ints
from lingbot_map.jit import lean_kernel, step
from lingbot_map.occupancy.columns import SURELY, Columns
from lingbot_map.occupancy.ground import Ground
from lingbot_map.occupancy.hazards import find_pits, find_steep
from lingbot_map.occupancy.layers import between, enlarged, sides_in, summed, tiles_of
from lingbot_map.occupancy.rules import TILE_COLUMNS, Rules
from lingbot_map.records.mapping import Mark, Marks

LOW_BEAM_M = 0.25  # a gap in the ground is bridged only under beams that passed lower than this
TOP_GAP_M = 0.4  # a top is taken to go on between hits that are this near each other
TAIL_RATIO = 3  # a cell with this many times fewer returns than the wall beside it holds only range noise


def draw_tiles(columns: Columns, ground: Ground, lowest_beam: Floats32, tiles: Ints, rules: Rules) -> Marks:
    """The cells of these tiles, each given by its row and column in the window."""
    floor, steep, rims, overhang = _read_the_ground(columns, ground, lowest_beam, rules)
    obstacle = columns.obstacle > 0
    sure_floor = floor & summed(columns.floor == SURELY) & ~summed(~floor & ~obstacle)  # never at the edge of the known
    free_marks = _marked(floor & ~steep & ~rims & ~overhang, sure_floor, Mark.LIKELY_FREE, Mark.SURELY_FREE)
    # A rim is never sure: it may be the crest of a ramp, whose ground another visit sees.
    blocked, surely_blocked = obstacle | (floor & steep) | rims, (columns.obstacle == SURELY) | (sure_floor & steep)
    marks = free_marks + _marked(blocked, surely_blocked, Mark.LIKELY_OCCUPIED, Mark.SURELY_OCCUPIED)
    cells = enlarged(tiles_of(marks, tiles, len(marks) // TILE_COLUMNS), 2)
    surface = obstacle & ~(columns.under_top & (sides_in(obstacle) == 4))  # the middle of a top is solid
    _thin_surfaces(cells, tiles, surface, free_marks, columns.returns)
    return cells


def _read_the_ground(columns: Columns, ground: Ground, lowest_beam: Floats32, rules: Rules) -> tuple[Bools, ...]:
    """The columns of open floor, of steep ground, along a drop, and those that may hang over a hollow."""
    with np.errstate(invalid="ignore"):  # where there is no ground at all
        clearance_m = lowest_beam - ground.height
        pits = find_pits(ground, columns.has_floor, clearance_m, rules)
        steep = find_steep(ground, columns.has_floor, rules)
        sunken = ground.surface.height < ground.height - rules.step_m / 2
    # Beams passed under the ground's level. That counts only near missing floor: they may have entered elsewhere.
    hollow = pits | ((clearance_m < -rules.step_m / 2) & summed(~columns.has_floor))
    width = 1 << rules.patch_shift
    floor = _open_floor(columns, enlarged(_skimmed(columns, clearance_m, rules) & ~summed(hollow), width), rules)
    void = ~floor & (columns.obstacle == 0)
    dips = summed(hollow | sunken | ((clearance_m < 0) & ~columns.has_floor))
    drop = void & enlarged(summed(pits), width)
    rims = (floor & summed(drop)) | (drop & summed(floor))
    # The side of a hole looks like floor at its top, so the last columns before one are given up.
    overhang = summed(void & enlarged(dips, width)) | (enlarged(sunken, width) & summed(void, 2))
    return floor, enlarged(steep, width), rims, overhang


def _skimmed(columns: Columns, clearance_m: Floats32, rules: Rules) -> Bools:
    """The patches that beams crossed low enough. A low thing may go on unseen under them, and be more than a step."""
    is_low_thing = (columns.highest_m > 0.75 * rules.step_m) & (columns.highest_m < LOW_BEAM_M)
    is_doubted = summed(is_low_thing, round(rules.gap_m / rules.patch_m))
    return (clearance_m < LOW_BEAM_M) & (~is_doubted | ((clearance_m < rules.step_m) & ~is_low_thing))


def _marked(mask: Bools, sure: Bools, likely_mark: Mark, sure_mark: Mark) -> Marks:
    return mask * (np.uint8(likely_mark) + sure * np.uint8(sure_mark - likely_mark))


def _open_floor(columns: Columns, skimmed: Bools, rules: Rules) -> Bools:
    """The columns whose floor was seen or bridged, and that nothing stands on or hangs over."""
    suspect, unblocked = columns.suspect, columns.obstacle == 0
    floor = (columns.floor > 0) & unblocked
    floor |= between(floor & ~suspect, skimmed & ~floor & unblocked, int(rules.gap_m / rules.column_m + 1e-6))
    floor &= ~columns.under_top & ~between(columns.under_top, np.ones_like(floor), round(TOP_GAP_M / rules.column_m))
    # The foot of a wall looks like floor, even behind its face. So floor at or beside a hit must join other floor.
    clear = floor & ~suspect & (sides_in(suspect) == 0)
    return clear | (floor & ((sides_in(floor) >= 3) | (~suspect & (sides_in(clear) > 0))))


@step
def is_tail(returns: NDArray[np.uint16], row: int, col: int) -> bool:
    """Whether the returns fall away steeply across this cell, as they do before and behind a surface."""
    here = returns[row, col]
    for up, across in ((0, 1), (0, -1), (1, 0), (-1, 0)):
        if returns[row + up, col + across] > TAIL_RATIO * here and 2 * returns[row - up, col - across] <= here:
            return True
    return here == 0


@lean_kernel
def _thin_surfaces(cells: Marks, tiles: Ints, surface: Bools, free_marks: Marks, returns: NDArray[np.uint16]) -> None:
    """A column marks only the cells that hold its surface. The others are free if they face a free column."""
    for i in range(len(tiles)):
        first_row, first_col = tiles[i, 0] * TILE_COLUMNS, tiles[i, 1] * TILE_COLUMNS
        for row in range(max(first_row, 1), min(first_row + TILE_COLUMNS, len(surface) - 1)):
            for col in range(max(first_col, 1), min(first_col + TILE_COLUMNS, len(surface) - 1)):
                if not surface[np.uint32(row), np.uint32(col)]:
                    continue
                for quarter in range(4):
                    up, across = quarter // 2, quarter % 2
                    if is_tail(returns, 2 * row + up, 2 * col + across):
                        faced = max(free_marks[row + 2 * up - 1, col], free_marks[row, col + 2 * across - 1])
                        cells[i, 2 * (row - first_row) + up, 2 * (col - first_col) + across] = faced
