"""The node that draws the grid."""

from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import MAP_UPDATES, REGISTERED
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.occupancy.stage import Occupancy, warm_up
from lingbot_map.records.mapping import MapUpdate
from lingbot_map.records.tracking import Registered


class OccupancyNode(StageNode):
    stage_name = "occupancy"

    def __init__(self) -> None:
        super().__init__()
        self._stage = Occupancy(self.settings.occupancy)
        self.meter = Meter(self.stage_name, self._stage.warnings)
        self._updates = self.outlet(MAP_UPDATES)
        self._is_busy = False
        warm_up()
        self.listen(REGISTERED, self._on_registered)
        self.every(0.5, self._flush_in_a_pause)

    def flush(self) -> None:
        self._send(self.meter.timed(self._stage.flush))

    def _on_registered(self, registered: Registered) -> None:
        self._is_busy = True
        self._send(self.meter.sweep(self._stage.add, registered))

    def _flush_in_a_pause(self) -> None:
        if not self._is_busy:
            self.flush()
        self._is_busy = False

    def _send(self, update: MapUpdate | None) -> None:
        if update is not None:
            self._updates.send(update)
