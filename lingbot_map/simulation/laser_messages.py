"""A 2D laser's and the wheels' measurements as ROS messages."""

from math import cos, pi, sin

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.sensors.messages import Message
from lingbot_map.sensors.scan import SCAN
from lingbot_map.sensors.wheels import ODOMETRY
from lingbot_map.simulation.messages import header_message, new_message, vector_message

UNKNOWN_COVARIANCE = np.zeros(36)
NO_TWIST = new_message(
    "geometry_msgs/msg/TwistWithCovariance",
    new_message("geometry_msgs/msg/Twist", *[vector_message(np.zeros(3))] * 2),
    UNKNOWN_COVARIANCE,
)


def scan_message(ranges_m: Floats, range_max_m: float, stamp_ns: int, period_s: float) -> Message:
    """Of a whole turn, anticlockwise from behind."""
    step_rad = 2 * pi / len(ranges_m)
    angles, times = (-pi, pi - step_rad, step_rad), (period_s / len(ranges_m), period_s)
    values = ranges_m.astype(np.float32), np.zeros(0, np.float32)
    return new_message(SCAN, header_message(stamp_ns, "laser"), *angles, *times, 0.05, range_max_m, *values)


def odometry_message(x_m: float, y_m: float, yaw_rad: float, stamp_ns: int) -> Message:
    orientation = new_message("geometry_msgs/msg/Quaternion", 0.0, 0.0, sin(yaw_rad / 2), cos(yaw_rad / 2))
    pose = new_message("geometry_msgs/msg/Pose", new_message("geometry_msgs/msg/Point", x_m, y_m, 0.0), orientation)
    with_covariance = new_message("geometry_msgs/msg/PoseWithCovariance", pose, UNKNOWN_COVARIANCE)
    return new_message(ODOMETRY, header_message(stamp_ns, "odom"), "base_link", with_covariance, NO_TWIST)
