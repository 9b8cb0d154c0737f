"""What the commands do, and what they print."""

import signal
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from lingbot_map.errors import InputError
from lingbot_map.export.again import export_again, resumable
from lingbot_map.formats.project import read_project
from lingbot_map.jit import has_compiled
from lingbot_map.pipeline import Localisation, Pipeline, Recording, recording_of
from lingbot_map.result_folder import Fingerprint, drafted, earlier_results, result_files, save_once
from lingbot_map.sensors.bag import open_bag
from lingbot_map.sensors.feed import Feed, Messages
from lingbot_map.sensors.messages import CLOUD
from lingbot_map.sensors.scan import SCAN
from lingbot_map.settings import Settings

STARTING_SWEEPS = 20  # every stage has its kernels by then


@dataclass(frozen=True)
class Job:
    settings: Settings
    folder: Path
    dumps: dict[str, Path]
    replaceable: Fingerprint = ()  # the result that was there at the start, if any

    def map_bags(
        self, paths: list[Path], resume: Path | None = None, draws_map: bool = True, poses: str | None = None
    ) -> None:
        project = resumable(resume, self.settings) if resume else None
        with ExitStack() as stack:
            bags = [stack.enter_context(open_bag(path, self.settings.adapter)) for path in paths]
            recordings = [recording_of(bag, self.settings, poses) for bag in bags]
            if len({each.is_planar for each in recordings}) > 1:
                raise InputError("One bag is of a 2D laser and another is not. Build a map for each sensor.")
            self._run(Pipeline(self.settings, draws_map, self.dumps, project), recordings)

    def map_simulated_drive(self, is_planar: bool) -> None:
        from lingbot_map.simulation.drive import Drive
        from lingbot_map.simulation.laser_drive import LaserDrive

        drive = LaserDrive() if is_planar else Drive()
        sensors = "a 2D laser and wheel odometry" if is_planar else "a VLP-16 and an IMU"
        print(f"Mapping a simulated drive of {drive.duration_s:.0f} s with {sensors}.")
        messages = Feed(lambda: ((each.msgtype, each.message) for each in drive.messages()))
        count = drive.scan_count if isinstance(drive, LaserDrive) else drive.sweep_count
        self._run(Pipeline(self.settings, dumps=self.dumps), [Recording(messages, not is_planar, is_planar, count)])

    def localise(self, path: Path, saved: Path) -> None:
        project = read_project(saved, with_tiles=False)
        with open_bag(path, self.settings.adapter) as bag:
            self._run(Localisation(self.settings, project), [recording_of(bag, self.settings)])

    def export(self, saved: Path, with_mesh: bool = False) -> None:
        project = read_project(saved)
        with drafted(self.folder, self.replaceable) as draft:
            warnings = export_again(project, self.settings, draft)
            if with_mesh:
                from lingbot_map.export.mesh import write_mesh

                write_mesh(draft)
        _print_warnings(warnings)
        _print_files(self.folder)

    def _run(self, pipeline: Pipeline, recordings: list[Recording]) -> None:
        if pipeline.draws_map and not recordings[0].is_planar and not has_compiled("occupancy"):
            get_context("fork").Process(target=_compile_the_last_stages, daemon=True).start()
        kept_before = earlier_results(self.folder)
        with _progress_bar(recordings) as bar:
            for recording in recordings:
                if not pipeline.cut_short:
                    shown = Feed(partial(_shown, recording.messages, bar, bar.tasks[0].completed))
                    pipeline.run(replace(recording, messages=shown))
            bar.update(bar.task_ids[0], description="Saving")
            report = save_once(pipeline.save, self.folder, self.replaceable)
        _print_result(report, self.folder)
        for aside in earlier_results(self.folder) - kept_before:
            print(f"The result that was there is kept in {aside}.")
        _check_outcome(pipeline, report, self.folder)


def _shown(messages: Messages, bar: Progress, done: float) -> Messages:
    """The messages, which move the bar on from so many sweeps."""
    for msgtype, message in messages:
        yield msgtype, message
        if msgtype in (CLOUD, SCAN):
            done += 1
            bar.update(bar.task_ids[0], completed=done, description="Mapping" if done > STARTING_SWEEPS else None)


def _compile_the_last_stages() -> None:
    """In a process of its own, while odometry's kernels compile."""
    from lingbot_map.export import stage as export
    from lingbot_map.occupancy import stage as occupancy

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a word
    occupancy.warm_up()
    export.warm_up()


def _progress_bar(recordings: list[Recording]) -> Progress:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not sys.stderr.isatty()
    bar = Progress(*columns, console=Console(stderr=True, quiet=hidden), transient=True, refresh_per_second=4)
    bar.add_task(
        "Starting (the first run compiles, for half a minute)", total=sum(each.sweep_count for each in recordings)
    )
    return bar


def _check_outcome(pipeline: Pipeline, report: dict[str, Any], folder: Path) -> None:
    if pipeline.cut_short:
        raise InputError(f"{pipeline.cut_short} What came before is saved in {folder}.")
    if pipeline.unplaced:
        raise InputError(
            f"Recording {pipeline.unplaced[0]} never came to a place that the map holds, so {folder} is without it. "
            "Record a drive that overlaps the map, give the bags in another order, or build that one by itself."
        )
    if pipeline.draws_map and not (folder / "map.yaml").exists():
        raise InputError(f"No sweep could be placed, so there is no map. See {folder / 'report.html'} for why.")
    if report["failed"]:
        raise InputError(f"The result in {folder} is not fit for use as it is. The verdict above says why.")


def _print_result(report: dict[str, Any], folder: Path) -> None:
    _print_warnings(report["warnings"])
    print(f"Used {report['sweeps_used']} of {report['sweeps']} sweeps over {report['path_length_m']:.1f} m.")
    print(report["verdict"])
    _print_files(folder)


def _print_warnings(warnings: list[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def _print_files(folder: Path) -> None:
    print(f"Saved in {folder}: {', '.join(file.name for file in result_files(folder))}")
