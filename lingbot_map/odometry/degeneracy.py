"""Find the directions that the scene does not fix, and leave them to the IMU.

Noisy normals lend a bare corridor some information along its axis, which is worth nothing. So each direction is judged
by its information over what that noise alone would give.
"""

from math import sqrt

import numpy as np
from scipy.linalg.lapack import dsyev

from lingbot_map.odometry.equations import Equations
from lingbot_map.odometry.moving_sweep import MOTIONS, SHIFT_RATE

WEAK = 5.0
DOUBTFUL = 10.0
BARE = 0.5  # the degeneracy of a place that hides motion
CLIMB_M_S = 0.03  # standard deviation of the vertical speed of a robot that sees nothing but walls
CLIMB = SHIFT_RATE.start + 2
UPWARDS = slice(2, MOTIONS, 6)  # the shift along z, its rate and its acceleration


def guarded(equations: Equations, climb_m_s: float) -> tuple[Equations, float]:
    """The equations, blind along weak directions, and the degeneracy: from 0, up to 1 if there is such a direction.

    In a small room a 16-ring LiDAR sees neither floor nor ceiling. Rather than drift off with the IMU, the robot is
    then taken not to climb.
    """
    information, gradient, (shift_blur, turn_blur) = equations
    if information[2, 2] < WEAK * shift_blur:  # exactly, or what is left of it would lift the robot by and by
        information[UPWARDS] = information[:, UPWARDS] = gradient[UPWARDS] = 0.0
    scale = np.array([sqrt(shift_blur + 1e-9)] * 3 + [sqrt(turn_blur + 1e-9)] * 3)
    strengths, directions, _ = dsyev(information[:6, :6] / scale / scale[:, None])
    if strengths[0] < WEAK:
        strong, keep = directions[:, strengths > WEAK], np.zeros((MOTIONS, MOTIONS))
        keep[:6, :6] = keep[6:12, 6:12] = keep[12:, 12:] = (strong / scale[:, None]) @ (strong.T * scale)  # rates too
        information, gradient = keep.T @ information @ keep, gradient @ keep
    if strengths[0] < DOUBTFUL < strengths[-1] and np.sum(directions[2, strengths < DOUBTFUL] ** 2) > 0.5:
        information[CLIMB, CLIMB] += 1 / CLIMB_M_S**2
        gradient[CLIMB] += climb_m_s / CLIMB_M_S**2
    return Equations(information, gradient, equations.blur), WEAK / max(float(strengths[0]), WEAK)
