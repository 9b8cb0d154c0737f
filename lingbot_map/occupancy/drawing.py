"""From the window's evidence to marks in its cells."""

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Floats32
from lingbot_map.jit import kernel, step
from lingbot_map.occupancy.columns import Columns
from lingbot_map.occupancy.ground import Ground
from lingbot_map.occupancy.hazards import find_hazards
from lingbot_map.occupancy.patches import beside, patch_under
from lingbot_map.occupancy.rules import Rules
from lingbot_map.records.mapping import Mark, Marks

UNSEEN, LIKELY_FREE, LIKELY_OCCUPIED, SURELY_FREE, SURELY_OCCUPIED, DRIVEN = (mark.value for mark in Mark)
LOW_BEAM_M = 0.25  # a gap in the ground is bridged only under beams that passed lower than this
TAIL_RATIO = 3  # a cell with this many times fewer returns than the wall beside it holds only range noise


def draw(columns: Columns, ground: Ground, lowest_beam: Floats32, rules: Rules) -> Marks:
    """The mark of each cell. The columns' marks are used up."""
    hazard, pit = find_hazards(ground, columns.has_floor, lowest_beam, rules)
    with np.errstate(invalid="ignore"):
        skimmed = (lowest_beam - ground.height < LOW_BEAM_M) & ~pit
    _bridge(columns.marks, columns.suspect, skimmed, rules)
    _doubt_the_fringe(columns.marks, columns.suspect, np.empty_like(columns.suspect))
    cells = np.zeros(columns.returns.shape, np.uint8)
    _draw_cells(cells, columns, hazard, rules)
    return cells


@step
def _is_free(mark: int) -> bool:
    return mark == LIKELY_FREE or mark == SURELY_FREE


@step
def _is_occupied(mark: int) -> bool:
    return mark == LIKELY_OCCUPIED or mark == SURELY_OCCUPIED


@kernel
def _bridge(marks: Marks, suspect: Bools, skimmed: Bools, rules: Rules) -> None:
    """Free each short straight run of unseen columns that has seen floor at both ends and low beams all along."""
    side, longest = len(marks), int(rules.gap_m / (2 * rules.cell_m) + 1e-6)
    bridged = 255  # set apart until the end, so that no bridge starts from another
    for row in range(side):
        for col in range(side):
            if not _is_free(marks[row, col]) or suspect[row, col]:
                continue
            for up, across in ((0, 1), (1, 0)):
                for length in range(1, min(longest + 2, side - max(up * row, across * col))):
                    there = row + up * length, col + across * length
                    if _is_free(marks[there]) and not suspect[there]:
                        for between in range(1, length):
                            marks[row + up * between, col + across * between] = bridged
                    if marks[there] != UNSEEN and marks[there] != bridged:
                        break
                    if not skimmed[patch_under(there[0], there[1], rules)]:
                        break
    for row in range(side):
        for col in range(side):
            if marks[row, col] == bridged:
                marks[row, col] = LIKELY_FREE


@kernel
def _doubt_the_fringe(marks: Marks, suspect: Bools, open_floor: Bools) -> None:
    """The foot of a wall looks like floor, even behind its face. So floor at or beside a hit must join open floor."""
    side = len(marks)
    for row in range(side):
        for col in range(side):
            open_floor[row, col] = _is_free(marks[row, col]) and not suspect[row, col]
            if open_floor[row, col]:
                for there in beside((row, col), side):
                    open_floor[row, col] &= not suspect[there]
    for row in range(side):
        for col in range(side):
            if _is_free(marks[row, col]) and not open_floor[row, col]:
                free_sides = open_sides = 0
                for there in beside((row, col), side):
                    free_sides += _is_free(marks[there])
                    open_sides += open_floor[there]
                if not (free_sides >= 3 or (open_sides > 0 and not suspect[row, col])):
                    marks[row, col] = UNSEEN


@step
def _is_tail(returns: NDArray[np.uint16], row: int, col: int) -> bool:
    """Whether the returns fall away steeply across this cell, as they do before and behind a surface."""
    here = returns[row, col]
    for up, across in ((0, 1), (0, -1), (1, 0), (-1, 0)):
        if returns[row + up, col + across] > TAIL_RATIO * here and 2 * returns[row - up, col - across] <= here:
            return True
    return False


@kernel
def _draw_cells(cells: Marks, columns: Columns, hazard: Bools, rules: Rules) -> None:
    """An occupied column marks only the cells that hold its surface. The others follow the column that they face."""
    marks, returns = columns.marks, columns.returns
    for row in range(1, len(marks) - 1):
        for col in range(1, len(marks) - 1):
            mark = marks[row, col]
            if mark == UNSEEN:
                continue
            if _is_free(mark) and hazard[patch_under(row, col, rules)]:
                mark = SURELY_OCCUPIED if mark == SURELY_FREE else LIKELY_OCCUPIED
            for quarter in range(4):
                up, across = quarter // 2, quarter % 2
                cell = 2 * row + up, 2 * col + across
                cells[cell] = mark
                if _is_occupied(marks[row, col]) and (returns[cell] == 0 or _is_tail(returns, cell[0], cell[1])):
                    cells[cell] = UNSEEN
                    for faced in (marks[row + 2 * up - 1, col], marks[row, col + 2 * across - 1]):
                        if _is_free(faced):
                            cells[cell] = max(cells[cell], faced)
