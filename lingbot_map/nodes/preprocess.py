"""The node that crops, cleans and deskews."""

from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import CAPTURES, PREPARED
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.preprocess.stage import Preprocess, warm_up
from lingbot_map.records.sensing import Capture


class PreprocessNode(StageNode):
    stage_name, source, sink = "preprocess", CAPTURES, PREPARED

    def warm_up(self) -> None:
        warm_up()

    def begin(self) -> None:
        self._stage = Preprocess(self.settings.preprocess, self.settings.odometry.points)
        self.meter = Meter(self.stage_name, self._stage.warnings)

    def add(self, record: Capture) -> None:
        self.send(self.meter.sweep(self._stage.add, record))
