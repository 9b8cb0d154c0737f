"""Undoing the robot's motion during a scan."""

from math import cos, sin

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.jit import lean_kernel
from lingbot_map.planar.poses import Pose
from lingbot_map.records.laser import LaserCapture

TELLING_RAD = 0.02  # a turn during a scan that shows which way its rays were swept
MARGIN, SETTLING_VOTES, MOST_TRIALS = 0.8, 10, 300


class RayOrder:
    """Some drivers, such as Slamtec's, list the rays against the order of their times and do not say so."""

    def __init__(self) -> None:
        self.is_reversed = False
        self._votes = self._trials = 0  # for the order in use

    def is_told_by(self, path: list[Pose]) -> bool:
        is_open = self._votes < SETTLING_VOTES and self._trials < MOST_TRIALS
        return is_open and abs(path[-1][2] - path[0][2]) > TELLING_RAD

    def changes_by(self, misfit: float, other_misfit: float) -> bool:
        """Given how badly a scan fits in the order in use and in the other. To wait would bend the submap."""
        self._trials += 1
        if other_misfit < MARGIN * misfit:
            self.is_reversed, self._votes = not self.is_reversed, 0
            return True
        self._votes += misfit < MARGIN * other_misfit
        return False


def deskewed(capture: LaserCapture, path: list[Pose], is_reversed: bool = False) -> Floats32:
    """The points as they were seen from the laser's path, whose poses are at even steps over the scan."""
    if len(path) < 2:
        return capture.points
    moved = np.zeros_like(capture.points)
    _move(moved, capture.points, capture.times_s, capture.duration_s, np.array(path[::-1] if is_reversed else path))
    return moved


@lean_kernel
def _move(moved: Floats32, points: Floats32, times_s: Floats32, duration_s: float, path: Floats) -> None:
    for i in range(len(points)):
        along = times_s[i] / duration_s * (len(path) - 1)
        knot = min(max(int(along), 0), len(path) - 2)
        rest = along - knot
        x = path[knot, 0] + rest * (path[knot + 1, 0] - path[knot, 0])
        y = path[knot, 1] + rest * (path[knot + 1, 1] - path[knot, 1])
        yaw = path[knot, 2] + rest * (path[knot + 1, 2] - path[knot, 2])
        cosine, sine = cos(yaw), sin(yaw)
        moved[i, 0] = x + cosine * points[i, 0] - sine * points[i, 1]
        moved[i, 1] = y + sine * points[i, 0] + cosine * points[i, 1]
