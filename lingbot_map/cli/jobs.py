"""What the commands do, and what they print."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from lingbot_map.cli.choice import localisation_for, pipeline_for
from lingbot_map.errors import InputError
from lingbot_map.export.again import export_again, resumable
from lingbot_map.formats.project import read_project
from lingbot_map.pipeline import Pipeline
from lingbot_map.result_folder import drafted, fingerprint, result_files
from lingbot_map.sensors.bag import Bag, open_bag
from lingbot_map.sensors.feed import Messages, feed_of
from lingbot_map.sensors.laser_bag import robot_messages, scan_topic
from lingbot_map.sensors.messages import CLOUD, IMAGE_TYPES, Message
from lingbot_map.sensors.scan import SCAN
from lingbot_map.settings import Settings

if TYPE_CHECKING:
    from lingbot_map.sensors.given import GivenPoses
    from lingbot_map.vision.film import Film

STARTING_SWEEPS = 20  # every stage has its kernels by then


class Recording(NamedTuple):
    read: Callable[[], Messages]  # from the start, each time
    cloud_count: int
    has_imu: bool
    warnings: Sequence[str] = ()  # complete once it has been read
    film: "Callable[[], Film] | None" = None
    given: "GivenPoses | None" = None


class _Shown:
    """A recording's messages, which move a progress bar as they are read."""

    def __init__(self, recording: Recording, bar: Progress) -> None:
        self._recording, self._bar, self._task = recording, bar, bar.tasks[0]
        self._before = self._task.completed

    def __iter__(self) -> Iterator[tuple[str, Message | None]]:
        clouds = self._before
        for msgtype, message in self._recording.read():
            yield msgtype, message
            if msgtype in (CLOUD, SCAN):
                clouds += 1
                description = "Mapping" if clouds > STARTING_SWEEPS else None
                self._bar.update(self._task.id, completed=clouds, description=description)


@dataclass(frozen=True)
class Job:
    settings: Settings
    folder: Path
    dumps: dict[str, Path]

    def map_bags(
        self, paths: list[Path], resume: Path | None = None, draws_map: bool = True, poses: str | None = None
    ) -> None:
        project = resumable(resume, self.settings) if resume else None
        with ExitStack() as stack:
            bags = [stack.enter_context(open_bag(path, self.settings.adapter)) for path in paths]
            kind = pipeline_for(bags, self.settings, has_poses=poses is not None)
            pipeline = kind(self.settings, draws_map=draws_map, dumps=self.dumps, project=project)
            _run(pipeline, [self._recording(bag, poses) for bag in bags], self.folder)

    def map_simulated_drive(self) -> None:
        from lingbot_map.simulation.drive import Drive

        drive = Drive()
        print(f"Mapping a simulated drive of {drive.duration_s:.0f} s with a VLP-16 and an IMU.")
        recording = Recording(
            lambda: ((each.msgtype, each.message) for each in drive.messages()), drive.sweep_count, True
        )
        _run(Pipeline(self.settings, dumps=self.dumps), [recording], self.folder)

    def map_simulated_laser_drive(self) -> None:
        from lingbot_map.laser_pipeline import LaserPipeline
        from lingbot_map.simulation.laser_drive import LaserDrive

        drive = LaserDrive()
        print(f"Mapping a simulated drive of {drive.duration_s:.0f} s with a 2D laser and wheel odometry.")
        recording = Recording(
            lambda: ((each.msgtype, each.message) for each in drive.messages()), drive.scan_count, False
        )
        _run(LaserPipeline(self.settings, dumps=self.dumps), [recording], self.folder)

    def localise(self, path: Path, saved: Path) -> None:
        project = read_project(saved, with_tiles=False)
        with open_bag(path, self.settings.adapter) as bag:
            pipeline = localisation_for(bag, self.settings)(self.settings, project)
            _run(pipeline, [self._recording(bag)], self.folder)

    def export(self, saved: Path, with_mesh: bool = False) -> None:
        project = read_project(saved)
        with drafted(self.folder, fingerprint(self.folder)) as draft:
            warnings = export_again(project, self.settings, draft)
            if with_mesh:
                from lingbot_map.export.mesh import write_mesh

                write_mesh(draft)
        _print_warnings(warnings)
        _print_files(self.folder)

    def _recording(self, bag: Bag, poses: str | None = None) -> Recording:
        film = given = None
        if poses is not None:
            from lingbot_map.sensors.given import given_poses

            given = given_poses(poses, bag, self.settings.adapter)
        if scans := scan_topic(bag, self.settings.adapter):
            read = partial(robot_messages, bag, self.settings.adapter, scans)
            return Recording(read, scans.count, False, bag.warnings, given=given)
        if self.settings.camera.use and (self.settings.camera.image_topic or bag.of_type(*IMAGE_TYPES)):
            from lingbot_map.vision.film import Film

            film = partial(Film, bag, self.settings)
        return Recording(
            feed_of(bag, self.settings.adapter).read, bag.cloud_count, bag.has_imu, bag.warnings, film, given
        )


def _run(pipeline: Pipeline, recordings: list[Recording], folder: Path) -> None:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not sys.stderr.isatty()
    bar = Progress(*columns, console=Console(stderr=True, quiet=hidden), transient=True, refresh_per_second=4)
    task = bar.add_task(
        "Starting (the first run compiles, for a minute)", total=sum(each.cloud_count for each in recordings)
    )

    with bar:
        for recording in recordings:
            if not pipeline.cut_short:
                pipeline.has_imu, pipeline.given = recording.has_imu, recording.given
                pipeline.run(_Shown(recording, bar), recording.film)
                pipeline.notes += recording.warnings
        bar.update(task, description="Saving")
        with drafted(folder, fingerprint(folder)) as draft:
            pipeline.save(draft)
    report = json.loads((folder / "report.json").read_bytes())
    _print_result(report, folder)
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
