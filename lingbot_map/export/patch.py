"""What to send of a changing grid: all of it, or a patch."""

from typing import NamedTuple

import numpy as np

from lingbot_map.records.mapping import Cells, Grid


class Patch(NamedTuple):
    column: int
    row: int
    cells: Cells


def change_between(old: Grid | None, new: Grid) -> Grid | Patch | None:
    """The least that brings a reader of the old grid up to date. A patch can neither move nor resize a grid."""
    if old is None or _layout(old) != _layout(new):
        return new
    changed = old.cells != new.cells
    rows, columns = (np.flatnonzero(changed.any(axis)) for axis in (1, 0))
    if not len(rows):
        return None
    return Patch(int(columns[0]), int(rows[0]), new.cells[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1])


def _layout(grid: Grid) -> tuple[object, ...]:
    return grid.cells.shape, grid.origin_xy_m, grid.resolution_m
