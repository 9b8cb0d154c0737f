"""Undo the LiDAR's motion during a sweep, point by point."""

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.geometry.so3 import rotvec_of
from lingbot_map.geometry.vectors import cross, minus, plus, position, rotated_back, row, set_row, transformed
from lingbot_map.jit import kernel


def deskew(points: Floats32, times_s: Floats32, poses: Floats, duration_s: float) -> Floats32:
    """Move each point by the pose at its own time.

    The poses are at even steps from -duration_s to 0. Between two, the rotation follows the geodesic.
    """
    moved, strides = np.empty_like(points), np.empty((len(poses) - 1, 2, 3))
    _find_strides(poses, np.empty((3, 3)), strides)
    _move(points, times_s, poses, strides, max(duration_s, 1e-9), moved)
    return moved


@kernel
def _find_strides(poses: Floats, turn: Floats, strides: Floats) -> None:
    """The rotation vector and the shift from each pose to the next."""
    for k in range(len(strides)):
        after = poses[k + 1]
        for j in range(3):
            turn[0, j], turn[1, j], turn[2, j] = rotated_back(poses[k], (after[0, j], after[1, j], after[2, j]))
        set_row(strides[k], 0, rotvec_of(turn))
        set_row(strides[k], 1, minus(position(after), position(poses[k])))


@kernel
def _move(
    points: Floats32, times_s: Floats32, poses: Floats, strides: Floats, duration_s: float, moved: Floats32
) -> None:
    steps = len(strides)
    for i in range(len(points)):
        place = steps * max(1 + times_s[i] / duration_s, 0.0)
        k = min(int(place), steps - 1)
        share, point, rotvec = place - k, row(points, i), row(strides[k], 0)
        across = cross(rotvec, point)
        # A step turns by hundredths of a radian at most, so the exponential's second order is exact to 1e-6.
        point = plus(plus(point, across, share), cross(rotvec, across), share * share / 2)
        set_row(moved, i, plus(transformed(poses[k], point), row(strides[k], 1), share))
