"""Gathering the samples of a few sweeps into one cloud, which shows a place far better than a sweep does."""

from collections import deque
from math import dist
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.records.graph import POINT_STEP_M, PackedPoints
from lingbot_map.records.tracking import Registered

GLIMPSES = 8  # in one cloud
APART_NS, APART_M, APART_RAD = 250_000_000, 0.3, 0.3  # a glimpse is due after this long, if the LiDAR moved or turned
FAR_APART_M = 1.5  # and after this far in any case
REACH_M = 60.0
DOUBT = 10.0  # a metre driven blind, or in a scene that leaves a direction free, drifts like this many


class Glimpse(NamedTuple):
    stamp_ns: int
    T_odom_lidar: Floats
    slack_m: float
    points: Floats32


class Gatherer:
    def __init__(self, patience_ns: float = np.inf) -> None:
        """A robot that stands still adds nothing new, unless it has done so for `patience_ns`."""
        self.glimpses: deque[Glimpse] = deque(maxlen=GLIMPSES)
        self.taken = 0
        self._patience_ns = patience_ns
        self._slack_m, self._doubt = 0.0, 1.0
        self._last: Glimpse | None = None

    def add(self, registered: Registered) -> bool:
        """Whether the sweep was taken. The first few all are, so that a place can be known at once."""
        estimate, last = registered.estimate, self._last
        if not estimate.health.tracking or estimate.health.degeneracy >= 1:
            self._doubt = DOUBT
        if not estimate.health.tracking or not len(registered.matches.points):
            return False
        T_odom_lidar = estimate.T_odom_base @ registered.T_base_lidar
        moved_m = dist(T_odom_lidar[:3, 3].tolist(), (last.T_odom_lidar if last else T_odom_lidar)[:3, 3].tolist())
        if not np.isfinite(moved_m):
            return False
        if last and self.taken >= GLIMPSES and moved_m < FAR_APART_M:
            waited_ns = abs(estimate.stamp_ns - last.stamp_ns)
            if waited_ns < APART_NS:
                return False
            turned_rad = np.abs(T_odom_lidar - last.T_odom_lidar)[:3, :3].max()
            if moved_m < APART_M and turned_rad < APART_RAD and waited_ns < self._patience_ns:
                return False
        self._slack_m, self._doubt = self._slack_m + self._doubt * moved_m, 1.0
        self._last = Glimpse(estimate.stamp_ns, T_odom_lidar, self._slack_m, registered.matches.points)
        self.glimpses.append(self._last)
        self.taken += 1
        return True

    def cloud(self, xyz_odom: Floats) -> PackedPoints:
        """The glimpses' points round a position."""
        parts = []
        for _, T, _, points in self.glimpses:
            parts.append(points @ T[:3, :3].T.astype(np.float32) + (T[:3, 3] - xyz_odom).astype(np.float32))
        cloud = np.concatenate(parts)
        near = cloud.compress(np.einsum("ij,ij->i", cloud, cloud) < REACH_M**2, axis=0)
        return np.rint(near / POINT_STEP_M).astype(np.int16)


def levelled(points: PackedPoints, T_level_odom: Floats) -> Floats32:
    """In metres, along the level frame's axes."""
    return points.astype(np.float32) @ (POINT_STEP_M * T_level_odom[:3, :3].T).astype(np.float32)
