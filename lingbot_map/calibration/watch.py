"""Noticing, at no cost, that the IMU's predictions are off."""

from collections import deque
from math import hypot

from lingbot_map.records.tracking import Estimate

SWEEPS = 10
LEVER_M = 2.0  # to count a turn as a shift
CALM_M, CALM_S = 0.007, 0.004  # the LiDAR corrects a sound IMU by less than this, and the way driven in this time
BIAS_M_S2 = 0.3  # a larger bias of the accelerometer is likelier to be gravity from a wrong side
MISFIT_M = 0.1  # stands for the correction of a sweep that did not fit at all
FORGETTING = 0.9998  # a sweep: after six minutes, what raised a doubt raises one again


class Watch:
    def __init__(self) -> None:
        self._surprises: deque[float] = deque(maxlen=SWEEPS)
        self._known = 0.0  # the surprise that earlier doubts have covered

    def doubts(self, estimate: Estimate) -> bool:
        """Whether the last sweeps give a new reason to check the IMU."""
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
