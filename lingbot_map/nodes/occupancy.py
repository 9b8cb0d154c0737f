"""The node that draws the grid."""

from collections.abc import Iterator
from functools import partial

from std_srvs.srv import Trigger

from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import DRAWN, LINKED, Wiring
from lingbot_map.nodes.diagnostics import WARN, Problem
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.occupancy import laser
from lingbot_map.occupancy.stage import Occupancy, warm_up
from lingbot_map.records.drawn import Drawn
from lingbot_map.records.graph import GraphUpdate, Linked
from lingbot_map.records.mapping import MapUpdate
from lingbot_map.records.tracking import Estimate, Registered

MOST_UNSENT = 45  # estimates that wait for tiles to go with


class OccupancyNode(StageNode):
    stage_name, source, sink = "occupancy", LINKED, DRAWN

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        self._estimates: list[Estimate] = []
        self._keyframes: list[GraphUpdate] = []
        self._is_busy = self._is_paused = False
        self.every(0.5, self._flush_in_a_lull)
        self.create_service(Trigger, "lingbot/pause", partial(self._on_switch, True))
        self.create_service(Trigger, "lingbot/resume", partial(self._on_switch, False))

    def warm_up(self) -> None:
        (laser.warm_up if self.is_planar else warm_up)()
        if self.settings.camera.is_live:
            from lingbot_map.vision import painter

            painter.warm_up()

    def begin(self) -> None:
        self._stage = (laser.LaserOccupancy if self.is_planar else Occupancy)(self.settings.occupancy)
        self.meter = Meter(self.stage_name, self._stage.warnings)
        self._has_drawn, self._painter = False, None
        if self.settings.camera.is_live:
            from lingbot_map.vision.painter import Painter

            self._painter = Painter()

    def add(self, record: Linked) -> None:
        if record.registered:
            self._draw(record.registered)
        if record.update:
            self._keyframes.append(record.update)
            self._stage.follow(record.update)

    def _draw(self, record: Registered) -> None:
        self._is_busy = True
        if self._painter and not self._is_paused:
            self.meter.timed(self._painter.add, record)
        if not self._is_paused and (update := self.meter.sweep(self._stage.add, record)):
            self._has_drawn = True
            self._send(update, is_latest=False)
        elif len(self._estimates) >= MOST_UNSENT:
            self._catch_up()
        self._estimates.append(record.estimate)  # after the tiles, which do not hold this sweep yet

    def flush(self) -> None:
        self._send(self.meter.timed(self._stage.flush), is_latest=True)

    def problems(self) -> Iterator[Problem]:
        if self._is_paused:
            yield WARN, "Mapping is paused. Call lingbot/resume to go on."

    def _flush_in_a_lull(self) -> None:
        if self._estimates and not self._is_busy:
            self._catch_up()
        self._is_busy = False

    def _catch_up(self) -> None:
        """A flush before the stage's first update would alter the map, which must not depend on timing."""
        self._send(self.meter.timed(self._stage.flush) if self._has_drawn else None, is_latest=True)

    def _send(self, update: MapUpdate | None, is_latest: bool) -> None:
        if update and self._painter:
            update = self.meter.timed(self._painter.painted, update)
        drawn = Drawn(tuple(self._estimates), tuple(self._keyframes), update, is_latest)
        self._estimates, self._keyframes = [], []
        self.send(drawn)

    def _on_switch(self, pauses: bool, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._is_paused = pauses
        response.success = True
        response.message = "Mapping is paused, while odometry goes on." if pauses else "Mapping goes on."
        self.get_logger().info(response.message)
        return response
