"""A simulated robot with a 2D laser and wheel odometry, and the floor that it drives round."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from lingbot_map.arrays import Floats
from lingbot_map.geometry.level import level_pose, steps_between, yawed
from lingbot_map.geometry.se3 import pose
from lingbot_map.simulation.drive import START_NS
from lingbot_map.simulation.laser_messages import odometry_message, scan_message
from lingbot_map.simulation.messages import Recorded, static_transforms_message
from lingbot_map.simulation.routes import Route
from lingbot_map.simulation.world import Box, block, cast_beams, room

SCAN_NS, ODOMETRY_NS = 100_000_000, 20_000_000


def _floor() -> list[Box]:
    """60 x 40 m: a corridor round a core, with bays of uneven widths along the outer wall, and boxes in some."""
    rng, boxes = np.random.default_rng(0), [*room(-29.83, -19.83, 29.83, 19.83)[2:], block(0.0, 0.0, 46.03, 26.03, 3.0)]
    for side in (-1, 1):
        boxes += [block(x, side * y, length, width, 3.0) for x, y, length, width in _bays(24.0, 18.4, rng)]
        boxes += [block(side * y, x, width, length, 3.0) for x, y, length, width in _bays(14.0, 28.4, rng)]
    return boxes


def _bays(half_m: float, y_m: float, rng: np.random.Generator) -> Iterator[tuple[float, float, float, float]]:
    """The middles and sizes of the partitions and boxes along one wall."""
    x_m = -half_m
    while x_m < half_m:
        yield x_m, y_m, 0.15, 3.0
        width_m = rng.uniform(3.0, 7.0)
        if rng.random() < 0.6:
            yield x_m + width_m / 2, y_m + rng.uniform(-0.5, 0.5), rng.uniform(0.4, 1.2), rng.uniform(0.4, 1.2)
        x_m += width_m


@dataclass(frozen=True)
class Ring:
    """A rectangle with round corners about the origin, anticlockwise from the middle of its lowest side."""

    half_sides_m: tuple[float, float] = (25.0, 15.0)
    radius_m: float = 1.5
    speed_m_s: float = 0.8
    start_m: float = 0.0

    def __call__(self, times_s: Floats) -> Floats:
        radius_m = self.radius_m
        a, b = np.subtract(self.half_sides_m, radius_m)
        bend_m = np.pi / 2 * radius_m
        ends_m = np.cumsum([0.0, a, bend_m, 2 * b, bend_m, 2 * a, bend_m, 2 * b, bend_m, a])
        along_m = (self.start_m + self.speed_m_s * (times_s - np.tanh(times_s))) % ends_m[-1]  # from rest
        yaw = np.interp(along_m, ends_m, np.pi / 2 * (np.arange(10) // 2))
        x = np.interp(along_m, ends_m, [0, a, a, a, a, -a, -a, -a, -a, 0]) + radius_m * np.sin(yaw)
        y = np.interp(along_m, ends_m, [-b, -b, -b, b, b, b, b, -b, -b, -b]) - radius_m * np.cos(yaw)
        return level_pose(np.column_stack([x, y, np.zeros_like(x), yaw]))


@dataclass(frozen=True)
class LaserDrive:
    """By default, a lap and a half of the floor. The same drive always gives the same data."""

    duration_s: float = 300.0
    world: Sequence[Box] = field(default_factory=_floor)
    route: Route = field(default_factory=Ring)
    T_base_laser: Floats = field(default_factory=lambda: pose(np.eye(3), (0.2, 0.0, 0.3)))
    rays: int = 360  # over a whole turn, which takes the whole period
    range_m: float = 12.0
    noise_m: float = 0.01
    wheel_scale: float = 1.02
    wheel_veer_rad_m: float = 0.005
    seed: int = 0

    @property
    def scan_count(self) -> int:
        return round(self.duration_s * 1e9) // SCAN_NS

    def T_world_base(self, stamps_ns: ArrayLike) -> Floats:
        return self.route((np.atleast_1d(stamps_ns) - START_NS) * 1e-9)

    def messages(self) -> Iterator[Recorded]:
        """All that the robot publishes, in order of arrival."""
        yield Recorded("/tf_static", START_NS, static_transforms_message("base_link", {"laser": self.T_base_laser}))
        yield from heapq.merge(self._odometry(), self._scans(), key=lambda each: each.arrival_ns)

    def _scans(self) -> Iterator[Recorded]:
        boxes, rng = np.array(self.world, np.float64).reshape(-1, 6), np.random.default_rng([self.seed, 0])
        shares = np.arange(self.rays) / self.rays
        rays_base = (
            -np.column_stack([np.cos(2 * np.pi * shares), np.sin(2 * np.pi * shares)]) @ self.T_base_laser[:3, :2].T
        )
        for stamp_ns in range(START_NS, START_NS + self.scan_count * SCAN_NS, SCAN_NS):
            T = self.T_world_base(stamp_ns + (shares * SCAN_NS).astype(np.int64))
            origins, directions = T[:, :3] @ self.T_base_laser[:, 3], np.einsum("nij,nj->ni", T[:, :3, :3], rays_base)
            ranges_m = cast_beams(boxes, origins, directions[:, None] + 1e-12)[:, 0]
            ranges_m = np.where(ranges_m < self.range_m, ranges_m + rng.normal(0.0, self.noise_m, self.rays), np.inf)
            yield Recorded("/scan", stamp_ns + SCAN_NS, scan_message(ranges_m, self.range_m, stamp_ns, SCAN_NS * 1e-9))

    def _odometry(self) -> Iterator[Recorded]:
        stamps_ns = np.arange(START_NS, START_NS + self.scan_count * SCAN_NS + 1, ODOMETRY_NS)
        T, rng = self.T_world_base(stamps_ns), np.random.default_rng([self.seed, 1])
        truth = np.column_stack([T[:, :3, 3], np.arctan2(T[:, 1, 0], T[:, 0, 0])])
        steps = steps_between(np.vstack([truth[:1], truth[:-1]]), truth)
        steps *= self.wheel_scale * rng.normal(1.0, 0.02, steps.shape)
        yaws = np.cumsum(steps[:, 3] + self.wheel_veer_rad_m * steps[:, 0])
        xyz = np.cumsum(yawed(steps[:, :3], yaws - steps[:, 3]), axis=0)
        for stamp_ns, (x, y, _), yaw in zip(stamps_ns.tolist(), xyz.tolist(), yaws.tolist(), strict=True):
            yield Recorded("/odom", stamp_ns, odometry_message(x, y, yaw, stamp_ns))
