"""What the five nodes have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any, ClassVar, TypeVar

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from lingbot_map.errors import InputError
from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import Channel, Inlet, Outlet, status_channel
from lingbot_map.nodes.parameters import declare_settings
from lingbot_map.records.status import StageStatus

Record = TypeVar("Record")

REMINDER_S = 10.0  # between two log lines about a fault that lasts


class StageNode(Node):
    """Has the settings, tells export how its stage is doing, and ends its streams in order."""

    stage_name: ClassVar[str]
    patience_s: ClassVar[float] = 2.0  # at shutdown, for the nodes before it to send their last records
    meter: Meter

    def __init__(self) -> None:
        super().__init__(f"lingbot_{self.stage_name}", automatically_declare_parameters_from_overrides=True)
        self.settings = declare_settings(self)
        self._inlets: list[Inlet[Any]] = []
        self._outlets: list[Outlet[Any]] = []
        self._status = self.outlet(status_channel(self.stage_name))
        self._fault = ""
        self._fault_logged_s = -REMINDER_S
        self._logged_warnings: set[str] = set()
        self.every(1.0, self._report)
        self.get_logger().info("Loading kernels. The first start compiles them, which takes up to a minute.")

    def outlet(self, channel: Channel[Record]) -> Outlet[Record]:
        self._outlets.append(Outlet(self, channel))
        return self._outlets[-1]

    def listen(self, channel: Channel[Record], receive: Callable[[Record], None]) -> None:
        def guarded(record: Record) -> None:
            with self.reporting_faults():
                receive(record)

        self._inlets.append(Inlet(self, channel, guarded))

    def every(self, period_s: float, callback: Callable[[], None]) -> None:
        """A timer on the wall clock, which also runs when simulated time stands still."""
        self.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    @contextmanager
    def reporting_faults(self) -> Iterator[None]:
        """Bad input goes to the log and the report, and the node runs on: the map so far can still be saved."""
        try:
            yield
        except InputError as fault:
            self._fault = str(fault)
            if monotonic() - self._fault_logged_s >= REMINDER_S:
                self._fault_logged_s = monotonic()
                self.get_logger().error(self._fault)

    def has_all_input(self) -> bool:
        return all(inlet.ended for inlet in self._inlets)

    def troubles(self) -> tuple[str, ...]:
        """The warnings that are the node's and not its stage's."""
        losses = [
            f"Messages lost on {inlet.channel.topic} because {self.stage_name} started late or fell behind: "
            f"{inlet.missed}."
            for inlet in self._inlets
            if inlet.missed and inlet.channel.kind is not StageStatus
        ]
        return tuple(filter(None, [self._fault, *losses]))

    def flush(self) -> None:
        """Pass on whatever the stage still holds."""

    def finish(self) -> None:
        with self.reporting_faults():
            self.flush()
        self._report()
        for outlet in reversed(self._outlets):
            outlet.close()

    def _report(self) -> None:
        status = self.meter.status(self.troubles())
        self._status.send(status)
        for warning in status.warnings:
            kind = "".join(filter(str.isalpha, warning))  # a count that has grown is no news
            if warning != self._fault and kind not in self._logged_warnings:
                self._logged_warnings.add(kind)
                self.get_logger().warning(warning)
