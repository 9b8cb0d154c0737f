"""Turn the filter's belief about the IMU into records about the robot."""

from dataclasses import replace

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.deskew import deskew
from lingbot_map.geometry.se3 import pose
from lingbot_map.geometry.vectors import (
    ZERO,
    cross,
    crossing,
    diagonal,
    matrix,
    position,
    product,
    set_pose,
    set_vector,
    transposed,
    vector,
)
from lingbot_map.jit import lean_kernel
from lingbot_map.odometry.equations import distances
from lingbot_map.odometry.state import (
    GYRO_BIAS,
    MOUNT_POSITION,
    MOUNT_ROTATION,
    POSITION,
    RATE_ERROR,
    ROTATION,
    SIZE,
    VELOCITY,
    State,
    couple,
    gravity_axes,
)
from lingbot_map.odometry.tracker import Tracked
from lingbot_map.records.tracking import Estimate, Matches, Registered

XYZ, ANGLES, LINEAR, ANGULAR = (slice(start, start + 3) for start in range(0, 12, 3))  # of the pose, then the twist


def registered(tracked: Tracked, R_odom_filter: Floats) -> Registered:
    """The filter works in a frame chosen before gravity was well known. The published one is turned from it."""
    belief, capture, health = tracked.belief, tracked.sweep.prepared.capture, tracked.health
    state, sweep, rig = belief.state, capture.sweep, capture.rig
    T_odom_base, T_map_odom, twist, velocity_lidar = np.empty((4, 4)), np.empty((4, 4)), np.empty(6), np.empty(3)
    J = np.zeros((12, SIZE))
    _at_base(state, belief.rate, health.imu_used, rig.T_base_lidar, T_odom_base, twist, J)
    _into_odom(state, R_odom_filter, T_odom_base, T_map_odom, J)
    _lidar_velocity(state, belief.rate, velocity_lidar)
    covariance = J @ belief.covariance @ J.T
    covariance[XYZ, XYZ] += R_odom_filter @ tracked.drift_m2 @ R_odom_filter.T
    estimate = Estimate(
        stamp_ns=belief.stamp_ns,
        base_frame=rig.base_frame,
        T_odom_base=T_odom_base,
        T_map_odom=T_map_odom,
        twist_base=twist,
        pose_covariance=covariance[:6, :6].copy(),
        twist_covariance=covariance[6:, 6:].copy(),
        gyro_bias_rad_s=state.gyro_bias,
        accel_bias_m_s2=state.accel_bias,
        health=health,
        lidar_frame=sweep.frame,
        T_base_lidar=rig.T_base_lidar,
    )
    points = deskew(sweep.points, sweep.times_s, tracked.placement.corrections, tracked.sweep.readings.duration_s)
    shots = tuple(replace(shot, T_odom_camera=pose(R_odom_filter) @ shot.T_odom_camera) for shot in tracked.shots)
    return Registered(estimate, sweep.with_points(points), rig.T_base_lidar, velocity_lidar, _matches(tracked), shots)


def _matches(tracked: Tracked) -> Matches:
    points = np.concatenate([placed.points for placed in tracked.placement.layers])
    residuals_m = distances(tracked.fit.residuals, tracked.fit.values_m, len(points))
    return Matches(points, len(tracked.sweep.prepared.edges.points), residuals_m)


@lean_kernel
def _at_base(
    state: State, rate: Floats, inertial: bool, T_base_lidar: Floats, T_odom_base: Floats, twist: Floats, J: Floats
) -> None:
    """The base's pose and twist, and their Jacobian. The base hangs from the LiDAR, whose pose is the one measured."""
    R = matrix(state.R_odom_imu)
    R_base_imu = product(matrix(T_base_lidar), transposed(matrix(state.R_imu_lidar)))
    R_base_odom = product(R_base_imu, transposed(R))
    base_to_lidar = transposed(R_base_odom) @ position(T_base_lidar)
    base_to_imu = base_to_lidar - R @ vector(state.xyz_imu_lidar)
    set_pose(T_odom_base, transposed(R_base_odom), vector(state.position) - base_to_imu)
    linear = vector(state.velocity) + cross(base_to_imu, R @ vector(rate))
    set_vector(twist[:3], R_base_odom @ linear)
    set_vector(twist[3:], R_base_imu @ vector(rate))

    couple(J, XYZ, POSITION, diagonal(1.0))
    couple(J, XYZ, ROTATION, crossing(base_to_imu))
    couple(J, XYZ, MOUNT_POSITION, R)
    couple(J, XYZ, MOUNT_ROTATION, product(crossing(base_to_lidar), R))
    couple(J, ANGLES, ROTATION, diagonal(1.0))
    couple(J, ANGLES, MOUNT_ROTATION, R)
    couple(J, LINEAR, VELOCITY, R_base_odom)
    couple(J, LINEAR, ROTATION, product(R_base_odom, crossing(vector(state.velocity))))
    for part, sign in ((RATE_ERROR, 1.0), (GYRO_BIAS, -1.0 * inertial)):
        couple(J, LINEAR, part, product(product(R_base_odom, crossing(base_to_imu)), R) * sign)
        couple(J, ANGULAR, part, R_base_imu * sign)


@lean_kernel
def _into_odom(state: State, R_odom_filter: Floats, T_odom_base: Floats, T_map_odom: Floats, J: Floats) -> None:
    R = matrix(R_odom_filter)
    set_pose(T_odom_base, product(R, matrix(T_odom_base)), R @ position(T_odom_base))
    set_pose(T_map_odom, transposed(gravity_axes(R @ vector(state.gravity))), ZERO)
    for column in range(SIZE):
        for rows in (XYZ, ANGLES):
            set_vector(J[rows, column], R @ vector(J[rows, column]))


@lean_kernel
def _lidar_velocity(state: State, rate: Floats, velocity_lidar: Floats) -> None:
    velocity_imu = transposed(matrix(state.R_odom_imu)) @ vector(state.velocity)
    velocity_imu += cross(vector(rate), vector(state.xyz_imu_lidar))
    set_vector(velocity_lidar, transposed(matrix(state.R_imu_lidar)) @ velocity_imu)
