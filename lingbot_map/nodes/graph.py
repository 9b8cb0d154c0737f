"""The node that closes loops."""

from collections.abc import Iterator

from sensor_msgs.msg import PointCloud2

from lingbot_map.errors import InputError
from lingbot_map.formats.project import read_project
from lingbot_map.graph.laser.stage import LaserGraph
from lingbot_map.graph.ledger import check_sensor
from lingbot_map.graph.solver import map_poses
from lingbot_map.graph.stage import Graph
from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import CORRECTIONS, LINKED, REGISTERED, Outlet, Wiring, latched
from lingbot_map.nodes.diagnostics import WARN, Problem
from lingbot_map.nodes.messages import cloud_message
from lingbot_map.nodes.parameters import RESUME, declare_saved_map
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.planar import warming
from lingbot_map.records.graph import Linked
from lingbot_map.records.tracking import Registered


class GraphNode(StageNode):
    """Its corrections go back to the odometry node, which never waits for them, and which publishes all of tf."""

    stage_name, source, sink = "graph", REGISTERED, LINKED

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        self._corrections = Outlet(self, wiring, CORRECTIONS)
        self._loop_ends = self.create_publisher(PointCloud2, "lingbot/loops", latched(1))
        saved = declare_saved_map(self, RESUME)
        self._project = read_project(saved, with_tiles=False) if saved else None
        if self._project:
            check_sensor(self._project.head.graph, self.is_planar)
        self._kind = LaserGraph if self.is_planar else Graph
        self._stage, self._loops = self._kind(self.settings.graph), 0

    def warm_up(self) -> None:
        if self.is_planar:
            warming.warm_up()

    def begin(self) -> None:
        self._stage = self._kind(self.settings.graph, self._project)
        self.meter, self._loops = Meter(self.stage_name, self._stage.warnings), 0

    def add(self, record: Registered) -> None:
        if record.estimate.is_planar != self.is_planar:
            raise InputError("The nodes disagree on the sensor. Set adapter.scan_topic for a 2D laser, and only then.")
        if update := self.meter.sweep(self._stage.add, record):
            self._loops = len(update.graph.loop_ends)
            self._corrections.send((self.label.run, self._stage.T_map_level))
            ends = map_poses(update.graph)[update.graph.loop_ends.ravel()]
            frame = self.settings.live.map_frame
            self._loop_ends.publish(cloud_message(ends, "yaw", record.estimate.stamp_ns, frame))
        self.send(Linked(record, update))

    def flush(self) -> None:
        self.send(Linked(None, self.meter.timed(self._stage.flush)))

    def problems(self) -> Iterator[Problem]:
        if self._stage.T_map_level is None:
            yield WARN, "The robot has not found its place in the saved map yet. Drive to a spot that it holds."

    def figures(self) -> dict[str, object]:
        return {"loop_closures": self._loops}
