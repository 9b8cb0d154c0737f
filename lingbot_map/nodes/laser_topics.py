"""Where a robot with a 2D laser is. The odom frame is the robot's own, so of tf only map -> odom is published."""

from collections import deque
from time import monotonic

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from tf2_msgs.msg import TFMessage

from lingbot_map.arrays import Floats
from lingbot_map.geometry.se3 import inverse
from lingbot_map.nodes.cdr import odometry_bytes, pose_bytes, tf_bytes
from lingbot_map.nodes.loop import LoopNode
from lingbot_map.odometry.reframing import with_odom_frame
from lingbot_map.records.tracking import Estimate
from lingbot_map.sensors.links import Link
from lingbot_map.sensors.messages import Message, frame_name, stamp_ns_of
from lingbot_map.sensors.wheels import Wheels
from lingbot_map.settings import LiveSettings

AHEAD_NS = 500_000_000  # map -> odom is stamped this far ahead, so that it holds until a slow laser's next scan
RIVAL_S = 3.0  # another node's map -> odom is yielded to for so long


class LaserTopics:
    def __init__(self, node: LoopNode, settings: LiveSettings) -> None:
        self._settings, self._map_frame = settings, frame_name(settings.map_frame)
        self._odometry = node.create_publisher(Odometry, "lingbot/odometry", 50)
        self._pose = node.create_publisher(PoseWithCovarianceStamped, "lingbot/pose", 50)
        self._tf = node.create_publisher(TFMessage, "/tf", 100)
        self._own_ns: deque[int] = deque(maxlen=1000)  # rclpy does not say who published a message
        self._link: Link | None = None
        self._rival_s = -RIVAL_S

    @property
    def problem(self) -> str:
        if not self._settings.map_tf or monotonic() > self._rival_s + RIVAL_S:
            return ""
        return (
            f"Another node publishes a transform from {self._map_frame!r}, so the robot's pose in this map is not on "
            "tf. Stop that node, or set live.map_tf=false if it is meant to."
        )

    def hear(self, tf: Message) -> None:
        odom_frame = self._link.child if self._link else frame_name(self._settings.odom_frame)
        for stamped in tf.transforms:
            frames = frame_name(stamped.header.frame_id), frame_name(stamped.child_frame_id)
            if frames == (self._map_frame, odom_frame) and stamp_ns_of(stamped) not in self._own_ns:
                self._rival_s = monotonic()

    def publish(self, estimate: Estimate, T_wheels_base: Floats, wheels: Wheels) -> None:
        """`T_wheels_base` is the capture's. On a robot with no odometry at all, the odom frame moves with the base."""
        in_map = with_odom_frame(estimate, estimate.T_map_odom)
        if self._pose.get_subscription_count():
            self._pose.publish(pose_bytes(in_map, self._map_frame))
        if self._odometry.get_subscription_count():
            self._odometry.publish(odometry_bytes(in_map, self._map_frame))
        odom_frame = wheels.odom_frame or frame_name(self._settings.odom_frame)
        if len(T_wheels_base):
            self._link = Link(self._map_frame, odom_frame, in_map.T_odom_base @ inverse(T_wheels_base[0]))
        elif wheels.frame is None:
            self._link = Link(self._map_frame, odom_frame, in_map.T_odom_base)
        if self._link and self._settings.map_tf and not self.problem:
            self._own_ns.appendleft(estimate.stamp_ns + AHEAD_NS)
            self._tf.publish(tf_bytes(self._link, self._own_ns[0]))
