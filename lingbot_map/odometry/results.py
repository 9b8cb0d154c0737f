"""Turn the filter's belief about the IMU into records about the robot."""

from dataclasses import replace

import numpy as np

from lingbot_map.geometry import so3
from lingbot_map.geometry.deskew import deskew
from lingbot_map.geometry.se3 import inverse, pose
from lingbot_map.odometry.moving_sweep import MovingSweep
from lingbot_map.odometry.state import DOWN, GYRO_BIAS, MOUNT, POSE, RATE_ERROR, SIZE, VELOCITY, Belief
from lingbot_map.records.tracking import Estimate, Health, Registered


def registered(belief: Belief, moving: MovingSweep, health: Health) -> Registered:
    state, capture = belief.state, moving.prepared.capture
    corrections = pose(state.R_odom_lidar.T) @ moving.corrections(state)
    points = deskew(capture.sweep.points, capture.sweep.times_s, corrections, moving.readings.duration_s)
    velocity_lidar = (
        state.velocity @ state.R_odom_imu + so3.skew(belief.rate) @ state.xyz_imu_lidar
    ) @ state.R_imu_lidar
    estimate = _estimate(belief, moving, health)
    return Registered(estimate, replace(capture.sweep, points=points), capture.rig.T_base_lidar, velocity_lidar)


def _estimate(belief: Belief, moving: MovingSweep, health: Health) -> Estimate:
    """The base hangs from the LiDAR, whose pose is the one that is measured."""
    state, rig = belief.state, moving.prepared.capture.rig
    T_odom_base = state.T_odom_lidar @ inverse(rig.T_base_lidar)
    R_base_odom, lever = T_odom_base[:3, :3].T, so3.skew(state.position - T_odom_base[:3, 3])

    of_pose = np.zeros((6, SIZE))
    of_pose[:, : MOUNT.stop] = moving.jacobian(state)[POSE, : MOUNT.stop]
    of_pose[:3] += so3.skew(state.lidar_position - T_odom_base[:3, 3]) @ of_pose[3:]
    of_twist = np.zeros((6, SIZE))
    of_twist[:3, VELOCITY] = R_base_odom
    of_twist[:3, RATE_ERROR], of_twist[3:, RATE_ERROR] = (
        R_base_odom @ lever @ state.R_odom_imu,
        R_base_odom @ state.R_odom_imu,
    )
    twist = of_twist[:, VELOCITY] @ state.velocity + of_twist[:, RATE_ERROR] @ belief.rate
    of_twist[:, GYRO_BIAS] = of_twist[:, RATE_ERROR] * -float(health.imu_used)
    return Estimate(
        stamp_ns=belief.stamp_ns,
        base_frame=rig.base_frame,
        T_odom_base=T_odom_base,
        T_map_odom=pose(so3.exp(so3.rotvec_between(state.gravity, DOWN))),
        twist_base=twist,
        pose_covariance=of_pose @ belief.covariance @ of_pose.T,
        twist_covariance=of_twist @ belief.covariance @ of_twist.T,
        gyro_bias_rad_s=state.gyro_bias,
        accel_bias_m_s2=state.accel_bias,
        health=health,
    )
