"""From recordings to a result folder."""

from collections import Counter
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from time import thread_time

from lingbot_map.errors import InputError
from lingbot_map.export.stage import Export
from lingbot_map.graph.ledger import check_sensor
from lingbot_map.meter import Meter
from lingbot_map.pipeline import kinds
from lingbot_map.pipeline.attempt import Attempt, Restart, warmed
from lingbot_map.pipeline.recording import Recording
from lingbot_map.records.graph import Linked
from lingbot_map.records.mapping import MapUpdate
from lingbot_map.records.project import Project
from lingbot_map.records.status import StageStatus
from lingbot_map.records.tracking import Registered
from lingbot_map.settings import Settings

MOST_RESTARTS = 4


class Pipeline:
    """Maps a recording, or several in a row."""

    def __init__(
        self,
        settings: Settings,
        draws_map: bool = True,
        dumps: Mapping[str, Path] | None = None,
        project: Project | None = None,
    ) -> None:
        """`dumps` gives a folder for each stage whose output is to be written. A project is a map to go on with."""
        self.draws_map = draws_map
        self.cut_short: InputError | None = None  # why the input ended early; what came before is still mapped
        self.unplaced: list[int] = []  # the recordings, counted from 1, that found no place in the map
        self._settings, self._dumps, self._dumped, self._project = settings, dumps or {}, Counter[str](), project
        self._export = Export(settings, project)
        self._export_meter = Meter("export", self._export.warnings)
        self._statuses: dict[str, StageStatus] = {}  # of all recordings together
        self._notes: list[str] = []
        self._recordings = 0

    def run(self, recording: Recording) -> None:
        """Each call maps one more recording."""
        if self._recordings:
            self._project = self._export.project()
        if self._project:
            check_sensor(self._project.head.graph, recording.is_planar)
            self._export.begin_drive()
        self._recordings += 1
        self._attempt_until_done(recording)
        if not self._export.is_placed:
            self.unplaced.append(self._recordings)

    def save(self, folder: Path) -> None:
        notes = [f"The input was mapped only up to this fault: {self.cut_short}"] if self.cut_short else []
        notes += self._notes
        notes += [f"Recording {number} shows no place that the map holds, and is left out." for number in self.unplaced]
        first, *others = self._statuses.values()
        first = replace(first, warnings=(*notes, *first.warnings), cut_short=self.cut_short is not None)
        self._export.save(folder, [first, *others, self._export_meter.status()])

    def _map(self, attempt: Attempt) -> None:
        sweeps: Iterator[Registered] = (attempt.shown("odometry", each) for each in self._place(attempt))
        if self.draws_map:
            sweeps = self._draw(attempt, self._link(attempt, sweeps))
        for sweep in sweeps:
            self._export_meter.sweep(self._export.add_estimate, sweep.estimate)
            attempt.has_placed = True

    def _place(self, attempt: Attempt) -> Iterator[Registered]:
        return kinds.placed_sweeps(attempt)

    def _link(self, attempt: Attempt, sweeps: Iterator[Registered]) -> Iterator[Linked]:
        settings = replace(self._settings.graph, close_loops=False) if attempt.recording.given else self._settings.graph
        stage = kinds.graph_for(attempt.recording.is_planar, settings, self._project)
        meter = attempt.meter("graph", stage.warnings)
        for registered in sweeps:
            yield Linked(registered, meter.sweep(stage.add, registered))
        yield Linked(None, meter.timed(stage.flush))

    def _draw(self, attempt: Attempt, sweeps: Iterator[Linked]) -> Iterator[Registered]:
        """Pass the sweeps on, and hand to export the graph and the tiles that they change."""
        stage, warm_up = kinds.occupancy_for(attempt.recording.is_planar, self._settings.occupancy)
        meter = attempt.meter("occupancy", stage.warnings)
        for linked in warmed(sweeps, warm_up):
            if linked.registered:
                if attempt.film:
                    attempt.film.keep_shots(linked.registered)
                self._keep(attempt, meter.sweep(stage.add, linked.registered))
                yield linked.registered
            if linked.update:
                stage.follow(linked.update)
                self._export.add_graph(linked.update)
        self._keep(attempt, meter.timed(stage.flush))

    def _keep(self, attempt: Attempt, update: MapUpdate | None) -> None:
        if update is not None:
            update = attempt.film.painted(update) if attempt.film else update
            self._export_meter.timed(self._export.add_map, attempt.shown("occupancy", update))

    def _attempt_until_done(self, recording: Recording) -> None:
        """The time of an attempt that is given up counts as the adapter's."""
        lesson, start_s, wasted_s = Restart(), thread_time(), 0.0
        for restarts_left in range(0 if isinstance(recording.messages, Iterator) else MOST_RESTARTS, -1, -1):
            before = deepcopy((self._export, self._export_meter, self._dumped))
            attempt = Attempt(self._settings, recording, lesson, restarts_left > 0, self._dumps, self._dumped)
            attempt.film = recording.film() if recording.film and not lesson.camera_fault else None
            attempt.has_placed = self._recordings > 1
            try:
                self._map(attempt)
                break
            except Restart as restart:
                lesson, wasted_s = restart.with_traceback(None), thread_time() - start_s
                self._export, self._export_meter, self._dumped = before
        for status in *attempt.statuses(), StageStatus("adapter", 0, wasted_s, ()):
            earlier = self._statuses.get(status.stage)
            self._statuses[status.stage] = earlier.plus(status) if earlier else status
        self._notes += [*recording.warnings, *lesson.camera_fault]
        self.cut_short = attempt.cut_short
