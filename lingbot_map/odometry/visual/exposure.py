"""Where the camera was when it took an image, by the state at a sweep's stamp."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.se3 import pose
from lingbot_map.geometry.so3 import skew
from lingbot_map.odometry.prediction import Inputs, Readings, advance, readings_of
from lingbot_map.odometry.state import (
    MOUNT_POSITION,
    MOUNT_ROTATION,
    POSITION,
    RATE_ERROR,
    RATE_SLOPE,
    ROTATION,
    SIZE,
    Belief,
)
from lingbot_map.odometry.visual.window import CALIBRATION, DELAY, MOUNT_TURN


def camera_pose(belief: Belief, inputs: Inputs, earlier_s: float, T_lidar_camera: Floats) -> tuple[Floats, Floats]:
    """T_odom_camera this long before the belief, and its Jacobian by the filter's errors and the calibration's."""
    forwards, now = readings_of(inputs, belief.stamp_ns, earlier_s), belief.state
    backwards = Readings(forwards.rates[::-1].copy(), forwards.forces[::-1].copy(), inputs.inertial, -earlier_s)
    then, transition = advance(now._replace(rate_error=now.rate_error - now.rate_slope * earlier_s), backwards)
    transition[:, RATE_SLOPE] -= transition[:, RATE_ERROR] * earlier_s

    R = then.R_odom_imu
    T_odom_camera = pose(R, then.position) @ then.T_imu_lidar @ T_lidar_camera
    arm = T_odom_camera[:3, 3] - then.position
    by_state = np.zeros((6, SIZE))
    by_state[:3, POSITION], by_state[:3, MOUNT_POSITION] = np.eye(3), R
    by_state[:3, ROTATION], by_state[3:, ROTATION] = -skew(arm), np.eye(3)
    by_state[:3, MOUNT_ROTATION], by_state[3:, MOUNT_ROTATION] = -skew(arm - R @ then.xyz_imu_lidar) @ R, R
    by_calibration, rate = np.zeros((6, CALIBRATION)), R @ backwards.last_rate(then)
    by_calibration[3:, MOUNT_TURN] = T_odom_camera[:3, :3]
    by_calibration[:3, DELAY], by_calibration[3:, DELAY] = then.velocity + skew(rate) @ arm, rate
    return T_odom_camera, np.hstack([by_state @ transition, by_calibration])
