"""The robot's state after a sweep, by the IMU alone."""

from dataclasses import replace

import numpy as np

from lingbot_map.arrays import Floats, Ints
from lingbot_map.geometry import so3
from lingbot_map.geometry.inertial import Body, moved
from lingbot_map.geometry.se3 import pose
from lingbot_map.geometry.vectors import (
    cross,
    matrix,
    position,
    product,
    set_pose,
    set_vector,
    transposed,
    vector,
)
from lingbot_map.jit import lean_kernel
from lingbot_map.odometry.reframing import turned
from lingbot_map.odometry.state import DOWN
from lingbot_map.records.sensing import ImuSamples
from lingbot_map.records.tracking import Estimate

FORCE_DOUBT_M_S2 = 0.05  # what is left of the accelerometer's bias and of gravity, as a standard deviation
LINEAR, ANGULAR = np.diag([1.0, 1, 1, 0, 0, 0]), np.diag([0.0, 0, 0, 1, 1, 1])


class Forecast:
    """Carries one estimate forward. If that was made without the IMU, the twist stays as it is."""

    def __init__(self, estimate: Estimate, T_base_imu: Floats) -> None:
        self.estimate, self._T_base_imu = estimate, T_base_imu
        self._known = np.array([DOWN @ estimate.T_map_odom[:3, :3], estimate.gyro_bias_rad_s, estimate.accel_bias_m_s2])
        self._pose_spread = turned(estimate.twist_covariance, estimate.T_odom_base)  # for each second squared

    def at(self, stamp_ns: int, imu: ImuSamples) -> Estimate:
        start = self.estimate
        span_s = (stamp_ns - start.stamp_ns) * 1e-9
        if span_s <= 0:
            return start
        twist_covariance = start.twist_covariance + LINEAR * (FORCE_DOUBT_M_S2 * span_s) ** 2
        if start.health.imu_used and len(imu.stamps_ns):
            T, twist = start.T_odom_base.copy(), start.twist_base.copy()
            readings = imu.stamps_ns, imu.gyro_rad_s, imu.accel_m_s2
            _carry(T, twist, start.stamp_ns, stamp_ns, *readings, self._T_base_imu, self._known)
            twist_covariance += ANGULAR * imu.gyro_variance[-1]
        else:
            twist = start.twist_base
            shift, turn = twist.reshape(2, 3) * span_s
            T = start.T_odom_base @ pose(so3.exp(turn), so3.exp(turn / 2) @ shift)
        return replace(
            start,
            stamp_ns=stamp_ns,
            T_odom_base=T,
            twist_base=twist,
            pose_covariance=start.pose_covariance + self._pose_spread * span_s**2,
            twist_covariance=twist_covariance,
        )


def warm_up() -> None:
    """Compile or load the kernel."""
    reading = np.zeros((1, 3))
    _carry(np.eye(4), np.zeros(6), 0, 1, np.zeros(1, np.int64), reading, reading, np.eye(4), np.zeros((3, 3)))


@lean_kernel
def _carry(
    T: Floats,
    twist: Floats,
    now_ns: int,
    end_ns: int,
    stamps_ns: Ints,
    rates: Floats,
    forces: Floats,
    T_base_imu: Floats,
    known: Floats,
) -> None:
    """Bring the base's pose and twist to the end. The rows of `known` are gravity in the odom frame and both biases."""
    R_base_imu, lever = matrix(T_base_imu), position(T_base_imu)
    gravity, gyro_bias, accel_bias = matrix(known)
    R, rate = matrix(T), vector(twist[3:])
    imu = Body(product(R, R_base_imu), R @ (vector(twist) + cross(rate, lever)), position(T) + R @ lever)
    for later in range(len(stamps_ns) + 1):
        a, b = max(later - 1, 0), min(later, len(stamps_ns) - 1)
        until_ns = min(stamps_ns[later], end_ns) if later < len(stamps_ns) else end_ns
        if until_ns > now_ns:
            mean_rate = (vector(rates[a]) + vector(rates[b])) * 0.5 - gyro_bias
            mean_force = (vector(forces[a]) + vector(forces[b])) * 0.5 - accel_bias
            imu = moved(imu, mean_rate, mean_force, gravity, (until_ns - now_ns) * 1e-9)
            rate, now_ns = R_base_imu @ (vector(rates[b]) - gyro_bias), until_ns
    R = product(imu.R, transposed(R_base_imu))
    set_pose(T, R, imu.position - R @ lever)
    set_vector(twist, transposed(R) @ imu.velocity - cross(rate, lever))
    set_vector(twist[3:], rate)
