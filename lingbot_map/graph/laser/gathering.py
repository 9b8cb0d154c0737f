"""Gathering the scans of a few metres into one keyframe."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.planar.poses import Pose, apart_m
from lingbot_map.planar.samples import Samples, samples_of, weakest_axis
from lingbot_map.planar.surfels import Surfels
from lingbot_map.planar.view import level_points_of, level_pose_of
from lingbot_map.records.graph import POINT_STEP_M, PackedPoints
from lingbot_map.records.tracking import Registered

APART_M, LEVER_M = 0.2, 0.7  # a glimpse is due after a move this long
GLIMPSES = 8  # in a keyframe
BLIND_M = 1.0  # a scan that could not be matched drifts like so long a way
LOST_M = 4000.0  # and after one that began a new submap, the robot may be anywhere
SLIDING = 0.1  # the degeneracy from which a slide is worth counting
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
        self._slack_m, self._slide_m = 0.0, np.zeros(2)

    def glimpse(self, registered: Registered) -> Glimpse | None:
        estimate, last = registered.estimate, self._last
        self._waited += 1
        if not estimate.health.tracking:
            self._slack_m += LOST_M if estimate.health.inlier_share else BLIND_M
            return None
        if estimate.health.degeneracy > SLIDING:
            self._add_slide(estimate.pose_covariance)
        pose = level_pose_of(registered)
        moved_m = apart_m(last.pose, pose, LEVER_M) if last else 0.0
        if last and moved_m < APART_M and self._waited < self._patience:
            return None
        self._slack_m += moved_m
        stamp_ns = max(estimate.stamp_ns, last.stamp_ns + 1) if last else estimate.stamp_ns
        self._last, self._waited = Glimpse(stamp_ns, pose, self._slack_m, samples_of(level_points_of(registered))), 0
        return self._last

    def take_slide(self) -> Floats:
        """How far the laser may have slid since this was last asked."""
        slide_m, self._slide_m = self._slide_m, np.zeros(2)
        return slide_m

    def _add_slide(self, covariance: Floats) -> None:
        """The slides of one corridor add up, as they tend to go the same way."""
        (xx, xy), (_, yy) = covariance[:2, :2].tolist()
        x, y, least, most = weakest_axis(xx, xy, yy)
        along = np.array((-y, x)) * sqrt(most - least)
        self._slide_m += along if along @ self._slide_m >= 0 else -along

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
