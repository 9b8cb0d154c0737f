"""The node that crops, cleans and deskews."""

from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import CAPTURES, PREPARED
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.preprocess.stage import Preprocess, warm_up
from lingbot_map.records.sensing import Capture


class PreprocessNode(StageNode):
    stage_name = "preprocess"

    def __init__(self) -> None:
        super().__init__()
        self._stage = Preprocess(self.settings.preprocess)
        self.meter = Meter(self.stage_name, self._stage.warnings)
        self._prepared = self.outlet(PREPARED)
        warm_up()
        self.listen(CAPTURES, self._on_capture)

    def _on_capture(self, capture: Capture) -> None:
        if prepared := self.meter.sweep(self._stage.add, capture):
            self._prepared.send(prepared)
