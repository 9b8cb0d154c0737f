"""Undoing the robot's motion during a scan."""

from math import cos, sin

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.jit import lean_kernel
from lingbot_map.planar.poses import Pose
from lingbot_map.records.laser import LaserCapture


def deskewed(capture: LaserCapture, path: list[Pose]) -> Floats32:
    """The points as they were seen from the laser's path, whose poses are at even steps over the scan."""
    if len(path) < 2:
        return capture.points
    moved = np.zeros_like(capture.points)
    _move(moved, capture.points, capture.times_s, capture.duration_s, np.array(path))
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
