"""The commands and their options. The heavy modules are imported on use, so that help and errors come at once."""

from enum import Enum
from os.path import realpath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lingbot_map import __version__
from lingbot_map.cli import looking
from lingbot_map.cli.options import Assignments, Config
from lingbot_map.errors import InputError
from lingbot_map.formats.settings_file import read_settings
from lingbot_map.settings import Settings

if TYPE_CHECKING:
    from lingbot_map.cli.jobs import Job

app = typer.Typer(
    help="LiDAR and IMU in, a map that nav2 can drive on out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

BagPath = Annotated[Path, typer.Argument(metavar="BAG", help="A bag's folder, or an .mcap, .db3, .bag or .pcap file.")]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the result.")]
Force = Annotated[bool, typer.Option("--force", help="Replace a result that is already in the folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Stage = Enum("Stage", {name: name for name in ("adapter", "preprocess", "odometry", "occupancy")})  # type: ignore[misc]
Dumps = Annotated[
    list[Stage] | None, typer.Option("--dump", help="Also write a stage's output, to DIR/dump. May be repeated.")
]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"lingbot-map {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """The options that come before a command."""


@app.command()
def demo(
    output: Output = Path("out/demo"),
    config: Config = None,
    assignments: Assignments = None,
    force: Force = False,
    dumps: Dumps = None,
    laser2d: Annotated[bool, typer.Option("--laser2d", help="Drive round a floor with a 2D laser instead.")] = False,
) -> None:
    """Simulate a drive round a hall, and map it."""
    _job(output, read_settings(config, assignments), force, dumps).map_simulated_drive(laser2d)


@app.command()
def build(
    bags: Annotated[list[Path], typer.Argument(metavar="BAG...", help="One bag or more, which make one map.")],
    output: Output,
    resume: Annotated[Path | None, typer.Option(metavar="DIR", help="A result folder whose map is to go on.")] = None,
    poses: Annotated[
        str | None,
        typer.Option(metavar="FILE|odom", help="Match nothing: map by a TUM file's poses, or by the bag's odometry."),
    ] = None,
    config: Config = None,
    assignments: Assignments = None,
    force: Force = False,
    dumps: Dumps = None,
) -> None:
    """Turn a bag into a nav2 map, a point cloud, a trajectory and a report."""
    _job(output, read_settings(config, assignments, resume), force, dumps).map_bags(bags, resume, poses=poses)


@app.command()
def odometry(
    bag: BagPath,
    output: Output,
    config: Config = None,
    assignments: Assignments = None,
    force: Force = False,
    dumps: Dumps = None,
) -> None:
    """Turn a bag into a trajectory and a report only."""
    if Stage["occupancy"] in (dumps or ()):
        raise InputError("This command draws no grid. Use `build` with --dump occupancy.")
    _job(output, read_settings(config, assignments), force, dumps).map_bags([bag], draws_map=False)


@app.command()
def localize(
    bag: BagPath,
    saved: Annotated[Path, typer.Option("--map", metavar="DIR", help="The result folder of a saved map.")],
    output: Output,
    config: Config = None,
    assignments: Assignments = None,
    force: Force = False,
) -> None:
    """Turn a bag into a trajectory in a saved map's frame."""
    _check_apart(saved, output)
    _job(output, read_settings(config, assignments, saved), force, None).localise(bag, saved)


@app.command()
def export(
    saved: Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")],
    output: Output,
    config: Config = None,
    assignments: Assignments = None,
    force: Force = False,
    mesh: Annotated[bool, typer.Option("--mesh", help="Also write mesh.ply. Needs the mesh extra.")] = False,
) -> None:
    """Write a saved map again, coarser, for another height band or in other formats."""
    _check_apart(saved, output)
    _job(output, read_settings(config, assignments, saved), force, None).export(saved, mesh)


@app.command()
def check(bag: BagPath, as_json: AsJson = False, config: Config = None, assignments: Assignments = None) -> None:
    """Say what is in a bag and what is wrong with it."""
    settings = read_settings(config, assignments)
    from lingbot_map.cli.diagnosing import print_check

    print_check(bag, settings, as_json)


@app.command()
def calibrate(bag: BagPath, as_json: AsJson = False, config: Config = None, assignments: Assignments = None) -> None:
    """Find the LiDAR-IMU extrinsic and time offset from an ordinary drive."""
    settings = read_settings(config, assignments)
    from lingbot_map.cli.diagnosing import print_calibration

    print_calibration(bag, settings, as_json)


app.command()(looking.view)
app.command()(looking.plan)


def _check_apart(saved: Path, output: Path) -> None:
    if realpath(saved) == realpath(output):
        raise InputError(f"The output would replace the saved map in {saved}. Choose another output folder.")


def _job(output: Path, settings: Settings, force: bool, dumps: Dumps) -> "Job":
    """Check all that can be checked before the work."""
    from lingbot_map.result_folder import check_replaceable

    replaceable = check_replaceable(output, force)
    folders = {stage.value: output / "dump" / stage.value for stage in dumps or ()}
    if earlier := [folder for folder in folders.values() if folder.exists()]:
        raise InputError(f"{earlier[0]} exists. Choose another output folder, or remove that dump.")
    from lingbot_map.cli.jobs import Job

    return Job(settings, output, folders, replaceable)
