"""Level motions, which keep z against gravity: x, y, z and yaw in four numbers."""

import numpy as np

from lingbot_map.arrays import Floats


def level_pose(xyz_yaw: Floats) -> Floats:
    """The transform of one level motion, or of each in a stack."""
    T = np.zeros((*xyz_yaw.shape[:-1], 4, 4))
    cosine, sine = np.cos(xyz_yaw[..., 3]), np.sin(xyz_yaw[..., 3])
    T[..., 0, 0], T[..., 0, 1], T[..., 1, 0], T[..., 1, 1] = cosine, -sine, sine, cosine
    T[..., :3, 3], T[..., 2, 2], T[..., 3, 3] = xyz_yaw[..., :3], 1.0, 1.0
    return T


def level_part(T: Floats) -> Floats:
    """A transform's shift and its turn about z, without its tilt."""
    return np.append(T[:3, 3], np.arctan2(T[1, 0] - T[0, 1], T[0, 0] + T[1, 1]))


def yawed(xyz: Floats, yaw_rad: Floats) -> Floats:
    """Each vector turned about z by its own angle."""
    cosine, sine, (x, y, z) = np.cos(yaw_rad), np.sin(yaw_rad), xyz.T
    return np.stack([cosine * x - sine * y, sine * x + cosine * y, z], axis=-1)


def steps_between(starts: Floats, ends: Floats) -> Floats:
    """The level motions that lead from some poses to others, each in the frame of its start."""
    change = ends - starts
    return np.concatenate([yawed(change[..., :3], -starts[..., 3]), wrapped(change[..., 3:])], axis=-1)


def wrapped(angle_rad: Floats) -> Floats:
    return (angle_rad + np.pi) % (2 * np.pi) - np.pi
