"""The node that publishes the map and saves the result."""

from pathlib import Path

from nav_msgs.msg import OccupancyGrid
from std_srvs.srv import Trigger

from lingbot_map.errors import InputError
from lingbot_map.export.stage import Export, warm_up
from lingbot_map.meter import Meter
from lingbot_map.nodes import DEFAULT_OUTPUT, STAGES
from lingbot_map.nodes.channels import ESTIMATES, MAP_UPDATES, latched, status_channel
from lingbot_map.nodes.messages import grid_message
from lingbot_map.nodes.parameters import OUTPUT
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.records.mapping import MapUpdate
from lingbot_map.records.status import StageStatus
from lingbot_map.records.tracking import Estimate
from lingbot_map.result_folder import check_writable, move_aside

MAP_PERIOD_S = 1.0


class ExportNode(StageNode):
    stage_name = "export"
    patience_s = 3.0

    def __init__(self) -> None:
        super().__init__()
        if not self.has_parameter(OUTPUT):
            self.declare_parameter(OUTPUT, DEFAULT_OUTPUT)
        self._folder = Path(str(self.get_parameter(OUTPUT).value)).expanduser().absolute()
        check_writable(self._folder)
        self._stage = Export(self.settings)
        self.meter = Meter(self.stage_name, self._stage.warnings)
        self._statuses: dict[str, StageStatus] = {}
        self._stamp_ns = 0
        self._map_is_stale = self._owns_folder = False
        self._map = self.create_publisher(OccupancyGrid, "map", latched(1))
        warm_up()
        self.listen(ESTIMATES, self._on_estimate)
        self.listen(MAP_UPDATES, self._on_update)
        for stage in STAGES[:-1]:
            self.listen(status_channel(stage), self._on_status)
        self.create_service(Trigger, "lingbot/save", self._on_save)
        self.every(MAP_PERIOD_S, self._publish_map)

    def finish(self) -> None:
        if self.meter.sweeps:
            self.get_logger().info(self._save())
        else:
            self.get_logger().warning("No sweep was placed, so nothing is saved.")

    def _on_estimate(self, estimate: Estimate) -> None:
        self._stamp_ns = estimate.stamp_ns
        self.meter.sweep(self._stage.add_estimate, estimate)

    def _on_update(self, update: MapUpdate) -> None:
        self._map_is_stale = True
        self.meter.timed(self._stage.add_map, update)

    def _on_status(self, status: StageStatus) -> None:
        self._statuses[status.stage] = status

    def _publish_map(self) -> None:
        with self.reporting_faults():
            if self._map_is_stale and self.meter.sweeps:
                self._map_is_stale = False
                if grid := self.meter.timed(self._stage.grid):
                    self._map.publish(grid_message(grid, self._stamp_ns))

    def _on_save(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            response.success, response.message = True, self._save()
        except InputError as error:
            response.success, response.message = False, str(error)
        self.get_logger().info(response.message)
        return response

    def _save(self) -> str:
        if not self.meter.sweeps:
            raise InputError("No sweep has been placed yet, so there is nothing to save. See the nodes' log for why.")
        if not self._owns_folder and (aside := move_aside(self._folder)):
            self.get_logger().info(f"Moved the earlier result to {aside}.")
        self._owns_folder = True
        statuses = [self._statuses[stage] for stage in STAGES if stage in self._statuses]
        node_status = StageStatus(self.stage_name, 0, 0.0, self.troubles())  # the stage renews only its own warnings
        self._stage.save(self._folder, [*statuses, self.meter.status(), node_status])
        return f"Saved {self.meter.sweeps} sweeps in {self._folder}."
