"""How far a robot's base is from upright at the start, by the force that its IMU feels."""

from math import atan2, degrees, hypot

import numpy as np

from lingbot_map.records.sensing import ImuSamples, Rig

SWEEPS = 9  # the force over a single one may be mostly a jolt


class StartTilt:
    def __init__(self) -> None:
        self.deg = 0.0  # until it is known
        self._sweeps, self._force_base = 0, np.zeros(3)

    def add(self, samples: ImuSamples, rig: Rig) -> None:
        """Take in one sweep's samples, if there are any."""
        if self._sweeps == SWEEPS or not len(samples.stamps_ns):
            return
        self._sweeps += 1
        self._force_base += rig.T_base_imu[:3, :3] @ samples.accel_m_s2.mean(axis=0)
        if self._sweeps == SWEEPS:
            x, y, z = self._force_base
            self.deg = degrees(atan2(hypot(x, y), z))
