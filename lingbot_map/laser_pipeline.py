"""The stages chained for a 2D laser. Its graph, tiles, export and files are those of `pipeline`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lingbot_map.graph.laser.localiser import LaserLocaliser
from lingbot_map.graph.laser.places import Places
from lingbot_map.graph.laser.stage import LaserGraph
from lingbot_map.laser.stage import LaserOdometry, placed
from lingbot_map.meter import Meter
from lingbot_map.occupancy.laser import LaserOccupancy
from lingbot_map.pipeline import Localisation, Pipeline
from lingbot_map.records.laser import LaserCapture
from lingbot_map.records.tracking import Registered
from lingbot_map.sensors.feed import Messages
from lingbot_map.sensors.laser_adapter import LaserAdapter, knots_ns
from lingbot_map.sensors.scan import SCAN

if TYPE_CHECKING:
    from lingbot_map.sensors.given import GivenPoses


class LaserPipeline(Pipeline):
    is_planar = True

    def _take(self, messages: Messages, film: object) -> None:
        stage = LaserAdapter(self._settings, uses_wheels=self.given is None)
        self._film, self._meters = None, {"adapter": Meter("adapter", stage.warnings)}
        captures = (self._shown("adapter", each) for each in self._scans(stage, messages))
        self._deliver(self._place(captures, self.given) if self.given else self._match(captures))

    def _scans(self, stage: LaserAdapter, messages: Messages) -> Iterator[LaserCapture]:
        meter = self._meters["adapter"]
        with self._cutting_short():
            for msgtype, message in messages:
                yield from meter.sweep(stage.add, SCAN, message) if msgtype == SCAN else stage.add(msgtype, message)
            yield from meter.timed(stage.flush)

    def _match(self, captures: Iterator[LaserCapture]) -> Iterator[Registered]:
        stage = LaserOdometry()
        meter = self._meters["odometry"] = Meter("odometry", stage.warnings)
        for capture in captures:
            yield meter.sweep(stage.add, capture)

    def _place(self, captures: Iterator[LaserCapture], given: "GivenPoses") -> Iterator[Registered]:
        meter = self._meters["odometry"] = Meter("odometry", given.warnings)
        for capture in captures:
            poses = given.poses_at(knots_ns(capture.stamp_ns, capture.duration_s), capture.base_frame)
            if poses is not None:
                yield meter.sweep(placed, capture, poses)
        given.check_use()

    def _new_graph(self) -> LaserGraph:
        return LaserGraph(self._graph_settings, self._project)

    def _new_occupancy(self) -> LaserOccupancy:
        return LaserOccupancy(self._settings.occupancy)


class LaserLocalisation(LaserPipeline, Localisation):
    def _match(self, captures: Iterator[LaserCapture]) -> Iterator[Registered]:
        return self._localised(LaserLocaliser(Places(self._saved), self._saved.head.graph), super()._match(captures))
