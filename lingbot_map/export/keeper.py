"""A map that grows while it is saved again and again."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from lingbot_map.errors import InputError
from lingbot_map.export.findings import verdict
from lingbot_map.export.stage import Export
from lingbot_map.formats.project import PROJECT_FILE
from lingbot_map.meter import Meter
from lingbot_map.records.drawn import Drawn
from lingbot_map.records.mapping import Grid
from lingbot_map.records.project import Project
from lingbot_map.records.status import StageStatus
from lingbot_map.result_folder import Fingerprint, drafted, fingerprint, result_files
from lingbot_map.settings import Settings

UNPLACED = "unplaced"
VERSIONS = count(1)  # no two states of any maps have the same


class Keeper:
    def __init__(self, settings: Settings, project: Project | None = None) -> None:
        self.export = Export(settings, project)
        self._alone: Export | None = None  # the drive as a map of its own, until it has found its place in the project
        if project:
            self.export.begin_drive()
            self._alone = Export(settings)
        self.meter = Meter("export", list)  # the stage adds its own warnings when it saves
        self.log = self.export.log
        self.version = self.saved_version = 0
        self._statuses: Sequence[StageStatus] = ()
        self._grid: tuple[int, Grid | None] = 0, None  # with its version
        self._saved: Fingerprint = None  # of this map's last save
        self._saved_alone: Fingerprint = None

    def add(self, drawn: Drawn | None, statuses: Sequence[StageStatus]) -> None:
        self._statuses = statuses
        self.version = next(VERSIONS)
        if drawn is not None:
            for estimate in drawn.estimates:
                self.meter.sweep(self.export.add_estimate, estimate)
            for keyframe in drawn.keyframes:
                self.export.add_graph(keyframe)
            if drawn.update is not None:
                self.meter.timed(self.export.add_map, drawn.update)
            self._keep_alone(drawn)

    def _keep_alone(self, drawn: Drawn) -> None:
        if self.export.is_placed:
            self._alone = None
        if self._alone:
            for estimate in drawn.estimates:
                self._alone.add_estimate(estimate)
            if drawn.update is not None:
                self._alone.add_map(drawn.update)

    def grid(self) -> Grid | None:
        if self._grid[0] != self.version:
            self._grid = self.version, self.export.grid()
        return self._grid[1]

    def save(self, folder: Path) -> str:
        """Replace this map's last save, or move another result aside. Returns a sentence that says so."""
        if not self.log:
            raise InputError("No sweep has been placed yet, so there is nothing to save. See /diagnostics for why.")
        is_own = fingerprint(folder) == self._saved
        with drafted(folder, self._saved, updated=PROJECT_FILE) as draft:
            self.export.save(draft, [*self._statuses, self.meter.status()], folder if is_own else draft)
        self._saved, self.saved_version = fingerprint(folder), self.version
        if self._alone:
            with drafted(folder / UNPLACED, self._saved_alone) as draft:
                self._alone.save(draft, self._statuses)
            self._saved_alone = fingerprint(folder / UNPLACED)
            return f"The drive has not found its place in the map, so it is saved by itself in {folder / UNPLACED}."
        if self._saved_alone == fingerprint(folder / UNPLACED):  # it is in the map now
            for file in result_files(folder / UNPLACED):
                file.unlink()
            with suppress(OSError):
                (folder / UNPLACED).rmdir()
        return f"Saved {len(self.log)} sweeps in {folder}. {verdict(self.log, statuses=self._statuses)}"
