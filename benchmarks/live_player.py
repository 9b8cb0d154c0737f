"""Plays a bag in real time for live.py, and notes what comes back."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from time import monotonic, sleep, time_ns
from typing import Any, NamedTuple

import numpy as np
import rclpy
from geometry_msgs.msg import PoseWithCovarianceStamped
from map_msgs.msg import OccupancyGridUpdate
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import Imu, PointCloud2
from tf2_msgs.msg import TFMessage

from lingbot_map.nodes.channels import latched
from lingbot_map.sensors.messages import CLOUD, IMU, TF, stamp_ns_of

TOPICS = {"/velodyne_points": CLOUD, "/imu/data": IMU, "/tf_static": TF}
KINDS = {CLOUD: PointCloud2, IMU: Imu, TF: TFMessage}
LAST_IMU_S = 0.05  # the clouds end this much before the IMU, so that the last one is covered


class Raw(NamedTuple):
    msgtype: str
    time_s: float  # since the bag's start
    data: bytes

    def decoded(self) -> Any:
        return deserialize_message(self.data, KINDS[self.msgtype])


def recording(bag: Path, seconds: float) -> Iterator[Raw]:
    with AnyReader([bag]) as reader:
        for connection, recorded_ns, data in reader.messages(
            [each for each in reader.connections if each.topic in TOPICS]
        ):
            time_s = (recorded_ns - reader.start_time) * 1e-9
            if time_s > seconds:
                return
            if connection.msgtype != CLOUD or time_s < seconds - LAST_IMU_S:
                yield Raw(connection.msgtype, time_s, bytes(data))


class Player:
    """What comes back waits in deep queues, which note its time of arrival, and is read only afterwards."""

    def __init__(self) -> None:
        self._node = node = rclpy.create_node("player")
        self._publishers = {
            msgtype: node.create_publisher(KINDS[msgtype], topic, latched(1) if msgtype == TF else 10)
            for topic, msgtype in TOPICS.items()
        }
        self._poses = node.create_subscription(PoseWithCovarianceStamped, "/lingbot/pose", print, 5000)
        self._odometry = node.create_subscription(Odometry, "/lingbot/odometry", print, 5000)
        for kind, topic in ((TFMessage, "/tf"), (OccupancyGrid, "/map"), (OccupancyGridUpdate, "/map_updates")):
            node.create_subscription(kind, topic, print, 1)
        self._clouds: list[tuple[int, int]] = []  # each one's stamp, and when it was published

    def connect(self) -> None:
        """Wait for both the adapter and the bare node."""
        while any(self._publishers[msgtype].get_subscription_count() < 2 for msgtype in (CLOUD, IMU)):
            sleep(0.05)

    def play(self, messages: Iterable[Raw], rate: float) -> None:
        start_s = monotonic()
        for msgtype, time_s, data in messages:
            sleep(max(start_s + time_s / rate - monotonic(), 0.0))
            if msgtype == CLOUD:
                sec, nanosec = np.frombuffer(data, "<u4", 2, 4).tolist()
                self._clouds.append((sec * 1_000_000_000 + nanosec, time_ns()))
            self._publishers[msgtype].publish(data)

    def latencies_ms(self) -> np.ndarray:
        """From just before each cloud's publication to the arrival of its pose."""
        clouds, poses = np.array(self._clouds), _arrivals(self._poses)
        poses[:, 0] -= poses[0, 0] - clouds[0, 0]  # a pose has the stamp of the last point, not of the header
        return np.array([came_ns - clouds[np.abs(clouds[:, 0] - ns).argmin(), 1] for ns, came_ns in poses]) * 1e-6

    def odometry_hz(self) -> float:
        arrivals_ns = _arrivals(self._odometry)[:, 1]
        return 1e9 * (len(arrivals_ns) - 1) / (arrivals_ns[-1] - arrivals_ns[0])

    def close(self) -> None:
        self._node.destroy_node()


def _arrivals(subscription: Any) -> np.ndarray:
    """Rows of a message's stamp and its time of arrival."""
    taken = iter(lambda: subscription.handle.take_message(subscription.msg_type, False), None)
    return np.array([(stamp_ns_of(message), info["received_timestamp"]) for message, info in taken])
