"""Drop the returns that are too near, on the robot itself, or alone in the air."""

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Floats, Floats32, Ints
from lingbot_map.geometry.se3 import transform
from lingbot_map.jit import lean_kernel, step
from lingbot_map.records.sensing import Sweep

MAX_RANGE_M = 1000.0  # beyond any sensor for mapping: such a return is a damaged number
RADIUS_PER_RANGE = 0.045  # a little over the 2 degrees between a VLP-16's rings
BLOCK = 64  # consecutive points that share a bounding box

Bytes = NDArray[np.uint8]


def crop(sweep: Sweep, min_range_m: float, body_box_m: tuple[float, ...], T_base_lidar: Floats) -> Sweep:
    drop = _out_of_range(sweep.points, min_range_m)
    if body_box_m:
        corners = np.sort(np.reshape(body_box_m, (2, 3)), axis=0)
        reach_m = float(np.linalg.norm(np.abs(corners - T_base_lidar[:3, 3]).max(axis=0)))
        near = _out_of_range(sweep.points, reach_m).nonzero()[0]
        points_base = transform(T_base_lidar, sweep.points[near])
        drop[near] |= ((corners[0] <= points_base) & (points_base <= corners[1])).all(axis=1)
    return without(sweep, drop)


def drop_outliers(sweep: Sweep, radius_m: float) -> Sweep:
    """Keep the points with another within the radius, or within RADIUS_PER_RANGE of their range if that is more."""
    xyz, drop = sweep.points.ravel(), np.empty(len(sweep.points), np.bool_)
    boxes = np.empty((7, -(-len(drop) // BLOCK)), np.float32)
    _bound_blocks(xyz, boxes)
    _mark_alone(xyz, sweep.rings, np.float32(radius_m**2), boxes, np.zeros(256, np.uint32), drop)
    return without(sweep, drop)


def without(sweep: Sweep, drop: Bools) -> Sweep:
    dropped = drop.nonzero()[0]
    if not len(dropped):
        return sweep

    def rest(column: NDArray) -> NDArray:
        kept = np.empty((len(drop) - len(dropped), *column.shape[1:]), column.dtype)
        _copy_between(column.view(np.uint8).ravel(), column.nbytes // len(drop), dropped, kept.view(np.uint8).ravel())
        return kept

    columns = rest(sweep.points), rest(sweep.times_s), rest(sweep.intensity), rest(sweep.rings)
    return Sweep(sweep.stamp_ns, sweep.frame, *columns, sweep.times_guessed)


@lean_kernel
def _copy_between(source: Bytes, row_bytes: int, dropped: Ints, target: Bytes) -> None:
    """Whole runs of rows copy five times as fast as NumPy picks rows by a mask."""
    start = 0
    for count in range(len(dropped) + 1):
        stop = dropped[count] * row_bytes if count < len(dropped) else len(source)
        run, place = source[start:stop], target[start - count * row_bytes :]
        for i in range(len(run)):
            place[i] = run[i]
        start = stop + row_bytes


def _out_of_range(points: Floats32, nearest_m: float) -> Bools:
    drop = np.empty(len(points), np.bool_)
    _mark_out_of_range(points.ravel(), nearest_m, drop)
    return drop


@lean_kernel
def _mark_out_of_range(xyz: Floats32, nearest_m: float, drop: Bools) -> None:
    low, high = np.float32(nearest_m**2), np.float32(MAX_RANGE_M**2)
    for i in range(len(drop)):
        range2 = _square(xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2])
        drop[i] = (range2 < low) | (range2 > high)


@step
def _square(x: np.float32, y: np.float32, z: np.float32) -> np.float32:
    return x * x + y * y + z * z


@lean_kernel
def _bound_blocks(xyz: Floats32, boxes: Floats32) -> None:
    """Rows 0 to 5 become the least and the greatest x, y and z. Row 6 is scratch for later."""
    for block in range(boxes.shape[1]):
        members = xyz[3 * BLOCK * block : 3 * BLOCK * (block + 1)]
        x0 = y0 = z0 = np.int32(2**30)
        x1 = y1 = z1 = np.int32(-(2**30))
        for i in range(len(members) // 3):  # in whole millimetres, as integer minima vectorise
            x, y, z = _millimetres(members[3 * i]), _millimetres(members[3 * i + 1]), _millimetres(members[3 * i + 2])
            x0, y0, z0, x1, y1, z1 = min(x0, x), min(y0, y), min(z0, z), max(x1, x), max(y1, y), max(z1, z)
        for side, bound in enumerate((x0 - 1, y0 - 1, z0 - 1, x1 + 1, y1 + 1, z1 + 1)):
            boxes[side, block] = bound / 1000


@step
def _millimetres(metres: np.float32) -> np.int32:
    return np.int32(metres * np.float32(1000))


@lean_kernel
def _mark_alone(
    xyz: Floats32, rings: Bytes, radius2: np.float32, boxes: Floats32, last_on_ring: NDArray[np.uint32], drop: Bools
) -> None:
    one, two = np.uint64(1), np.uint64(2)  # unsigned indices need no test for a count from the end
    for i in range(len(drop)):
        x, y, z, last = xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2], np.uint64(last_on_ring[rings[i]])
        last_on_ring[rings[i]] = 3 * i
        reach2 = max(radius2, np.float32(RADIUS_PER_RANGE**2) * _square(x, y, z))
        # The same laser's previous return settles nearly every point.
        settled = i > 0 and _square(x - xyz[last], y - xyz[last + one], z - xyz[last + two]) <= reach2
        drop[i] = not settled and _is_alone(xyz, boxes, i, reach2)


@step
def _is_alone(xyz: Floats32, boxes: Floats32, i: int, reach2: np.float32) -> bool:
    x, y, z, own = xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2], i // BLOCK
    if _count_near(xyz, own, x, y, z, reach2) > 1:
        return False
    gaps2, zero = boxes[6], np.float32(0)
    for block in range(len(gaps2)):
        gaps2[block] = _square(
            max(boxes[0, block] - x, x - boxes[3, block], zero),
            max(boxes[1, block] - y, y - boxes[4, block], zero),
            max(boxes[2, block] - z, z - boxes[5, block], zero),
        )
    for block in range(len(gaps2)):
        if gaps2[block] <= reach2 and block != own and _count_near(xyz, block, x, y, z, reach2):
            return False
    return True


@step
def _count_near(xyz: Floats32, block: int, x: np.float32, y: np.float32, z: np.float32, reach2: np.float32) -> int:
    members, near = xyz[3 * BLOCK * block : 3 * BLOCK * (block + 1)], 0
    for i in range(len(members) // 3):
        near += int(_square(x - members[3 * i], y - members[3 * i + 1], z - members[3 * i + 2]) <= reach2)
    return near
