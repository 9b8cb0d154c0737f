"""Colour the points of the tiles as they are drawn. The colours then go wherever a tile goes."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats, Floats32, Ints
from lingbot_map.geometry.se3 import transform
from lingbot_map.records.colour import packed
from lingbot_map.records.mapping import SLICE_M, TILE_CELLS, MapUpdate
from lingbot_map.records.tracking import Registered
from lingbot_map.records.vision import Picture, Shot
from lingbot_map.vision.canvas import GROUND, Canvas, Cover, block, canvas_of, sample

KEPT = 40  # pictures: the LiDAR fills a wall in as it passes, long after a camera that looks ahead has seen it
FRESH_M, FRESH_RAD, FRESH_NS = 0.4, 0.2, 4_000_000_000  # moving, turning and waiting each make a picture new
MAPPED, PASSING = Cover(0.07, 0.008), Cover(0.2, 0.02)  # what passes by is known from one sweep, and moves meanwhile
GROUND_M = 0.2  # above a tile's
NEAR_MAP_M = 0.25  # a return in a cube of this size that holds no point of the map is of something that passes by
FORGOTTEN = 3.0  # times the distance of the farthest tile that is drawn


class Coat(NamedTuple):
    """The colours of a tile so far."""

    submap_ns: int
    pictures: int  # how many there had been
    voxels: Ints  # (N,) rising
    sums: Floats32  # (N, 4) as `sample` makes them

    def of(self, voxels: Ints) -> tuple[Floats32, Ints]:
        """Their sums, and the number of pictures that each has met. Both are 0 for a new one."""
        at = np.minimum(self.voxels.searchsorted(voxels), len(self.voxels) - 1)
        is_known = self.voxels[at] == voxels
        return self.sums[at] * is_known[:, None], self.pictures * is_known


class Painter:
    """Each voxel meets each picture once: a new picture meets all voxels, and a new voxel all pictures kept."""

    def __init__(self) -> None:
        self._canvases: deque[Canvas] = deque(maxlen=KEPT)
        self._sweeps: deque[Floats32] = deque(maxlen=KEPT)  # one for each canvas that has not met the map yet
        self._coats: dict[tuple[int, int], Coat] = {}
        self._pictures = self._stamp_ns = 0
        self._T_odom_camera: Floats = np.eye(4)

    def add(self, registered: Registered) -> None:
        for shot in registered.shots:
            change, stamp_ns = shot.T_odom_camera - self._T_odom_camera, registered.estimate.stamp_ns
            novelty = np.linalg.norm(change[:3, 3]) / FRESH_M + np.abs(change[:3, :3]).max() / FRESH_RAD
            if self._pictures and novelty + abs(stamp_ns - self._stamp_ns) / FRESH_NS < 1:
                continue
            self._T_odom_camera, self._stamp_ns, self._pictures = shot.T_odom_camera, stamp_ns, self._pictures + 1
            T_odom_lidar, points = registered.estimate.T_odom_base @ registered.T_base_lidar, registered.sweep.points
            points, ahead_lidar = points[::2], shot.T_odom_camera[:3, 2] @ T_odom_lidar[:3, :3]
            points = points[points @ ahead_lidar > 0]
            self._sweeps.append(transform(T_odom_lidar, points).astype(np.float32))
            self._canvases.append(canvas_of(shot))

    def painted(self, update: MapUpdate) -> MapUpdate:
        """With a fifth column in its points, once there has been a picture."""
        if not self._pictures or not len(update.points):
            return update
        points = update.points.copy()
        points[:, GROUND] = points[:, 2] < np.repeat(update.ground_m + GROUND_M, update.point_counts)
        self._block_passers_by(points)
        voxels = _keys(points[:, :3] / (2 * update.cell_m, 2 * update.cell_m, SLICE_M) + (0.0, 0.0, 0.5))
        ends, sums, met = update.point_counts.cumsum(), np.zeros_like(points), np.zeros(len(points), np.int64)
        rows = map(slice, (ends - update.point_counts).tolist(), ends.tolist())
        tiles = list(zip(map(tuple, update.places.tolist()), update.submaps_ns.tolist(), rows, strict=True))
        for place, submap_ns, own in tiles:
            if (coat := self._coats.get(place)) and coat.submap_ns == submap_ns and len(coat.voxels):
                sums[own], met[own] = coat.of(voxels[own])
        self._apply(points, met, sums)
        for place, submap_ns, own in tiles:
            order = voxels[own].argsort()
            self._coats[place] = Coat(submap_ns, self._pictures, voxels[own][order], sums[own][order])
        self._forget_far(update)
        with np.errstate(invalid="ignore"):
            return replace(update, points=np.column_stack([update.points, packed(sums[:, :3] / sums[:, 3:])]))

    def _block_passers_by(self, points: Floats32) -> None:
        mapped = np.sort(_keys(points[:, :3] / NEAR_MAP_M))
        for canvas, sweep in zip(reversed(self._canvases), reversed(self._sweeps), strict=False):
            keys = _keys(sweep / NEAR_MAP_M)
            passing = sweep[mapped.take(mapped.searchsorted(keys), mode="clip") != keys]
            block(canvas, np.pad(passing, ((0, 0), (0, 1))), PASSING)
        self._sweeps.clear()

    def _apply(self, points: Floats32, met: Ints, sums: Floats32) -> None:
        """`met` is the number of pictures that each point is done with."""
        order = met.argsort(kind="stable")
        points, met, gained = points[order], met[order], np.zeros_like(sums)
        for number, canvas in enumerate(self._canvases, self._pictures - len(self._canvases)):
            due = met.searchsorted(number, "right")
            block(canvas, points[:due], MAPPED)
            sample(canvas, points[:due], MAPPED, gained[:due])
        sums[order] += gained

    def _forget_far(self, update: MapUpdate) -> None:
        middle = update.places.mean(axis=0)
        reach = FORGOTTEN * max(np.abs(update.places - middle).max(), 20.0 / (TILE_CELLS * update.cell_m))
        x, y = middle.tolist()
        self._coats = {at: coat for at, coat in self._coats.items() if max(abs(at[0] - x), abs(at[1] - y)) < reach}


def _keys(points: np.ndarray) -> Ints:
    """Of the unit cubes that hold the points."""
    x, y, z = np.floor(points).astype(np.int64).T
    return (x << 42) + (y << 21) + z


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    canvas = canvas_of(Shot(Picture(np.zeros((4, 4, 3), np.uint8), 4.0, (2.0, 2.0)), np.eye(4)))
    points = np.zeros((1, 4), np.float32)
    block(canvas, points, MAPPED)
    sample(canvas, points, MAPPED, points.copy())
