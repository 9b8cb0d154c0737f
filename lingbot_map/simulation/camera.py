"""A rendered camera, and a tunnel in which only a camera can tell how far the robot has come."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from scipy.ndimage import map_coordinates

from lingbot_map.arrays import Floats
from lingbot_map.geometry.se3 import pose
from lingbot_map.records.vision import Pixels
from lingbot_map.sensors.messages import CAMERA_INFO, IMAGE, Message
from lingbot_map.simulation.drive import START_NS, Drive
from lingbot_map.simulation.messages import Recorded, header_message, new_message, static_transforms_message
from lingbot_map.simulation.routes import poses
from lingbot_map.simulation.world import Box, cast_beams, room

TUNNEL = tuple(room(-300.0, -2.5, 600.0, 2.5, 3.5))
R_BASE_OPTICAL = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])
GRAINS_M = (0.06, 0.17, 0.5)  # of the texture
HUES = np.array([[200, 90, 70], [80, 170, 90], [80, 110, 210], [200, 180, 70], [170, 90, 190], [70, 180, 190]])
SKY = (235, 240, 255)
FRAME = "camera_optical"


@dataclass(frozen=True)
class Straight:
    """Along x, swaying a little, at a pace that rises from its first value and then varies."""

    speed_m_s: float = 2.0
    rest_s: float | None = 1.0  # standing at the start; None starts at full speed

    def __call__(self, times_s: Floats) -> Floats:
        moving_s = times_s if self.rest_s is None else np.maximum(times_s - self.rest_s, 0.0)
        x = self.speed_m_s * (moving_s if self.rest_s is None else moving_s - np.tanh(moving_s))
        x = x + 0.3 * np.sin(x / 4) ** 2
        angles = np.column_stack([0.01 * np.sin(3.1 * x), 0.01 * np.sin(2.3 * x), 0.06 * np.sin(0.3 * x)])
        return poses(np.column_stack([x, 0.2 - 0.2 * np.cos(0.3 * x), np.zeros_like(x)]), angles)


@dataclass(frozen=True)
class Pinhole:
    width: int = 640
    height: int = 480
    focal: float = 0.7  # in widths
    noise: float = 2.0  # grey levels

    @property
    def K(self) -> Floats:
        focal_px = self.focal * self.width
        return np.array([[focal_px, 0, (self.width - 1) / 2], [0, focal_px, (self.height - 1) / 2], [0, 0, 1]])

    @cached_property
    def _rays(self) -> Floats:
        rows, columns = np.mgrid[: self.height, : self.width].reshape(2, -1)
        rays = np.column_stack([columns, rows, np.ones_like(rows)]) @ np.linalg.inv(self.K).T
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)

    def image(self, boxes: Floats, T_world_camera: Floats, rng: np.random.Generator) -> Pixels:
        """Box i has hue i, under a grain that moves with the box and fades where pixels are too coarse for it."""
        rays, origin = self._rays @ T_world_camera[:3, :3].T, T_world_camera[:3, 3]
        each = np.array([cast_beams(box[None], origin[None].copy(), rays[None])[0] for box in boxes])
        met, is_sky, ranges_m = each.argmin(axis=0), np.isinf(each).all(axis=0), np.minimum(each.min(axis=0), 1e3)
        points = origin + rays * ranges_m[:, None] - boxes[met, :3]
        grid = np.log(ranges_m).reshape(self.height, self.width)
        pixel_m = ranges_m * (1 / self.K[0, 0] + np.hypot(*np.gradient(grid)).ravel())
        shade = np.ones(len(rays))
        for grain_m in GRAINS_M:
            clear = np.flatnonzero(pixel_m < grain_m)
            grain = map_coordinates(_lattice(), points[clear].T / grain_m % 64, order=1)
            shade[clear] += 0.35 * grain * (1 - pixel_m[clear] / grain_m)
        rgb = np.where(is_sky[:, None], SKY, HUES[met % len(HUES)] * shade[:, None])
        rgb += self.noise * rng.standard_normal((len(rgb), 1))
        return rgb.clip(1, 255).astype(np.uint8).reshape(self.height, self.width, 3)

    def info(self, stamp_ns: int) -> Message:
        whole = new_message("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
        matrices = self.K.ravel(), np.eye(3).ravel(), np.column_stack([self.K, np.zeros(3)]).ravel()
        size = self.height, self.width
        return new_message(
            CAMERA_INFO, header_message(stamp_ns, FRAME), *size, "plumb_bob", np.zeros(5), *matrices, 0, 0, whole
        )


@dataclass(frozen=True)
class FilmedDrive(Drive):
    camera: Pinhole = field(default_factory=Pinhole)
    T_base_camera: Floats = field(default_factory=lambda: pose(R_BASE_OPTICAL, (0.3, 0.05, 0.8)))
    image_hz: float = 10.0
    van: Box | None = None  # where it starts. It keeps its distance along x from the robot
    van_from_s: float = 0.0  # when it turns up

    def messages(self) -> Iterator[Recorded]:
        yield Recorded("/tf_static", START_NS, static_transforms_message("base_link", {FRAME: self.T_base_camera}))
        yield from heapq.merge(super().messages(), self._images(), key=lambda each: each.arrival_ns)

    def _boxes(self, stamp_ns: int) -> Floats:
        shift = np.tile([self.T_world_base(stamp_ns)[0, 3], 0, 0], 2)
        is_there = stamp_ns - START_NS >= self.van_from_s * 1e9
        vans = [np.add(self.van, shift)] if self.van and is_there else []
        return np.array([*self.world, *vans], np.float64)

    def _images(self) -> Iterator[Recorded]:
        rng = np.random.default_rng([self.seed, 2])
        for time_s in np.arange(0.037, self.duration_s, 1 / self.image_hz).tolist():
            stamp_ns = START_NS + round(time_s * 1e9)
            rgb = self.camera.image(self._boxes(stamp_ns), self.T_world_base(stamp_ns) @ self.T_base_camera, rng)
            yield Recorded("/camera/camera_info", stamp_ns, self.camera.info(stamp_ns))
            yield Recorded("/camera/image_raw", stamp_ns, image_message(rgb, stamp_ns))


def image_message(pixels: np.ndarray, stamp_ns: int, encoding: str = "rgb8") -> Message:
    data, (height, width) = np.frombuffer(pixels.tobytes(), np.uint8), pixels.shape[:2]
    return new_message(IMAGE, header_message(stamp_ns, FRAME), height, width, encoding, 0, len(data) // height, data)


@cache
def _lattice() -> Floats:
    """Random values that repeat after 64 steps."""
    return np.pad(np.random.default_rng(0).uniform(-1.0, 1.0, (64, 64, 64)), (0, 1), "wrap")
