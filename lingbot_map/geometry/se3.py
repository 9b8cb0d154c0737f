"""Rigid transforms as 4x4 matrices."""

import numpy as np
from numpy.typing import ArrayLike

from lingbot_map.arrays import Floats
from lingbot_map.geometry import quaternion


def pose(rotation: ArrayLike, xyz: ArrayLike = (0.0, 0.0, 0.0)) -> Floats:
    """The transform that turns by a rotation matrix, then shifts."""
    T = np.eye(4)
    T[:3, :3], T[:3, 3] = rotation, xyz
    return T


def pose_from_quat(quat_xyzw: ArrayLike, xyz: ArrayLike) -> Floats:
    return pose(quaternion.matrix_of(quat_xyzw), xyz)


def pose_from_xyz_rpy(xyz_rpy: ArrayLike) -> Floats:
    """From metres, and degrees about the fixed x, y and z axes."""
    xyz, rpy_deg = np.reshape(xyz_rpy, (2, 3))
    halves = np.diag(np.radians(rpy_deg) / 2)
    roll, pitch, yaw = (quaternion.matrix_of([*np.sin(half), np.cos(half.sum())]) for half in halves)
    return pose(yaw @ pitch @ roll, xyz)


def inverse(T_a_b: Floats) -> Floats:
    R_b_a = T_a_b[:3, :3].T
    return pose(R_b_a, -R_b_a @ T_a_b[:3, 3])


def transform(T_a_b: Floats, points_b: ArrayLike) -> Floats:
    return np.asarray(points_b) @ T_a_b[:3, :3].T + T_a_b[:3, 3]
