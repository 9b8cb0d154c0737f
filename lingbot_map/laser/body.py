"""Telling the robot's own posts, back and load from its surroundings: they would hold the match where it began."""

from math import pi

import numpy as np

from lingbot_map.arrays import Bools, Floats32, Ints

BEARINGS = 360
REACH_M, SAME_M = 1.5, 0.08
FIRST_SCANS = 10  # that show what may be the body, as one alone may miss some
PATIENCE, FORGIVEN = 4.0, 0.25  # scans that must look past a thing, and what each takes back that does not
PROVING_RAD = 0.5
ARM_M = 0.5  # so near is also someone who pushes or carries the robot
LEAST_SHARE = 0.15  # of the returns: if fewer are left, the robot is in a tight spot and needs them all


class Body:
    """It is what was near at the start, on the bearings where the laser has never since seen farther."""

    def __init__(self) -> None:
        self._ranges_m = np.full(BEARINGS, np.nan, np.float32)  # infinite where there is none of it
        self._passes = np.zeros(BEARINGS)
        self._scans, self._has_turned = 0, False

    def sort(self, points: Floats32, yaw_rad: float) -> tuple[Bools, Bools]:
        """The returns to match, and those to map: until the robot has turned, a wall beside it looks like its body."""
        ranges_m = np.sqrt(points[:, 0] ** 2 + points[:, 1] ** 2)
        self._scans, self._has_turned = self._scans + 1, self._has_turned or abs(yaw_rad) > PROVING_RAD
        is_other = np.ones(len(points), np.bool_)
        if self._scans <= FIRST_SCANS or (self._ranges_m < REACH_M).any():
            bearings = (np.arctan2(points[:, 1], points[:, 0]) * (BEARINGS / (2 * pi)) + BEARINGS).astype(np.int64)
            bearings %= BEARINGS
            self._learn(bearings, ranges_m)
            is_other = ~(abs(ranges_m - self._ranges_m[bearings]) < SAME_M)
        is_steady = is_other & (ranges_m > ARM_M)
        is_tight = np.count_nonzero(is_steady) < LEAST_SHARE * len(points)
        return is_steady | is_tight, is_other | (not self._has_turned)

    def _learn(self, bearings: Ints, ranges_m: Floats32) -> None:
        seen_m = np.full(BEARINGS, np.nan, np.float32)
        seen_m[bearings] = ranges_m
        if self._scans <= FIRST_SCANS:
            self._ranges_m = np.where(np.isnan(self._ranges_m), seen_m, self._ranges_m)
        self._passes = np.maximum(self._passes + np.where(seen_m > self._ranges_m + SAME_M, 1.0, -FORGIVEN), 0.0)
        self._ranges_m[(self._passes >= PATIENCE) | (self._ranges_m >= REACH_M)] = np.inf
