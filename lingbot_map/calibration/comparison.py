"""The same motion by the LiDAR and by the IMU, as two things that need no velocity.

Both are taken over three poses in a row. The *turn* is the mean angular rate from the second to the third. The *bend*
is the second difference of the positions: a mean acceleration.
"""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Bools, Floats, Ints
from lingbot_map.geometry.inertial import integrate, mean_readings
from lingbot_map.records.sensing import ImuSamples

SPAN_S = 0.3  # between the poses: longer averages out the LiDAR's noise, and shorter keeps more of the motion
STEP_S = 0.004
LONGEST_GAP_NS = 110_000_000  # between two IMU samples, unless they come more slowly still
NONE = np.zeros(3)


class Track(NamedTuple):
    """Where the LiDAR was, by itself."""

    stamps_ns: Ints  # (N,)
    T_odom_lidar: Floats  # (N, 4, 4)
    is_fixed: Bools  # (N,) the scene left no direction free


class Motion(NamedTuple):
    """For each three poses, in the sensor's frame at the second."""

    turns_rad_s: Floats  # (M, 3)
    bends_m_s2: Floats  # (M, 3)


class Comparison:
    def __init__(self, track: Track, imu: ImuSamples, lead_ns: int, slack_s: float) -> None:
        """Of the poses that the IMU covers, if its clock is ahead by `lead_ns`, give or take `slack_s`."""
        stamps_ns = track.stamps_ns + lead_ns
        times_s, margin_ns = (stamps_ns - stamps_ns[0]) * 1e-9, round(slack_s * 1e9)
        stride = max(round(SPAN_S / np.median(np.diff(times_s))), 1)
        triples = np.arange(stride, len(times_s) - stride) + np.array([[-stride], [0], [stride]])
        first_ns, last_ns = stamps_ns[triples[0]] - margin_ns, stamps_ns[triples[2]] + margin_ns
        is_even = np.ptp(times_s[triples], axis=0) < 3 * stride * np.median(np.diff(times_s))
        self._triples = triples[:, is_even & _is_covered(imu.stamps_ns, first_ns, last_ns)]
        self._times_s, self._slack_s = times_s[self._triples], slack_s
        self._T_odom_lidar = track.T_odom_lidar[self._triples]
        self.R_odom_lidar = self._T_odom_lidar[1, :, :3, :3]
        self.is_fixed = track.is_fixed[self._triples].all(axis=0)
        self.overlap = 2 * stride  # how many triples share their poses' errors

        steps = int((times_s[-1] + 2 * slack_s) / STEP_S) + 2
        end_ns = int(stamps_ns[0]) - margin_ns + round(steps * STEP_S * 1e9)
        self._rates = mean_readings(imu.stamps_ns, imu.gyro_rad_s, end_ns, steps * STEP_S, steps)
        self._forces = mean_readings(imu.stamps_ns, imu.accel_m_s2, end_ns, steps * STEP_S, steps)

    def __len__(self) -> int:
        return self._triples.shape[1]

    def seen(self, xyz_lidar_m: Floats = NONE) -> Motion:
        """The LiDAR's turns, and the bends of a point that is fixed to it."""
        R, origins = self._T_odom_lidar[..., :3, :3], self._T_odom_lidar[..., :3, 3]
        return self._motion(R, origins + R @ xyz_lidar_m)

    def felt(self, offset_s: float, gyro_bias: Floats = NONE, accel_bias: Floats = NONE, gain: float = 1.0) -> Motion:
        """The IMU's, with gravity in the bends, when the offset is added to its stamps and the gain to its gyro."""
        rates, forces = self._rates * gain - gyro_bias, self._forces - accel_bias
        chain = integrate(rates, forces, len(rates) * STEP_S)
        return self._motion(self._at(chain.rotations, offset_s), self._at(chain.positions, offset_s))

    def mean_rates(self, offsets_s: Floats) -> Floats:
        """(offsets, M, 3): the gyro's turns to first order, which holds in any unit."""
        angles = np.cumsum(np.vstack([NONE, self._rates]), axis=0) * STEP_S
        spans_s = (self._times_s[2] - self._times_s[1])[:, None]
        return np.array([np.diff(self._at(angles, offset_s)[1:], axis=0)[0] / spans_s for offset_s in offsets_s])

    def _at(self, values: Floats, offset_s: float) -> Floats:
        places = np.clip((self._times_s + self._slack_s - offset_s) / STEP_S, 0, len(values) - 1.001)
        before = places.astype(int)
        shares = (places - before).reshape(*places.shape, *[1] * (values.ndim - 1))
        return values[before] * (1 - shares) + values[before + 1] * shares

    def _motion(self, R: Floats, positions: Floats) -> Motion:
        spans_s = np.diff(self._times_s, axis=0)[..., None]
        velocities = np.diff(positions, axis=0) / spans_s
        bends = (velocities[1] - velocities[0]) / spans_s.mean(axis=0)
        return Motion(rotvecs(R[1].transpose(0, 2, 1) @ R[2]) / spans_s[1], np.einsum("nji,nj->ni", R[1], bends))


def rotvecs(R: Floats) -> Floats:
    """Of a stack of rotations by less than half a turn."""
    axes = (R - R.transpose(0, 2, 1))[:, (2, 0, 1), (1, 2, 0)]
    sines = np.linalg.norm(axes, axis=1) + 1e-100
    return axes * (np.arctan2(sines, np.trace(R, axis1=1, axis2=2) - 1) / sines)[:, None]


def _is_covered(stamps_ns: Ints, first_ns: Ints, last_ns: Ints) -> Bools:
    """Whether there are samples, with no gap, from each first stamp to each last."""
    steps_ns = np.diff(stamps_ns)
    longest_ns = max(LONGEST_GAP_NS, 2.5 * np.median(steps_ns) if len(steps_ns) else 0)
    is_gap = np.r_[True, steps_ns > longest_ns, True]  # before each sample, and after the last
    gaps_before = np.r_[0, np.cumsum(is_gap)]
    starts, ends = np.searchsorted(stamps_ns, first_ns, "right"), np.searchsorted(stamps_ns, last_ns)
    return gaps_before[starts] == gaps_before[ends + 1]
