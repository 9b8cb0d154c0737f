"""Keep the tree shallow and its leaves full, a bounded amount of work at a time.

A small subtree that is lopsided or mostly deleted is rebuilt. A large one is only cut in two at its middle, which
touches just the leaves along the cut; its halves are mended in later rounds. So no sweep pays for a whole tree.
"""

from math import floor

from lingbot_map.arrays import Floats32
from lingbot_map.geometry.vectors import ZERO, Vector, set_vector, vector
from lingbot_map.jit import lean_kernel, step
from lingbot_map.odometry.tree.storage import (
    BUCKETS,
    IDS,
    LEAF,
    NODES,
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
    wide,
)

LOPSIDED = 0.8  # share of the points on one side
MOSTLY_EMPTY = 0.25  # share of the slots in use
LARGEST_REBUILD = 2048  # points
PROBES = 64  # points that stand for a large subtree when its middle is sought


@lean_kernel
def rebalance(tree: Tree, budget: int) -> None:
    """Mend the subtrees that changed, from the top down, until about `budget` points have been moved."""
    stack, size = tree.work[0, len(tree.nodes) :], 1  # the steps below use the front of this row
    stack[0] = ROOT
    while size:
        size -= 1
        index = wide(stack[size])
        node = tree.nodes[index]
        node["touched"] = 0
        if node["axis"] == LEAF:
            continue
        low, high = tree.nodes[node["low"]], tree.nodes[node["high"]]
        lopsided = max(low["live"], high["live"]) > LOPSIDED * node["live"]
        hollow = node["live"] < MOSTLY_EMPTY * SLOTS * node["leaves"]
        small = node["live"] <= LARGEST_REBUILD
        # Waiting for changes keeps ties, which no split can part, from being rebuilt over and over.
        if (lopsided or (hollow and small)) and 4 * node["changes"] >= node["live"]:
            if budget <= 0:
                report_change(tree.nodes, index, 0, 0)  # leaves it marked for the next round
            else:
                budget -= rebuild(tree, index) if small else _cut(tree, index)
            continue
        for child in (node["low"], node["high"]):
            if tree.nodes[child]["touched"]:
                stack[size], size = child, size + 1


@step
def rebuild(tree: Tree, top: int) -> int:
    """Build a subtree anew from its live points, with room in each leaf, and return their number."""
    nodes, jobs = tree.nodes, tree.work
    old_leaves, count = nodes[top]["leaves"], _dissolve(tree, top)
    jobs[0, 0], jobs[1, 0], jobs[2, 0], done, queued = top, 0, count, 0, 1
    while done < queued:
        index, start, stop = wide(jobs[0, done]), wide(jobs[1, done]), wide(jobs[2, done])
        node, done = nodes[index], done + 1
        if stop - start <= SLOTS * 3 // 4:
            _make_leaf(tree, index, start, stop)
            continue
        axis, split = _choose_split(tree.loose[start:stop], tree.voxel_m)
        middle = _partition(tree, start, stop, axis, split)
        node["axis"], node["split"] = axis, split
        node["low"], node["high"] = take(tree.pools, NODES), take(tree.pools, NODES)
        jobs[0, queued], jobs[1, queued], jobs[2, queued] = node["low"], start, middle
        jobs[0, queued + 1], jobs[1, queued + 1], jobs[2, queued + 1] = node["high"], middle, stop
        queued += 2
    for job in range(queued - 1, -1, -1):
        if nodes[jobs[0, job]]["axis"] != LEAF:
            _adopt(tree, wide(jobs[0, job]))
    report_change(nodes, wide(nodes[top]["parent"]), 0, nodes[top]["leaves"] - old_leaves)
    return count


@step
def _dissolve(tree: Tree, top: int) -> int:
    """Free all that is below a node, and count its live points into the loose ones. Uses work[3] only."""
    nodes, loose_ids = tree.nodes, tree.work[3]
    count, size = 0, 1
    loose_ids[-size] = top  # the far end of the row serves as the stack
    while size:
        index, size = wide(loose_ids[-size]), size - 1
        node = nodes[index]
        if node["axis"] == LEAF:
            bucket = wide(node["low"])
            for slot in range(SLOTS):
                point_id = wide(tree.ids[bucket, slot])
                if point_id != NONE and node["live"]:
                    set_vector(tree.loose[count], slot_point(tree.xyz, bucket, slot))
                    loose_ids[count], count = point_id, count + 1
                elif point_id != NONE:
                    give_back(tree.pools, IDS, point_id)
            give_back(tree.pools, BUCKETS, bucket)
        else:
            for child in (node["low"], node["high"]):
                nodes[child]["live"] *= node["live"] > 0
                size += 1
                loose_ids[-size] = child
        if index != top:
            give_back(tree.pools, NODES, index)
    return count


@step
def _choose_split(points: Floats32, voxel_m: float) -> tuple[int, float]:
    """The voxel border nearest to the points' mean on their widest axis, with some on either side."""
    low = high = vector(points[0])
    total = ZERO
    for i in range(len(points)):
        point = vector(points[i])
        low = Vector(min(low.x, point.x), min(low.y, point.y), min(low.z, point.z))
        high = Vector(max(high.x, point.x), max(high.y, point.y), max(high.z, point.z))
        total += point
    extent = high - low
    axis = 0 if extent[0] >= max(extent[1], extent[2]) else 1 if extent[1] >= extent[2] else 2
    border = floor(total[axis] / len(points) / voxel_m + 0.5)
    return axis, min(max(border, floor(low[axis] / voxel_m) + 1), floor(high[axis] / voxel_m)) * voxel_m


@step
def _partition(tree: Tree, start: int, stop: int, axis: int, split: float) -> int:
    """Bring the loose points below the split to the front, and say where the others begin."""
    loose, loose_ids, middle = tree.loose, tree.work[3], start
    for i in range(start, stop):
        point, below = vector(loose[i]), loose[i, axis] < split
        set_vector(loose[i], vector(loose[middle]))
        set_vector(loose[middle], point)
        loose_ids[i], loose_ids[middle] = loose_ids[middle], loose_ids[i]
        middle += below
    return middle


@step
def _make_leaf(tree: Tree, index: int, start: int, stop: int) -> None:
    node, bucket = tree.nodes[index], take(tree.pools, BUCKETS)
    node["axis"], node["low"], node["live"], node["leaves"] = LEAF, bucket, stop - start, 1
    node["changes"] = node["touched"] = 0
    for slot in range(SLOTS):
        used = start + slot < stop
        set_slot(tree.xyz, bucket, slot, vector(tree.loose[start + slot]) if used else NOWHERE)
        tree.ids[bucket, slot] = tree.work[3, start + slot] if used else NONE


@step
def _adopt(tree: Tree, index: int) -> None:
    """Tie a freshly built node to its children."""
    node = tree.nodes[index]
    low, high = tree.nodes[node["low"]], tree.nodes[node["high"]]
    low["parent"] = high["parent"] = index
    node["live"], node["leaves"] = low["live"] + high["live"], low["leaves"] + high["leaves"]
    node["changes"] = node["touched"] = 0


@step
def _cut(tree: Tree, top: int) -> int:
    """Give a subtree a new first split, through its middle, and return the cost in points moved."""
    nodes, crossed, below, above = tree.nodes, tree.work[0], tree.work[1], tree.work[2]
    for probe in range(PROBES):
        _copy_by_rank(tree, top, probe * (nodes[top]["live"] - 1) // (PROBES - 1), probe)
    axis, split = _choose_split(tree.loose[:PROBES], tree.voxel_m)
    old_leaves, count = nodes[top]["leaves"], _list_crossed(tree, top, axis, split)
    for i in range(count - 1, -1, -1):  # children before parents: each node becomes a part below and a part above
        index = wide(crossed[i])
        node = nodes[index]
        if node["axis"] == LEAF or node["live"] == 0:
            points = _dissolve(tree, index)
            middle = _partition(tree, 0, points, axis, split)
            below[index], above[index] = _new_leaf(tree, 0, middle), _new_leaf(tree, middle, points)
        else:
            for parts in (below, above):
                parts[index] = _join(tree, index, wide(parts[node["low"]]), wide(parts[node["high"]]))
    for i in range(1, count):
        give_back(tree.pools, NODES, wide(crossed[i]))
    node = nodes[top]
    node["axis"], node["split"], node["low"], node["high"] = axis, split, below[top], above[top]
    _adopt(tree, top)
    node["touched"] = 1
    report_change(nodes, wide(node["parent"]), 0, node["leaves"] - old_leaves)
    return count * SLOTS // 4


@step
def _copy_by_rank(tree: Tree, index: int, rank: int, target: int) -> None:
    """Copy a subtree's live point of this rank, counted from its low end, to the loose points."""
    node = tree.nodes[index]
    while node["axis"] != LEAF:
        low = tree.nodes[node["low"]]
        node, rank = (low, rank) if rank < low["live"] else (tree.nodes[node["high"]], rank - low["live"])
    for slot in range(SLOTS):
        if tree.ids[node["low"], slot] != NONE:
            if rank == 0:
                set_vector(tree.loose[target], slot_point(tree.xyz, wide(node["low"]), slot))
            rank -= 1


@step
def _list_crossed(tree: Tree, top: int, axis: int, split: float) -> int:
    """List the nodes that a plane may cross, parents first. Their other children go whole to one side."""
    crossed, below, above = tree.work[0], tree.work[1], tree.work[2]
    crossed[0], done, count = top, 0, 1
    while done < count:
        node, done = tree.nodes[crossed[done]], done + 1
        if node["axis"] == LEAF or node["live"] == 0:
            continue
        for child, side in ((node["low"], -1), (node["high"], 1)):
            if node["axis"] == axis and side * (node["split"] - split) >= 0 and tree.nodes[child]["live"]:
                below[child], above[child] = (child, NONE) if side < 0 else (NONE, child)
            else:
                crossed[count], count = child, count + 1
    return count


@step
def _new_leaf(tree: Tree, start: int, stop: int) -> int:
    if start == stop:
        return NONE
    index = take(tree.pools, NODES)
    _make_leaf(tree, index, start, stop)
    return index


@step
def _join(tree: Tree, model: int, low: int, high: int) -> int:
    """A node with the model's split over two parts, or the only part there is."""
    if low == NONE or high == NONE:
        return max(low, high)
    index = take(tree.pools, NODES)
    node = tree.nodes[index]
    node["axis"], node["split"] = tree.nodes[model]["axis"], tree.nodes[model]["split"]
    node["low"], node["high"] = low, high
    _adopt(tree, index)
    node["changes"], node["touched"] = node["live"], 1
    return index
