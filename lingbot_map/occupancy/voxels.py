"""The evidence: log-odds in voxels that exist only where a beam ended. A voxel is one height slice of a column."""

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats32, Ints, Ints32
from lingbot_map.jit import lean_kernel, step
from lingbot_map.occupancy.rules import Rules
from lingbot_map.records.mapping import SLICE_M

NEAR_M = 8.0  # evidence from farther away counts for less
HEIGHT_NOISE_M, HEIGHT_DOUBT = 0.005, 0.004  # how wrong a height may be, and for each metre of range: a quarter degree

# Log-odds, in tenths.
HIT_NEAR, HIT_FAR = 6, 4
MISS_NEAR, MISS_FAR = -12, -8
LEAST, MOST = -24, 60
ESTABLISHED = 36  # more than a passer-by leaves behind

# Which beams can clear a voxel, as it was last judged.
RESTING = 0  # none: it is floor, ceiling, high on a wall or long gone
FLAT = 1  # those that pass right through it, as it may be a thin top; new voxels start so
UPRIGHT = 2  # also those that pass a little over or under it
THIN = 3  # only those from as near as it was hit, as it slips between beams from farther away

VOXEL = np.dtype(
    [
        ("x", np.float32),  # the mean of its returns, from the window's corner
        ("y", np.float32),
        ("z", np.float32),
        ("intensity", np.float32),
        ("returns", np.uint8, (4,)),  # in each of the column's cells, row by row; halved when one is full
        ("row", np.uint16),  # of the column
        ("col", np.uint16),
        ("slice", np.int16),
        ("log_odds", np.int8),
        ("sweeps", np.uint8),  # that hit it
        ("last_sweep", np.uint8),  # counts round
        ("nearest_m", np.uint8),  # the least range at which it was hit
        ("kind", np.uint8),
        ("upper", np.uint8),  # for `top_of` and `is_hit_from_above`: one byte for both keeps a voxel at 32
    ],
    align=True,
)
Voxels = NDArray[np.void]
EMPTY = -1


class VoxelStore:
    """Voxels in the order of their birth, with a hash table to find them."""

    def __init__(self) -> None:
        self._pool = np.zeros(0, VOXEL)
        self._table = np.zeros(0, np.int32)
        self._count = 0
        self.births = 0
        self.awake: Ints = np.zeros(0, np.int64)  # the voxels that are not resting

    @property
    def voxels(self) -> Voxels:
        return self._pool[: self._count]

    def awake_since(self, births: int) -> Ints:
        """Those that were born after so many others."""
        return self.awake[np.searchsorted(self.awake, self._count - (self.births - births)) :]

    def add(self, returns: Floats32, lidar_z: float, sweep: int, rules: Rules) -> None:
        """Count the hits of one sweep: rows of x, y, z, intensity and range, all inside the window."""
        if self._count + len(returns) >= len(self._pool):
            self._grow(self._count + len(returns))
        places = np.empty((len(returns), 5), np.int32)
        _look_up(places, self._pool, self._table, returns, rules.cell_m)
        count = _add_hits(self._pool, self._count, self._table, returns, places, lidar_z, sweep % 256)
        self.awake = np.concatenate([self.awake, np.arange(self._count, count)])
        self.births += count - self._count
        self._count = count

    def set_kinds(self, kinds: NDArray[np.uint8]) -> None:
        self.voxels["kind"] = kinds
        self.awake = np.flatnonzero(kinds != RESTING)

    def forget(self, chosen: Ints) -> None:
        """As if nothing had hit them."""
        for name in "log_odds", "sweeps", "returns", "upper":
            self.voxels[name][chosen] = 0

    def shift(self, rows: int, cols: int, side: int, rules: Rules) -> None:
        """Follow a window of `side` columns that moves by so many columns, and forget what it leaves behind."""
        self._count = _shift(self.voxels, rows, cols, side, rules.column_m)
        self.awake = np.flatnonzero(self.voxels["kind"] != RESTING)
        self._index()

    def _grow(self, needed: int) -> None:
        pool = np.zeros(1 << needed.bit_length(), VOXEL)
        pool.view(np.uint8)[: self.voxels.nbytes] = self.voxels.view(np.uint8)  # records would be copied field by field
        self._pool, self._table = pool, np.empty(2 * len(pool), np.int32)
        self._index()

    def _index(self) -> None:
        self._table.fill(EMPTY)
        _fill_table(self._table, self.voxels)


@step
def returns_in(voxel: np.void) -> int:
    returns = voxel["returns"]
    return returns[0] + returns[1] + returns[2] + returns[3]


@step
def top_of(voxel: np.void) -> np.float32:
    """The height that it surely reaches. On the side of a low box, the mean lies well under that."""
    return max(voxel["z"], np.float32((voxel["slice"] - 0.5) * SLICE_M + voxel["upper"] // 2 * 1e-3))


@step
def is_hit_from_above(voxel: np.void) -> bool:
    return voxel["upper"] % 2 == 1


@step
def _first_slot(row: int, col: int, level: int, slots: int) -> int:
    """The 4 x 4 columns of a block lie side by side in the table, as a laser hits them one after another."""
    block = ((row >> 2) * 73856093 + (col >> 2) * 19349663 + level * 83492791) * 2654435761 >> 24
    return ((block & ~15) + ((block + 4 * (row & 3) + (col & 3)) & 15)) & (slots - 1)


@step
def _next_slot(slot: int, slots: int) -> int:
    return (slot + 17) & (slots - 1)  # in the next block


@step
def _is_at(voxel: np.void, row: int, col: int, level: int) -> bool:
    return (voxel["row"] == row) & (voxel["col"] == col) & (voxel["slice"] == level)


@lean_kernel
def _fill_table(table: Ints32, voxels: Voxels) -> None:
    for i in range(len(voxels)):
        voxel = voxels[i]
        slot = _first_slot(voxel["row"], voxel["col"], voxel["slice"], len(table))
        while table[slot] != EMPTY:
            slot = _next_slot(slot, len(table))
        table[slot] = i


@lean_kernel
def _look_up(places: Ints32, pool: Voxels, table: Ints32, returns: Floats32, cell_m: float) -> None:
    """Each return's cell row, cell column, slice and first slot, and its voxel if that slot holds it.

    These loops do not branch, so their cache misses overlap, and `_add_hits` finds what it needs in the cache.
    """
    for i in range(len(returns)):
        row, col = int(returns[i, 1] / cell_m), int(returns[i, 0] / cell_m)
        level = int(np.int16(np.rint(returns[i, 2] / SLICE_M)))
        places[i, 0], places[i, 1], places[i, 2] = row, col, level
        places[i, 3] = _first_slot(row >> 1, col >> 1, level, len(table))
    for i in range(len(returns)):
        places[i, 4] = table[np.uint32(places[i, 3])]
    for i in range(len(returns)):
        voxel = pool[np.uint32(max(places[i, 4], 0))]
        places[i, 4] |= _is_at(voxel, places[i, 0] >> 1, places[i, 1] >> 1, places[i, 2]) - 1


@lean_kernel
def _add_hits(
    pool: Voxels, count: int, table: Ints32, returns: Floats32, places: Ints32, lidar_z: float, sweep: int
) -> int:
    """Average each return into its voxel, whose log-odds rise once a sweep. Returns the new number of voxels."""
    for i in range(len(returns)):
        row, col, level = places[i, 0] >> 1, places[i, 1] >> 1, places[i, 2]
        slot, index = places[i, 3], places[i, 4]
        if index == EMPTY:
            while table[slot] != EMPTY and not _is_at(pool[table[slot]], row, col, level):
                slot = _next_slot(slot, len(table))
            if table[slot] == EMPTY:
                table[slot] = count
                _begin(pool[count], row, col, level, sweep)
                count += 1
            index = table[slot]
        voxel = pool[np.uint32(index)]
        _average_in(voxel, 2 * (places[i, 0] & 1) + (places[i, 1] & 1), returns, i)
        first, range_m = voxel["last_sweep"] != sweep, returns[i, 4]
        voxel["last_sweep"] = sweep
        top_m = returns[i, 2] - HEIGHT_NOISE_M - HEIGHT_DOUBT * range_m - (level - 0.5) * SLICE_M  # within the slice
        top_mm = max(voxel["upper"] // 2, int(top_m * 1e3))
        voxel["upper"] = 2 * top_mm + (is_hit_from_above(voxel) | (returns[i, 2] < lidar_z))
        voxel["sweeps"] = min(voxel["sweeps"] + first, 255)
        voxel["nearest_m"] = min(voxel["nearest_m"], int(range_m))
        voxel["log_odds"] = min(voxel["log_odds"] + first * (HIT_NEAR if range_m < NEAR_M else HIT_FAR), MOST)
    return count


@step
def _begin(voxel: np.void, row: int, col: int, level: int, sweep: int) -> None:
    voxel["x"] = voxel["y"] = voxel["z"] = voxel["intensity"] = 0.0
    voxel["row"], voxel["col"], voxel["slice"], voxel["kind"] = row, col, level, FLAT
    voxel["log_odds"] = voxel["sweeps"] = voxel["upper"] = 0
    voxel["last_sweep"], voxel["nearest_m"] = sweep - 1, 255
    for quarter in range(4):
        voxel["returns"][quarter] = 0


@step
def _average_in(voxel: np.void, quarter: int, returns: Floats32, i: int) -> None:
    share = np.float32(1) / np.float32(returns_in(voxel) + 1)
    voxel["x"] += share * (returns[i, 0] - voxel["x"])
    voxel["y"] += share * (returns[i, 1] - voxel["y"])
    voxel["z"] += share * (returns[i, 2] - voxel["z"])
    voxel["intensity"] += share * (returns[i, 3] - voxel["intensity"])
    if voxel["returns"][quarter] == 255:
        for each in range(4):
            voxel["returns"][each] >>= 1
    voxel["returns"][quarter] += 1


@lean_kernel
def _shift(voxels: Voxels, rows: int, cols: int, side: int, column_m: float) -> int:
    count = 0
    for i in range(len(voxels)):
        row, col = voxels[i]["row"] - rows, voxels[i]["col"] - cols
        voxels[count] = voxels[i]
        voxel = voxels[count]
        voxel["row"], voxel["col"] = row, col
        voxel["x"] -= cols * column_m
        voxel["y"] -= rows * column_m
        count += (row >= 0) & (row < side) & (col >= 0) & (col < side)
    return count
