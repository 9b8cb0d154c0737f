"""Odometry fit for control: it comes with each batch of IMU samples, and never jumps."""

from math import atan2

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry import so3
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
        self._T_odom_filter = self._T_odom_goal = self.T_map_odom = np.eye(4)
        self._lag_covariance = np.zeros((6, 6))

    def begin_map(self) -> None:
        """The filter starts again at its origin, while the odom frame stays where it is."""
        self._is_new_map = True

    def add(self, estimate: Estimate, T_base_imu: Floats) -> None:
        old, new = self._forecast, Forecast(estimate, T_base_imu)
        if old is not None:
            if estimate.stamp_ns <= old.estimate.stamp_ns:  # time has begun again
                self._given_ns = 0
            self._hand_over(old, new)
        self._forecast, self._is_new_map = new, False
        self.T_map_odom = estimate.T_map_odom @ inverse(self._T_odom_filter)
        self._imu.forget_before(estimate.stamp_ns)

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
        state = with_odom_frame(self._forecast.at(stamp_ns, self._imu.samples), self._T_odom_filter)
        state.pose_covariance[:] += self._lag_covariance
        return state

    def _hand_over(self, old: Forecast, new: Forecast) -> None:
        """Move the filter's frame so that the new forecast takes up nearly where the old one has got to."""
        now_ns = max(self._given_ns, new.estimate.stamp_ns)
        until_ns = min(now_ns, old.estimate.stamp_ns + HORIZON_NS)
        T_odom_old = self._T_odom_filter @ old.at(until_ns, self._imu.samples).T_odom_base
        T_filter_new = new.at(now_ns, self._imu.samples).T_odom_base
        if self._is_new_map:
            self._T_odom_goal = _level_link(T_odom_old, T_filter_new)
        elif until_ns < now_ns:  # the stream has had a hole, across which nothing is smooth
            return
        wanted = inverse(T_odom_old) @ self._T_odom_goal @ T_filter_new
        shift, turn = wanted[:3, 3], so3.log(wanted[:3, :3])
        short_shift, short_turn = _at_most(shift, MOST_STEP_M), _at_most(turn, MOST_STEP_RAD)
        T = T_odom_old @ pose(so3.exp(short_turn), short_shift) @ inverse(T_filter_new)
        self._T_odom_filter = pose(so3.exp(so3.log(T[:3, :3])), T[:3, 3])  # or rounding errors would feed themselves
        R_odom_base = T_odom_old[:3, :3]
        lag = np.concatenate((R_odom_base @ (shift - short_shift), R_odom_base @ (turn - short_turn)))
        self._lag_covariance = np.outer(lag, lag)


def _at_most(vector: Floats, length: float) -> Floats:
    return vector * (length / max(float(vector @ vector) ** 0.5, length))


def _level_link(T_a_base: Floats, T_b_base: Floats) -> Floats:
    """T_a_b, as nearly as a shift and a turn about z can give it."""
    R = T_a_base[:3, :3] @ T_b_base[:3, :3].T
    R = so3.exp(np.array([0.0, 0.0, atan2(R[1, 0] - R[0, 1], R[0, 0] + R[1, 1])]))
    return pose(R, T_a_base[:3, 3] - R @ T_b_base[:3, 3])
