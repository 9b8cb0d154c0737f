"""The frequent messages, as they are serialised. rclpy takes ten times as long to convert its message objects.

CDR is four bytes that name the byte order, then each field in turn, aligned to its own size from there on. A string
or a list of varying length begins with that length.
"""

import struct
from functools import cache

from lingbot_map.arrays import Floats
from lingbot_map.geometry.quaternion import quat_xyzw
from lingbot_map.records.tracking import Estimate
from lingbot_map.sensors.links import Link

LITTLE_ENDIAN = b"\0\1\0\0"
BYTES_HEADER = struct.Struct("<4s8xI")  # of a std_msgs/UInt8MultiArray with no layout: up to the length of its data
_STAMP, _POSE = struct.Struct("<iI"), struct.Struct("<7d")


def odometry_bytes(estimate: Estimate, frame: str) -> bytes:
    """nav_msgs/Odometry"""
    twist = estimate.twist_base.tobytes() + estimate.twist_covariance.tobytes()
    return (
        LITTLE_ENDIAN + _stamp(estimate.stamp_ns) + _frames(8, frame, estimate.base_frame) + _belief(estimate) + twist
    )


def pose_bytes(estimate: Estimate, frame: str) -> bytes:
    """geometry_msgs/PoseWithCovarianceStamped"""
    return LITTLE_ENDIAN + _stamp(estimate.stamp_ns) + _frames(8, frame) + _belief(estimate)


def tf_bytes(link: Link, stamp_ns: int) -> bytes:
    """tf2_msgs/TFMessage with one transform"""
    header = _stamp(stamp_ns) + _frames(12, link.parent, link.child)
    return LITTLE_ENDIAN + b"\1\0\0\0" + header + _pose(link.T_parent_child)


def _stamp(stamp_ns: int) -> bytes:
    return _STAMP.pack(*divmod(stamp_ns, 1_000_000_000))


@cache
def _frames(offset: int, *names: str) -> bytes:
    """Strings that begin at this offset, padded for the doubles that follow."""
    data = b""
    for name in names:
        text = name.encode() + b"\0"
        data += bytes(-len(data) % 4) + struct.pack("<I", len(text)) + text
    return data + bytes(-(offset + len(data)) % 8)


def _belief(estimate: Estimate) -> bytes:
    return _pose(estimate.T_odom_base) + estimate.pose_covariance.tobytes()


def _pose(T: Floats) -> bytes:
    return _POSE.pack(*T[:3, 3].tolist(), *quat_xyzw(T))
