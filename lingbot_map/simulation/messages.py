"""Simulated measurements as ROS messages, made without ROS."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from lingbot_map.arrays import Floats
from lingbot_map.geometry.quaternion import quat_xyzw
from lingbot_map.sensors.layouts import fields_of
from lingbot_map.sensors.messages import CLOUD, IMU, TF, Message

TYPESTORE = get_typestore(Stores.ROS2_HUMBLE)


class Recorded(NamedTuple):
    """A message as a recorder meets it."""

    topic: str
    arrival_ns: int
    message: Message

    @property
    def msgtype(self) -> str:
        return self.message.__msgtype__

    def serialized(self) -> bytes:
        return bytes(TYPESTORE.serialize_cdr(self.message, self.msgtype))


def cloud_message(points: NDArray[np.void], stamp_ns: int, frame: str) -> Message:
    """A PointCloud2 of a structured (height, width) array, in that array's layout."""
    fields = [new_message("sensor_msgs/msg/PointField", *field, 1) for field in fields_of(points.dtype)]
    is_bigendian = any(points.dtype[field.name].byteorder == ">" for field in fields)
    (height, width), data = points.shape, np.frombuffer(points.tobytes(), np.uint8)
    steps = points.itemsize, width * points.itemsize
    return new_message(CLOUD, header_message(stamp_ns, frame), height, width, fields, is_bigendian, *steps, data, False)


def imu_message(gyro: Floats, accel: Floats, variances: tuple[float, float], stamp_ns: int, frame: str) -> Message:
    no_orientation = new_message("geometry_msgs/msg/Quaternion", 0.0, 0.0, 0.0, 1.0), np.array([-1.0] + [0.0] * 8)
    gyro_covariance, accel_covariance = (variance * np.eye(3).ravel() for variance in variances)
    motion = vector_message(gyro), gyro_covariance, vector_message(accel), accel_covariance
    return new_message(IMU, header_message(stamp_ns, frame), *no_orientation, *motion)


def static_transforms_message(parent: str, T_parent_children: Mapping[str, Floats]) -> Message:
    def stamped(child: str, T: Floats) -> Message:
        rotation = new_message("geometry_msgs/msg/Quaternion", *quat_xyzw(T))
        transform = new_message("geometry_msgs/msg/Transform", vector_message(T[:3, 3]), rotation)
        return new_message("geometry_msgs/msg/TransformStamped", header_message(0, parent), child, transform)

    return new_message(TF, [stamped(child, T) for child, T in T_parent_children.items()])


def write_bag(folder: Path, stream: Iterable[Recorded], storage: StoragePlugin = StoragePlugin.MCAP) -> None:
    """Write a rosbag2 into a folder that does not exist yet."""
    with Writer(folder, version=8, storage_plugin=storage) as writer:
        connections = {}
        for each in stream:
            if each.topic not in connections:
                connections[each.topic] = writer.add_connection(each.topic, each.msgtype, typestore=TYPESTORE)
            writer.write(connections[each.topic], each.arrival_ns, each.serialized())


def new_message(msgtype: str, *values: Message) -> Message:
    return TYPESTORE.types[msgtype](*values)


def header_message(stamp_ns: int, frame: str) -> Message:
    return new_message(
        "std_msgs/msg/Header", new_message("builtin_interfaces/msg/Time", *divmod(stamp_ns, 1_000_000_000)), frame
    )


def vector_message(xyz: Floats) -> Message:
    return new_message("geometry_msgs/msg/Vector3", *xyz.tolist())
