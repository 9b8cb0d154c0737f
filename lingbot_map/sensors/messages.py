"""What all messages have in common."""

from dataclasses import dataclass
from typing import Any, NamedTuple

Message = Any  # from rclpy or rosbags: the two have the same fields and no common class

CLOUD, IMU, TF = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/Imu", "tf2_msgs/msg/TFMessage"
IMAGE, CAMERA_INFO = "sensor_msgs/msg/Image", "sensor_msgs/msg/CameraInfo"
IMAGE_TYPES = IMAGE, "sensor_msgs/msg/CompressedImage"
VELODYNE_SCAN = "velodyne_msgs/msg/VelodyneScan"
LIVOX_TYPES = tuple(f"livox_{package}/msg/CustomMsg" for package in ("ros_driver2", "ros_driver", "interfaces"))
LIDAR_TYPES = (CLOUD, *LIVOX_TYPES, VELODYNE_SCAN)


class BrokenMessage(Exception):
    """One message cannot be used. The text completes "skipped because ..." and names a cure."""


class Stamp(NamedTuple):
    sec: int
    nanosec: int


class Header(NamedTuple):
    stamp: Stamp
    frame_id: str


class Field(NamedTuple):
    name: str
    offset: int
    datatype: int


class Timing(NamedTuple):
    """What the first few messages of a LiDAR have shown."""

    period_ns: int | None = None
    stamps_start: bool | None = None  # whether a header's stamp is the start of its sweep, and not the end


@dataclass(frozen=True)
class Cloud:
    """The fields of a PointCloud2, whatever the points came as."""

    header: Header
    height: int
    width: int
    fields: list[Field]
    is_bigendian: bool
    point_step: int
    row_step: int
    data: Any
    origin: str = ""  # what it was made from, if not from one PointCloud2
    timing: Timing = Timing()  # noqa: RUF009


def header_at(stamp_ns: int, frame_id: str) -> Header:
    return Header(Stamp(*divmod(stamp_ns, 1_000_000_000)), frame_id)


def stamp_ns_of(message: Message) -> int:
    stamp = message.header.stamp
    return stamp.sec * 1_000_000_000 + stamp.nanosec


def frame_name(frame_id: str) -> str:
    """A frame's name as tf2 knows it: without the leading slash of ROS 1."""
    return frame_id.removeprefix("/")
