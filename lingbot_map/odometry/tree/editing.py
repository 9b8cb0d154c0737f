"""Insert and delete points."""

from lingbot_map.arrays import Bools, Floats, Floats32, Ints32
from lingbot_map.geometry.vectors import Vector, vector
from lingbot_map.jit import lean_kernel, step
from lingbot_map.odometry.tree.balance import rebuild
from lingbot_map.odometry.tree.storage import (
    FAR,
    IDS,
    LEAF,
    NONE,
    NOWHERE,
    ROOT,
    SLOTS,
    Tree,
    give_back,
    report_change,
    set_slot,
    slot_point,
    take,
    voxel_corner,
    wide,
)


@lean_kernel
def insert(tree: Tree, points: Floats32, ids: Ints32, fresh: Bools) -> None:
    """Find the id of each point's voxel. The first point in a voxel is stored, and marked as fresh."""
    for i in range(len(points)):
        point = vector(points[i])
        leaf = _leaf_of(tree, point)
        if tree.nodes[leaf]["live"] == 0 or tree.nodes[leaf]["live"] == SLOTS:
            rebuild(tree, leaf)  # clears out what was deleted, or splits a full leaf
            leaf = _leaf_of(tree, point)
        bucket = wide(tree.nodes[leaf]["low"])
        slot = _slot_in_voxel(tree, bucket, point)
        fresh[i] = slot == NONE
        if fresh[i]:
            slot = 0
            while tree.ids[bucket, slot] != NONE:
                slot += 1
            set_slot(tree.xyz, bucket, slot, point)
            tree.ids[bucket, slot] = take(tree.pools, IDS)
            report_change(tree.nodes, leaf, 1, 0)
        ids[i] = tree.ids[bucket, slot]


@step
def _leaf_of(tree: Tree, point: Vector) -> int:
    """The leaf that covers a point, or the deleted subtree that does."""
    index = wide(ROOT)
    node = tree.nodes[index]
    while node["axis"] != LEAF and node["live"]:
        index = wide(node["low"] if point[node["axis"]] < node["split"] else node["high"])
        node = tree.nodes[index]
    return index


@step
def _slot_in_voxel(tree: Tree, bucket: int, point: Vector) -> int:
    low = voxel_corner(point, tree.voxel_m)
    high, found = low + Vector(1.0, 1.0, 1.0) * tree.voxel_m, NONE
    for slot in range(SLOTS):
        found = max(found, slot if _inside(slot_point(tree.xyz, bucket, slot), low, high) else NONE)
    return found


@step
def _inside(point: Vector, low: Vector, high: Vector) -> bool:
    x, y, z = point
    return (low[0] <= x) & (x < high[0]) & (low[1] <= y) & (y < high[1]) & (low[2] <= z) & (z < high[2])


@lean_kernel
def delete_box(tree: Tree, box: Floats) -> None:
    """Delete the points from box[0] up to, but without, box[1]. A subtree that lies wholly inside is only marked."""
    stack, size = tree.work[0], 1
    sides = tree.work[1]  # for each node, a bit for each face of the box that it is known to be within
    stack[0], sides[ROOT] = ROOT, 0
    for axis in range(3):
        sides[ROOT] |= (box[0, axis] <= -FAR) << axis | (box[1, axis] >= FAR) << 3 + axis
    while size:
        index, size = wide(stack[size - 1]), size - 1
        node = tree.nodes[index]
        if node["live"] == 0:
            continue
        if sides[index] == 0b111111:
            report_change(tree.nodes, index, -wide(node["live"]), 0)
        elif node["axis"] == LEAF:
            report_change(tree.nodes, index, -_empty_slots(tree, wide(node["low"]), box), 0)
        else:
            axis, split = node["axis"], node["split"]
            if box[0, axis] < split:
                sides[node["low"]] = sides[index] | (split <= box[1, axis]) << 3 + axis
                stack[size], size = node["low"], size + 1
            if split < box[1, axis]:
                sides[node["high"]] = sides[index] | (box[0, axis] <= split) << axis
                stack[size], size = node["high"], size + 1


@step
def _empty_slots(tree: Tree, bucket: int, box: Floats) -> int:
    emptied = 0
    for slot in range(SLOTS):
        if tree.ids[bucket, slot] != NONE and _inside(
            slot_point(tree.xyz, bucket, slot), vector(box[0]), vector(box[1])
        ):
            give_back(tree.pools, IDS, wide(tree.ids[bucket, slot]))
            set_slot(tree.xyz, bucket, slot, NOWHERE)
            tree.ids[bucket, slot], emptied = NONE, emptied + 1
    return emptied
