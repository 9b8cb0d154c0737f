"""Sensor data, free of any driver's dialect."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Floats, Floats32, Ints


@dataclass(frozen=True)
class Sweep:
    """One turn of the LiDAR. Its arrays are finite, writable and C-ordered, and keep the driver's order."""

    stamp_ns: int  # the time of the last point
    frame: str
    points: Floats32  # (N, 3) metres
    times_s: Floats32  # (N,) relative to the stamp, so at most 0; all 0 in a cloud with no skew
    intensity: Floats32  # (N,) 0 where the driver gives none
    rings: NDArray[np.uint8]  # (N,) the laser that fired; all 0 where the driver gives none
    times_guessed: bool = False  # from the azimuth, since the cloud has none

    def with_points(self, points: Floats32) -> "Sweep":
        return Sweep(self.stamp_ns, self.frame, points, self.times_s, self.intensity, self.rings, self.times_guessed)


@dataclass(frozen=True)
class ImuSamples:
    """Finite IMU readings in the IMU's frame, with stamps that strictly rise. There may be none."""

    stamps_ns: Ints  # (N,)
    gyro_rad_s: Floats  # (N, 3)
    accel_m_s2: Floats  # (N, 3) specific force: +g upwards at rest
    gyro_variance: Floats  # (N,) of one reading, mean over the axes; 0 if unknown
    accel_variance: Floats  # (N,) likewise

    @property
    def newest_ns(self) -> int:
        return int(self.stamps_ns[-1]) if len(self.stamps_ns) else 0

    def part(self, which: slice | Bools) -> "ImuSamples":
        return ImuSamples(*(column[which] for column in vars(self).values()))

    def since(self, stamp_ns: int) -> "ImuSamples":
        """From the last sample at or before this stamp."""
        return self.part(slice(max(int(np.searchsorted(self.stamps_ns, stamp_ns, "right")) - 1, 0), None))

    def continued_by(self, later: "ImuSamples") -> "ImuSamples":
        return ImuSamples(*map(np.concatenate, zip(vars(self).values(), vars(later).values(), strict=True)))


NO_IMU = ImuSamples(np.zeros(0, np.int64), np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0), np.zeros(0))


@dataclass(frozen=True)
class Rig:
    """Where the sensors sit on the robot."""

    base_frame: str
    T_base_lidar: Floats
    T_base_imu: Floats


@dataclass(frozen=True)
class Capture:
    """A sweep with all that is needed to place it: the adapter's output.

    As far as they exist, the IMU samples run from the last one at or before the previous sweep's stamp (for the first
    sweep, its first point) to the first one at or after this sweep's stamp. So successive captures overlap a little.
    """

    sweep: Sweep
    imu: ImuSamples
    rig: Rig
    wheel_step: Floats | None = None  # the base's pose in its frame at the sweep before, by the robot's own odometry
