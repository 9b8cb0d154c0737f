"""The stages chained in one process. The nodes join the same stages by topics."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import reduce
from pathlib import Path
from time import thread_time
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from lingbot_map.calibration.stage import CalibratingAdapter
from lingbot_map.calibration.watch import Watch
from lingbot_map.errors import InputError
from lingbot_map.export import stage as export
from lingbot_map.export.dump import dump
from lingbot_map.graph.ledger import check_sensor
from lingbot_map.graph.localiser import Localiser
from lingbot_map.graph.patience import Patience
from lingbot_map.graph.places import Places
from lingbot_map.graph.stage import Graph
from lingbot_map.meter import Meter
from lingbot_map.occupancy import stage as occupancy
from lingbot_map.odometry import stage as odometry
from lingbot_map.preprocess import stage as preprocess
from lingbot_map.records.graph import Linked
from lingbot_map.records.mapping import MapUpdate
from lingbot_map.records.project import Project
from lingbot_map.records.sensing import Capture
from lingbot_map.records.status import StageStatus
from lingbot_map.records.tracking import Prepared, Registered
from lingbot_map.sensors import adapter
from lingbot_map.sensors.feed import Messages
from lingbot_map.sensors.messages import CLOUD
from lingbot_map.settings import GraphSettings, Settings

if TYPE_CHECKING:
    from lingbot_map.graph.laser.localiser import LaserLocaliser
    from lingbot_map.graph.laser.stage import LaserGraph
    from lingbot_map.occupancy.laser import LaserOccupancy
    from lingbot_map.sensors.given import GivenPoses
    from lingbot_map.vision.film import Film

USUAL_SEARCH = 30  # sweeps that may pass without a pose before it is worth a warning
STAGES = "adapter", "preprocess", "camera", "odometry", "localiser", "graph", "occupancy"
MOST_RESTARTS = 2
Record = TypeVar("Record")


class _Restart(Exception):
    """Calibration has found a fault that spoils what is mapped so far."""


class Pipeline:
    """Maps a recording, or several in a row."""

    is_planar = False
    given: "GivenPoses | None" = None  # of the next recording, in place of matching

    def __init__(
        self,
        settings: Settings,
        has_imu: bool = True,
        draws_map: bool = True,
        dumps: Mapping[str, Path] | None = None,
        project: Project | None = None,
    ) -> None:
        """`dumps` gives a folder for each stage whose output is to be written. A project is a map to go on with."""
        if project:
            check_sensor(project.head.graph, self.is_planar)
        self._dumps, self._dumped = dumps or {}, Counter[str]()
        self.cut_short: InputError | None = None  # why the input ended early; what came before is still mapped
        self._settings, self.has_imu, self.draws_map = settings, has_imu, draws_map
        self._export = export.Export(settings, project)
        self._export_meter = Meter("export", self._export.warnings)
        self._meters: dict[str, Meter] = {}
        self._project = project
        self._drives: list[list[StageStatus]] = []
        self.notes: list[str] = []  # on the input, for the report
        self._odometry: odometry.Odometry | None = None
        self._film: Film | None = None
        self._adapter: CalibratingAdapter
        self.unplaced: list[int] = []  # the recordings, counted from 1, that found no place in the map

    def run(self, messages: Messages, film: "Callable[[], Film] | None" = None) -> None:
        """Each call maps one more recording. Unless it is an iterator, it is read again if a sensor proves wrong."""
        if self._drives:
            self._project = self._export.project()
        if self._project:
            self._export.begin_drive()
        self._take(messages, film)
        self._drives.append([self._meters[name].status() for name in STAGES if name in self._meters])
        if not self._export.is_placed:
            self.unplaced.append(len(self._drives))

    def _take(self, messages: Messages, film: "Callable[[], Film] | None") -> None:
        correction, start_s = None, thread_time()
        for restarts_left in range(0 if isinstance(messages, Iterator) else MOST_RESTARTS, -1, -1):
            before = deepcopy((self._export, self._export_meter, self._dumped))
            self._film, self._meters = film() if film else None, {}
            stage = self._adapter = CalibratingAdapter(self._settings, self.has_imu, correction=correction)
            self._meters["adapter"] = Meter("adapter", stage.warnings, thread_time() - start_s if correction else 0.0)
            try:
                self._map(self._adapt(messages, may_restart=restarts_left > 0))
                break
            except _Restart:
                correction, (self._export, self._export_meter, self._dumped) = stage.correction, before
        fault = self._odometry.camera_fault() if self._odometry else []
        if fault and not isinstance(messages, Iterator):  # no trace of it may stay, not even in the IMU's correction
            self.notes, self.cut_short, (self._export, self._export_meter, self._dumped) = (
                self.notes + fault,
                None,
                before,
            )
            self._take(messages, None)

    def save(self, folder: Path) -> None:
        notes = [f"The input was mapped only up to this fault: {self.cut_short}"] if self.cut_short else []
        notes += self.notes
        notes += [f"Recording {number} shows no place that the map holds, and is left out." for number in self.unplaced]
        every = [status for statuses in self._drives for status in statuses]
        stages = dict.fromkeys(status.stage for status in every)
        first, *others = (reduce(StageStatus.plus, (each for each in every if each.stage == name)) for name in stages)
        first = replace(first, warnings=(*notes, *first.warnings), cut_short=self.cut_short is not None)
        self._export.save(folder, [first, *others, self._export_meter.status()])

    def _map(self, captures: Iterator[Capture]) -> None:
        self._watch = Watch()
        captures = (self._shown("adapter", each) for each in captures)
        prepared = (self._shown("preprocess", each) for each in self._preprocess(captures))
        self._deliver(self._track(self._with_views(prepared)))

    def _deliver(self, sweeps: Iterator[Registered]) -> None:
        registered = (self._shown("odometry", each) for each in sweeps)
        for sweep in self._draw(self._link(registered)) if self.draws_map else registered:
            self._export_meter.sweep(self._export.add_estimate, sweep.estimate)

    def _adapt(self, messages: Messages, may_restart: bool) -> Iterator[Capture]:
        stage, meter = self._adapter, self._meters["adapter"]
        adapter.warm_up()
        with self._cutting_short():
            for msgtype, message in messages:
                yield from (meter.sweep if msgtype == CLOUD else meter.timed)(stage.add, msgtype, message)
                if may_restart and stage.wants_restart:
                    raise _Restart
            yield from meter.timed(stage.flush)
            if may_restart and stage.wants_restart:
                raise _Restart

    @contextmanager
    def _cutting_short(self) -> Iterator[None]:
        """A fault in the input ends it, and what came before is kept."""
        try:
            yield
        except InputError as fault:
            if not self._export_meter.sweeps:
                raise
            self.cut_short = fault

    def _preprocess(self, captures: Iterator[Capture]) -> Iterator[Prepared]:
        stage = preprocess.Preprocess(self._settings.preprocess, self._settings.odometry.points)
        meter = self._meters["preprocess"] = Meter("preprocess", stage.warnings)
        for capture in _warmed(captures, preprocess.warm_up):
            yield meter.sweep(stage.add, capture)

    def _with_views(self, sweeps: Iterator[Prepared]) -> Iterator[Prepared]:
        if self._film:
            self._meters["camera"], film = self._film.meter, self._film
            sweeps = (film.joined(prepared) for prepared in sweeps)
        yield from sweeps

    def _track(self, sweeps: Iterator[Prepared]) -> Iterator[Registered]:
        stage = self._odometry = odometry.Odometry(self._settings.odometry)
        meter = self._meters["odometry"] = Meter("odometry", stage.warnings)
        for prepared in _warmed(sweeps, odometry.warm_up):
            yield from self._watched(meter.sweep(stage.add, prepared))
        yield from self._watched(meter.timed(stage.flush))

    def _watched(self, sweeps: list[Registered]) -> list[Registered]:
        if any(self._watch.doubts(each.estimate) for each in sweeps):
            self._meters["adapter"].timed(self._adapter.doubt)
        return sweeps

    @property
    def _graph_settings(self) -> GraphSettings:
        return replace(self._settings.graph, close_loops=False) if self.given else self._settings.graph

    def _new_graph(self) -> "Graph | LaserGraph":
        return Graph(self._graph_settings, self._project)

    def _new_occupancy(self) -> "occupancy.Occupancy | LaserOccupancy":
        return occupancy.Occupancy(self._settings.occupancy)

    def _link(self, sweeps: Iterator[Registered]) -> Iterator[Linked]:
        stage = self._new_graph()
        meter = self._meters["graph"] = Meter("graph", stage.warnings)
        for registered in sweeps:
            yield Linked(registered, meter.sweep(stage.add, registered))
        yield Linked(None, meter.timed(stage.flush))

    def _draw(self, sweeps: Iterator[Linked]) -> Iterator[Registered]:
        """Pass the sweeps on, and hand to export the graph and the tiles that they change."""
        stage = self._new_occupancy()
        meter = self._meters["occupancy"] = Meter("occupancy", stage.warnings)
        for linked in sweeps if self.is_planar else _warmed(sweeps, occupancy.warm_up):
            if linked.registered:
                if self._film:
                    self._film.keep_shots(linked.registered)
                self._keep(meter.sweep(stage.add, linked.registered))
                yield linked.registered
            if linked.update:
                stage.follow(linked.update)
                self._export.add_graph(linked.update)
        self._keep(meter.timed(stage.flush))

    def _keep(self, update: MapUpdate | None) -> None:
        if update is not None:
            update = self._film.painted(update) if self._film else update
            self._export_meter.timed(self._export.add_map, self._shown("occupancy", update))

    def _shown(self, stage: str, record: Record) -> Record:
        if stage in self._dumps:
            dump(record, self._dumps[stage], self._dumped[stage])
            self._dumped[stage] += 1
        return record


class Localisation(Pipeline):
    """Follows a recording through a saved map. Its result has the poses that are sure, and no map."""

    def __init__(self, settings: Settings, project: Project) -> None:
        super().__init__(settings, draws_map=False)
        check_sensor(project.head.graph, self.is_planar)
        self._saved = project

    def _track(self, sweeps: Iterator[Prepared]) -> Iterator[Registered]:
        self._localiser = Localiser(Places(self._saved), self._saved.head.graph)
        return self._localised(self._localiser, self._track_on(sweeps))

    def _localised(self, localiser: "Localiser | LaserLocaliser", sweeps: Iterator[Registered]) -> Iterator[Registered]:
        meter = self._meters["localiser"] = Meter("localiser", self._warnings)
        for registered in sweeps:
            meter.sweep(localiser.add, registered)
            estimate, T_map_odom = registered.estimate, localiser.T_map_odom
            if T_map_odom is not None and estimate.health.tracking:
                in_map = replace(estimate, T_odom_base=T_map_odom @ estimate.T_odom_base, T_map_odom=np.eye(4))
                yield replace(registered, estimate=in_map)
        if not self._export_meter.sweeps:
            raise InputError(
                "The recording never came to a place that could be told in the map. "
                "Check that the map is of the same site, and record a few metres where it is not bare."
            )

    def _track_on(self, sweeps: Iterator[Prepared]) -> Iterator[Registered]:
        """Odometry that begins anew whenever it is lost."""
        stage = self._odometry = odometry.Odometry(self._settings.odometry)
        patience = Patience()
        meter = self._meters["odometry"] = Meter("odometry", stage.warnings)
        for prepared in _warmed(sweeps, odometry.warm_up):
            placed = self._watched(meter.sweep(stage.add, prepared))
            yield from placed
            if patience.ends_with(placed):
                stage, patience = odometry.Odometry(self._settings.odometry), Patience()
                self._localiser.begin()
        yield from meter.timed(stage.flush)

    def _warnings(self) -> list[str]:
        unsure = self._meters["localiser"].sweeps - self._export_meter.sweeps
        return [f"Sweeps with no pose, as the robot's place was not sure: {unsure}."] if unsure > USUAL_SEARCH else []


def _warmed(records: Iterator[Record], warm_up: Callable[[], None]) -> Iterator[Record]:
    """Load kernels when the first record comes: bad input fails sooner, and the stage's time leaves it out."""
    for count, record in enumerate(records):
        if count == 0:
            warm_up()
        yield record
