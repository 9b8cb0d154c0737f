"""sensor_msgs/Imu from CDR. It is the most frequent message, and rclpy and rosbags take ten times as long over it."""

import struct
from typing import NamedTuple

from lingbot_map.sensors.messages import Header, Stamp

_HEADERS, _NUMBERS = ({0: struct.Struct(f">{form}"), 1: struct.Struct(f"<{form}")} for form in ("4xiII", "104x24d"))


class Xyz(NamedTuple):
    x: float
    y: float
    z: float


class Imu(NamedTuple):
    """The message's fields, but for its orientation."""

    header: Header
    angular_velocity: Xyz
    angular_velocity_covariance: tuple[float, ...]
    linear_acceleration: Xyz
    linear_acceleration_covariance: tuple[float, ...]


def imu_from(data: bytes) -> Imu | None:
    """None if the bytes are garbled. The second names the byte order, and numbers are aligned from the fifth on."""
    try:
        sec, nanosec, length = _HEADERS[data[1]].unpack_from(data)
        header = Header(Stamp(sec, nanosec), str(data[16 : 15 + length], "utf-8"))
        numbers = _NUMBERS[data[1]].unpack_from(data, 16 + length + -(12 + length) % 8)
    except (LookupError, ValueError, struct.error):
        return None
    return Imu(header, Xyz(*numbers[:3]), numbers[3:12], Xyz(*numbers[12:15]), numbers[15:])
