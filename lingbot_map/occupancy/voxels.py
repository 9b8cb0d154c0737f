"""The evidence: log-odds in voxels that exist only where a beam ended.

A column is 2 x 2 cells, and a voxel is one height slice of a column.
"""

from math import floor

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats32, Ints32
from lingbot_map.jit import kernel, step
from lingbot_map.occupancy.rules import Rules
from lingbot_map.records.mapping import SLICE_M

NEAR_M = 8.0  # evidence from farther away counts for less

# Log-odds, in tenths.
HIT_NEAR, HIT_FAR = 6, 4
MISS_NEAR, MISS_FAR = -12, -8
LEAST, MOST = -24, 60
ESTABLISHED = 36  # more than a passer-by leaves behind

VOXEL = np.dtype(
    [
        ("x", np.float32),  # the mean of its returns, from the window's corner
        ("y", np.float32),
        ("z", np.float32),
        ("intensity", np.float32),
        ("returns", np.uint16, (4,)),  # in each of the column's cells, row by row
        ("row", np.int16),  # of the column
        ("col", np.int16),
        ("log_odds", np.int8),
        ("sweeps", np.uint8),  # that hit it
        ("last_sweep", np.uint8),  # counts round
        ("nearest_m", np.uint8),  # the least range at which it was hit
    ],
    align=True,
)
Voxels = NDArray[np.void]
EMPTY = -1
MAX_RETURNS = 60_000


class VoxelStore:
    """Voxels in the order of their birth, with a hash table to find them."""

    def __init__(self) -> None:
        self._pool = np.zeros(0, VOXEL)
        self._table = np.zeros(0, np.int32)
        self._count = 0
        self.births = 0

    @property
    def voxels(self) -> Voxels:
        return self._pool[: self._count]

    def born_since(self, births: int) -> Voxels:
        return self._pool[max(0, self._count - (self.births - births)) : self._count]

    def add(self, returns: Floats32, sweep: int, rules: Rules) -> None:
        """Count the hits of one sweep: rows of x, y, z, intensity and range, all inside the window."""
        if self._count + len(returns) > len(self._pool):
            self._grow(self._count + len(returns))
        count = _add_hits(self._pool, self._count, self._table, returns, sweep % 256, rules)
        self.births += count - self._count
        self._count = count

    def shift(self, rows: int, cols: int, side: int, rules: Rules) -> None:
        """Follow a window of `side` columns that moves by so many columns, and forget what it leaves behind."""
        self._count = _shift(self.voxels, rows, cols, side, 2 * rules.cell_m)
        _index(self.voxels, self._table)

    def _grow(self, needed: int) -> None:
        pool = np.zeros(1 << needed.bit_length(), VOXEL)
        pool[: self._count] = self.voxels
        self._pool, self._table = pool, np.empty(2 * len(pool), np.int32)
        _index(self.voxels, self._table)


@step
def returns_in(voxel: np.void) -> int:
    returns = voxel["returns"]
    return int(returns[0]) + int(returns[1]) + int(returns[2]) + int(returns[3])


@step
def _slice_of(z: float) -> int:
    return floor(z * (1 / SLICE_M))


@step
def _first_slot(table: Ints32, row: int, col: int, level: int) -> int:
    return ((np.int64(row) * 73856093 + np.int64(col) * 19349663 + level * 83492791) >> 4) & (len(table) - 1)


@step
def _find_slot(pool: Voxels, table: Ints32, row: int, col: int, level: int) -> int:
    """The slot that holds this voxel, or the empty one where it belongs."""
    slot = _first_slot(table, row, col, level)
    while table[slot] != EMPTY:
        voxel = pool[table[slot]]
        if voxel["row"] == row and voxel["col"] == col and _slice_of(voxel["z"]) == level:
            break
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _index(voxels: Voxels, table: Ints32) -> None:
    for slot in range(len(table)):
        table[slot] = EMPTY
    for i in range(len(voxels)):
        slot = _first_slot(table, voxels[i]["row"], voxels[i]["col"], _slice_of(voxels[i]["z"]))
        while table[slot] != EMPTY:
            slot = (slot + 1) & (len(table) - 1)
        table[slot] = i


@step
def _begin(voxel: np.void, row: int, col: int, sweep: int) -> None:
    voxel["x"] = voxel["y"] = voxel["z"] = voxel["intensity"] = 0.0
    voxel["row"], voxel["col"] = row, col
    voxel["log_odds"] = voxel["sweeps"] = 0
    voxel["last_sweep"], voxel["nearest_m"] = (sweep + 255) % 256, 255
    for quarter in range(4):
        voxel["returns"][quarter] = 0


@step
def _average_in(voxel: np.void, quarter: int, x: float, y: float, z: float, intensity: float) -> None:
    if voxel["returns"][quarter] == MAX_RETURNS:
        for each in range(4):
            voxel["returns"][each] //= 2
    voxel["returns"][quarter] += 1
    share = 1.0 / returns_in(voxel)
    voxel["x"] += share * (x - voxel["x"])
    voxel["y"] += share * (y - voxel["y"])
    voxel["z"] += share * (z - voxel["z"])
    voxel["intensity"] += share * (intensity - voxel["intensity"])


@kernel
def _add_hits(pool: Voxels, count: int, table: Ints32, returns: Floats32, sweep: int, rules: Rules) -> int:
    """Average each return into its voxel, whose log-odds rise once a sweep. Returns the new number of voxels."""
    for i in range(len(returns)):
        x, y, z, range_m = returns[i, 0], returns[i, 1], returns[i, 2], returns[i, 4]
        cell_row, cell_col = int(y / rules.cell_m), int(x / rules.cell_m)
        row, col = cell_row >> 1, cell_col >> 1
        slot = _find_slot(pool, table, row, col, _slice_of(z))
        if table[slot] == EMPTY:
            table[slot] = count
            _begin(pool[count], row, col, sweep)
            count += 1
        voxel = pool[table[slot]]
        _average_in(voxel, 2 * (cell_row & 1) + (cell_col & 1), x, y, z, returns[i, 3])
        if voxel["last_sweep"] != sweep:
            voxel["last_sweep"] = sweep
            voxel["sweeps"] = min(voxel["sweeps"] + 1, 255)
            voxel["nearest_m"] = min(voxel["nearest_m"], int(range_m))
            voxel["log_odds"] = min(voxel["log_odds"] + (HIT_NEAR if range_m < NEAR_M else HIT_FAR), MOST)
    return count


@kernel
def _shift(voxels: Voxels, rows: int, cols: int, side: int, column_m: float) -> int:
    count = 0
    for i in range(len(voxels)):
        voxel = voxels[i]
        row, col = voxel["row"] - rows, voxel["col"] - cols
        if 0 <= row < side and 0 <= col < side:
            voxel["row"], voxel["col"] = row, col
            voxel["x"] -= cols * column_m
            voxel["y"] -= rows * column_m
            voxels[count] = voxel
            count += 1
    return count
