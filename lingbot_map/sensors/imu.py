"""sensor_msgs/Imu to batches of samples."""

from bisect import bisect_left, bisect_right
from math import hypot

import numpy as np

from lingbot_map.records.sensing import ImuSamples
from lingbot_map.sensors.messages import Message, frame_name, stamp_ns_of
from lingbot_map.sensors.stamps import RisingStamps

REACH_NS = 500_000_000  # a sample farther than this from a span of time says nothing about it
MOST_SAMPLES = 40_000  # kept while no sweep asks for them
ABSENT = -1.0  # as the first element of a covariance: the IMU does not measure this
MOST_RAD_S, MOST_M_S2 = 100.0, 2000.0  # beyond any IMU's range: such a reading is a damaged number
MEAN_FORCES_M_S2 = 3.0, 100.0  # with gravity in it, however the robot moves. In g it is about 1, in mg 1000.

Reading = tuple[float, ...]  # gyro x, y, z, accelerometer x, y, z, and the variance of each sensor


class ImuBuffer:
    """Holds an IMU's readings until a sweep asks for them."""

    def __init__(self) -> None:
        self.frame: str | None = None  # None until a usable message has come
        self.R_given_imu = np.eye(3)  # turns the readings into the axes in which they are given out
        self.broken = 0
        self.in_other_unit = 0  # messages left out, as the mean force up to them could not be gravity
        self.order: RisingStamps[tuple[int, Reading]] = RisingStamps()
        self._stamps_ns: list[int] = []
        self._readings: list[Reading] = []
        self.mean_force, self._forces = 0.0, 0

    def add(self, imu: Message) -> None:
        gyro, accel = imu.angular_velocity, imu.linear_acceleration
        gyro_covariance = imu.angular_velocity_covariance.tolist()
        accel_covariance = imu.linear_acceleration_covariance.tolist()
        motion = (gyro.x, gyro.y, gyro.z, accel.x, accel.y, accel.z)
        rate, force = hypot(*motion[:3]), hypot(*motion[3:])
        is_reading = rate < MOST_RAD_S and force < MOST_M_S2 and any(motion)  # a driver that fails to read sends zeros
        if not is_reading or ABSENT in (gyro_covariance[0], accel_covariance[0]):
            self.broken += 1
            return
        self._forces += 1
        self.mean_force += (force - self.mean_force) / self._forces
        if not MEAN_FORCES_M_S2[0] < self.mean_force < MEAN_FORCES_M_S2[1]:
            self.in_other_unit += 1
            return
        if self.frame is None:
            self.frame = frame_name(imu.header.frame_id)
        sample = stamp_ns_of(imu), (*motion, _variance(gyro_covariance), _variance(accel_covariance))
        for stamp_ns, reading in self.order.add(sample[0], sample):
            self._stamps_ns.append(stamp_ns)
            self._readings.append(reading)
        if len(self._stamps_ns) > MOST_SAMPLES:
            self._forget(MOST_SAMPLES // 2)

    def take(self, start_ns: int, end_ns: int) -> ImuSamples:
        """The samples that span this time, with one at or beyond each end. Those before it are forgotten."""
        stamps_ns = self._stamps_ns
        self._forget(max(bisect_right(stamps_ns, start_ns) - 1, bisect_left(stamps_ns, start_ns - REACH_NS)))
        count = min(bisect_left(stamps_ns, end_ns) + 1, bisect_right(stamps_ns, end_ns + REACH_NS))
        return self._samples(slice(count))

    def since(self, stamp_ns: int) -> ImuSamples:
        """The samples after this stamp that are not yet forgotten."""
        return self._samples(slice(bisect_right(self._stamps_ns, stamp_ns), None))

    def _samples(self, which: slice) -> ImuSamples:
        table = np.array(self._readings[which], np.float64).reshape(-1, 8)
        turn = self.R_given_imu.T
        columns = table[:, 0:3] @ turn, table[:, 3:6] @ turn, table[:, 6].copy(), table[:, 7].copy()
        return ImuSamples(np.array(self._stamps_ns[which], np.int64), *columns)

    def _forget(self, count: int) -> None:
        del self._stamps_ns[:count], self._readings[:count]


def _variance(covariance: list[float]) -> float:
    """The mean of the diagonal, or 0 for unknown, which some drivers mark by a huge number."""
    variance = (covariance[0] + covariance[4] + covariance[8]) / 3
    return variance if 0 < variance < MOST_RAD_S**2 else 0.0
