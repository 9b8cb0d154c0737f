"""One rotation as a quaternion.

SciPy's would cost more than the filter at a hundred a second, and is slow to load.
"""

from math import atan2, hypot

import numpy as np
from numpy.typing import ArrayLike

from lingbot_map.arrays import Floats


def quat_xyzw(T: Floats) -> list[float]:
    """The orientation of a transform or a rotation matrix, with w at least 0."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = T[:3, :3].tolist()
    multiples = (  # the quaternion times four of each of its own elements: the largest is the exact one
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    _, best = max((row[i], row) for i, row in enumerate(multiples))
    norm = hypot(*best) if best[3] >= 0 else -hypot(*best)
    return [each / norm for each in best]


def matrix_of(xyzw: ArrayLike) -> Floats:
    """The quaternion need not have unit length."""
    *axis, w = np.divide(xyzw, np.linalg.norm(xyzw))
    across = np.cross(np.eye(3), axis)
    return np.eye(3) + 2 * w * across + 2 * across @ across


def rotvec(T: Floats) -> Floats:
    x, y, z, w = quat_xyzw(T)
    sine = hypot(x, y, z) + 1e-100
    return np.array((x, y, z)) * (2 * atan2(sine, w) / sine)
