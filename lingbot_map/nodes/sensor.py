"""Listening to one sensor, however it publishes."""

from collections.abc import Callable, Iterator
from importlib import import_module
from time import monotonic
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.exceptions import InvalidTopicNameException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from tf2_msgs.msg import TFMessage

from lingbot_map.errors import InputError
from lingbot_map.nodes.channels import latched
from lingbot_map.nodes.diagnostics import ERROR, WARN, Problem
from lingbot_map.nodes.loop import LoopNode, Reader
from lingbot_map.sensors.messages import Message, stamp_ns_of
from lingbot_map.sensors.pulse import Pulse
from lingbot_map.sensors.unpacking import unpacker

ANY_PUBLISHER = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
SILENCE_S = 3.0
START_S = 4.0  # more at first, for the nodes and a driver or player to start


class Sensor:
    def __init__(
        self,
        node: LoopNode,
        kind: Any,
        topic: str,
        depth: int,
        receive: Callable[[Message | None], None],
        argument: str,
        parse: Callable[[bytes], Message | None] | None = None,
        other_types: tuple[str, ...] = (),
    ) -> None:
        """`argument` is the launch argument that names the topic. `parse` takes the place of rclpy's deserialiser.

        If the topic turns out to have one of the `other_types`, that is read instead of `kind`.
        """
        self.pulse = Pulse()
        self._node, self._kind, self._receive, self._argument = node, kind, receive, argument
        self._parse, self._other_types = parse, other_types
        self._fault = ""  # why the topic's type cannot be read
        self._heard_s, self._heard_count = monotonic() + START_S, 0
        try:
            self.reader = self._read(topic, QoSProfile(depth=depth))
        except InvalidTopicNameException as error:
            raise InputError(f"{topic!r} is no topic name. Use only letters, digits, _ and /.") from error
        self.topic = self.reader.subscription.topic_name
        node.every(0.2, self._match_publishers)

    @property
    def is_silent(self) -> bool:
        return monotonic() - self._heard_s > SILENCE_S

    def problems(self, slowest_hz: float) -> Iterator[Problem]:
        if self._fault:
            yield ERROR, self._fault
        elif not self.is_silent:
            if 0 < self.pulse.rate_hz < slowest_hz:
                rate = f"{self.pulse.rate_hz:.1f} Hz"
                yield WARN, f"{self.topic} runs at only {rate}. Set its driver to {slowest_hz:g} Hz or more."
        elif self.pulse.count:
            yield ERROR, f"{self.topic} has fallen silent. Check the sensor, its cable and its driver."
        else:
            yield ERROR, f"Nothing has come on {self.topic}. {self._cure()}"

    def _cure(self) -> str:
        name, topics = self._kind.__name__, published_topics(self._node, self._kind, self._other_types)
        if self.topic in topics:
            return "It has a publisher: check the sensor and its cable, and see 'Large clouds' in docs/robot.md."
        if topics:
            return f"{name} is published on {', '.join(topics)}: choose one with {self._argument}:=TOPIC."
        return f"No topic carries {name}: start the driver, with the same ROS_DOMAIN_ID."

    def _read(self, topic: str, qos: QoSProfile) -> Reader:
        return self._node.read(self._kind, topic, qos, self._on_message, raw=self._parse is not None)

    def _on_message(self, taken: Any) -> None:
        try:
            message, self._fault = self._parse(taken) if self._parse else taken, ""
        except InputError as fault:
            self._fault = str(fault)
            return
        if message is not None:
            self.pulse.add(stamp_ns_of(message))
        self._receive(message)

    def _match_publishers(self) -> None:
        """Listen reliably, or large clouds get lost. But a best-effort driver is heard only by a best-effort reader."""
        if self.pulse.count != self._heard_count:
            self._heard_s, self._heard_count = monotonic(), self.pulse.count
            return
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        self._match_type({each.topic_type for each in publishers})
        offers = {each.qos_profile.reliability for each in publishers}
        wanted = (
            ReliabilityPolicy.BEST_EFFORT if ReliabilityPolicy.BEST_EFFORT in offers else ReliabilityPolicy.RELIABLE
        )
        old = self.reader
        if offers and wanted != old.subscription.qos_profile.reliability:
            qos = QoSProfile(depth=old.subscription.qos_profile.depth, reliability=wanted)
            self.reader = self._read(old.subscription.topic, qos)
            self._node.stop_reading(old)
            self._node.get_logger().info(f"Listening to {self.topic} as it is published: {wanted.short_key}.")

    def _match_type(self, offered: set[str]) -> None:
        if len(offered) != 1 or (msgtype := offered.pop()) not in self._other_types:
            return
        package, _, name = msgtype.split("/")
        if self._kind.__module__.startswith(f"{package}."):
            return
        try:
            self._kind, self._parse = getattr(import_module(f"{package}.msg"), name), unpacker(msgtype)
        except ImportError:
            self._fault = f"{self.topic} carries {msgtype}. Source the workspace that has {package}, and start again."
        except InputError as fault:
            self._fault = str(fault)
        else:
            topic, qos = self.reader.subscription.topic, self.reader.subscription.qos_profile
            self._node.stop_reading(self.reader)  # first, since a process cannot have one topic with two types
            self.reader = self._read(topic, qos)
            self._node.get_logger().info(f"Listening to {self.topic} as it is published: {msgtype}.")


def listen_to_wheels(node: LoopNode, topic: str, receive: Callable[[Message | None], None]) -> Reader:
    """They are optional, so their silence is no problem. The reader is to be drained."""
    try:
        return node.read(Odometry, topic, ANY_PUBLISHER, receive, wakes=False)
    except InvalidTopicNameException as error:
        raise InputError(f"{topic!r} is no topic name. Use only letters, digits, _ and /.") from error


def published_topics(node: LoopNode, kind: Any, other_types: tuple[str, ...] = ()) -> list[str]:
    """The topics on which other nodes publish this type, or one of the others."""
    return [
        topic
        for topic, types in node.get_topic_names_and_types()
        if any(each.endswith(f"/msg/{kind.__name__}") or each in other_types for each in types)
        and any(not each.node_name.startswith("lingbot_") for each in node.get_publishers_info_by_topic(topic))
    ]


class StaticTransforms:
    """Read both ways: a bag recorded without its QoS is played as volatile, which a latched reader cannot hear."""

    def __init__(self, node: LoopNode, receive: Callable[[Message], None]) -> None:
        both = latched(100), QoSProfile(depth=100)
        self._readers = [node.read(TFMessage, "/tf_static", qos, receive, wakes=False) for qos in both]
        self.topic = self._readers[0].subscription.topic_name

    def drain(self) -> None:
        for reader in self._readers:
            reader.drain()
