"""The node that finds and follows the robot in a saved map. It takes the place of graph, occupancy and export."""

from collections.abc import Iterator

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.qos import QoSProfile

from lingbot_map.errors import InputError
from lingbot_map.formats.nav2_map import read_nav2_map
from lingbot_map.formats.project import read_project
from lingbot_map.geometry.se3 import inverse
from lingbot_map.graph.laser import places
from lingbot_map.graph.laser.localiser import LaserLocaliser
from lingbot_map.graph.ledger import check_sensor
from lingbot_map.graph.localiser import Localiser
from lingbot_map.graph.places import Places
from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import CORRECTIONS, REGISTERED, Outlet, Wiring
from lingbot_map.nodes.diagnostics import WARN, Problem
from lingbot_map.nodes.map_topics import GridTopics
from lingbot_map.nodes.messages import matrix_of
from lingbot_map.nodes.parameters import MAP, declare_saved_map
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.planar import warming
from lingbot_map.records.tracking import Registered
from lingbot_map.sensors.messages import frame_name


class LocaliserNode(StageNode):
    stage_name, source = "localiser", REGISTERED

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        if (folder := declare_saved_map(self, MAP)) is None:
            raise InputError("There is no map to localise in. Give its result folder as map:=DIR.")
        project = read_project(folder, with_tiles=False)
        graph = project.head.graph
        check_sensor(graph, self.is_planar)
        self._stage = (
            LaserLocaliser(places.Places(project), graph) if self.is_planar else Localiser(Places(project), graph)
        )
        self._frame = self.settings.live.map_frame
        GridTopics(self, self._frame).publish_whole(read_nav2_map(folder / "map.yaml"), 0)
        self._corrections = Outlet(self, wiring, CORRECTIONS)
        self.read(PoseWithCovarianceStamped, "initialpose", QoSProfile(depth=1), self._on_initial_pose)

    def warm_up(self) -> None:
        if self.is_planar:
            warming.warm_up()

    def begin(self) -> None:
        self._stage.begin()
        self.meter = Meter(self.stage_name, list)

    def add(self, record: Registered) -> None:
        before = self._stage.T_map_odom
        self.meter.sweep(self._stage.add, record)
        if (T_map_odom := self._stage.T_map_odom) is not before:
            T_map_level = None if T_map_odom is None else T_map_odom @ inverse(record.estimate.T_map_odom)
            self._corrections.send((self.label.run, T_map_level))

    def problems(self) -> Iterator[Problem]:
        if self._stage.T_map_odom is None:
            yield WARN, "The robot's place in the map is not known. Drive a few metres, or give it on initialpose."

    def _on_initial_pose(self, message: PoseWithCovarianceStamped) -> None:
        try:
            if frame_name(message.header.frame_id) not in ("", frame_name(self._frame)):
                raise ValueError(f"it is in {message.header.frame_id!r}")
            self._stage.suggest(matrix_of(message.pose.pose))
        except ValueError as error:
            self.get_logger().warning(f"The initial pose is ignored ({error}). Give a pose in {self._frame!r}.")
        else:
            self._corrections.send((self.label.run, None))
