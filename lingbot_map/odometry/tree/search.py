"""Nearest neighbours."""

import numpy as np

from lingbot_map.arrays import Floats32, Ints32
from lingbot_map.geometry.vectors import Vector, vector
from lingbot_map.jit import lean_kernel, step
from lingbot_map.odometry.tree.storage import LEAF, NONE, ROOT, SLOTS, Tree

SLOT_BITS = SLOTS - 1


@step
def nearest(tree: Tree, query: Vector, radius_m: float, ids: Ints32, keys: Ints32) -> int:
    """Fill `ids` with the nearest points within the radius, nearest first, and return how many there are.

    `keys` is scratch of the same length. Distances count as equal when they agree to five digits.
    """
    point = np.float32(query[0]), np.float32(query[1]), np.float32(query[2])
    stack, bounds, slot_keys = tree.work[0], tree.work[1], tree.work[2]
    limit, found, size = _key(np.float32(radius_m * radius_m)), 0, 1
    stack[0], bounds[0] = ROOT, 0
    while size:
        size -= 1
        if bounds[size] >= limit:
            continue
        node = tree.nodes[stack[size]]
        while node["axis"] != LEAF and node["live"]:
            beyond = point[node["axis"]] - node["split"]
            near, stack[size] = (node["low"], node["high"]) if beyond < 0 else (node["high"], node["low"])
            bounds[size] = _key(beyond * beyond)
            size += bounds[size] < limit
            node = tree.nodes[near]
        if node["live"] == 0:
            continue
        key = _scan(tree.xyz[node["low"]], point, slot_keys)
        while key < limit:
            found = min(found + 1, len(ids))
            _enter(ids[:found], keys, tree.ids[node["low"], key & SLOT_BITS], key)
            if found == len(ids):
                limit = keys[found - 1]
            key = _least_above(slot_keys, key) if key < limit else limit
    return found


@step
def _key(distance2: np.float32) -> np.int32:
    """Positive floats sort as their bits do, and integer minima vectorise."""
    return np.float32(distance2).view(np.int32)


@step
def _scan(xyz: Floats32, point: tuple[np.float32, np.float32, np.float32], slot_keys: Ints32) -> np.int32:
    """Key each slot by its distance, with the slot's number in the lowest bits, and return the least key."""
    least = np.int32(0x7FFFFFFF)
    for slot in range(xyz.shape[1]):
        x, y, z = xyz[0, slot] - point[0], xyz[1, slot] - point[1], xyz[2, slot] - point[2]
        key = np.int32(_key(x * x + y * y + z * z) & ~SLOT_BITS | slot)
        slot_keys[slot], least = key, min(least, key)
    return least


@step
def _least_above(slot_keys: Ints32, floor: np.int32) -> np.int32:
    least = np.int32(0x7FFFFFFF)
    for slot in range(SLOTS):
        least = min(least, slot_keys[slot] if slot_keys[slot] > floor else np.int32(0x7FFFFFFF))
    return least


@step
def _enter(ids: Ints32, keys: Ints32, point_id: int, key: np.int32) -> None:
    """Sort an entry into the list, in place of its last."""
    place = len(ids) - 1
    while place and keys[place - 1] > key:
        ids[place], keys[place], place = ids[place - 1], keys[place - 1], place - 1
    ids[place], keys[place] = point_id, key


@lean_kernel
def nearest_to_each(tree: Tree, queries: Floats32, radius_m: float, ids: Ints32, keys: Ints32) -> None:
    for i in range(len(queries)):
        for missing in range(nearest(tree, vector(queries[i]), radius_m, ids[i], keys), ids.shape[1]):
            ids[i, missing] = NONE
