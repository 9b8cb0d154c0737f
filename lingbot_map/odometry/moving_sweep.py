"""How the state places a sweep's points, and how its errors move them.

An error in the state moves the point taken at time t, at `arm` from the LiDAR, by

    shift + turn × arm + t (shift rate + turn rate × arm) + t² acceleration / 2.

These 15 motion coordinates are all that registration can see.
"""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.deskew import deskew
from lingbot_map.geometry.so3 import IDENTITY, skew
from lingbot_map.odometry.local_map import Placed
from lingbot_map.odometry.prediction import Inputs, Readings
from lingbot_map.odometry.state import (
    ACCEL_BIAS,
    GRAVITY,
    GYRO_BIAS,
    MOUNT_POSITION,
    MOUNT_ROTATION,
    POSITION,
    RATE_ERROR,
    ROTATION,
    SIZE,
    VELOCITY,
    State,
    gravity_axes,
)
from lingbot_map.records.tracking import Prepared

SHIFT, TURN, SHIFT_RATE, TURN_RATE, ACCELERATION = (slice(start, start + 3) for start in range(0, 15, 3))
MOTIONS = 15


class MovingSweep:
    """A prepared sweep, ready to be deskewed for any state at its stamp."""

    def __init__(self, prepared: Prepared, inputs: Inputs) -> None:
        self.prepared = prepared
        self.readings = Readings(inputs, prepared.capture.sweep.stamp_ns, prepared.applied.duration_s)
        self._undo = np.linalg.inv(prepared.applied.poses)

    def corrections(self, state: State) -> Floats:
        """Poses over the sweep that take prepared points to offsets from the LiDAR's last position, in odom's axes."""
        poses = self.readings.trace_back(state) @ state.T_imu_lidar @ self._undo
        poses[:, :3, 3] -= state.R_odom_imu @ state.xyz_imu_lidar
        return poses

    def place(self, state: State) -> Placed:
        samples = self.prepared.samples
        offsets = deskew(samples.points, samples.times_s, self.corrections(state), self.readings.duration_s)
        return Placed(
            state.lidar_position,
            offsets,
            samples.times_s,
            samples.counts,
            samples.scatter,
            state.R_odom_lidar,
            state.velocity,
        )

    def jacobian(self, state: State) -> Floats:
        """(MOTIONS, SIZE): the motion coordinates that each error coordinate causes."""
        R, J = state.R_odom_imu, np.zeros((MOTIONS, SIZE))
        lever = skew(-R @ state.xyz_imu_lidar)
        J[SHIFT, POSITION], J[SHIFT, ROTATION], J[SHIFT, MOUNT_POSITION] = IDENTITY, lever, R
        J[TURN, ROTATION], J[TURN, MOUNT_ROTATION] = IDENTITY, R
        J[SHIFT_RATE, VELOCITY], J[SHIFT_RATE, RATE_ERROR] = IDENTITY, lever @ R
        J[TURN_RATE, RATE_ERROR] = R
        if self.readings.inertial:
            J[:, GYRO_BIAS] = -J[:, RATE_ERROR]
            J[ACCELERATION, ROTATION], J[ACCELERATION, ACCEL_BIAS] = skew(state.gravity), -R
            J[ACCELERATION, GRAVITY] = -J[ACCELERATION, ROTATION] @ gravity_axes(state.gravity)
        return J
