"""sensor_msgs/Imu to batches of samples."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from math import hypot

import numpy as np

from lingbot_map.errors import InputError
from lingbot_map.records.sensing import ImuSamples
from lingbot_map.sensors.messages import Message, frame_name, stamp_ns_of
from lingbot_map.sensors.stamps import RisingStamps

REACH_NS = 500_000_000  # a sample farther than this from a span of time says nothing about it
KEPT_NS = 5_000_000_000  # after its sweep, in case calibration wants it
MOST_SAMPLES = 40_000  # kept while no sweep asks for them
MOST_HZ = 20_000
SETTLING = 100  # samples, after which the unit stays
MOST_REFUSED = 100  # in a row: then the clock has been set back for good
STALE_NS, NO_RATE = 120_000_000, 1e-6  # a reading that has stood for so long; a rate that is rounding
ABSENT = -1.0  # as the first element of a covariance: the IMU does not measure this
MOST_RAD_S, MOST_M_S2 = 100.0, 2000.0  # beyond any IMU's range: such a reading is a damaged number
MOST_DEG_S = 5000.0
STANDARD_GRAVITY_M_S2 = 9.80665
ACCEL_UNITS = {"m/s²": 1.0, "g": STANDARD_GRAVITY_M_S2, "mg": STANDARD_GRAVITY_M_S2 / 1000}
MEAN_FORCES = {"g": (0.5, 3.0), "m/s²": (3.0, 100.0), "mg": (300.0, MOST_M_S2)}  # with gravity, however the robot moves

Reading = tuple[float, ...]  # gyro x, y, z, accelerometer x, y, z, and the variance of each sensor


class ImuBuffer:
    """Holds an IMU's readings as they came, and gives them out corrected."""

    def __init__(self) -> None:
        self.frame: str | None = None  # None until a usable message has come
        self.R_given_imu = np.eye(3)  # turns the readings into the axes in which they are given out
        self.offset_ns, self.gyro_unit = 0, 1.0
        self.broken = self.too_fast = self.frozen = 0
        self._changed_ns: int | None = None  # the stamp of the last reading that was not like the one before
        self.order: RisingStamps[tuple[int, Reading]] = RisingStamps()
        self._stamps_ns: list[int] = []
        self._readings: list[Reading] = []
        self.mean_force, self._forces = 0.0, 0
        self.accel_unit: str | None = None  # the one in which the mean force could be gravity

    @property
    def newest_ns(self) -> int | None:
        return None if self.order.newest_ns is None else self.order.newest_ns + self.offset_ns

    def add(self, imu: Message) -> None:
        gyro, accel = imu.angular_velocity, imu.linear_acceleration
        gyro_covariance, accel_covariance = imu.angular_velocity_covariance, imu.linear_acceleration_covariance
        motion = (gyro.x, gyro.y, gyro.z, accel.x, accel.y, accel.z)
        rate, force = hypot(*motion[:3]), hypot(*motion[3:])
        is_reading = rate < MOST_DEG_S and force < MOST_M_S2 and any(motion)  # a driver that fails to read sends zeros
        if not is_reading or ABSENT in (gyro_covariance[0], accel_covariance[0]):
            self.broken += 1
            return
        if self._forces < SETTLING or self.accel_unit is None:
            self._weigh(force)
        if self.frame is None:
            self.frame = frame_name(imu.header.frame_id)
        sample = stamp_ns_of(imu), (*motion, _variance(gyro_covariance), _variance(accel_covariance))
        for stamp_ns, reading in self.order.add(sample[0], sample):
            if self._is_frozen(stamp_ns, reading):
                self.frozen += 1
            else:
                self._stamps_ns.append(stamp_ns)
                self._readings.append(reading)
        if len(self._stamps_ns) > MOST_HZ // 10 and self._stamps_ns[-1] - self._stamps_ns[-MOST_HZ // 10] < 10**8:
            raise InputError(f"The IMU's stamps come at over {MOST_HZ:,} Hz. Mend them, or set its driver to 200 Hz.")
        if self.order.refused_in_a_row >= MOST_REFUSED:
            self.order.begin_again()
            self._forget(len(self._stamps_ns))
        elif len(self._stamps_ns) > MOST_SAMPLES:
            self._forget(MOST_SAMPLES // 2)

    def take(self, start_ns: int, end_ns: int) -> ImuSamples:
        """The samples that span this time, with one at or beyond each end. Those long before it are forgotten."""
        stamps_ns, start_ns, end_ns = self._stamps_ns, start_ns - self.offset_ns, end_ns - self.offset_ns
        if stamps_ns:
            self._forget(bisect_left(stamps_ns, min(start_ns, stamps_ns[-1]) - KEPT_NS))
        first = max(bisect_right(stamps_ns, start_ns) - 1, bisect_left(stamps_ns, start_ns - REACH_NS))
        stop = min(bisect_left(stamps_ns, end_ns) + 1, bisect_right(stamps_ns, end_ns + REACH_NS))
        samples = self._corrected(self._samples(slice(first, stop)))
        self.too_fast += max(stop - first, 0) - len(samples.stamps_ns) if self.accel_unit else 0
        return samples

    def since(self, stamp_ns: int) -> ImuSamples:
        """The samples after this stamp that are not yet forgotten."""
        return self._corrected(self.raw_since(stamp_ns - self.offset_ns))

    def raw_since(self, stamp_ns: int) -> ImuSamples:
        """The same by the IMU's own clock and axes, and in its gyro's unit."""
        return self._samples(slice(bisect_right(self._stamps_ns, stamp_ns), None))

    def counts(self) -> list[tuple[int, str]]:
        return [
            (
                self.broken + self.too_fast,
                "IMU messages skipped because a reading was missing or beyond any IMU's range",
            ),
            (self.frozen, "IMU messages skipped because the driver kept repeating one reading"),
            (self.order.refused, "IMU messages skipped because their stamps repeated or were out of order"),
        ]

    def notes(self) -> list[str]:
        if self.frame is None or self.accel_unit == "m/s²":
            return []
        if self.accel_unit:
            return [f"The accelerometer gives {self.accel_unit}, which mapping converts. Have its driver give m/s²."]
        return [
            f"The IMU is left out, because its acceleration averages {self.mean_force:.1f} and not 9.8. "
            "Have its driver give m/s², with gravity left in."
        ]

    def _is_frozen(self, stamp_ns: int, reading: Reading) -> bool:
        """A simulator's readings may stay the same too, but then the robot turns about one axis at the most."""
        if not self._readings or reading != self._readings[-1]:
            self._changed_ns = stamp_ns if self._readings else None
            return False
        is_stale = self._changed_ns is not None and stamp_ns - self._changed_ns > STALE_NS
        return is_stale and sum(abs(rate) > NO_RATE for rate in reading[:3]) > 1

    def _weigh(self, force: float) -> None:
        self._forces += 1
        self.mean_force += (force - self.mean_force) / self._forces
        fitting = (name for name, (least, most) in MEAN_FORCES.items() if least <= self.mean_force < most)
        self.accel_unit = next(fitting, None)

    def _samples(self, which: slice) -> ImuSamples:
        name = self.accel_unit
        which, unit = (which, ACCEL_UNITS[name]) if name else (slice(0), 1.0)
        table = np.array(self._readings[which], np.float64).reshape(-1, 8)
        columns = table[:, 0:3].copy(), table[:, 3:6] * unit, table[:, 6].copy(), table[:, 7] * unit**2
        return ImuSamples(np.array(self._stamps_ns[which], np.int64), *columns)

    def _corrected(self, raw: ImuSamples) -> ImuSamples:
        turn, unit = self.R_given_imu.T, self.gyro_unit
        gyro, accel, variance = raw.gyro_rad_s @ (turn * unit), raw.accel_m_s2 @ turn, raw.gyro_variance * unit**2
        samples = ImuSamples(raw.stamps_ns + self.offset_ns, gyro, accel, variance, raw.accel_variance)
        fastest = np.abs(gyro).max(axis=1)
        return samples if fastest.max(initial=0.0) < MOST_RAD_S else samples.part(fastest < MOST_RAD_S)

    def _forget(self, count: int) -> None:
        del self._stamps_ns[:count], self._readings[:count]


def _variance(covariance: Sequence[float]) -> float:
    """The mean of the diagonal, or 0 for unknown, which some drivers mark by a huge number."""
    variance = float(covariance[0] / 3 + covariance[4] / 3 + covariance[8] / 3)
    return variance if 0 < variance < MOST_RAD_S**2 else 0.0
