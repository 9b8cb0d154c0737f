"""The map that odometry registers against: a window of voxels that follows the robot."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Bools, Floats, Floats32, Ints32
from lingbot_map.geometry.vectors import dot, minus, plus, rotated_symmetric, row, symmetric, vector
from lingbot_map.jit import kernel
from lingbot_map.odometry.surfaces import NEIGHBOURHOODS, PLANE, VOXEL, Surfaces, merged, moments_of, refit
from lingbot_map.odometry.tree.editing import move
from lingbot_map.odometry.tree.kdtree import KdTree
from lingbot_map.odometry.tree.search import nearest
from lingbot_map.odometry.tree.storage import NONE, Tree

VOXEL_M = 0.5
WINDOW_STEP_M = 2.0
SETTLED_M = 0.01  # the tree is not told of a smaller shift of a voxel's mean


class Placed(NamedTuple):
    """A sweep's samples in the odom frame."""

    origin: Floats  # the LiDAR's position at the stamp
    offsets: Floats32  # (M, 3) from there, so that float32 serves however far the robot goes
    times_s: Floats32
    counts: Floats32
    scatter: Floats32  # still in the LiDAR's frame
    R_odom_lidar: Floats
    velocity: Floats


class LocalMap:
    def __init__(self, window_m: float) -> None:
        self._window_m, self._window_centre = window_m, np.full(3, np.inf)
        self._tree = KdTree(VOXEL_M)
        rows, scratch = self._tree.id_limit, np.empty((2, max(NEIGHBOURHOODS)), np.int32)
        self.surfaces = Surfaces(np.empty(rows, VOXEL), np.empty(rows, PLANE), scratch)
        self.sweeps = 0

    def __len__(self) -> int:
        return len(self._tree)

    def match(self, placed: Placed, radius_m: float, radius_per_m: float) -> Ints32:
        """The plane of the voxel nearest to each sample, or NONE. The radius grows with the sample's range."""
        ids = np.empty(len(placed.offsets), np.int32)
        _match(self._tree.arrays, self.surfaces, placed, radius_m, radius_per_m, self.sweeps, ids)
        return ids

    def insert(self, placed: Placed) -> None:
        ids, fresh = self._tree.insert(placed.offsets + placed.origin.astype(np.float32))
        if (rows := self._tree.id_limit) > len(self.surfaces.voxels):
            voxels, planes = np.resize(self.surfaces.voxels, rows), np.resize(self.surfaces.planes, rows)
            self.surfaces = self.surfaces._replace(voxels=voxels, planes=planes)
        _absorb(self._tree.arrays, self.surfaces, placed, ids, fresh)
        self._follow(placed.origin)
        self.sweeps += 1

    def _follow(self, position: Floats) -> None:
        if np.abs(position - self._window_centre).max() < WINDOW_STEP_M:
            return
        self._window_centre = position
        for axis in np.eye(3, dtype=bool):
            self._tree.delete_box(np.full(3, -np.inf), np.where(axis, position - self._window_m, np.inf))
            self._tree.delete_box(np.where(axis, position + self._window_m, -np.inf), np.full(3, np.inf))


@kernel
def _match(
    tree: Tree, surfaces: Surfaces, placed: Placed, radius_m: float, radius_per_m: float, sweep: int, ids: Ints32
) -> None:
    for i in range(len(ids)):
        offset = row(placed.offsets, i)
        point, radius = plus(vector(placed.origin), offset, 1.0), radius_m + radius_per_m * sqrt(dot(offset, offset))
        if not nearest(tree, point, radius, ids[i : i + 1], surfaces.neighbours[1]):
            ids[i] = NONE
            continue
        plane = surfaces.planes[ids[i]]
        if sweep >= plane["refit_sweep"] or surfaces.voxels[ids[i]]["count"] >= plane["refit_count"]:
            refit(tree, surfaces, np.int64(ids[i]), sweep)
        if plane["thickness2"] == 0:
            ids[i] = NONE


@kernel
def _absorb(tree: Tree, surfaces: Surfaces, placed: Placed, ids: Ints32, fresh: Bools) -> None:
    """Add each sample's returns to its voxel's moments. The voxel's point in the tree follows their mean."""
    for i in range(len(ids)):
        voxel, point = surfaces.voxels[ids[i]], plus(vector(placed.origin), row(placed.offsets, i), 1.0)
        moments = 1.0 * placed.counts[i], point, rotated_symmetric(placed.R_odom_lidar, symmetric(placed.scatter[i]))
        if fresh[i]:
            surfaces.planes[ids[i]]["refit_sweep"] = 0
        else:
            moments = merged(moments_of(voxel), moments)
            shift = minus(moments[1], vector(voxel["mean"]))
            if dot(shift, shift) > SETTLED_M**2:
                move(tree, moments[1])
        voxel["count"] = moments[0]
        for k in range(3):
            voxel["mean"][k] = moments[1][k]
        for k in range(6):
            voxel["covariance"][k] = moments[2][k]
