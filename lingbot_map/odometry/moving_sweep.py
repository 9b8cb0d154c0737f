"""How the state places a sweep's points, and how its errors move them.

An error in the state moves the point taken at time t, at `arm` from the LiDAR, by

    shift + turn × arm + t (shift rate + turn rate × arm) + t² (acceleration + turn acceleration × arm) / 2.

These 18 motion coordinates are all that registration can see.
"""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.deskew import deskew
from lingbot_map.geometry.inertial import Body
from lingbot_map.geometry.vectors import ZERO, cross, crossing, diagonal, matrix, product, set_pose, transposed, vector
from lingbot_map.jit import lean_kernel
from lingbot_map.odometry.local_map import Placed
from lingbot_map.odometry.prediction import Inputs, Readings, moved_by, readings_of
from lingbot_map.odometry.state import (
    ACCEL_BIAS,
    GRAVITY,
    GYRO_BIAS,
    MOUNT_POSITION,
    MOUNT_ROTATION,
    POSITION,
    RATE_ERROR,
    RATE_SLOPE,
    ROTATION,
    SIZE,
    VELOCITY,
    State,
    couple,
    gravity_axes,
)
from lingbot_map.records.tracking import Prepared

SHIFT, TURN, SHIFT_RATE, TURN_RATE, ACCELERATION, TURN_ACCELERATION = (slice(k, k + 3) for k in range(0, 18, 3))
MOTIONS = 18


class Placement(NamedTuple):
    corrections: Floats  # poses over the sweep that take prepared points into the LiDAR's frame at the stamp
    layers: list[Placed]  # the samples, and the edges if there are any


class MovingSweep:
    """A prepared sweep, ready to be deskewed for any state at its stamp."""

    def __init__(self, prepared: Prepared, inputs: Inputs) -> None:
        self.prepared, self.inputs = prepared, inputs
        self.readings = readings_of(inputs, prepared.capture.sweep.stamp_ns, prepared.applied.duration_s)
        self._layers = [prepared.samples, prepared.edges] if len(prepared.edges.points) else [prepared.samples]

    def place(self, state: State) -> Placement:
        applied, T_odom_lidar = self.prepared.applied, np.empty((4, 4))
        corrections, layers = np.empty_like(applied.poses), []
        _trace_back(state, self.readings, applied.poses, corrections, T_odom_lidar)
        for samples in self._layers:
            points = deskew(samples.points, samples.times_s, corrections, applied.duration_s)
            layers.append(
                Placed(points, samples.times_s, samples.counts, samples.scatter, T_odom_lidar, state.velocity)
            )
        return Placement(corrections, layers)

    def jacobian(self, state: State) -> Floats:
        """(MOTIONS, SIZE): the motion coordinates that each error coordinate causes."""
        J = np.zeros((MOTIONS, SIZE))
        _fill_jacobian(state, self.readings.last_rate(state), self.readings.inertial, J)
        return J


@lean_kernel
def _trace_back(state: State, readings: Readings, applied: Floats, corrections: Floats, T_odom_lidar: Floats) -> None:
    body = Body(matrix(state.R_odom_imu), vector(state.velocity), ZERO)
    R_imu_lidar, mount = matrix(state.R_imu_lidar), vector(state.xyz_imu_lidar)
    R_lidar_odom, last = transposed(product(body.R, R_imu_lidar)), body.R @ mount
    set_pose(T_odom_lidar, transposed(R_lidar_odom), vector(state.position) + last)
    for k in range(len(corrections) - 1, -1, -1):
        turn = product(product(R_lidar_odom, body.R), product(R_imu_lidar, transposed(matrix(applied[k]))))
        set_pose(corrections[k], turn, R_lidar_odom @ (body.position + body.R @ mount - last))
        body = moved_by(body, state, readings, max(k - 1, 0), -1.0)


@lean_kernel
def _fill_jacobian(state: State, rate: Floats, inertial: bool, J: Floats) -> None:
    R, gravity = matrix(state.R_odom_imu), vector(state.gravity)
    lever = crossing(R @ vector(state.xyz_imu_lidar)) * -1.0
    couple(J, SHIFT, POSITION, diagonal(1.0))
    couple(J, SHIFT, ROTATION, lever)
    couple(J, SHIFT, MOUNT_POSITION, R)
    couple(J, TURN, ROTATION, diagonal(1.0))
    couple(J, TURN, MOUNT_ROTATION, R)
    couple(J, SHIFT_RATE, VELOCITY, diagonal(1.0))
    couple(J, SHIFT_RATE, ROTATION, crossing(R @ cross(vector(state.xyz_imu_lidar), vector(rate))))
    couple(J, SHIFT_RATE, MOUNT_POSITION, product(R, crossing(vector(rate))))
    couple(J, TURN_RATE, MOUNT_ROTATION, product(R, crossing(vector(rate))))
    for part, sign in ((RATE_ERROR, 1.0), (GYRO_BIAS, -1.0 * inertial)):
        couple(J, SHIFT_RATE, part, product(lever, R) * sign)
        couple(J, TURN_RATE, part, R * sign)
    couple(J, ACCELERATION, RATE_SLOPE, product(lever, R))
    couple(J, TURN_ACCELERATION, RATE_SLOPE, R)
    if inertial:
        couple(J, ACCELERATION, ROTATION, crossing(gravity))
        couple(J, ACCELERATION, ACCEL_BIAS, R * -1.0)
        couple(J, ACCELERATION, GRAVITY, product(crossing(gravity), gravity_axes(gravity)) * -1.0)
