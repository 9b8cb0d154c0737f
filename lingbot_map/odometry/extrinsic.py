"""Let the filter refine the LiDAR-IMU extrinsic, but only while the robot turns fast enough to show it."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.so3 import skew
from lingbot_map.odometry.state import (
    ACCEL_BIAS,
    MOUNT,
    MOUNT_POSITION,
    MOUNT_ROTATION,
    POSITION,
    ROTATION,
    SIZE,
    VELOCITY,
    Belief,
)

REVEALING_RATE_RAD_S = 0.3
TAPE_MEASURE = np.repeat([0.01, 0.02], 3)  # rad and m: how well users know their mounts


class ExtrinsicGate:
    """While closed, it keeps the extrinsic's uncertainty out of the filter, where no update can then move it."""

    def __init__(self) -> None:
        self._withheld = np.diag(TAPE_MEASURE**2)

    def apply(self, belief: Belief, inertial: bool) -> Belief:
        """The belief itself shows whether the gate is open: a search may have brought back an older one."""
        revealing, P = inertial and belief.rate @ belief.rate > REVEALING_RATE_RAD_S**2, belief.covariance
        is_open = P[MOUNT.start, MOUNT.start] > 0
        if revealing and not is_open:
            effects = mount_effects(belief)
            P = P + effects @ self._withheld @ effects.T
        elif is_open and not revealing:
            self._withheld = P[MOUNT, MOUNT]
            P = P - P[:, MOUNT] @ np.linalg.solve(P[MOUNT, MOUNT], P[MOUNT])
            P[MOUNT] = P[:, MOUNT] = 0.0
        return belief._replace(covariance=P)


def mount_effects(belief: Belief) -> Floats:
    """(SIZE, 6): the errors that go with one in the extrinsic, as the LiDAR's pose and the felt gravity are known."""
    state, effects = belief.state, np.zeros((SIZE, 6))
    R = state.R_odom_imu
    effects[MOUNT] = np.eye(6)
    effects[ROTATION] = -R @ effects[MOUNT_ROTATION]
    effects[POSITION] = skew(R @ state.xyz_imu_lidar) @ effects[ROTATION] - R @ effects[MOUNT_POSITION]
    effects[VELOCITY] = skew(R @ belief.rate) @ effects[POSITION]
    effects[ACCEL_BIAS] = R.T @ skew(state.gravity) @ effects[ROTATION]
    return effects
