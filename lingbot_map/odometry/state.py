"""The filter's state, and the error coordinates in which it is uncertain."""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry import quaternion, so3
from lingbot_map.geometry.se3 import pose
from lingbot_map.geometry.vectors import Matrix, Vector, diagonal, matrix, product, set_block, set_vector, vector
from lingbot_map.jit import lean_kernel, step

GRAVITY_M_S2 = 9.80665
DOWN = np.array([0.0, 0.0, -GRAVITY_M_S2])

# The rate error and its slope are drawn afresh for each sweep. The other error coordinates last.
POSITION, ROTATION, MOUNT_ROTATION, MOUNT_POSITION, VELOCITY, GYRO_BIAS, ACCEL_BIAS = (
    slice(start, start + 3) for start in range(0, 21, 3)
)
GRAVITY, RATE_ERROR, RATE_SLOPE = slice(21, 23), slice(23, 26), slice(26, 29)
POSE, MOUNT = slice(0, 6), slice(6, 12)
WHEEL_ERROR, SIZE = 29, 30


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
    rate_error: Floats  # what to add to the gyro at the stamp, beyond its bias
    rate_slope: Floats  # and how that grew, per second, during the last sweep
    wheel_error: Floats  # (1,) the share by which the true way is longer than the wheels say

    @property
    def T_imu_lidar(self) -> Floats:
        return pose(self.R_imu_lidar, self.xyz_imu_lidar)

    @property
    def T_odom_lidar(self) -> Floats:
        return pose(self.R_odom_imu, self.position) @ self.T_imu_lidar


class Belief(NamedTuple):
    stamp_ns: int
    state: State
    covariance: Floats  # (SIZE, SIZE)
    rate: Floats  # the IMU's true angular rate at the stamp, in its own frame


@step
def couple(table: Floats, rows: slice, columns: slice, A: Matrix) -> None:
    """Write a block of a Jacobian. Gravity takes only the first two columns."""
    for i in range(3):
        for j in range(columns.stop - columns.start):
            table[rows.start + i, columns.start + j] = A[i][j]


@step
def gravity_axes(gravity: Vector) -> Matrix:
    """As columns, x and y tilted along with gravity, about which its error turns it, and then up."""
    x, y, z = gravity * (-1 / GRAVITY_M_S2)
    shear = -x * y / (1 + z)
    return Matrix(Vector(1 - x * x / (1 + z), shear, x), Vector(shear, 1 - y * y / (1 + z), y), Vector(-x, -y, z))


def levelling(state: State) -> Floats:
    """The smallest turn that puts z against gravity."""
    return np.array(gravity_axes(vector(state.gravity))).T.copy()


def boxplus(state: State, error: Floats) -> State:
    result = State(*map(np.ndarray.copy, state))
    _add_error(result, error)
    return result


@lean_kernel
def _add_error(state: State, error: Floats) -> None:
    for R, part in ((state.R_odom_imu, ROTATION), (state.R_imu_lidar, MOUNT_ROTATION)):
        set_block(R, 0, 0, product(so3.turned(diagonal(1.0), vector(error[part])), matrix(R)))
    for values, part in (
        (state.position, POSITION),
        (state.xyz_imu_lidar, MOUNT_POSITION),
        (state.velocity, VELOCITY),
        (state.gyro_bias, GYRO_BIAS),
        (state.accel_bias, ACCEL_BIAS),
        (state.rate_error, RATE_ERROR),
        (state.rate_slope, RATE_SLOPE),
    ):
        set_vector(values, vector(values) + vector(error[part]))
    state.wheel_error[0] += error[WHEEL_ERROR]
    gravity, tilt = vector(state.gravity), Vector(error[GRAVITY.start], error[GRAVITY.start + 1], 0.0)
    set_vector(state.gravity, so3.turned(diagonal(1.0), gravity_axes(gravity) @ tilt) @ gravity)


def boxminus(state: State, origin: State) -> Floats:
    """The error for which boxplus(origin, error) is the state."""
    return np.concatenate(
        [
            state.position - origin.position,
            quaternion.rotvec(state.R_odom_imu @ origin.R_odom_imu.T),
            quaternion.rotvec(state.R_imu_lidar @ origin.R_imu_lidar.T),
            state.xyz_imu_lidar - origin.xyz_imu_lidar,
            state.velocity - origin.velocity,
            state.gyro_bias - origin.gyro_bias,
            state.accel_bias - origin.accel_bias,
            (so3.rotvec_between(origin.gravity, state.gravity) @ gravity_axes(vector(origin.gravity)))[:2],
            state.rate_error - origin.rate_error,
            state.rate_slope - origin.rate_slope,
            state.wheel_error - origin.wheel_error,
        ]
    )
