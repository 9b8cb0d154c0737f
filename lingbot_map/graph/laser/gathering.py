"""Gathering the scans of a few metres into one keyframe."""

from typing import NamedTuple

import numpy as np

from lingbot_map.planar.poses import Pose, apart_m
from lingbot_map.planar.samples import Samples, samples_of
from lingbot_map.planar.surfels import Surfels
from lingbot_map.planar.view import level_points_of, level_pose_of
from lingbot_map.records.graph import POINT_STEP_M, PackedPoints
from lingbot_map.records.tracking import Registered

APART_M, LEVER_M = 0.2, 0.7  # a glimpse is due after a move this long
GLIMPSES = 8  # in a keyframe
DOUBT = 3.0  # a metre in a scene that leaves a direction free drifts like this many
BLIND_M = 3.0  # and a scan that could not be matched like this many metres
REACH_M = 30.0


class Glimpse(NamedTuple):
    stamp_ns: int  # these rise, even where the scans' step back
    pose: Pose  # of the level laser frame in the odom frame
    slack_m: float
    samples: Samples


class Gatherer:
    def __init__(self, patience: float = np.inf) -> None:
        """A robot that stands still adds nothing new, unless it has done so for `patience` scans."""
        self._patience, self._waited = patience, 0
        self._last: Glimpse | None = None
        self._slack_m = 0.0

    def glimpse(self, registered: Registered) -> Glimpse | None:
        estimate, last = registered.estimate, self._last
        self._waited += 1
        if not estimate.health.tracking:
            self._slack_m += BLIND_M
            return None
        pose = level_pose_of(registered)
        moved_m = apart_m(last.pose, pose, LEVER_M) if last else 0.0
        if last and moved_m < APART_M and self._waited < self._patience:
            return None
        self._slack_m += moved_m * (1 + (DOUBT - 1) * estimate.health.degeneracy)
        stamp_ns = max(estimate.stamp_ns, last.stamp_ns + 1) if last else estimate.stamp_ns
        self._last, self._waited = Glimpse(stamp_ns, pose, self._slack_m, samples_of(level_points_of(registered))), 0
        return self._last

    def again(self) -> Glimpse:
        """The last glimpse, as if it came a moment later."""
        assert self._last
        self._last = self._last._replace(stamp_ns=self._last.stamp_ns + 1)
        return self._last


def cloud_of(glimpses: list[Glimpse], middle: Pose) -> Samples:
    """Their samples round a position, along the odom frame's axes."""
    surfels = Surfels()
    for _, (x, y, yaw), _, samples in glimpses:
        surfels.add(samples, (x - middle[0], y - middle[1], yaw))
    rows = surfels.rows
    return rows[np.hypot(rows[:, 0], rows[:, 1]) < REACH_M, :5]


def packed(cloud: Samples) -> PackedPoints:
    return np.rint(cloud / POINT_STEP_M).astype(np.int16)
