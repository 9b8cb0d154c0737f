"""The node that closes loops."""

from lingbot_map.graph.stage import Graph
from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import CORRECTIONS, LINKED, REGISTERED, Outlet, Wiring
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.records.graph import Linked
from lingbot_map.records.tracking import Registered


class GraphNode(StageNode):
    """Its corrections go back to the odometry node, which never waits for them, and which publishes all of tf."""

    stage_name, source, sink = "graph", REGISTERED, LINKED

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        self._corrections = Outlet(self, wiring, CORRECTIONS)
        self._loops = 0

    def begin(self) -> None:
        self._stage = Graph(self.settings.graph)
        self.meter, self._loops = Meter(self.stage_name, self._stage.warnings), 0

    def add(self, record: Registered) -> None:
        if update := self.meter.sweep(self._stage.add, record):
            self._loops = len(update.graph.loop_ends)
            self._corrections.send((self.label.run, self._stage.T_map_level))
        self.send(Linked(record, update))

    def flush(self) -> None:
        self.send(Linked(None, self.meter.timed(self._stage.flush)))

    def figures(self) -> dict[str, object]:
        return {"loop_closures": self._loops}
