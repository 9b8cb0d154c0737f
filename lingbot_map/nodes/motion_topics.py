"""Where the robot is: odometry, the pose of each sweep, and tf."""

from collections import deque
from time import monotonic

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from tf2_msgs.msg import TFMessage

from lingbot_map.arrays import Floats
from lingbot_map.nodes.loop import LoopNode
from lingbot_map.nodes.messages import odometry_message, pose_message, tf_message
from lingbot_map.nodes.sensor import read_static_transforms
from lingbot_map.odometry.reframing import with_odom_frame
from lingbot_map.records.tracking import Estimate
from lingbot_map.sensors.links import Link, Links
from lingbot_map.sensors.messages import Message, stamp_ns_of
from lingbot_map.settings import LiveSettings

LISTEN_S = 1.0  # for other nodes' transforms, before publishing any
AHEAD_NS = 300_000_000  # map -> odom is stamped this far ahead, so that it holds until the next sweep's has come
QUEUED_TRANSFORMS = 200


class MotionTopics:
    def __init__(self, node: LoopNode, settings: LiveSettings) -> None:
        self._settings, self._links = settings, Links(settings)
        self._odometry = node.create_publisher(Odometry, "lingbot/odometry", 50)
        self._pose = node.create_publisher(PoseWithCovarianceStamped, "lingbot/pose", 50)
        self._tf = node.create_publisher(TFMessage, "/tf", 100)
        self._own: deque[tuple[object, ...]] = deque(maxlen=2 * QUEUED_TRANSFORMS)  # rclpy does not say who published
        any_publisher = QoSProfile(depth=QUEUED_TRANSFORMS, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._others = node.read(TFMessage, "/tf", any_publisher, self._on_tf, wakes=False)
        read_static_transforms(node, self._on_static)
        self._listened_s = monotonic() + LISTEN_S

    @property
    def problem(self) -> str:
        return self._links.problem

    def begin_map(self) -> None:
        self._links.forget_poses()

    def publish_pose(self, estimate: Estimate) -> None:
        if self._pose.get_subscription_count():
            self._pose.publish(pose_message(_in_map(estimate), self._settings.map_frame))

    def publish_correction(self, estimate: Estimate, T_map_odom: Floats) -> None:
        self._others.drain()
        T_map_base = estimate.T_map_odom @ estimate.T_odom_base
        link = self._links.map_link(estimate.base_frame, estimate.stamp_ns, T_map_base, T_map_odom)
        self._broadcast(link, estimate.stamp_ns + AHEAD_NS)

    def publish_state(self, state: Estimate) -> None:
        """If the odom frame is another node's, our pose is not in it, and is given in the map frame."""
        link = self._links.odom_link(state.base_frame, state.T_odom_base)
        self._broadcast(link, state.stamp_ns)
        if self._odometry.get_subscription_count():
            if link is None:
                self._odometry.publish(odometry_message(_in_map(state), self._settings.map_frame))
            else:
                self._odometry.publish(odometry_message(state, link.parent))

    def _broadcast(self, link: Link | None, stamp_ns: int) -> None:
        if link is not None and monotonic() > self._listened_s:
            message = tf_message(link, stamp_ns)
            self._own.appendleft(_signature(message.transforms[0]))
            self._tf.publish(message)

    def _on_tf(self, message: Message) -> None:
        for stamped in message.transforms:
            if _signature(stamped) not in self._own:
                self._links.add(stamped, is_static=False)

    def _on_static(self, message: Message) -> None:
        for stamped in message.transforms:
            self._links.add(stamped, is_static=True)


def _signature(stamped: Message) -> tuple[object, ...]:
    return stamp_ns_of(stamped), stamped.child_frame_id, stamped.transform.translation.x, stamped.transform.rotation.x


def _in_map(estimate: Estimate) -> Estimate:
    return with_odom_frame(estimate, estimate.T_map_odom)
