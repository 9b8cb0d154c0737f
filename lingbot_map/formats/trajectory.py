"""Trajectories as TUM or KITTI text, one pose to a line."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.formats.atomic import atomic_write
from lingbot_map.geometry.quaternion import quat_xyzw


def write_tum(path: Path, stamps_ns: Sequence[int], poses: Floats) -> None:
    """Seconds (exact to the nanosecond), x, y, z, and the quaternion with w last."""
    line = "{:.9f}" + " {:.6f}" * 3 + " {:.9f}" * 4 + "\n"
    with atomic_write(path) as file:
        for stamp_ns, T in zip(stamps_ns, poses, strict=True):
            file.write(line.format(Decimal(int(stamp_ns)).scaleb(-9), *T[:3, 3].tolist(), *quat_xyzw(T)).encode())


def write_kitti(path: Path, poses: Floats) -> None:
    """The top three rows of each pose, with no time."""
    with atomic_write(path) as file:
        np.savetxt(file, poses[:, :3].reshape(-1, 12), fmt="%.9e")
