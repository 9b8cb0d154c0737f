"""Serialised messages to objects. The standard types are built in, so a bag need not define them."""

from collections.abc import Callable
from functools import cache, partial

import zstandard
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from lingbot_map.errors import InputError
from lingbot_map.sensors.imu_bytes import imu_from
from lingbot_map.sensors.livox import livox_cloud
from lingbot_map.sensors.messages import IMU, LIVOX_TYPES, VELODYNE_SCAN, Message
from lingbot_map.sensors.velodyne import VelodyneScans
from lingbot_map.sensors.wire import Wire

LONGEST_MESSAGE = 2**29  # bytes, when a compressed one is unpacked
HEADER = "std_msgs/msg/Header"


def unpacker(msgtype: str, is_ros1: bool = False, is_whole: bool = True) -> Callable[[bytes], Message | None]:
    """For one topic. It gives None for garbled bytes or an unknown type, and a Cloud for a LiDAR's own type.

    A message that need not be whole may lack the fields that mapping ignores.
    """
    if msgtype == IMU and not (is_ros1 or is_whole):
        return partial(_unpack, imu_from, is_ros1)
    if msgtype in (VELODYNE_SCAN, *LIVOX_TYPES):
        convert = VelodyneScans().cloud if msgtype == VELODYNE_SCAN else livox_cloud
        return partial(_unpack, lambda data: convert(Wire(data, is_ros1)), is_ros1)
    deserialize = _ros1_types().deserialize_ros1 if is_ros1 else _ros2_types().deserialize_cdr
    return partial(_unpack, lambda data: deserialize(memoryview(data), msgtype), is_ros1)


def _unpack(deserialize: Callable[[bytes], Message], is_ros1: bool, data: bytes) -> Message | None:
    try:
        if not is_ros1 and data[:4] == zstandard.FRAME_HEADER:  # no CDR begins so
            if zstandard.frame_content_size(data) > LONGEST_MESSAGE:
                return None
            data = zstandard.decompress(data, LONGEST_MESSAGE)
        return deserialize(data)
    except InputError:
        raise
    except Exception:  # of whichever library meets the damage
        return None


@cache
def _ros2_types() -> Typestore:
    return get_typestore(Stores.ROS2_HUMBLE)


@cache
def _ros1_types() -> Typestore:
    """The standard messages differ only in their header. So they get the field names of ROS 2."""
    types = get_typestore(Stores.EMPTY)
    types.register({**_ros2_types().fielddefs, HEADER: get_typestore(Stores.ROS1_NOETIC).fielddefs[HEADER]})
    return types
