"""Choosing the returns of a sweep that are worth counting as hits."""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Floats32, Ints
from lingbot_map.jit import lean_kernel, step
from lingbot_map.occupancy.rules import Rules
from lingbot_map.records.sensing import Sweep

TORN_M, TORN_SHARE = 0.05, 0.01  # a jump in range, and a share of the range, that noise does not make
NEIGHBOUR_COSINE = 0.9999  # beams within 0.8 degrees
FULL_SWEEP, FULL_RANGE_M = 30_000, 5.0  # returns that are denser than such a sweep's at this range add nothing
GOLDEN = 0.6180339887498949  # its multiples spread evenly over 0 to 1, whatever the order of the lasers


def returns_of(sweep: Sweep, offsets: Floats32, origin: Floats32, left_out: Ints, rules: Rules) -> Floats32:
    """Rows of x, y, z, intensity and range. `offsets` (3, N) lead from the origin to the sweep's points."""
    ranges_m = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))
    torn = np.zeros(len(ranges_m), np.bool_)
    _mark_torn(torn, offsets, ranges_m, sweep.rings, np.full((256, 2), -1, np.int32))
    torn[left_out] = True
    returns = np.empty((len(ranges_m), 5), np.float32)
    return returns[: _select(returns, offsets, ranges_m, sweep.intensity, torn, origin, rules)]


@step
def _are_neighbours(offsets: Floats32, ranges_m: Floats32, i: int, j: int) -> bool:
    dot = offsets[0, i] * offsets[0, j] + offsets[1, i] * offsets[1, j] + offsets[2, i] * offsets[2, j]
    return dot > NEIGHBOUR_COSINE * ranges_m[i] * ranges_m[j]


@lean_kernel
def _mark_torn(
    torn: Bools, offsets: Floats32, ranges_m: Floats32, rings: NDArray[np.uint8], latest: NDArray[np.int32]
) -> None:
    """A beam that an edge splits ends in mid-air, between the ranges of its laser's beams before and after it."""
    for after in range(len(rings)):
        before, middle = latest[rings[after], 0], latest[rings[after], 1]
        latest[rings[after], 0], latest[rings[after], 1] = middle, after
        if before < 0:
            continue
        range_m = ranges_m[middle]
        jump_m = TORN_M + TORN_SHARE * range_m
        rise, next_rise = range_m - ranges_m[before], ranges_m[after] - range_m
        if min(abs(rise), abs(next_rise)) > jump_m and rise * next_rise > 0:
            torn[middle] = _are_neighbours(offsets, ranges_m, before, after)


@lean_kernel
def _select(
    returns: Floats32,
    offsets: Floats32,
    ranges_m: Floats32,
    intensity: Floats32,
    torn: Bools,
    origin: Floats32,
    rules: Rules,
) -> int:
    count = 0
    share_per_m = min(1.0, sqrt(FULL_SWEEP / max(len(ranges_m), 1))) / FULL_RANGE_M
    for i in range(len(ranges_m)):
        for axis in range(3):
            returns[count, axis] = offsets[axis, i] + origin[axis]
        returns[count, 3], returns[count, 4] = intensity[i], ranges_m[i]
        lot = i * GOLDEN - int(i * GOLDEN)
        count += (ranges_m[i] < rules.range_m) & (lot < share_per_m * ranges_m[i]) & (not torn[i])
    return count
