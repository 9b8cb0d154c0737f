"""The map that odometry registers against: a window of voxels that follows the robot."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Floats, Floats32, Ints32
from lingbot_map.geometry.scatter import rotated, scatter
from lingbot_map.geometry.vectors import Vector, matrix, position, set_vector, vector
from lingbot_map.geometry.voxel_keys import scrambled, voxel_key
from lingbot_map.jit import lean_kernel, step
from lingbot_map.odometry.surfaces import NEIGHBOURHOODS, SHAPE, VOXEL, Moments, Surfaces, absorb, refit
from lingbot_map.odometry.tree.kdtree import KdTree
from lingbot_map.odometry.tree.search import nearest
from lingbot_map.odometry.tree.storage import NONE, Tree, wide

VOXEL_M = 0.5
WINDOW_STEP = 0.25  # of its reach
MEMO_ROWS = 1 << 17

Memo = NDArray[np.uint32]  # (MEMO_ROWS, 2): a voxel's hash and 1 + its id. It saves most descents of the tree


class Placed(NamedTuple):
    """A sweep's samples, deskewed, and where the LiDAR is."""

    points: Floats32  # (M, 3) in the LiDAR's frame at the stamp
    times_s: Floats32
    counts: Floats32
    scatter: Floats32
    T_odom_lidar: Floats
    velocity: Floats  # in the odom frame


class LocalMap:
    def __init__(self, window_m: float, lines_only: bool = False) -> None:
        self._window_m, self._window_centre = window_m, np.zeros(3)
        self._tree, self._memo = KdTree(VOXEL_M), np.zeros((MEMO_ROWS, 2), np.uint32)
        rows, scratch = self._tree.id_limit, np.empty((2, max(NEIGHBOURHOODS)), np.int32)
        self.surfaces = Surfaces(np.empty(rows, VOXEL), np.empty(rows, SHAPE), scratch, lines_only)
        self.sweeps = 0

    def __len__(self) -> int:
        return len(self._tree)

    def clear(self) -> None:
        self._tree.clear()
        self._memo.fill(0)
        self.sweeps = 0

    def match(self, placed: Placed, radius_m: float, radius_per_m: float, plenty: int) -> Ints32:
        """The id of each sample's voxel, or of the nearest, or NONE. The radius grows with the sample's range.

        If `plenty` of the samples have a voxel of their own, none is sought for the others.
        """
        ids = np.empty(len(placed.points), np.int32)
        _match(self._tree.arrays, self._memo, self.surfaces, placed, radius_m, radius_per_m, plenty, self.sweeps, ids)
        return ids

    def voxels_near(self, points_odom: Floats32, radius_m: float) -> Ints32:
        """The id of the voxel nearest to each point, or NONE. Unlike matching, this fits no shape anew."""
        return self._tree.nearest(points_odom, 1, radius_m)[:, 0]

    def insert(self, placed: Placed) -> None:
        if not np.isfinite(placed.points.sum() + placed.T_odom_lidar.sum()):
            return  # the tree relies on every point having a voxel
        ids, unknown = np.empty(len(placed.points), np.int32), np.empty_like(placed.points)
        found, fresh = self._tree.insert(unknown[: _recall_all(self._memo, placed, ids, unknown)])
        if (rows := self._tree.id_limit) > len(self.surfaces.voxels):
            voxels, shapes = np.resize(self.surfaces.voxels, rows), np.resize(self.surfaces.shapes, rows)
            self.surfaces = self.surfaces._replace(voxels=voxels, shapes=shapes)
        _absorb_all(self._memo, self.surfaces, placed, ids, found, fresh)
        self._follow(placed.T_odom_lidar[:3, 3])
        self.sweeps += 1

    def _follow(self, centre: Floats) -> None:
        shift = centre - self._window_centre
        if shift @ shift < (WINDOW_STEP * self._window_m) ** 2:
            return
        self._window_centre = centre
        self._memo.fill(0)
        for axis in np.eye(3, dtype=bool):
            self._tree.delete_box(np.full(3, -np.inf), np.where(axis, centre - self._window_m, np.inf))
            self._tree.delete_box(np.where(axis, centre + self._window_m, -np.inf), np.full(3, np.inf))


@step
def in_odom(placed: Placed, i: int) -> Vector:
    return matrix(placed.T_odom_lidar) @ vector(placed.points[i]) + position(placed.T_odom_lidar)


@step
def _hash_of(point: Vector) -> np.uint32:
    """Of the voxel in which the tree, with its 32-bit numbers, has the point."""
    x, y, z = point * (1 / VOXEL_M)
    return scrambled(voxel_key(np.float32(x), np.float32(y), np.float32(z)))


@step
def _recall(memo: Memo, point: Vector) -> int:
    own = _hash_of(point)
    entry = memo[own & MEMO_ROWS - 1]
    return wide(entry[1]) - 1 if entry[0] == own else NONE


@lean_kernel
def _match(
    tree: Tree,
    memo: Memo,
    surfaces: Surfaces,
    placed: Placed,
    radius_m: float,
    radius_per_m: float,
    plenty: int,
    sweep: int,
    ids: Ints32,
) -> None:
    known = 0
    for i in range(len(ids)):  # alone in a loop, these reads overlap their cache misses
        ids[i] = _recall(memo, in_odom(placed, i))
        known += ids[i] != NONE
    for i in range(len(ids) if known < plenty else 0):
        if ids[i] == NONE:
            reach_m = radius_m + radius_per_m * sqrt(vector(placed.points[i]) @ vector(placed.points[i]))
            nearest(tree, in_odom(placed, i), reach_m, ids[i : i + 1], surfaces.neighbours[1])
    for own in ids:
        if own != NONE and sweep >= surfaces.shapes[own]["refit_sweep"]:
            refit(tree, surfaces, wide(own), sweep, position(placed.T_odom_lidar))


@lean_kernel
def _recall_all(memo: Memo, placed: Placed, ids: Ints32, unknown: Floats32) -> int:
    """Fill in the ids that the memo has, list the other samples' positions, and return their number."""
    count = 0
    for i in range(len(ids)):
        point = in_odom(placed, i)
        ids[i] = _recall(memo, point)
        set_vector(unknown[count], point)
        count += ids[i] == NONE
    return count


@lean_kernel
def _absorb_all(memo: Memo, surfaces: Surfaces, placed: Placed, ids: Ints32, found: Ints32, fresh: Bools) -> None:
    """`found` and `fresh` are what the tree said of the samples that have no id yet."""
    R, count = matrix(placed.T_odom_lidar), 0
    for i in range(len(ids)):
        point, own, is_fresh = in_odom(placed, i), wide(ids[i]), False
        if own == NONE:
            own, is_fresh, count = wide(found[count]), fresh[count], count + 1
            entry = memo[_hash_of(point) & MEMO_ROWS - 1]
            entry[0], entry[1] = _hash_of(point), own + 1
        returns = Moments(1.0 * placed.counts[i], point, rotated(R, scatter(placed.scatter[i])))
        absorb(surfaces, own, returns, point - position(placed.T_odom_lidar), is_fresh)
