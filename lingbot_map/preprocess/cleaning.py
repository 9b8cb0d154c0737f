"""Drop the returns that are too near, on the robot itself, or alone in the air."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Floats, Floats32, Ints32
from lingbot_map.geometry.vectors import Vector, dot, minus, row, transformed
from lingbot_map.jit import kernel, step
from lingbot_map.records.sensing import Sweep

MAX_RANGE_M = 1000.0  # beyond any sensor for mapping: such a return is a damaged number
RADIUS_PER_RANGE = 0.045  # a little over the 2 degrees between a VLP-16's rings
BLOCK = 64  # consecutive points that share a bounding box


def crop(sweep: Sweep, min_range_m: float, body_box_m: tuple[float, ...], T_base_lidar: Floats) -> Sweep:
    keep = np.empty(len(sweep.points), np.bool_)
    _mark_in_range(sweep.points, min_range_m, keep)
    if body_box_m:
        _unmark_in_box(sweep.points, T_base_lidar, np.sort(np.reshape(body_box_m, (2, 3)), axis=0).astype(float), keep)
    return select(sweep, keep)


def drop_outliers(sweep: Sweep, radius_m: float) -> Sweep:
    """Keep the points with another within the radius, or within RADIUS_PER_RANGE of their range if that is more."""
    keep = np.empty(len(sweep.points), np.bool_)
    boxes = np.empty((-(-len(keep) // BLOCK), 2, 3), np.float32)
    _bound_blocks(sweep.points, boxes)
    _mark_accompanied(sweep.points, sweep.rings, radius_m, boxes, np.full(256, -1, np.int32), keep)
    return select(sweep, keep)


def select(sweep: Sweep, keep: Bools) -> Sweep:
    if keep.all():
        return sweep
    points = sweep.points.view("V12").ravel()[keep].view(np.float32).reshape(-1, 3)  # whole rows copy fastest
    return replace(
        sweep, points=points, times_s=sweep.times_s[keep], intensity=sweep.intensity[keep], rings=sweep.rings[keep]
    )


@kernel
def _mark_in_range(points: Floats32, min_range_m: float, keep: Bools) -> None:
    for i in range(len(points)):
        range2 = dot(row(points, i), row(points, i))
        keep[i] = (range2 >= min_range_m**2) & (range2 <= MAX_RANGE_M**2)


@kernel
def _unmark_in_box(points: Floats32, T_box_lidar: Floats, box: Floats, keep: Bools) -> None:
    for i in range(len(points)):
        keep[i] &= _distance2_to_box(transformed(T_box_lidar, row(points, i)), row(box, 0), row(box, 1)) > 0


@step
def _distance2_to_box(point: Vector, low: Vector, high: Vector) -> float:
    below, above = minus(low, point), minus(point, high)
    gap = max(below[0], above[0], 0.0), max(below[1], above[1], 0.0), max(below[2], above[2], 0.0)
    return dot(gap, gap)


@kernel
def _bound_blocks(points: Floats32, boxes: Floats32) -> None:
    for block in range(len(boxes)):
        members = points[block * BLOCK : (block + 1) * BLOCK]
        x0, y0, z0 = x1, y1, z1 = members[0, 0], members[0, 1], members[0, 2]
        for i in range(len(members)):
            x, y, z = members[i, 0], members[i, 1], members[i, 2]
            x0, y0, z0, x1, y1, z1 = min(x0, x), min(y0, y), min(z0, z), max(x1, x), max(y1, y), max(z1, z)
        boxes[block, 0, 0], boxes[block, 0, 1], boxes[block, 0, 2] = x0, y0, z0
        boxes[block, 1, 0], boxes[block, 1, 1], boxes[block, 1, 2] = x1, y1, z1


@kernel
def _mark_accompanied(
    points: Floats32, rings: NDArray[np.uint8], radius_m: float, boxes: Floats32, last_on_ring: Ints32, keep: Bools
) -> None:
    for i in range(len(points)):
        point, previous = row(points, i), last_on_ring[rings[i]]
        last_on_ring[rings[i]] = i
        radius2 = max(radius_m**2, RADIUS_PER_RANGE**2 * dot(point, point))
        gap = minus(point, row(points, max(previous, 0)))
        # The same laser's previous return settles nearly every point.
        keep[i] = (previous >= 0 and dot(gap, gap) <= radius2) or _has_neighbour(points, boxes, i, radius2)


@step
def _has_neighbour(points: Floats32, boxes: Floats32, i: int, radius2: float) -> bool:
    point, own = row(points, i), i // BLOCK
    for visit in range(2 * max(own + 1, len(boxes) - own)):  # outwards from the point's own block
        block = own - visit // 2 if visit % 2 == 0 else own + 1 + visit // 2
        if 0 <= block < len(boxes) and _distance2_to_box(point, row(boxes[block], 0), row(boxes[block], 1)) <= radius2:
            members, near = points[block * BLOCK : (block + 1) * BLOCK], 0
            for j in range(len(members)):
                gap = minus(point, row(members, j))
                near += dot(gap, gap) <= radius2
            if near > (block == own):
                return True
    return False
