"""The topics on which the nodes pass records to each other.

A message is a std_msgs/UInt8MultiArray. Its data is one record (see `codec`), or nothing to say that the stream has
ended. The size of its one dimension numbers the messages, so that a reader can tell how many it has missed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import MultiArrayDimension, UInt8MultiArray

from lingbot_map.nodes.codec import decode, encode
from lingbot_map.records.mapping import MapUpdate
from lingbot_map.records.sensing import Capture
from lingbot_map.records.status import StageStatus
from lingbot_map.records.tracking import Estimate, Prepared, Registered

Record = TypeVar("Record")


def latched(depth: int) -> QoSProfile:
    """Reliable, and the last messages are kept for a reader that starts late."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@dataclass(frozen=True)
class Channel(Generic[Record]):
    topic: str
    kind: type[Record]
    depth: int  # how far a reader may fall behind


CAPTURES = Channel("lingbot/captures", Capture, 50)
PREPARED = Channel("lingbot/prepared", Prepared, 50)
REGISTERED = Channel("lingbot/registered", Registered, 50)
ESTIMATES = Channel("lingbot/estimates", Estimate, 2000)
MAP_UPDATES = Channel("lingbot/map_updates", MapUpdate, 50)


def status_channel(stage: str) -> Channel[StageStatus]:
    return Channel(f"lingbot/status/{stage}", StageStatus, 2)


class Outlet(Generic[Record]):
    def __init__(self, node: Node, channel: Channel[Record]) -> None:
        self._publisher = node.create_publisher(UInt8MultiArray, channel.topic, latched(channel.depth))
        self._sent = 0

    def send(self, record: Record) -> None:
        self._publish(encode(record))

    def close(self) -> None:
        """End the stream, and give the readers a moment to get all of it."""
        self._publish(b"")
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))

    def _publish(self, data: bytes) -> None:
        message = UInt8MultiArray()
        message.layout.dim = [MultiArrayDimension(label="sequence", size=self._sent)]
        message.data.frombytes(data)
        self._publisher.publish(message)
        self._sent += 1


class Inlet(Generic[Record]):
    def __init__(self, node: Node, channel: Channel[Record], receive: Callable[[Record], None]) -> None:
        self.channel = channel
        self.missed = 0
        self.ended = False
        self._receive = receive
        self._expected = 0
        node.create_subscription(UInt8MultiArray, channel.topic, self._on_message, latched(channel.depth))

    def _on_message(self, message: UInt8MultiArray) -> None:
        sequence = message.layout.dim[0].size
        self.missed += max(sequence - self._expected, 0)
        self._expected = sequence + 1
        self.ended = not message.data
        if not self.ended:
            self._receive(decode(self.channel.kind, message.data.tobytes()))
