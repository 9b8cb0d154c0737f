"""The filter's state, and the error coordinates in which it is uncertain."""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry import so3
from lingbot_map.geometry.se3 import pose

GRAVITY_M_S2 = 9.80665
DOWN = np.array([0.0, 0.0, -GRAVITY_M_S2])

# The first 23 error coordinates last. The rate error is drawn afresh for each sweep.
POSITION, ROTATION, MOUNT_ROTATION, MOUNT_POSITION, VELOCITY, GYRO_BIAS, ACCEL_BIAS = (
    slice(start, start + 3) for start in range(0, 21, 3)
)
GRAVITY, RATE_ERROR = slice(21, 23), slice(23, 26)
POSE, MOUNT = slice(0, 6), slice(6, 12)
SIZE = 26


class State(NamedTuple):
    """Of the IMU, in the odom frame. A rotation's error turns it about the axes of the frame that it maps into."""

    position: Floats
    R_odom_imu: Floats
    R_imu_lidar: Floats
    xyz_imu_lidar: Floats
    velocity: Floats
    gyro_bias: Floats
    accel_bias: Floats
    gravity: Floats  # on the sphere S2: only its direction is estimated
    rate_error: Floats  # what to add to the gyro during the last sweep, beyond its bias

    @property
    def T_imu_lidar(self) -> Floats:
        return pose(self.R_imu_lidar, self.xyz_imu_lidar)

    @property
    def lidar_position(self) -> Floats:
        return self.position + self.R_odom_imu @ self.xyz_imu_lidar

    @property
    def R_odom_lidar(self) -> Floats:
        return self.R_odom_imu @ self.R_imu_lidar

    @property
    def T_odom_lidar(self) -> Floats:
        return pose(self.R_odom_lidar, self.lidar_position)


class Belief(NamedTuple):
    stamp_ns: int
    state: State
    covariance: Floats  # (SIZE, SIZE)
    rate: Floats  # the IMU's true angular rate at the stamp, in its own frame


def gravity_axes(gravity: Floats) -> Floats:
    """(3, 2): the axes across gravity about which its error turns it. They are x and y, tilted along with it."""
    x, y, z = (gravity / -GRAVITY_M_S2).tolist()
    return np.array([[1 - x * x / (1 + z), -x * y / (1 + z)], [-x * y / (1 + z), 1 - y * y / (1 + z)], [-x, -y]])


def boxplus(state: State, error: Floats) -> State:
    return State(
        state.position + error[POSITION],
        so3.exp(error[ROTATION]) @ state.R_odom_imu,
        so3.exp(error[MOUNT_ROTATION]) @ state.R_imu_lidar,
        state.xyz_imu_lidar + error[MOUNT_POSITION],
        state.velocity + error[VELOCITY],
        state.gyro_bias + error[GYRO_BIAS],
        state.accel_bias + error[ACCEL_BIAS],
        so3.exp(gravity_axes(state.gravity) @ error[GRAVITY]) @ state.gravity,
        state.rate_error + error[RATE_ERROR],
    )


def boxminus(state: State, origin: State) -> Floats:
    """The error for which boxplus(origin, error) is the state."""
    return np.concatenate(
        [
            state.position - origin.position,
            so3.log(state.R_odom_imu @ origin.R_odom_imu.T),
            so3.log(state.R_imu_lidar @ origin.R_imu_lidar.T),
            state.xyz_imu_lidar - origin.xyz_imu_lidar,
            state.velocity - origin.velocity,
            state.gyro_bias - origin.gyro_bias,
            state.accel_bias - origin.accel_bias,
            so3.rotvec_between(origin.gravity, state.gravity) @ gravity_axes(origin.gravity),
            state.rate_error - origin.rate_error,
        ]
    )
