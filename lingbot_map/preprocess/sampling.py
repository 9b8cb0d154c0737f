"""Downsample a sweep to the mean and scatter of its returns in a budget of voxels."""

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Floats32, Ints, Ints32
from lingbot_map.geometry.voxel_keys import GOLDEN, scrambled, voxel_key
from lingbot_map.jit import lean_kernel
from lingbot_map.records.tracking import Samples

VOXEL_RANGE_M = (0.125, 0.5)
FEWEST_SAMPLES, MOST_SAMPLES = 800, 1000
SPARSE_BEYOND = 0.11  # times the voxel's side and the root of a sweep's returns: the range at which a voxel has 25
ORIGIN, SUMS, TIME, COUNT, PRODUCTS = 0, 3, 6, 7, 8  # columns of a voxel's totals

Hashes = NDArray[np.uint32]


class Sampler:
    """Follows the scene: a small room gets small voxels, and in a wide place the voxels take turns."""

    def __init__(self) -> None:
        self._voxel_m, self._share, self._turn = VOXEL_RANGE_M[1], 1.0, 0
        self._is_new = True

    def sample(self, points: Floats32, times_s: Floats32) -> Samples:
        shows_scene = len(points) > FEWEST_SAMPLES  # a covered LiDAR does not
        if shows_scene and self._is_new:  # the first sweep founds the map, and coarse samples would round its corners
            self._is_new = False
            self._resize(len(voxel_samples(points, times_s, self._voxel_m).points), 1.0)
        sparse_m = SPARSE_BEYOND * self._voxel_m * len(points) ** 0.5
        samples = voxel_samples(points, times_s, self._voxel_m, self._share, self._turn, sparse_m)
        if shows_scene:
            self._adapt(voxels=max(len(samples.points), 1) / self._share)
        return samples

    def _adapt(self, voxels: float) -> None:
        self._turn = (self._turn + int(self._share * 2**32)) % 2**32
        self._share = min(1.0, MOST_SAMPLES / voxels)
        self._resize(voxels, 0.5)  # half a step damps it

    def _resize(self, voxels: float, step: float) -> None:
        wanted_m = self._voxel_m * (voxels / FEWEST_SAMPLES) ** (step / 2)  # surfaces are two-dimensional
        self._voxel_m = min(max(wanted_m, VOXEL_RANGE_M[0]), VOXEL_RANGE_M[1])


def voxel_samples(
    points: Floats32, times_s: Floats32, voxel_m: float, share: float = 1.0, turn: int = 0, sparse_m: float = 0.0
) -> Samples:
    """One sample for each voxel whose turn it is, in the order that the sweep met them.

    Those are the given share of the voxels whose hashes follow `turn`. Nearer than `sparse_m`, only so many returns
    count that a voxel gets as many as it would there.
    """
    hashes, chosen = np.empty(len(points), np.uint32), np.empty(len(points), np.bool_)
    _choose(points.ravel(), voxel_m, share, turn, sparse_m, hashes, chosen)
    returns = chosen.nonzero()[0]
    table, totals = (
        np.full(1 << (2 * len(returns)).bit_length(), -1, np.int32),
        np.empty((len(returns), 16), np.float32),
    )
    count = _sum_voxels(points, times_s, returns, hashes, table, np.empty(len(returns), np.uint32), totals)
    samples = Samples(*(np.empty(shape, np.float32) for shape in ((count, 3), count, count, (count, 6))))
    _average_voxels(totals, samples.points, samples.times_s, samples.counts, samples.scatter)
    return samples


@lean_kernel
def _choose(
    xyz: Floats32, voxel_m: float, share: float, turn: int, sparse_m: float, hashes: Hashes, chosen: Bools
) -> None:
    per_metre, last, sparse2 = np.float32(1 / voxel_m), np.uint32(share * (2**32 - 1)), np.float32(sparse_m**2 / 2**31)
    for i in range(len(hashes)):
        x, y, z = xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2]
        hashes[i] = own = scrambled(voxel_key(x * per_metre, y * per_metre, z * per_metre))
        lot = np.float32(np.int32((i * GOLDEN & 0xFFFFFFFF) >> 1))
        chosen[i] = (np.uint32(own - turn) <= last) & (x * x + y * y + z * z >= lot * sparse2)


@lean_kernel
def _sum_voxels(
    points: Floats32, times_s: Floats32, returns: Ints, hashes: Hashes, table: Ints32, owners: Hashes, totals: Floats32
) -> int:
    count, mask = 0, len(table) - 1
    for index in returns:
        i = np.uint64(index)
        x, y, z, slot = points[i, 0], points[i, 1], points[i, 2], hashes[i] & mask
        while table[slot] >= 0 and owners[table[slot]] != hashes[i]:
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot], owners[count] = count, hashes[i]
            for column in range(16):
                totals[count, column] = 0
            totals[count, ORIGIN], totals[count, ORIGIN + 1], totals[count, ORIGIN + 2] = x, y, z
            count += 1
        total = totals[np.uint32(table[slot])]
        x, y, z = x - total[ORIGIN], y - total[ORIGIN + 1], z - total[ORIGIN + 2]  # small, so float32 is enough
        terms = (x, y, z, times_s[i], np.float32(1), x * x, x * y, x * z, y * y, y * z, z * z)
        for column in range(len(terms)):
            total[SUMS + column] += terms[column]
    return count


@lean_kernel
def _average_voxels(totals: Floats32, points: Floats32, times_s: Floats32, counts: Floats32, scatter: Floats32) -> None:
    for i in range(len(points)):
        total, column = totals[i], 0
        share = np.float32(1) / total[COUNT]
        times_s[i], counts[i] = total[TIME] * share, total[COUNT]
        for a in range(3):
            points[i, a] = total[ORIGIN + a] + total[SUMS + a] * share
            for b in range(a, 3):
                scatter[i, column] = (total[PRODUCTS + column] - total[SUMS + a] * total[SUMS + b] * share) * share
                column += 1
