"""What all messages have in common."""

from typing import Any

Message = Any  # from rclpy or rosbags: the two have the same fields and no common class

CLOUD, IMU, TF = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/Imu", "tf2_msgs/msg/TFMessage"
IMAGE, CAMERA_INFO = "sensor_msgs/msg/Image", "sensor_msgs/msg/CameraInfo"
IMAGE_TYPES = IMAGE, "sensor_msgs/msg/CompressedImage"


class BrokenMessage(Exception):
    """One message cannot be used. The text completes "skipped because ..." and names a cure."""


def stamp_ns_of(message: Message) -> int:
    stamp = message.header.stamp
    return stamp.sec * 1_000_000_000 + stamp.nanosec


def frame_name(frame_id: str) -> str:
    """A frame's name as tf2 knows it: without the leading slash of ROS 1."""
    return frame_id.removeprefix("/")
