"""The robot's state after a sweep, by the IMU alone."""

from dataclasses import replace
from math import ceil

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry import so3
from lingbot_map.geometry.inertial import integrate, mean_readings
from lingbot_map.geometry.se3 import pose
from lingbot_map.odometry.reframing import turned
from lingbot_map.odometry.state import DOWN
from lingbot_map.records.sensing import ImuSamples
from lingbot_map.records.tracking import Estimate

STEP_S = 0.005
FORCE_DOUBT_M_S2 = 0.05  # what is left of the accelerometer's bias and of gravity, as a standard deviation


class Forecast:
    """Carries one estimate forward. If that was made without the IMU, the twist stays as it is."""

    def __init__(self, estimate: Estimate, T_base_imu: Floats) -> None:
        self.estimate = estimate
        self._R_base_imu, self._lever = T_base_imu[:3, :3], T_base_imu[:3, 3]
        self._across = so3.skew(self._lever)  # the base moves faster than the IMU by this times the rate
        # All else is in the base frame as it stood at the estimate's stamp.
        R_odom_base = estimate.T_odom_base[:3, :3]
        self._gravity = DOWN @ estimate.T_map_odom[:3, :3] @ R_odom_base
        self._velocity = estimate.twist_base[:3] - self._across @ estimate.twist_base[3:]
        self._spread_per_s2 = turned(estimate.twist_covariance, estimate.T_odom_base)

    def at(self, stamp_ns: int, imu: ImuSamples) -> Estimate:
        start = self.estimate
        span_s = (stamp_ns - start.stamp_ns) * 1e-9
        if span_s <= 0:
            return start
        twist_covariance = start.twist_covariance.copy()
        twist_covariance.flat[:21:7] += (FORCE_DOUBT_M_S2 * span_s) ** 2
        if start.health.imu_used and len(imu.stamps_ns):
            step, twist = self._by_imu(stamp_ns, span_s, imu)
            twist_covariance.flat[21::7] += imu.gyro_variance[-1]
        else:
            twist = start.twist_base
            step = pose(so3.exp(twist[3:] * span_s), so3.exp(twist[3:] * span_s / 2) @ twist[:3] * span_s)
        return replace(
            start,
            stamp_ns=stamp_ns,
            T_odom_base=start.T_odom_base @ step,
            twist_base=twist,
            pose_covariance=start.pose_covariance + span_s**2 * self._spread_per_s2,
            twist_covariance=twist_covariance,
        )

    def _by_imu(self, stamp_ns: int, span_s: float, imu: ImuSamples) -> tuple[Floats, Floats]:
        """How the base has moved since the estimate, and its twist."""
        start, R_imu_base, steps = self.estimate, self._R_base_imu.T, ceil(span_s / STEP_S)
        rates = (
            mean_readings(imu.stamps_ns, imu.gyro_rad_s, stamp_ns, span_s, steps) - start.gyro_bias_rad_s
        ) @ R_imu_base
        forces = mean_readings(imu.stamps_ns, imu.accel_m_s2, stamp_ns, span_s, steps) - start.accel_bias_m_s2
        felt = integrate(rates, forces @ R_imu_base, span_s)
        R, gained = felt.rotations[-1], self._gravity * span_s
        xyz_imu = self._lever + (self._velocity + gained / 2) * span_s + felt.positions[-1]
        velocity = (self._velocity + gained + felt.velocities[-1]) @ R + self._across @ rates[-1]
        return pose(R, xyz_imu - R @ self._lever), np.concatenate((velocity, rates[-1]))
