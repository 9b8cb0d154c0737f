"""The node that tracks the robot."""

from nav_msgs.msg import Odometry as OdometryMessage
from tf2_msgs.msg import TFMessage

from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import ESTIMATES, PREPARED, REGISTERED
from lingbot_map.nodes.messages import odometry_message, tf_message
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.odometry.stage import Odometry, warm_up
from lingbot_map.records.tracking import Prepared, Registered


class OdometryNode(StageNode):
    stage_name = "odometry"

    def __init__(self) -> None:
        super().__init__()
        self._stage = Odometry(self.settings.odometry)
        self.meter = Meter(self.stage_name, self._stage.warnings)
        self._registered, self._estimates = self.outlet(REGISTERED), self.outlet(ESTIMATES)
        self._odometry = self.create_publisher(OdometryMessage, "lingbot/odometry", 100)
        self._tf = self.create_publisher(TFMessage, "/tf", 100)
        warm_up()
        self.listen(PREPARED, self._on_prepared)

    def flush(self) -> None:
        if self.meter.sweeps:
            self._publish(self.meter.timed(self._stage.flush))

    def _on_prepared(self, prepared: Prepared) -> None:
        self._publish(self.meter.sweep(self._stage.add, prepared))

    def _publish(self, sweeps: list[Registered]) -> None:
        for registered in sweeps:
            self._odometry.publish(odometry_message(registered.estimate))
            self._tf.publish(tf_message(registered.estimate))
            self._estimates.send(registered.estimate)
            self._registered.send(registered)
