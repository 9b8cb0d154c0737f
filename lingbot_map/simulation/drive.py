"""A whole simulated drive: its messages, its captures and the truth."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lingbot_map.arrays import Floats
from lingbot_map.geometry.se3 import pose, pose_from_quat
from lingbot_map.records.sensing import Capture
from lingbot_map.sensors.adapter import Adapter
from lingbot_map.settings import AdapterSettings
from lingbot_map.simulation.devices import LAST_PACKET_NS, SWEEP_NS, Imu, Vlp16
from lingbot_map.simulation.messages import Recorded, cloud_message, imu_message, static_transforms_message
from lingbot_map.simulation.routes import Loop, Route
from lingbot_map.simulation.world import HALL, Box

START_NS = 1_700_000_000_000_000_000


@dataclass(frozen=True)
class Drive:
    """By default, one lap of a hall from rest. The same drive always gives the same data."""

    duration_s: float = 25.0
    world: Sequence[Box] = HALL
    route: Route = field(default_factory=Loop)
    T_base_lidar: Floats = field(default_factory=lambda: pose(np.eye(3), (0.2, 0.0, 0.6)))
    T_base_imu: Floats = field(default_factory=lambda: pose_from_quat((0.0, 0.0, 1.0, 1.0), (-0.1, 0.05, 0.3)))
    lidar: Vlp16 = field(default_factory=Vlp16)
    imu: Imu | None = field(default_factory=Imu)
    seed: int = 0

    @property
    def sweep_count(self) -> int:
        return round(self.duration_s * 1e9) // SWEEP_NS

    def T_world_base(self, stamps_ns: ArrayLike) -> Floats:
        """The true pose at one stamp, or at each of several."""
        times_s = (np.asarray(stamps_ns) - START_NS) * 1e-9
        return self.route(np.atleast_1d(times_s)).reshape(*np.shape(times_s), 4, 4)

    def messages(self) -> Iterator[Recorded]:
        """All that the robot publishes, in order of arrival."""
        mounts = static_transforms_message("base_link", {"velodyne": self.T_base_lidar, "imu_link": self.T_base_imu})
        yield Recorded("/tf_static", START_NS, mounts)
        yield from heapq.merge(self._clouds(), self._imu_messages(), key=lambda each: each.arrival_ns)

    def captures(self) -> Iterator[Capture]:
        """What the adapter makes of the messages."""
        adapter = Adapter(AdapterSettings(), expects_imu=self.imu is not None)
        return adapter.captures((each.msgtype, each.message) for each in self.messages())

    def _boxes(self, stamp_ns: int) -> Floats:
        """The world at this time."""
        return np.array(self.world, np.float64).reshape(-1, 6)

    def _sweeps(self) -> Iterator[NDArray[np.void]]:
        route, rng = self._route_of(self.T_base_lidar), np.random.default_rng([self.seed, 0])
        for offset_ns in range(0, self.sweep_count * SWEEP_NS, SWEEP_NS):
            yield self.lidar.sweep(self._boxes(START_NS + offset_ns + SWEEP_NS // 2), route, offset_ns * 1e-9, rng)

    def _clouds(self) -> Iterator[Recorded]:
        for number, points in enumerate(self._sweeps()):
            start_ns = START_NS + number * SWEEP_NS
            cloud = cloud_message(points, start_ns + LAST_PACKET_NS, "velodyne")
            yield Recorded("/velodyne_points", start_ns + SWEEP_NS, cloud)

    def _imu_messages(self) -> Iterator[Recorded]:
        if self.imu is None:
            return
        times_s = np.arange(np.ceil(self.duration_s * self.imu.rate_hz) + 1) / self.imu.rate_hz
        readings = self.imu.readings(self._route_of(self.T_base_imu), times_s, np.random.default_rng([self.seed, 1]))
        variances = self.imu.gyro_noise_rad_s**2, self.imu.accel_noise_m_s2**2
        for time_s, gyro, accel in zip(times_s.tolist(), *readings, strict=True):
            stamp_ns = START_NS + round(time_s * 1e9)
            yield Recorded("/imu/data", stamp_ns, imu_message(gyro, accel, variances, stamp_ns, "imu_link"))

    def _route_of(self, T_base_sensor: Floats) -> Route:
        return lambda times_s: self.route(times_s) @ T_base_sensor
