"""sensor_msgs/PointCloud2 to sweeps, by the layout that each message declares."""

from math import isfinite

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lingbot_map.arrays import Bools
from lingbot_map.jit import kernel
from lingbot_map.records.sensing import Sweep
from lingbot_map.sensors.messages import BrokenMessage, Message, frame_name, stamp_ns_of
from lingbot_map.sensors.point_time import TIME_FIELDS, PointClock

DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8", 9: "i8", 10: "u8"}
INTENSITY_FIELDS = ("intensity", "reflectivity")
RING_FIELDS = ("ring", "channel", "line")
FARTHEST_RETURN_M = 5000.0  # beyond any LiDAR; some drivers mark a miss by a huge number
LAYOUT_CURE = "check the driver or converter that wrote the cloud"

Column = NDArray[np.number]  # (height, width): one field of every point


class CloudDecoder:
    """Decodes one LiDAR's clouds."""

    def __init__(self) -> None:
        self._clock = PointClock()
        self.untimed = 0  # clouds that had no time field, or one that was never filled in

    def decode(self, cloud: Message) -> Sweep | None:
        """The cloud's valid points, or None if it has none. Raises BrokenMessage."""
        if cloud.width * cloud.height == 0:
            return None
        x, y, z = (_column(cloud, (axis,)) for axis in "xyz")
        if x is None or y is None or z is None:
            names = [field.name for field in cloud.fields]
            raise BrokenMessage(f"the fields {names} do not include x, y and z; {LAYOUT_CURE}")
        times = _column(cloud, TIME_FIELDS)
        valid, points = _valid_points(x, y, z, x if times is None else times)
        if len(points) == 0:
            return None

        def kept(column: Column | None, dtype: DTypeLike) -> NDArray:
            values = np.zeros(len(points), dtype)
            if column is not None:
                _copy_valid(column, valid, values)
            return values

        if times is None:
            stamp_ns, times_s = stamp_ns_of(cloud), kept(None, np.float32)
        else:
            stamp_ns, times_s = self._clock.read(kept(times, np.float64), times.dtype, stamp_ns_of(cloud))
        self.untimed += bool(times_s[0] == times_s[-1] == 0 and not times_s.any())
        intensity = kept(_column(cloud, INTENSITY_FIELDS), np.float32)
        rings = kept(_column(cloud, RING_FIELDS), np.uint8)
        return Sweep(stamp_ns, frame_name(cloud.header.frame_id), points, times_s, intensity, rings)


def warm_up() -> None:
    """Compile or load the kernels for the common field types."""
    slots = np.ones((2, 4))
    floats, doubles, words, rings = (_frozen(slots.astype(code)[:, ::2]) for code in ("f4", "f8", "u4", "u2"))
    for times in (floats, doubles, words):
        valid, points = _valid_points(floats, floats, floats, times)
        _copy_valid(times, valid, np.zeros(len(points), np.float64))
    _copy_valid(floats, valid, np.zeros(len(points), np.float32))
    _copy_valid(rings, valid, np.zeros(len(points), np.uint8))


def _frozen(column: Column) -> Column:
    """Read-only whoever made the message, so that one compiled kernel serves all."""
    column.flags.writeable = False
    return column


def _column(cloud: Message, names: tuple[str, ...]) -> Column | None:
    """The first of the named fields that the cloud has. Every size is checked here, since kernels check none."""
    field = next((field for name in names for field in cloud.fields if field.name == name), None)
    if field is None:
        return None
    if field.datatype not in DATATYPES:
        raise BrokenMessage(f"the field {field.name!r} has the unknown type {field.datatype}; {LAYOUT_CURE}")
    dtype = np.dtype((">" if cloud.is_bigendian else "<") + DATATYPES[field.datatype])
    row_bytes = cloud.width * cloud.point_step
    row_step = cloud.row_step if cloud.height > 1 else row_bytes
    if (
        field.offset + dtype.itemsize > cloud.point_step
        or row_step < row_bytes
        or (cloud.height - 1) * row_step + row_bytes > len(cloud.data)
    ):
        raise BrokenMessage(f"the declared sizes do not fit the {len(cloud.data)} bytes of data; {LAYOUT_CURE}")
    view = np.ndarray((cloud.height, cloud.width), dtype, cloud.data, field.offset, (row_step, cloud.point_step))
    return _frozen(view.astype(dtype.newbyteorder("="), copy=False))


@kernel
def _valid_points(x: Column, y: Column, z: Column, times: Column) -> tuple[Bools, NDArray[np.float32]]:
    """Which slots hold a return, and those returns. Drivers fill the others with NaN, infinity or zeros."""
    valid = np.empty(x.shape, np.bool_)
    points = np.empty((x.size, 3), np.float32)
    count = 0
    for row in range(x.shape[0]):
        for slot in range(x.shape[1]):
            a, b, c = np.float32(x[row, slot]), np.float32(y[row, slot]), np.float32(z[row, slot])
            is_return = 0.0 < a * a + b * b + c * c < FARTHEST_RETURN_M**2 and isfinite(times[row, slot])
            valid[row, slot] = is_return
            if is_return:
                points[count, 0], points[count, 1], points[count, 2] = a, b, c
                count += 1
    return valid, points[:count]


@kernel
def _copy_valid(column: Column, valid: Bools, values: NDArray[np.number]) -> None:
    count = 0
    for row in range(column.shape[0]):
        for slot in range(column.shape[1]):
            if valid[row, slot]:
                if abs(column[row, slot]) < 1e38:  # what float32 cannot hold stays 0
                    values[count] = column[row, slot]
                count += 1
