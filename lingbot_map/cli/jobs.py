"""What the commands do, and what they print."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from lingbot_map.errors import InputError
from lingbot_map.pipeline import Messages, Pipeline
from lingbot_map.result_folder import result_files
from lingbot_map.sensors.bag import open_bag
from lingbot_map.sensors.messages import CLOUD, Message
from lingbot_map.settings import Settings

STARTING_SWEEPS = 20  # every stage has its kernels by then


def map_bag(path: Path, settings: Settings, folder: Path, draws_map: bool) -> None:
    with open_bag(path, settings.adapter) as bag:
        _run(Pipeline(settings, bag.has_imu, draws_map), bag.messages(), bag.cloud_count, folder)


def map_simulated_drive(settings: Settings, folder: Path) -> None:
    from lingbot_map.simulation.drive import Drive

    drive = Drive()
    print(f"Mapping a simulated drive of {drive.duration_s:.0f} s with a VLP-16 and an IMU.")
    _run(Pipeline(settings), ((each.msgtype, each.message) for each in drive.messages()), drive.sweep_count, folder)


def _run(pipeline: Pipeline, messages: Messages, cloud_count: int, folder: Path) -> None:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not sys.stderr.isatty()
    bar = Progress(*columns, console=Console(stderr=True, quiet=hidden), transient=True, refresh_per_second=4)
    task = bar.add_task("Starting (the first run compiles, for a minute)", total=cloud_count)

    def counted() -> Iterator[tuple[str, Message | None]]:
        clouds = 0
        for msgtype, message in messages:
            yield msgtype, message
            if msgtype == CLOUD:
                clouds += 1
                bar.update(task, completed=clouds, description="Mapping" if clouds > STARTING_SWEEPS else None)

    with bar:
        pipeline.run(counted())
        bar.update(task, description="Saving")
        pipeline.save(folder)
    _print_result(folder)
    if pipeline.cut_short:
        raise InputError(f"{pipeline.cut_short} What came before is saved in {folder}.")
    if pipeline.draws_map and not (folder / "map.yaml").exists():
        raise InputError(f"No sweep could be placed, so there is no map. See {folder / 'report.html'} for why.")


def _print_result(folder: Path) -> None:
    report = json.loads((folder / "report.json").read_bytes())
    for warning in report["warnings"]:
        print(f"warning: {warning}", file=sys.stderr)
    print(f"Used {report['sweeps_used']} of {report['sweeps']} sweeps over {report['path_length_m']:.1f} m.")
    print(report["verdict"])
    print(f"Saved in {folder}: {', '.join(file.name for file in result_files(folder))}")
