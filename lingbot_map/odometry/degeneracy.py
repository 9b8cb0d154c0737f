"""Find the directions that the scene does not fix, and leave them to the IMU.

Noisy normals lend a bare corridor some information along its axis, which is worth nothing. So each direction is judged
by its information over what that noise alone would give.
"""

from math import sqrt

import numpy as np
from scipy.linalg.lapack import dsyev

from lingbot_map.odometry.equations import Equations
from lingbot_map.odometry.moving_sweep import MOTIONS

WEAK = 3.0


def without_weak_directions(equations: Equations) -> tuple[Equations, float]:
    """The equations, blind along weak directions, and the degeneracy: from 0, up to 1 if there is such a direction."""
    information, gradient, (shift_blur, turn_blur) = equations
    scale = np.array([sqrt(shift_blur + 1e-9)] * 3 + [sqrt(turn_blur + 1e-9)] * 3)
    strengths, directions, _ = dsyev(information[:6, :6] / scale / scale[:, None])
    if strengths[0] > WEAK:
        return equations, WEAK / float(strengths[0])
    strong, keep = directions[:, strengths > WEAK], np.zeros((MOTIONS, MOTIONS))
    keep[:6, :6] = keep[6:12, 6:12] = keep[12:, 12:] = (strong / scale[:, None]) @ (strong.T * scale)  # rates too
    return Equations(keep.T @ information @ keep, gradient @ keep, equations.blur), 1.0
