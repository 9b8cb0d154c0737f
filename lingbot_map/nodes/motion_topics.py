"""Where the robot is: odometry, the pose of each sweep, and tf."""

from collections import deque
from time import monotonic

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from tf2_msgs.msg import TFMessage

from lingbot_map.nodes.cdr import odometry_bytes, pose_bytes, tf_bytes
from lingbot_map.nodes.loop import LoopNode
from lingbot_map.nodes.sensor import StaticTransforms
from lingbot_map.odometry.reframing import with_odom_frame
from lingbot_map.records.tracking import Estimate
from lingbot_map.sensors.links import Link, Links
from lingbot_map.sensors.messages import Message
from lingbot_map.settings import LiveSettings

LISTEN_S = 1.0  # for other nodes' transforms, before publishing any
AHEAD_NS = 300_000_000  # map -> odom is stamped this far ahead, so that it holds until the next sweep's has come
QUEUED_TRANSFORMS = 200


class MotionTopics:
    def __init__(self, node: LoopNode, settings: LiveSettings) -> None:
        self._map_frame, self._links = settings.map_frame, Links(settings)
        self.is_in_map = True  # while it is not, nothing is said about the map frame
        self._odometry = node.create_publisher(Odometry, "lingbot/odometry", 50)
        self._pose = node.create_publisher(PoseWithCovarianceStamped, "lingbot/pose", 50)
        self._tf = node.create_publisher(TFMessage, "/tf", 100)
        self._own: deque[bytes] = deque(maxlen=2 * QUEUED_TRANSFORMS)  # rclpy does not say who published a message
        any_publisher = QoSProfile(depth=QUEUED_TRANSFORMS, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._others = node.read(TFMessage, "/tf", any_publisher, self._on_tf, wakes=False, raw=True)
        self._static = StaticTransforms(node, self._on_static)
        self._listened_s = monotonic() + LISTEN_S

    @property
    def problem(self) -> str:
        return self._links.problem

    def begin_map(self) -> None:
        self._links.forget_poses()

    def publish_pose(self, estimate: Estimate) -> None:
        if self.is_in_map and self._pose.get_subscription_count():
            self._pose.publish(pose_bytes(_in_map(estimate), self._map_frame))

    def publish_correction(self, estimate: Estimate) -> None:
        self._static.drain()
        self._others.drain()
        link = self._links.map_link(estimate)
        self._broadcast(link if self.is_in_map else None, estimate.stamp_ns + AHEAD_NS)

    def publish_state(self, state: Estimate) -> None:
        """If the odom frame is another node's, our pose is not in it, and is given in the map frame."""
        link = self._links.odom_link(state.T_odom_base)
        self._broadcast(link, state.stamp_ns)
        if (link or self.is_in_map) and self._odometry.get_subscription_count():
            state, frame = (state, link.parent) if link else (_in_map(state), self._map_frame)
            self._odometry.publish(odometry_bytes(state, frame))

    def _broadcast(self, link: Link | None, stamp_ns: int) -> None:
        if link is not None and monotonic() > self._listened_s:
            self._own.appendleft(tf_bytes(link, stamp_ns))
            self._tf.publish(self._own[0])

    def _on_tf(self, data: bytes) -> None:
        if data in self._own:
            return
        try:
            message = deserialize_message(data, TFMessage)
        except RuntimeError:  # garbled, so no other reader gets it either
            return
        for stamped in message.transforms:
            self._links.add(stamped, is_static=False)

    def _on_static(self, message: Message) -> None:
        for stamped in message.transforms:
            self._links.add(stamped, is_static=True)


def _in_map(estimate: Estimate) -> Estimate:
    return with_odom_frame(estimate, estimate.T_map_odom)
