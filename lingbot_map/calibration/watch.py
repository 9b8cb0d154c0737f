"""Noticing, at no cost, that the IMU's predictions are off."""

from collections import deque
from math import hypot

from lingbot_map.records.tracking import Estimate
from lingbot_map.sensors.mounts import LEVEL_COSINE, USUAL_BASE_FRAME

SWEEPS = 10
TURNING_RAD_S = 0.15  # slower turns hardly test an IMU
LEVER_M = 2.0  # to count a turn as a shift
CALM_M, CALM_S = 0.007, 0.004  # the LiDAR corrects a sound IMU by less than this, and the way driven in this time
BIAS_M_S2 = 0.3  # a larger bias of the accelerometer is likelier to be gravity from a wrong side
MISFIT_M = 0.1  # stands for the correction of a sweep that did not fit at all
LEANING_SWEEPS = 20  # from the start
FORGETTING = 0.9998  # a sweep: after six minutes, what raised a doubt raises one again


class Watch:
    def __init__(self) -> None:
        self._surprises: deque[float] = deque(maxlen=SWEEPS)
        self._known = 0.0  # the surprise that earlier doubts have covered
        self._leaning: int | None = 0  # sweeps; None once the robot has stood level

    def doubts(self, estimate: Estimate) -> bool:
        """Whether the last sweeps give a new reason to check the IMU."""
        return self._leans(estimate) | self._is_surprising(estimate)

    def _leans(self, estimate: Estimate) -> bool:
        """On a straight course, a tilted IMU shows in nothing else."""
        is_level = estimate.base_frame != USUAL_BASE_FRAME or estimate.T_odom_base[2, 2] > LEVEL_COSINE
        if self._leaning is None or is_level:
            self._leaning = None
            return False
        self._leaning += 1
        return self._leaning == LEANING_SWEEPS

    def _is_surprising(self, estimate: Estimate) -> bool:
        health, self._known = estimate.health, self._known * FORGETTING
        if not health.imu_used or health.imu_saturated or not health.inlier_share:
            return False
        step_m = health.step_m + LEVER_M * health.step_rad if health.tracking else MISFIT_M
        self._surprises.append(step_m / (CALM_M + CALM_S * abs(estimate.twist_base[0])))
        surprise = max(sum(self._surprises) / SWEEPS, hypot(*estimate.accel_bias_m_s2.tolist()) / BIAS_M_S2)
        if len(self._surprises) < SWEEPS or surprise < max(self._known, 1.0):
            return False
        self._known = 2 * surprise
        return True
