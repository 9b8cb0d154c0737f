"""Poses in the plane. They are plain tuples, as NumPy would cost more than the matching."""

from math import atan2, cos, hypot, pi, sin

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.jit import step

Pose = tuple[float, float, float]  # x, y and yaw
ORIGIN: Pose = (0.0, 0.0, 0.0)


@step
def after(start: Pose, motion: Pose) -> Pose:
    """Where a motion leads that is given in the frame of its start."""
    cosine, sine = cos(start[2]), sin(start[2])
    x, y = cosine * motion[0] - sine * motion[1], sine * motion[0] + cosine * motion[1]
    return start[0] + x, start[1] + y, start[2] + motion[2]


@step
def between(start: Pose, end: Pose) -> Pose:
    """The motion from one pose to another, the short way round."""
    cosine, sine, x, y = cos(start[2]), sin(start[2]), end[0] - start[0], end[1] - start[1]
    return cosine * x + sine * y, cosine * y - sine * x, (end[2] - start[2] + pi) % (2 * pi) - pi


def undone(motion: Pose) -> Pose:
    return between(motion, ORIGIN)


def scaled(motion: Pose, times: float) -> Pose:
    return motion[0] * times, motion[1] * times, motion[2] * times


def apart_m(a: Pose, b: Pose, lever_m: float) -> float:
    """How far two poses differ. A turn counts by how far it moves a wall at the lever's end."""
    x, y, yaw = between(a, b)
    return hypot(x, y, lever_m * yaw)


def pose_of(T: Floats) -> Pose:
    (xx, xy, _, x), (yx, yy, _, y) = T[:2].tolist()
    return x, y, atan2(yx - xy, xx + yy)


def matrix_of(pose: Pose) -> Floats:
    x, y, yaw = pose
    cosine, sine = cos(yaw), sin(yaw)
    return np.array((cosine, -sine, 0.0, x, sine, cosine, 0.0, y, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0)).reshape(4, 4)
