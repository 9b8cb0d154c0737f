"""From a scan's returns to samples: short pieces of wall with their normals, and small things with none."""

from math import sqrt

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.jit import lean_kernel, step

X, Y, NX, NY, WEIGHT = range(5)  # a sample's columns. Its normal faces the laser, or is 0.
Samples = Floats

USUAL_NOISE_M, MOST_GRAIN = 0.018, 3.5  # in a noisier scan the next three lengths grow, or bare walls would seem rough
SPACING_M = 0.05  # successive returns within this are averaged
PATCH_M = 0.2  # the neighbours within this show whether a sample is on a line
SHORTEST_M = 0.03  # the spread of a line, at least
FLAT = 0.15  # a line's variance across is less than this share of its variance along
STRAIGHT_M, UNEVEN = 0.015, 3.0  # sparse returns make a line if they stray less from it, and no gap is so much wider
GRAZING = 0.04  # the cosine of incidence below which a line is the smear behind an edge
LOOSE_M, LOOSE_WEIGHT = 0.7, 0.25  # a narrower thing that stands free may walk, so it must be seen more often to count
REACH_M, NEAR_M = 60.0, 10.0  # a sample has half its weight at the latter range


def samples_of(points: Floats32) -> Samples:
    """The points are in the order of their rays, which left the origin."""
    means, samples = np.empty((len(points), 2)), np.empty((len(points), 5))
    return samples[: _sample(samples, means, points)]


@lean_kernel
def _sample(samples: Samples, means: Floats, points: Floats32) -> int:
    grain = _grain(points)
    total, count = _average(means, points, grain), 0
    last, is_loose = -1, False
    for i in range(total):
        if i > last:
            last, is_loose = _thing(means, total, i, grain)
        x, y = means[i, 0], means[i, 1]
        range_m = sqrt(x * x + y * y)
        nx, ny, is_usable = _normal(means, total, i, grain)
        facing = -(nx * x + ny * y) / range_m
        if is_usable and range_m < REACH_M and (abs(facing) > GRAZING or nx == ny == 0):
            side = 1.0 if facing > 0 else -1.0
            samples[count, X], samples[count, Y], samples[count, NX], samples[count, NY] = x, y, side * nx, side * ny
            samples[count, WEIGHT] = weight_at(x, y) * (LOOSE_WEIGHT if is_loose else 1.0)
            count += 1
    return count


@step
def weight_at(x: float, y: float) -> float:
    return 1 / (1 + (x * x + y * y) / NEAR_M**2)


@step
def _grain(points: Floats32) -> float:
    """How many times the usual the noise is, by the median of how far a range is from the mean of its neighbours."""
    grain = 1.0
    while grain < MOST_GRAIN:
        excess = 0
        for i in range(1, len(points) - 1, len(points) // 200 + 1):
            off_m = abs(_range_m(points, i) - (_range_m(points, i - 1) + _range_m(points, i + 1)) / 2)
            if _squared_gap(points, i - 1, i + 1) < PATCH_M**2:  # else it is clutter, not noise
                excess += 1 if off_m > grain * USUAL_NOISE_M else -1
        if excess <= 0:
            break
        grain *= 1.2
    return grain


@step
def _range_m(points: Floats | Floats32, i: int) -> float:
    return sqrt(points[i, 0] ** 2 + points[i, 1] ** 2)


@step
def _average(means: Floats, points: Floats32, grain: float) -> int:
    count = first = 0
    while first < len(points):
        end, x, y = first, 0.0, 0.0
        while end < len(points) and _squared_gap(points, first, end) < (grain * SPACING_M) ** 2:
            end, x, y = end + 1, x + points[end, 0], y + points[end, 1]
        means[count, 0], means[count, 1] = x / (end - first), y / (end - first)
        count, first = count + 1, end
    return count


@step
def _squared_gap(points: Floats | Floats32, i: int, j: int) -> float:
    x, y = points[i, 0] - points[j, 0], points[i, 1] - points[j, 1]
    return x * x + y * y


@step
def _thing(means: Floats, total: int, first: int, grain: float) -> tuple[int, bool]:
    """The last of the returns that hang together with one, and whether they are narrow and before their neighbours."""
    last = first
    while last < total - 1 and _squared_gap(means, last, last + 1) < (grain * PATCH_M) ** 2:
        last += 1
    is_before = _is_before(means, first, (first - 1) % total) and _is_before(means, last, (last + 1) % total)
    return last, is_before and _squared_gap(means, first, last) < LOOSE_M**2


@step
def _normal(means: Floats, total: int, i: int, grain: float) -> tuple[float, float, bool]:
    """A lone return behind its neighbours is not usable: it is on a wall, and would slide along with the laser."""
    first = last = i
    while first > 0 and _squared_gap(means, i, first - 1) < (grain * PATCH_M) ** 2:
        first -= 1
    while last < total - 1 and _squared_gap(means, i, last + 1) < (grain * PATCH_M) ** 2:
        last += 1
    if last - first >= 2:
        nx, ny, across, along = _line(means, first, last)
        return (nx, ny, True) if across < FLAT * along and along > (grain * SHORTEST_M) ** 2 else (0.0, 0.0, True)
    for middle in (i, i - 1, i + 1):
        if 0 < middle < total - 1:
            before, behind = _squared_gap(means, middle, middle - 1), _squared_gap(means, middle, middle + 1)
            nx, ny, across, along = _line(means, middle - 1, middle + 1)
            if max(before, behind) < UNEVEN**2 * min(before, behind) and across < min(STRAIGHT_M**2, FLAT * along):
                return nx, ny, True
    return 0.0, 0.0, _is_before(means, i, max(first - 1, 0)) and _is_before(means, i, min(last + 1, total - 1))


@step
def _is_before(means: Floats, i: int, j: int) -> bool:
    return _range_m(means, i) < _range_m(means, j)


@step
def _line(means: Floats, first: int, last: int) -> tuple[float, float, float, float]:
    """The normal of the best line through some points, and their variances across and along it."""
    x = y = xx = xy = yy = 0.0
    for i in range(first, last + 1):
        u, v = means[i, 0] - means[first, 0], means[i, 1] - means[first, 1]
        x, y, xx, xy, yy = x + u, y + v, xx + u * u, xy + u * v, yy + v * v
    count = last - first + 1
    return weakest_axis((xx - x * x / count) / count, (xy - x * y / count) / count, (yy - y * y / count) / count)


@step
def weakest_axis(xx: float, xy: float, yy: float) -> tuple[float, float, float, float]:
    """Of a symmetric matrix: the unit eigenvector of the lesser eigenvalue, and both eigenvalues."""
    middle, half_gap = (xx + yy) / 2, sqrt((xx - yy) ** 2 / 4 + xy * xy)
    x, y = (xy, middle - half_gap - xx - 1e-30) if xx > yy else (middle - half_gap - yy - 1e-30, xy)
    length = sqrt(x * x + y * y)
    return x / length, y / length, middle - half_gap, middle + half_gap
