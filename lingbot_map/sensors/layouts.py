"""The fields of a cloud. Offsets and types come from each message; only the names must be known."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lingbot_map.sensors.messages import BrokenMessage, Cloud, Field, Header, Message

DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8", 9: "i8", 10: "u8"}
LAYOUT_CURE = "check the driver or converter that wrote the cloud"

Column = NDArray[np.number]  # (height, width): one field of every point


class Layout(NamedTuple):
    driver: str
    time: str
    ring: str


LAYOUTS = (
    Layout("Ouster", "t", "ring"),
    Layout("Livox", "timestamp", "line"),
    Layout("Livox", "offset_time", "line"),
    Layout("Hesai or RoboSense", "timestamp", "ring"),
    Layout("Nebula", "time_stamp", "channel"),
    Layout("Nebula", "time_stamp", "ring"),
    Layout("Velodyne or Unitree", "time", "ring"),
)
TIME_FIELDS = (*dict.fromkeys(each.time for each in LAYOUTS), "timestamps", "time_offset", "point_time_offset", "stamp")
RING_FIELDS = (*dict.fromkeys(each.ring for each in LAYOUTS), "laser_id")
INTENSITY_FIELDS = ("intensity", "reflectivity", "signal")


def describe_layout(cloud: Message) -> str:
    names = [field.name for field in cloud.fields]
    driver = next((each.driver for each in LAYOUTS if each.time in names and each.ring in names), "")
    origin = getattr(cloud, "origin", "") or (f"A PointCloud2 as from {driver}" if driver else "A PointCloud2")
    slots = f"{cloud.height} × {cloud.width}" if cloud.height > 1 else cloud.width
    return f"{origin}, with {slots} points of {', '.join(names)}"


def field_of(cloud: Message, names: tuple[str, ...]) -> Message | None:
    """The first of the named fields that the cloud has."""
    return next((field for name in names for field in cloud.fields if field.name == name), None)


def column_of(cloud: Message, names: tuple[str, ...]) -> Column | None:
    """That field's values. Every size is checked here, since kernels check none."""
    if (field := field_of(cloud, names)) is None:
        return None
    if field.datatype not in DATATYPES:
        raise BrokenMessage(f"the field {field.name!r} has the unknown type {field.datatype}; {LAYOUT_CURE}")
    dtype = np.dtype((">" if cloud.is_bigendian else "<") + DATATYPES[field.datatype])
    row_bytes = cloud.width * cloud.point_step
    row_step = cloud.row_step if cloud.height > 1 and cloud.row_step else row_bytes
    if (
        field.offset + dtype.itemsize > cloud.point_step
        or row_step < row_bytes
        or (cloud.height - 1) * row_step + row_bytes > len(cloud.data)
    ):
        raise BrokenMessage(f"the declared sizes do not fit the {len(cloud.data)} bytes of data; {LAYOUT_CURE}")
    view = np.ndarray((cloud.height, cloud.width), dtype, cloud.data, field.offset, (row_step, cloud.point_step))
    return frozen(view.astype(dtype.newbyteorder("="), copy=False))


def frozen(column: Column) -> Column:
    """Read-only whoever made the message, so that one compiled kernel serves all."""
    column.flags.writeable = False
    return column


def fields_of(dtype: np.dtype) -> list[Field]:
    codes = {name: code for code, name in DATATYPES.items()}
    layout: Mapping[str, tuple] = dtype.fields or {}
    return [Field(name, offset, codes[kind.str[1:]]) for name, (kind, offset, *_) in layout.items()]


def cloud_of(header: Header, points: NDArray[np.void], origin: str) -> Cloud:
    """Of a flat structured array, in that array's layout."""
    is_bigendian, steps = points.dtype["x"].byteorder == ">", (points.itemsize, points.nbytes)
    return Cloud(header, 1, len(points), fields_of(points.dtype), is_bigendian, *steps, points.view(np.uint8), origin)
