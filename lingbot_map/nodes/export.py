"""The node that publishes the map and saves the result."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from tempfile import gettempdir
from time import monotonic, strftime
from typing import Any

from std_srvs.srv import Trigger

from lingbot_map.errors import InputError
from lingbot_map.export.again import resumable
from lingbot_map.export.keeper import Keeper
from lingbot_map.export.stage import warm_up
from lingbot_map.nodes.channels import DRAWN, Wiring
from lingbot_map.nodes.diagnostics import ERROR, Problem
from lingbot_map.nodes.map_topics import MapTopics
from lingbot_map.nodes.parameters import RESUME, declare_output, declare_saved_map
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.records.drawn import Drawn
from lingbot_map.result_folder import check_writable


class ExportNode(StageNode):
    """Only one worker thread touches the map, so that a save holds up no other node of the process."""

    stage_name, source = "export", DRAWN

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        self._folder = declare_output(self)
        check_writable(self._folder)
        self._topics = MapTopics(self, self.settings.live.map_frame)
        saved = declare_saved_map(self, RESUME)
        self._project = resumable(saved, self.settings) if saved else None
        self._keeper = Keeper(self.settings)
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._jobs: deque[Future[Any]] = deque()
        self._autosaved_s, self._is_latest = monotonic(), False
        self._save_fault = ""
        self.every(0.5, self._keep_up)
        self.create_service(Trigger, "lingbot/save", self._on_save)

    def warm_up(self) -> None:
        warm_up()

    def begin(self) -> None:
        self._keeper = Keeper(self.settings, self._project)
        self.meter, self._autosaved_s = self._keeper.meter, monotonic()

    def add(self, record: Drawn | None) -> None:
        self._is_latest = record is None or record.is_latest
        self._later(self._keeper.add, record, self.statuses())

    def flush(self) -> None:
        self.add(None)  # for the last statuses
        self._later(self._save_finished, self._keeper)

    def finish(self) -> None:
        try:
            super().finish()
        finally:
            self._worker.shutdown()
        self._collect()
        if not self._keeper.log:
            self.get_logger().warning("No sweep was placed, so there is no map to save.")
        elif self._keeper.saved_version != self._keeper.version:
            raise InputError(self._save_fault)

    def problems(self) -> Iterator[Problem]:
        if self._save_fault:
            yield ERROR, f"The map is not being saved. {self._save_fault}"

    def _later(self, job: Callable[..., Any], *arguments: object) -> Future[Any]:
        self._jobs.append(self._worker.submit(job, *arguments))
        return self._jobs[-1]

    def _collect(self) -> None:
        """Raise whatever the finished jobs raised."""
        while self._jobs and self._jobs[0].done():
            self._jobs.popleft().result()

    def _keep_up(self) -> None:
        self._collect()
        if self._jobs:
            return
        keeper = self._keeper
        is_unsaved = keeper.log and keeper.saved_version != keeper.version
        if is_unsaved and monotonic() - self._autosaved_s >= self.settings.live.autosave_s:
            self._autosaved_s = monotonic()
            self._later(self._save, keeper, self._folder)
        self._later(self._topics.refresh, keeper, self._is_latest)

    def _on_save(self, *_: object) -> Future[Trigger.Response]:
        return self._later(self._save_aloud, self._keeper, self._folder)

    # In the worker thread

    def _save(self, keeper: Keeper, folder: Path) -> Trigger.Response:
        try:
            response = Trigger.Response(success=True, message=keeper.save(folder))
        except InputError as fault:
            response = Trigger.Response(success=False, message=str(fault))
        self._save_fault = "" if response.success or not keeper.log else response.message
        return response

    def _save_aloud(self, keeper: Keeper, folder: Path) -> Trigger.Response:
        response = self._save(keeper, folder)
        if response.success:
            self.get_logger().info(response.message)
        else:
            self.get_logger().error(response.message)
        return response

    def _save_finished(self, keeper: Keeper) -> None:
        """This map will not be tried again, so if its folder fails, any other is better than none."""
        if keeper.log and not self._save_aloud(keeper, self._folder).success:
            self._save_aloud(keeper, Path(gettempdir()) / strftime("lingbot_map_rescued_%Y-%m-%d-%H%M%S"))
