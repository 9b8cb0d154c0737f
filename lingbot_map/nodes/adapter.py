"""The node that listens to the sensors. No other does, since every IMU message costs each listener dearly."""

from functools import partial
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Imu, PointCloud2
from tf2_msgs.msg import TFMessage

from lingbot_map.errors import InputError
from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import CAPTURES, latched
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.sensors.adapter import Adapter, warm_up
from lingbot_map.sensors.messages import CLOUD, IMU, TF, Message

USUAL_POINTS_TOPIC, USUAL_IMU_TOPIC = "velodyne_points", "imu/data"


class AdapterNode(StageNode):
    stage_name = "adapter"

    def __init__(self) -> None:
        super().__init__()
        settings = self.settings.adapter
        self._stage = Adapter(settings)
        self.meter = Meter(self.stage_name, self._stage.warnings)
        self._captures = self.outlet(CAPTURES)
        warm_up()
        self.create_subscription(TFMessage, "/tf_static", partial(self._on_message, TF), latched(100))
        self._sensors = {
            CLOUD: self._subscribe(
                PointCloud2, CLOUD, settings.points_topic or USUAL_POINTS_TOPIC, QoSProfile(depth=50)
            ),
            IMU: self._subscribe(Imu, IMU, settings.imu_topic or USUAL_IMU_TOPIC, QoSProfile(depth=4000)),
        }
        self._heard: set[str] = set()
        self.every(0.25, self._match_publishers)
        self.every(10.0, self._name_silent_topics)

    def flush(self) -> None:
        if self.meter.sweeps:
            for capture in self.meter.timed(self._stage.flush):
                self._captures.send(capture)

    def _subscribe(self, message_class: type, msgtype: str, topic: str, qos: QoSProfile) -> Any:
        try:
            return self.create_subscription(message_class, topic, partial(self._on_message, msgtype), qos)
        except InvalidTopicNameException as error:
            raise InputError(f"{topic!r} is no topic name. Give one like /{USUAL_POINTS_TOPIC}.") from error

    def _on_message(self, msgtype: str, message: Message) -> None:
        self._heard.add(msgtype)
        with self.reporting_faults():
            measured = self.meter.sweep if msgtype == CLOUD else self.meter.timed
            for capture in measured(self._stage.add, msgtype, message):
                self._captures.send(capture)

    def _match_publishers(self) -> None:
        """Listen reliably, or large clouds get lost. But a best-effort driver is heard only by a best-effort reader."""
        for msgtype, sensor in self._sensors.items():
            if msgtype in self._heard or sensor.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT:
                continue
            offers = [each.qos_profile.reliability for each in self.get_publishers_info_by_topic(sensor.topic_name)]
            if ReliabilityPolicy.BEST_EFFORT in offers:
                qos = QoSProfile(depth=sensor.qos_profile.depth, reliability=ReliabilityPolicy.BEST_EFFORT)
                self._sensors[msgtype] = self._subscribe(sensor.msg_type, msgtype, sensor.topic, qos)
                self.destroy_subscription(sensor)
                self.get_logger().info(f"Listening to {sensor.topic} best effort, as its publisher offers no more.")

    def _name_silent_topics(self) -> None:
        for msgtype, sensor in self._sensors.items():
            if msgtype not in self._heard:
                topics = [name for name, types in self.get_topic_names_and_types() if msgtype in types]
                published = ", ".join(name for name in topics if self.count_publishers(name)) or "no topic"
                self.get_logger().warning(f"Nothing has come on {sensor.topic_name}. {msgtype} is on {published}.")
