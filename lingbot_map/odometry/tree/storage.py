"""The tree's arrays, and the pools that hand out their rows."""

from collections.abc import Callable
from math import floor
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats32, Ints32
from lingbot_map.geometry.vectors import Vector
from lingbot_map.jit import step

SLOTS = 32  # points in a leaf: a scan of it is a few vector instructions
ROOT, NONE = 0, -1
LEAF = -1  # in place of a split's axis
FAR = 1e18  # where an empty slot lies, so that searches need no test for it
NOWHERE = Vector(FAR, FAR, FAR)
NODES, BUCKETS, IDS = range(3)  # the pools

wide = cast(Callable[[Any], int], np.int64)  # a step is compiled again for each width of integer that it is given

NODE = np.dtype(
    [
        ("axis", np.int16),
        ("touched", np.int16),  # changed since its balance was last looked at
        ("split", np.float32),  # the low child holds what is below it
        ("low", np.int32),  # a leaf keeps its bucket here
        ("high", np.int32),
        ("parent", np.int32),
        ("live", np.int32),  # points below; 0 deletes the whole subtree, whatever its own nodes say
        ("leaves", np.int32),
        ("changes", np.int32),  # insertions and deletions below since it was built, up to `live`
    ]
)


class Tree(NamedTuple):
    nodes: NDArray[Any]  # of NODE
    xyz: Floats32  # (buckets, 3, SLOTS)
    ids: Ints32  # (buckets, SLOTS), NONE in an empty slot
    pools: Ints32  # (3, 2 + rows) for each pool: rows ever used, rows given back, then a stack of those
    work: Ints32  # (4, rows) scratch for walks
    loose: Floats32  # (rows, 3) scratch: points on their way into new leaves, whose ids are in work[3]
    voxel_m: float  # a power of two, so that voxel borders are exact


def empty_tree(buckets: int, voxel_m: float) -> Tree:
    """Room for this many leaves. Rows cost memory only once they are used."""
    rows = buckets * SLOTS
    tree = Tree(
        nodes=np.empty(3 * buckets, NODE),
        xyz=np.empty((buckets, 3, SLOTS), np.float32),
        ids=np.empty((buckets, SLOTS), np.int32),
        pools=np.empty((3, 2 + rows), np.int32),
        work=np.empty((4, rows), np.int32),
        loose=np.empty((rows, 3), np.float32),
        voxel_m=voxel_m,
    )
    clear(tree)
    return tree


def clear(tree: Tree) -> None:
    tree.nodes[ROOT] = LEAF, 0, 0.0, 0, NONE, NONE, 0, 1, 0
    tree.xyz[0], tree.ids[0] = FAR, NONE
    tree.pools[:, :2] = 0
    tree.pools[[NODES, BUCKETS], 0] = 1


def doubled(tree: Tree) -> Tree:
    larger = empty_tree(2 * len(tree.ids), tree.voxel_m)
    for new, old in zip(larger[:4], tree[:4], strict=True):
        new[tuple(map(slice, old.shape))] = old
    return larger


@step
def take(pools: Ints32, pool: int) -> int:
    if pools[pool, 1] == 0:
        pools[pool, 0] += 1
        return pools[pool, 0] - 1
    pools[pool, 1] -= 1
    return pools[pool, 2 + pools[pool, 1]] + 0


@step
def give_back(pools: Ints32, pool: int, row: int) -> None:
    pools[pool, 2 + pools[pool, 1]] = row
    pools[pool, 1] += 1


@step
def voxel_corner(point: Vector, voxel_m: float) -> Vector:
    return Vector(
        floor(point.x / voxel_m) * voxel_m, floor(point.y / voxel_m) * voxel_m, floor(point.z / voxel_m) * voxel_m
    )


@step
def slot_point(xyz: Floats32, bucket: int, slot: int) -> Vector:
    return Vector(1.0 * xyz[bucket, 0, slot], 1.0 * xyz[bucket, 1, slot], 1.0 * xyz[bucket, 2, slot])


@step
def set_slot(xyz: Floats32, bucket: int, slot: int, point: Vector) -> None:
    xyz[bucket, 0, slot], xyz[bucket, 1, slot], xyz[bucket, 2, slot] = point


@step
def report_change(nodes: NDArray[Any], index: int, points: int, leaves: int) -> None:
    """Tell a node and its ancestors of points and leaves gained below them."""
    while index != NONE:
        node = nodes[index]
        node["live"] += points
        node["leaves"] += leaves
        node["changes"], node["touched"] = min(node["changes"] + abs(points), node["live"]), 1
        index = node["parent"]
