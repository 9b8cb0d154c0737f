"""Telling another place from the last one, however much of it fits: walls do not come and go between two scans."""

from collections import deque
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from math import inf, pi

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Floats
from lingbot_map.planar.poses import Pose, between
from lingbot_map.planar.samples import Samples

STOOD_S = 0.35  # what keeps its place for so long is nobody who walks
SUDDEN_SHARE, SUDDEN_M = 0.015, 0.1  # a scan is looked into if so much less of it fits, or so far from the prediction
REACH_M, LEAST_FACING = 10.0, 0.1  # farther off, or at a flatter angle, a bump may lift a beam over a wall
BESIDE_RAD, BESIDE_M = 0.05, 0.2  # samples that are further apart say nothing about what lies between them
ON_M, BEYOND_M, BEYOND_RAD = 0.05, 0.1, 0.005  # how far from a wall a beam ends that meets it, and one that passes
SWAPPED_M = 0.45  # so much wall must both come and go
SUSPECT_M = 1.0  # or either
ROCKING_S = 3.0  # a change so soon after another is likelier a laser that rocks and sees the floor


class Change(IntEnum):
    NONE = 0
    SUSPECT = 1  # a wide door, or a pane of glass that comes to show, does as much
    ELSEWHERE = 2


@dataclass(frozen=True)
class Sight:
    """A scan that fitted."""

    time_s: float
    pose: Pose
    samples: Samples
    share: float  # that fitted
    surprise_m: float  # from the nearest prediction
    has_jumped: bool  # the odometry
    bend_rad: float  # by which a turn may have bent it

    @cached_property
    def walls(self) -> NDArray[np.complex128]:
        """(2, N) the positions and the normals, in the order of their bearings."""
        walls = np.ascontiguousarray(self.samples[:, :4]).view(np.complex128).T
        return walls[:, np.angle(walls[0]).argsort()]

    @property
    def lengths_m(self) -> Floats:
        gaps_m = abs(np.diff(self.walls[0], append=self.walls[0, 0]))
        return np.where(self.walls[1] == 0, gaps_m * (gaps_m < BESIDE_M), np.minimum(gaps_m, BESIDE_M))

    def meets(self, other: "Sight", bend_rad: float) -> tuple[Bools, Bools]:
        """For each of the other's samples, whether this scan's beams end on it, and whether they pass through it."""
        x, y, yaw = between(self.pose, other.pose)
        walls, normals = other.walls * np.exp(1j * yaw)
        walls, ends = walls + complex(x, y), self.walls[0]
        at, ranges_m = np.angle(ends).searchsorted(np.angle(walls)) % len(ends), abs(walls)
        left, right, facing = ends[at], ends[at - 1], -(walls * normals.conj()).real / ranges_m + (normals == 0)
        is_between = (np.angle(left / right) % (2 * pi) < BESIDE_RAD) | (abs(left - right) < BESIDE_M)
        is_telling = is_between & (facing > LEAST_FACING) & (ranges_m < REACH_M)
        nearer_m, farther_m = (facing * (pick(abs(left), abs(right)) - ranges_m) for pick in (np.minimum, np.maximum))
        is_on, is_beyond = (nearer_m < ON_M) & (farther_m > -ON_M), nearer_m > BEYOND_M + bend_rad * ranges_m
        return is_telling & is_on, is_telling & is_beyond


class ChangeWatch:
    """It compares the scans before and after something sudden, once those after have shown what stays."""

    def __init__(self) -> None:
        self._sights: deque[Sight] = deque()  # of the last STOOD_S, and one more
        self._sudden: deque[tuple[Sight, Sight, Sight]] = deque()  # as `_change` takes them, until a later one comes
        self._changed_s = -inf

    def add(self, sight: Sight) -> Change:
        sights, stood_s, change = self._sights, sight.time_s - STOOD_S, Change.NONE
        if sights and (
            sight.has_jumped or sight.surprise_m > SUDDEN_M or sights[-1].share - sight.share > SUDDEN_SHARE
        ):
            self._sudden.append((sights[0], sights[-1], sight))
        sights.append(sight)
        while len(sights) > 1 and sights[1].time_s <= stood_s:
            sights.popleft()
        while self._sudden and self._sudden[0][2].time_s <= stood_s:
            change = max(change, _change(*self._sudden.popleft(), sight))
        if change:
            is_rocking, self._changed_s = sight.time_s < self._changed_s + ROCKING_S, sight.time_s
            return Change.SUSPECT if is_rocking else change
        return change


def _change(earlier: Sight, before: Sight, after: Sight, later: Sight) -> Change:
    """A jump of the odometry is a sign in itself, so then less will do."""
    bend_rad = BEYOND_RAD + max(each.bend_rad for each in (earlier, before, after, later))
    gone_m, come_m = _gone_m(earlier, before, after, later, bend_rad), _gone_m(later, after, before, earlier, bend_rad)
    if min(gone_m, come_m) > SWAPPED_M or (after.has_jumped and gone_m + come_m > SWAPPED_M):
        return Change.ELSEWHERE
    return Change.SUSPECT if gone_m + come_m > SUSPECT_M else Change.NONE


def _gone_m(earlier: Sight, before: Sight, after: Sight, later: Sight, bend_rad: float) -> float:
    """The length of the walls that stood in the first two of four scans, and that the last two look through."""
    is_gone = after.meets(before, bend_rad)[1]
    if not is_gone.any():
        return 0.0
    is_gone &= earlier.meets(before, bend_rad)[0] & later.meets(before, bend_rad)[1]
    return float(before.lengths_m[is_gone].sum())
