"""How the nodes pass records to each other: by a call within a process, and else on a topic.

On a topic, a message is a std_msgs/UInt8MultiArray with no layout, whose data is one value (see `codec`).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import UInt8MultiArray

from lingbot_map.arrays import Floats
from lingbot_map.formats.codec import decode, encode
from lingbot_map.nodes.cdr import BYTES_HEADER, LITTLE_ENDIAN
from lingbot_map.nodes.loop import LoopNode
from lingbot_map.records.drawn import Drawn
from lingbot_map.records.graph import Linked
from lingbot_map.records.sensing import Capture, ImuSamples
from lingbot_map.records.status import StageStatus
from lingbot_map.records.tracking import Prepared, Registered
from lingbot_map.records.vision import View


def latched(depth: int) -> QoSProfile:
    """Reliable, and the last messages are kept for a reader that starts late."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@dataclass(frozen=True)
class Label:
    """Goes with each record from stage to stage, and alone at the beginning and end of a map."""

    run: int  # names the sender's map: records of different runs never meet in one
    number: int  # counts the run's messages, so that a reader knows how many it has missed
    ends: bool  # whether this is the run's last
    published_ns: int  # when the driver published the latest cloud, by the wall clock
    statuses: tuple[StageStatus, ...]  # of the stages so far


@dataclass(frozen=True)
class Channel:
    sender: str
    topic: str
    hint: Any  # the type of what it carries
    depth: int  # how far a reader may fall behind


CAPTURES = Channel("adapter", "lingbot/stage/captures", tuple[Label, Capture | None], 30)
PREPARED = Channel("preprocess", "lingbot/stage/prepared", tuple[Label, Prepared | None], 30)
REGISTERED = Channel("odometry", "lingbot/stage/registered", tuple[Label, Registered | None], 30)
LINKED = Channel("graph", "lingbot/stage/linked", tuple[Label, Linked | None], 30)
DRAWN = Channel("occupancy", "lingbot/stage/drawn", tuple[Label, Drawn | None], 30)
IMU_BATCHES = Channel("adapter", "lingbot/stage/imu", ImuSamples, 1000)
# Always a topic, so that the camera cannot hold up a sweep.
VIEWS = Channel("", "lingbot/stage/views", tuple[View | None, StageStatus], 100)
# Two channels run backwards, and so are always topics: the stamp of a sweep that casts doubt on the IMU,
DOUBTS = Channel("", "lingbot/stage/doubts", int, 1)
# and a run of odometry with its T_map_level.
CORRECTIONS = Channel("", "lingbot/stage/corrections", tuple[int, Floats | None], 1)


class Wiring:
    """The stages of this process, and the channels between them. An inlet must be made before its outlet."""

    def __init__(self, stages: list[str]) -> None:
        self.stages = stages
        self.receivers: dict[Channel, Callable[[Any], None]] = {}


class Outlet:
    def __init__(self, node: LoopNode, wiring: Wiring, channel: Channel) -> None:
        self._receive = wiring.receivers.get(channel)
        if self._receive is None:
            self._publisher = node.create_publisher(UInt8MultiArray, channel.topic, latched(channel.depth))

    def send(self, value: object) -> None:
        if self._receive is not None:
            self._receive(value)
        else:
            pieces = encode(value)
            self._publisher.publish(b"".join([BYTES_HEADER.pack(LITTLE_ENDIAN, sum(map(len, pieces))), *pieces]))

    def deliver(self) -> None:
        """Give the readers a moment to get all that was sent, before the process ends."""
        if self._receive is None:
            self._publisher.wait_for_all_acked(Duration(seconds=1.0))


class Inlet:
    def __init__(self, node: LoopNode, wiring: Wiring, channel: Channel, receive: Callable[[Any], None]) -> None:
        self._node, self._reader = node, None
        if channel.sender in wiring.stages or (channel is REGISTERED and "laser" in wiring.stages):
            wiring.receivers[channel] = receive
        else:

            def on_bytes(data: bytes) -> None:
                receive(decode(channel.hint, data, BYTES_HEADER.size))

            self._reader = node.read(UInt8MultiArray, channel.topic, latched(channel.depth), on_bytes, raw=True)

    def drain(self) -> None:
        if self._reader:
            self._reader.drain()

    def senders(self) -> int:
        return self._node.count_publishers(self._reader.subscription.topic_name) if self._reader else 1
