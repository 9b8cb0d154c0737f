"""Decide, sweep by sweep, whether to use the IMU and how noisy it is."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.so3 import skew
from lingbot_map.odometry.prediction import Inputs
from lingbot_map.odometry.state import RATE_ERROR, VELOCITY, Belief
from lingbot_map.records.sensing import ImuSamples

LONGEST_GAP_NS = 250_000_000  # between two samples, beyond which the IMU counts as absent
LONGEST_HOLD_NS = 30_000_000  # for which a reading may stand in before the first sample or after the last
QUIETEST = np.array([5e-4, 5e-3]) ** 2  # variances of the mean rate (rad/s) and force (m/s²) over a sweep, at the least
WORST = np.array([0.05, 0.5]) ** 2  # and at the most that corrections can make them
UNMEASURED = np.array([0.3, 3.0]) ** 2  # and before anything is known of how a robot without an IMU moves
CALMEST = np.array([0.03, 0.5]) ** 2  # and for such a robot, at the least
SCALE_ERROR = 0.003  # of a gyro
SMALLEST_RANGE = np.array([1.5, 15.0])  # rad/s and m/s²: no IMU saturates below these
MEMORY = 0.1  # weight of one sweep in a running mean


class Trust:
    """The noise is the largest of what the driver states, what the readings show and what the LiDAR corrects."""

    def __init__(self) -> None:
        self._jitter = np.zeros(2)  # variance of one reading; like the others, for rate and force
        self._corrected = {True: np.zeros(2), False: UNMEASURED.copy()}  # with and without the IMU

    def inputs(self, imu: ImuSamples, belief: Belief, stamp_ns: int) -> Inputs:
        """What carries the belief to the stamp."""
        if not covers(imu, belief.stamp_ns, stamp_ns):
            return Inputs(_coasting(belief), False, *np.maximum(self._corrected[False], CALMEST))
        readings = np.stack([imu.gyro_rad_s, imu.accel_m_s2])
        if len(imu.stamps_ns) > 2:
            bends = readings[:, 2:] - 2 * readings[:, 1:-1] + readings[:, :-2]  # smooth motion leaves none
            self._jitter += MEMORY * (np.einsum("ijk,ijk->i", bends, bends) / (6 * bends[0].size) - self._jitter)
        stated = imu.gyro_variance[-1], imu.accel_variance[-1]
        variance = np.maximum(self._jitter, stated) / max(len(imu.stamps_ns) - 2, 1)
        variance[0] += SCALE_ERROR**2 * (belief.rate @ belief.rate)
        variance = np.maximum(np.maximum(variance, QUIETEST), self._corrected[True])
        variance += _saturated(readings) * 10 * UNMEASURED
        return Inputs(imu, True, *variance.tolist())

    def learn(self, inertial: bool, error: Floats, period_s: float) -> None:
        """Take in how far the LiDAR moved a prediction."""
        rate, force = error[RATE_ERROR], error[VELOCITY] / period_s
        seen = np.minimum(np.array([rate @ rate, force @ force]) / 3, WORST if inertial else 10 * UNMEASURED)
        corrected = self._corrected[inertial]
        corrected += MEMORY * (seen - corrected)


def covers(imu: ImuSamples, start_ns: int, end_ns: int) -> bool:
    stamps_ns = imu.stamps_ns
    if not len(stamps_ns) or max(stamps_ns[0] - start_ns, end_ns - stamps_ns[-1]) > LONGEST_HOLD_NS:
        return False
    return bool((stamps_ns[1:] - stamps_ns[:-1]).max(initial=0) <= LONGEST_GAP_NS)


def _saturated(readings: Floats) -> Floats:
    """Whether the gyro, and the accelerometer, repeat a large reading to the last bit, as a live sensor does not."""
    stuck = (readings[:, 1:] == readings[:, :-1]) & (np.abs(readings[:, 1:]) > SMALLEST_RANGE[:, None, None])
    return (stuck[:, 1:] & stuck[:, :-1]).any(axis=(1, 2))


def _coasting(belief: Belief) -> ImuSamples:
    """The reading that keeps the velocity and the rate constant in the body's frame, in a world without gravity."""
    force = skew(belief.rate) @ (belief.state.velocity @ belief.state.R_odom_imu)
    return ImuSamples(np.array([belief.stamp_ns]), belief.rate[None], force[None], np.zeros(1), np.zeros(1))
