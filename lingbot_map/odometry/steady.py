"""Odometry fit for control: it comes with each batch of IMU samples, and never jumps."""

from math import atan2, hypot

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry import so3
from lingbot_map.geometry.quaternion import rotvec
from lingbot_map.geometry.se3 import inverse, pose
from lingbot_map.odometry.forecast import Forecast
from lingbot_map.odometry.imu_history import ImuHistory
from lingbot_map.odometry.reframing import with_odom_frame
from lingbot_map.records.tracking import Estimate

HORIZON_NS = 1_000_000_000  # the IMU alone is trusted for this long after a sweep
MOST_STEP_M, MOST_STEP_RAD = 0.005, 0.003  # by which one sweep may correct the pose


class SteadyOdometry:
    """Gives estimates in an odom frame of its own, which follows the filter's in small steps.

    What is left of a correction meanwhile lies in `T_map_odom`, so the pose in the map is always the filter's.
    """

    def __init__(self, imu: ImuHistory) -> None:
        self._imu = imu
        self._forecast: Forecast | None = None
        self._given_ns = 0
        self._is_new_map = False
        self._T_odom_filter = np.eye(4)  # once all corrections are through

    def begin_map(self) -> None:
        """The filter starts again at its origin, while the odom frame stays where it is."""
        self._is_new_map = True

    def add(self, estimate: Estimate, T_base_imu: Floats) -> Estimate:
        """Go on from the filter's estimate of a sweep. Returns it in the steady frame."""
        if self._forecast is not None:
            if estimate.stamp_ns <= self._forecast.estimate.stamp_ns:  # time has begun again
                self._given_ns = 0
            estimate = self._taking_over(self._forecast, Forecast(estimate, T_base_imu))
        self._forecast, self._is_new_map = Forecast(estimate, T_base_imu), False
        self._imu.forget_before(estimate.stamp_ns)
        return estimate

    def advance(self) -> Estimate | None:
        """The latest state that is known, unless it has been given before."""
        if self._forecast is None:
            return None
        stamp_ns = self._forecast.estimate.stamp_ns
        if self._forecast.estimate.health.imu_used:
            stamp_ns = min(max(self._imu.newest_ns, stamp_ns), stamp_ns + HORIZON_NS)
        if stamp_ns <= self._given_ns:
            return None
        self._given_ns = stamp_ns
        return self._forecast.at(stamp_ns, self._imu.samples)

    def _taking_over(self, old: Forecast, new: Forecast) -> Estimate:
        """The new estimate, moved so that its forecast takes up nearly where the old one has got to."""
        now_ns = max(self._given_ns, new.estimate.stamp_ns)
        until_ns = min(now_ns, old.estimate.stamp_ns + HORIZON_NS)
        T_old, T_new = old.at(until_ns, self._imu.samples).T_odom_base, new.at(now_ns, self._imu.samples).T_odom_base
        if self._is_new_map:
            self._T_odom_filter = _level_link(T_old, T_new)
        T_goal = self._T_odom_filter @ T_new
        shift, turn = T_goal[:3, 3] - T_old[:3, 3], rotvec(T_goal[:3, :3] @ T_old[:3, :3].T)
        if until_ns < now_ns or (hypot(*shift) <= MOST_STEP_M and hypot(*turn) <= MOST_STEP_RAD):  # a hole, or no jump
            return with_odom_frame(new.estimate, self._T_odom_filter)
        lag = np.concatenate((_beyond(shift, MOST_STEP_M), _beyond(turn, MOST_STEP_RAD)))
        T_lagging = pose(so3.exp(-lag[3:]) @ T_goal[:3, :3], T_goal[:3, 3] - lag[:3])
        estimate = with_odom_frame(new.estimate, T_lagging @ inverse(T_new))
        estimate.pose_covariance[:] += np.outer(lag, lag)
        return estimate


def _beyond(vector: Floats, length: float) -> Floats:
    return vector * (1 - length / max(hypot(*vector), length))


def _level_link(T_a_base: Floats, T_b_base: Floats) -> Floats:
    """T_a_b, as nearly as a shift and a turn about z can give it."""
    R = T_a_base[:3, :3] @ T_b_base[:3, :3].T
    R = so3.exp(np.array([0.0, 0.0, atan2(R[1, 0] - R[0, 1], R[0, 0] + R[1, 1])]))
    return pose(R, T_a_base[:3, 3] - R @ T_b_base[:3, 3])
