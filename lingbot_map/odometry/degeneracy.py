"""Find the directions that the scene does not fix, and leave them to the IMU.

Noisy normals lend a bare corridor some information along its axis, which is worth nothing. So each direction is judged
by its information over what that noise alone would give.
"""

import numpy as np

from lingbot_map.odometry.moving_sweep import MOTIONS
from lingbot_map.odometry.residuals import Equations

WEAK = 3.0


def without_weak_directions(equations: Equations) -> tuple[Equations, float]:
    """The equations, blind along weak directions, and the degeneracy: from 0, up to 1 when there is such a direction."""
    scale = np.sqrt(equations.tally["blur"] + 1e-9).repeat(3)
    strengths, directions = np.linalg.eigh(equations.information[:6, :6] / scale / scale[:, None])
    if strengths[0] > WEAK:
        return equations, WEAK / float(strengths[0])
    strong = directions[:, strengths > WEAK]
    keep = np.kron(np.eye(3), (strong / scale[:, None]) @ (strong.T * scale))[:MOTIONS, :MOTIONS]  # and their rates
    return equations._replace(
        information=keep.T @ equations.information @ keep, gradient=equations.gradient @ keep
    ), 1.0
