"""Odometry that does not depend on the IMU's being right."""

from collections import deque
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lingbot_map.calibration.comparison import Track
from lingbot_map.calibration.watch import TURNING_RAD_S
from lingbot_map.errors import InputError
from lingbot_map.geometry.quaternion import rotvec
from lingbot_map.geometry.se3 import inverse
from lingbot_map.odometry.stage import Odometry
from lingbot_map.preprocess.stage import Preprocess
from lingbot_map.records.sensing import NO_IMU, Capture, Rig
from lingbot_map.records.tracking import Estimate, Registered
from lingbot_map.settings import OdometrySettings, PreprocessSettings

MOST_SWEEPS = 600  # that it remembers: over longer, its tilt drifts
MOVING_M_S, MOVING_RAD_S = 0.05, 0.1
LOST_SWEEPS = 10
STRIDE = 5  # sweeps over which motion is judged
LOOSE_RAD_S, LOOSE_M_S2 = 0.01, 1.0  # of the mean reading over a sweep


class Witness:
    def __init__(self, settings: PreprocessSettings, is_aided: bool = False) -> None:
        """An IMU that aids shows the motion within a sweep, but is trusted too little to move the poses."""
        self.estimates: deque[Estimate] = deque(maxlen=MOST_SWEEPS)
        self.moving = 0  # sweeps so far, forgotten ones too
        self.blurs_m: deque[float] = deque(maxlen=MOST_SWEEPS)  # how far the samples lay from the map, in turns
        self._preprocess, self._odometry = Preprocess(settings), Odometry(OdometrySettings())
        self._untracked = self._begun_ns = 0
        self._is_aided, self._T_base_lidar = is_aided, np.eye(4)

    @property
    def is_lost(self) -> bool:
        """Then it begins a new track with the next sweep."""
        return self._untracked >= LOST_SWEEPS

    def add(self, capture: Capture) -> None:
        if self.is_lost:
            self._odometry, self._untracked, self._begun_ns = Odometry(OdometrySettings()), 0, capture.sweep.stamp_ns
        rig, imu = capture.rig, capture.imu
        if self._is_aided:
            count = np.full(len(imu.stamps_ns), len(imu.stamps_ns))
            imu = replace(imu, gyro_variance=count * LOOSE_RAD_S**2, accel_variance=count * LOOSE_M_S2**2)
        else:
            rig, imu = Rig(rig.base_frame, rig.T_base_lidar, rig.T_base_lidar), NO_IMU
        self._T_base_lidar = rig.T_base_lidar
        self._keep(self._odometry.add(self._preprocess.add(Capture(capture.sweep, imu, rig))))

    def forget_track(self, stamp_ns: int) -> None:
        """Before this stamp."""
        self._begun_ns = stamp_ns

    def flush(self) -> None:
        with suppress(InputError):  # no sweep was of use, which the real odometry will say
            self._keep(self._odometry.flush())

    def track(self) -> Track:
        tracked = [each for each in self.estimates if each.health.tracking and each.stamp_ns >= self._begun_ns]
        return Track(
            np.array([each.stamp_ns for each in tracked], np.int64),
            np.reshape([each.T_odom_base for each in tracked], (-1, 4, 4)) @ self._T_base_lidar,
            np.array([each.health.degeneracy < 1 for each in tracked], bool),
        )

    def _keep(self, sweeps: list[Registered]) -> None:
        for each in sweeps:
            self.estimates.append(each.estimate)
            self._untracked = 0 if each.estimate.health.tracking else self._untracked + 1
            if len(self.estimates) > STRIDE and each.estimate.health.tracking:
                speed_m_s, rate_rad_s = pace(self.estimates[-1 - STRIDE], each.estimate)
                if speed_m_s > MOVING_M_S or rate_rad_s > MOVING_RAD_S:
                    self.moving += 1
                if rate_rad_s > TURNING_RAD_S:
                    self.blurs_m.append(each.estimate.health.residual_m)


def pace(first: Estimate, last: Estimate) -> tuple[float, float]:
    """The mean speed and angular rate. Without an IMU, a single sweep's twist is too noisy to tell rest by."""
    step, span_s = inverse(first.T_odom_base) @ last.T_odom_base, max(last.stamp_ns - first.stamp_ns, 1) * 1e-9
    return float(np.linalg.norm(step[:3, 3])) / span_s, float(np.linalg.norm(rotvec(step))) / span_s
