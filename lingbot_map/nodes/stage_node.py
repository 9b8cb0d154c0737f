"""What the nodes have in common: each takes records from the stage before it, and hands its own to the next."""

from collections.abc import Callable, Iterator
from secrets import randbits
from time import monotonic
from typing import Any, ClassVar

from lingbot_map.errors import InputError
from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import Channel, Inlet, Label, Outlet, Wiring
from lingbot_map.nodes.diagnostics import ERROR, Diagnostics, Problem
from lingbot_map.nodes.loop import LoopNode
from lingbot_map.nodes.parameters import declare_settings
from lingbot_map.records.status import StageStatus

SENDER_WAIT_S = 10.0  # for the stage before to start


class StageNode(LoopNode):
    """A map begins and ends at the adapter, or at a node that is restarted, and so then does every later stage's."""

    stage_name: ClassVar[str]
    source: ClassVar[Channel | None] = None
    sink: ClassVar[Channel | None] = None

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(f"lingbot_{self.stage_name}")
        self.settings = declare_settings(self)
        self.is_planar = bool(self.settings.adapter.scan_topic) or "laser" in wiring.stages  # with a 2D laser
        self.diagnostics = Diagnostics(self)
        self.meter = Meter(self.stage_name, list)
        self.label = Label(0, 0, True, 0, ())  # of the latest input
        self._inlet = Inlet(self, wiring, self.source, self._receive) if self.source else None
        self._outlet = Outlet(self, wiring, self.sink) if self.sink else None
        self._past_runs: set[int] = set()
        self._run = self._sent = self._missed = 0
        self._fault = ""
        self.is_stopping = False
        self._started_s = monotonic()
        self.every(1.0, self._report)

    # What a node fills in

    def warm_up(self) -> None:
        """Load the kernels."""

    def begin(self) -> None:
        """Make the stage and its meter for a new map."""

    def add(self, record: Any) -> None:
        """Work on a record from the stage before."""

    def flush(self) -> None:
        """The map ends: pass on whatever the stage still holds."""

    def problems(self) -> Iterator[Problem]:
        """What is wrong now. Called once a second."""
        yield from ()

    def figures(self) -> dict[str, object]:
        return {}

    # What it can use

    def send(self, record: object, ends: bool = False) -> None:
        if self._outlet:
            self._sent += 1
            self._outlet.send((Label(self._run, self._sent, ends, self.label.published_ns, self.statuses()), record))

    def statuses(self) -> tuple[StageStatus, ...]:
        return *self.label.statuses, self.meter.status(filter(None, [self._fault, *self.losses()]))

    def losses(self) -> list[str]:
        if not self._missed:
            return []
        return [f"Messages dropped because the {self.stage_name} node started late or fell behind: {self._missed}."]

    def report_fault(self, fault: InputError) -> None:
        """Bad input goes to the log and the report, and the node runs on: the map so far can still be saved."""
        self._fault = str(fault)
        self.diagnostics.note(ERROR, self._fault)

    def begin_map(self) -> None:
        self.end_map()
        self._run, self._sent, self._missed, self._fault = randbits(62) + 1, 0, 0, ""
        self.begin()
        self.send(None)

    def end_map(self) -> None:
        if self._run:
            self._attempt(self.flush)
            self.send(None, ends=True)
            self._run = 0

    # Its life

    def start(self) -> None:
        self._started_s = monotonic()

    def awaits_input(self) -> bool:
        """Whether the stage before has yet to end its map."""
        return self._inlet is not None and not self.label.ends

    def finish(self) -> None:
        """End the map with all that has come, and then take nothing more."""
        try:
            if self._inlet:
                self._inlet.drain()
        finally:
            for reader in self.readers:
                reader.wakes = False
            self.end_map()
            if self._outlet:
                self._outlet.deliver()

    def _receive(self, parcel: tuple[Label, object]) -> None:
        label, record = parcel
        if label.run in self._past_runs:  # a second sender, which would have the maps take turns
            return
        expected = self.label.number + 1
        if label.run != self.label.run:
            self.end_map()
            self._past_runs.add(self.label.run)
            self.label, expected = label, 2  # the first message holds no record
            self.begin_map()
        self.label = label
        self._missed += max(label.number - expected, 0)
        if record is not None:
            self._attempt(self.add, record)
        if label.ends:
            self.end_map()

    def _attempt(self, work: Callable[..., None], *arguments: object) -> None:
        try:
            work(*arguments)
        except InputError as fault:
            self.report_fault(fault)

    def _report(self) -> None:
        status, *others = self.statuses()[len(self.label.statuses) :]
        totals = [warning for each in (status, *others) for warning in each.warnings if warning != self._fault]
        cpu_ms = round(1e3 * status.cpu_s / max(status.sweeps, 1), 2)
        figures = {"sweeps": status.sweeps, "cpu_ms_per_sweep": cpu_ms, "dropped": self._missed} | self.figures()
        self.diagnostics.report([*self._sender_problems(), *self.problems()], totals, figures)

    def _sender_problems(self) -> Iterator[Problem]:
        if self._inlet is None or self.source is None or self.is_stopping:
            return
        sender, senders = self.source.sender, self._inlet.senders()
        if senders > 1:
            yield ERROR, f"{senders} {sender} nodes are running. Stop the older, or give each robot a namespace."
        elif senders == 0 and (self.label.run or monotonic() - self._started_s > SENDER_WAIT_S):
            yield ERROR, f"No {sender} node is running. Start it, in the same namespace and ROS_DOMAIN_ID."
