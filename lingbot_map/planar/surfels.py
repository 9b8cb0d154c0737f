"""A map to match against: samples that were averaged where they met, in buckets that find the nearest."""

from math import cos, floor, sin

import numpy as np

from lingbot_map.arrays import Floats, Ints32
from lingbot_map.jit import lean_kernel, step
from lingbot_map.planar.poses import Pose
from lingbot_map.planar.samples import NX, NY, WEIGHT, Samples, X, Y

SEEN = 5  # a surfel is a sample with one more column, for when it was last seen. Its normal is a mean, and so shorter.
BUCKET_M, SIDE = 0.25, 128  # the buckets wrap round, so a map has no edge
SAME_M = 0.08  # a sample this near a surfel is averaged into it
MOST_WEIGHT = 50.0
NONE = -1


class Surfels:
    def __init__(self) -> None:
        self._rows, self._count = np.empty((1024, 6)), 0
        self.links = np.full(SIDE * SIDE + len(self._rows), NONE, np.int32)  # each bucket's first, each surfel's next

    @property
    def rows(self) -> Floats:
        return self._rows[: self._count]

    def add(self, samples: Samples, pose: Pose, now: float = 0.0) -> None:
        """Samples that were taken from this pose."""
        if self._count + len(samples) > len(self._rows):
            self._refill(self.rows, 2 * (self._count + len(samples)))
        self._count = _add(self._rows, self._count, self.links, samples, pose, now)

    def forget(self, before: float) -> None:
        self._refill(self.rows[self.rows[:, SEEN] >= before], len(self._rows))

    def _refill(self, rows: Floats, room: int) -> None:
        self._rows, self._count = np.empty((room, 6)), len(rows)
        self._rows[: len(rows)] = rows
        self.links = np.full(SIDE * SIDE + room, NONE, np.int32)
        _link_all(self.rows, self.links)


@step
def nearest(surfels: Floats, links: Ints32, x: float, y: float, nx: float, ny: float, reach_m: float) -> int:
    """The nearest surfel that faces the same way, so that the two sides of a thin wall are never paired."""
    best, least = NONE, reach_m * reach_m
    for row in range(floor((y - reach_m) / BUCKET_M), floor((y + reach_m) / BUCKET_M) + 1):
        for col in range(floor((x - reach_m) / BUCKET_M), floor((x + reach_m) / BUCKET_M) + 1):
            i = links[_bucket(row, col)]
            while i != NONE:
                at = np.uint32(i)
                u, v, mx, my = surfels[at, X] - x, surfels[at, Y] - y, surfels[at, NX], surfels[at, NY]
                agreement = nx * mx + ny * my
                if u * u + v * v < least and agreement >= 0.5 * (nx * nx + ny * ny) * (mx * mx + my * my) - 0.05:
                    best, least = i, u * u + v * v
                i = links[np.uint32(SIDE * SIDE + i)]
    return best


@step
def placed(samples: Samples, i: int, x: float, y: float, cosine: float, sine: float) -> tuple[float, ...]:
    """A sample's position and normal, as seen from a pose."""
    u, v, nu, nv = samples[i, X], samples[i, Y], samples[i, NX], samples[i, NY]
    return x + cosine * u - sine * v, y + sine * u + cosine * v, cosine * nu - sine * nv, sine * nu + cosine * nv


@step
def _bucket(row: int, col: int) -> np.uint32:
    return np.uint32((row & (SIDE - 1)) * SIDE + (col & (SIDE - 1)))


@step
def _link(surfels: Floats, links: Ints32, i: int) -> None:
    bucket = _bucket(floor(surfels[i, Y] / BUCKET_M), floor(surfels[i, X] / BUCKET_M))
    links[SIDE * SIDE + i], links[bucket] = links[bucket], i


@lean_kernel
def _link_all(surfels: Floats, links: Ints32) -> None:
    for i in range(len(surfels)):
        _link(surfels, links, i)


@lean_kernel
def _add(surfels: Floats, count: int, links: Ints32, samples: Samples, pose: Pose, now: float) -> int:
    cosine, sine = cos(pose[2]), sin(pose[2])
    for i in range(len(samples)):
        x, y, nx, ny = placed(samples, i, pose[0], pose[1], cosine, sine)
        at = nearest(surfels, links, x, y, nx, ny, SAME_M)
        if at == NONE:
            at, count = count, count + 1
            surfels[at, X], surfels[at, Y], surfels[at, NX], surfels[at, NY], surfels[at, WEIGHT] = x, y, nx, ny, 0.0
            _link(surfels, links, at)
        weight = surfels[at, WEIGHT] + samples[i, WEIGHT]
        for column, value in enumerate((x, y, nx, ny)):
            surfels[at, column] += (value - surfels[at, column]) * samples[i, WEIGHT] / weight
        surfels[at, WEIGHT], surfels[at, SEEN] = min(weight, MOST_WEIGHT), now
    return count
