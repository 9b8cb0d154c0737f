"""Whether a robot starts upright, by the force that its IMU feels and by where its LiDAR sees the floor."""

from math import atan2, degrees, hypot

import numpy as np

from lingbot_map.records.sensing import ImuSamples, Rig, Sweep
from lingbot_map.sensors.mounts import USUAL_BASE_FRAME

SWEEPS = 9  # the force over a single one may be mostly a jolt
NEAR_M, FEWEST_RETURNS = 15.0, 500
FLAT_M, AXLE_M, DEEP_M = 0.1, 0.2, 0.5  # the spread of a floor, the most that a base is above it, and far more
FLOOR_OVERHEAD = (
    f"The LiDAR seems to be upside down: it sees a floor above it, and walls far under {USUAL_BASE_FRAME}. "
    "If it is, the map is mirrored: roll its transform by 180°."
)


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


def sees_floor_overhead(sweep: Sweep, rig: Rig) -> bool:
    """Whether the highest returns lie flat, as far above the LiDAR as the floor should be under it, and others deep.

    That needs neither an IMU nor a turn.
    """
    near, height_m = sweep.points[np.abs(sweep.points).max(axis=1) < NEAR_M], rig.T_base_lidar[2, 3]
    if rig.base_frame != USUAL_BASE_FRAME or len(near) < FEWEST_RETURNS:
        return False
    low_m, high_m, top_m = np.percentile(near @ rig.T_base_lidar[2, :3], (2, 96, 99))
    return bool(low_m < -height_m - DEEP_M and top_m - high_m < FLAT_M and -FLAT_M < high_m - height_m < AXLE_M)
