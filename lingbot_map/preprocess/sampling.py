"""Downsample a sweep to the mean and scatter of its returns in each voxel."""

from math import floor

import numpy as np

from lingbot_map.arrays import Floats32, Ints, Ints32
from lingbot_map.jit import kernel
from lingbot_map.records.tracking import Samples

ORIGIN, SUMS, TIME, COUNT, PRODUCTS = 0, 3, 6, 7, 8  # columns of a voxel's totals


def voxel_samples(points: Floats32, times_s: Floats32, voxel_m: float) -> Samples:
    """One sample for each voxel, in the order that the sweep met them, which keeps neighbours together."""
    table = np.full(1 << (len(points) * 5 // 4).bit_length(), -1, np.int32)
    totals = np.empty((len(points), 16), np.float32)
    count = _sum_voxels(points, times_s, np.float32(1 / voxel_m), table, np.empty(len(points), np.int64), totals)
    samples = Samples(*(np.empty(shape, np.float32) for shape in ((count, 3), count, count, (count, 6))))
    _average_voxels(totals, samples.points, samples.times_s, samples.counts, samples.scatter)
    return samples


@kernel
def _sum_voxels(
    points: Floats32, times_s: Floats32, per_metre: np.float32, table: Ints32, keys: Ints, totals: Floats32
) -> int:
    count, mask = 0, len(table) - 1
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        key = (floor(x * per_metre) << 28) + (floor(y * per_metre) << 14) + floor(z * per_metre)
        slot = (key * 1_300_021 >> 14) + (key * 40_503 >> 28) + key * 97 & mask
        while table[slot] >= 0 and keys[table[slot]] != key:
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot], keys[count] = count, key
            for column in range(16):
                totals[count, column] = 0
            totals[count, ORIGIN], totals[count, ORIGIN + 1], totals[count, ORIGIN + 2] = x, y, z
            count += 1
        total = totals[table[slot]]
        x, y, z = x - total[ORIGIN], y - total[ORIGIN + 1], z - total[ORIGIN + 2]  # small, so float32 is enough
        terms = (x, y, z, times_s[i], np.float32(1), x * x, x * y, x * z, y * y, y * z, z * z)
        for column in range(len(terms)):
            total[SUMS + column] += terms[column]
    return count


@kernel
def _average_voxels(totals: Floats32, points: Floats32, times_s: Floats32, counts: Floats32, scatter: Floats32) -> None:
    for i in range(len(points)):
        total, column = totals[i], 0
        share = 1.0 / total[COUNT]
        times_s[i], counts[i] = total[TIME] * share, total[COUNT]
        for a in range(3):
            points[i, a] = total[ORIGIN + a] + total[SUMS + a] * share
            for b in range(a, 3):
                scatter[i, column] = (total[PRODUCTS + column] - total[SUMS + a] * total[SUMS + b] * share) * share
                column += 1
