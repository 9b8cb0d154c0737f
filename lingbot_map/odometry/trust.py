"""Decide, sweep by sweep, whether to use the IMU and how noisy it is."""

from math import hypot
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Bools, Floats, Ints
from lingbot_map.geometry.so3 import skew
from lingbot_map.geometry.vectors import vector
from lingbot_map.jit import lean_kernel
from lingbot_map.odometry.prediction import Inputs
from lingbot_map.odometry.state import RATE_ERROR, RATE_SLOPE, VELOCITY, Belief
from lingbot_map.records.sensing import ImuSamples

LONGEST_GAP_NS = 250_000_000  # between two samples, beyond which the IMU counts as absent
LONGEST_HOLD_NS = 30_000_000  # for which a reading may stand in before the first sample or after the last
SCALE_ERROR = 0.003  # of a gyro
SMALLEST_RANGE_RAD_S, SMALLEST_RANGE_M_S2 = 0.3, 12.0  # no IMU saturates below these
ROCKING = (
    0.5  # of a roll or pitch rate, the share that lasts to the next sweep: all of it would let small errors pile up
)
MEMORY = 0.1  # weight of one sweep in a running mean


class Noise(NamedTuple):
    """Variances."""

    rate: float  # in (rad/s)²
    force: float  # in (m/s²)²

    def towards(self, seen: "Noise") -> "Noise":
        """One step of a running mean."""
        return Noise(self.rate + MEMORY * (seen.rate - self.rate), self.force + MEMORY * (seen.force - self.force))


# Of the mean reading over a sweep.
QUIETEST = Noise(5e-4**2, 5e-3**2)
WORST = Noise(0.05**2, 0.5**2)  # that corrections can make an IMU
UNMEASURED = Noise(0.7**2, 3.0**2)  # before anything is known of how a robot without an IMU moves
CALMEST, WILDEST = Noise(0.03**2, 0.5**2), Noise(1.0**2, 10.0**2)  # for such a robot


class Trust:
    """The noise is the largest of what the driver states, what the readings show and what the LiDAR corrects."""

    def __init__(self) -> None:
        self._jitter = Noise(0.0, 0.0)  # of one reading
        self._peaks = np.full(3, SMALLEST_RANGE_RAD_S), np.full(3, SMALLEST_RANGE_M_S2)
        self._corrected = {True: Noise(0.0, 0.0), False: UNMEASURED}  # with and without the IMU

    def inputs(self, imu: ImuSamples, belief: Belief, stamp_ns: int) -> Inputs:
        """What carries the belief to the stamp."""
        if not _covers(imu.stamps_ns, belief.stamp_ns, stamp_ns):
            rate, force = map(max, self._corrected[False], CALMEST)
            return Inputs(_coasting(belief), False, np.full(3, rate), force)
        flags = np.zeros((2, 3), np.bool_)
        rate_jitter = _inspect(imu.gyro_rad_s, self._peaks[0], flags[0])
        force_jitter = _inspect(imu.accel_m_s2, self._peaks[1], flags[1])
        if len(imu.stamps_ns) > 2:
            self._jitter = self._jitter.towards(Noise(rate_jitter, force_jitter))
        share = 1 / max(len(imu.stamps_ns) - 2, 1)
        rate = share * max(self._jitter.rate, imu.gyro_variance[-1]) + (SCALE_ERROR * hypot(*belief.rate)) ** 2
        force = share * max(self._jitter.force, imu.accel_variance[-1])
        rate, force = map(max, Noise(rate, force), QUIETEST, self._corrected[True])
        gyro_saturated, accel_saturated = flags.tolist()
        rates = np.array([WILDEST.rate if saturated else rate for saturated in gyro_saturated])
        return Inputs(
            imu, True, rates, WILDEST.force if any(accel_saturated) else force, any(gyro_saturated + accel_saturated)
        )

    def learn(self, inputs: Inputs, error: Floats, period_s: float) -> None:
        """Take in how far the LiDAR moved a prediction."""
        rate, force = error[RATE_ERROR] - error[RATE_SLOPE] * (period_s / 2), error[VELOCITY] / period_s
        seen = float(rate @ rate) / 3, float(force @ force) / 3
        capped = Noise(*map(min, seen, WORST if inputs.inertial else WILDEST))
        if not inputs.saturated:
            self._corrected[inputs.inertial] = self._corrected[inputs.inertial].towards(capped)


def distrusted(inputs: Inputs) -> Inputs:
    """The same readings, for what they are worth if the IMU has frozen or glitched."""
    return inputs._replace(rate_variances=np.full(3, UNMEASURED.rate), force_variance=UNMEASURED.force)


@lean_kernel
def _covers(stamps_ns: Ints, start_ns: int, end_ns: int) -> bool:
    longest_ns = 0
    for i in range(1, len(stamps_ns)):
        longest_ns = max(longest_ns, stamps_ns[i] - stamps_ns[i - 1])
    if len(stamps_ns) == 0 or longest_ns > LONGEST_GAP_NS:
        return False
    return max(stamps_ns[0] - start_ns, end_ns - stamps_ns[-1]) <= LONGEST_HOLD_NS


@lean_kernel
def _inspect(readings: Floats, peaks: Floats, saturated: Bools) -> float:
    """The variance of a reading, from bends that smooth motion does not leave, and which axes saturate.

    One does if it repeats its largest reading so far to the last bit, while the others go on.
    """
    bends2 = 0.0
    for i in range(2, len(readings)):
        a, b, c = vector(readings[i - 2]), vector(readings[i - 1]), vector(readings[i])
        bend, change = a - b * 2.0 + c, c - a
        bends2 += bend @ bend
        for axis in range(3):
            peaks[axis] = max(peaks[axis], abs(c[axis]))
            is_stuck = a[axis] == b[axis] == c[axis] and change @ change > 0
            saturated[axis] |= is_stuck and abs(c[axis]) > 0.99 * peaks[axis]
    return bends2 / (18 * max(len(readings) - 2, 1))


def _coasting(belief: Belief) -> ImuSamples:
    """The reading that keeps the velocity and the yaw rate in the body's frame, in a world without gravity."""
    up = belief.state.R_odom_imu[2]
    rate = ROCKING * belief.rate + (1 - ROCKING) * (belief.rate @ up) * up
    force = skew(rate) @ (belief.state.velocity @ belief.state.R_odom_imu)
    return ImuSamples(np.array([belief.stamp_ns]), rate[None], force[None], np.zeros(1), np.zeros(1))
