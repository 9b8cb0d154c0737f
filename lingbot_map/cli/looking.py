"""The commands that look at a finished map: `view` and `plan`."""

import sys
from collections.abc import Mapping
from os.path import isfile, lexists
from pathlib import Path
from typing import Annotated

import typer

from lingbot_map.cli.options import Assignments, Config
from lingbot_map.errors import InputError
from lingbot_map.formats.atomic import atomic_write
from lingbot_map.formats.settings_file import read_settings
from lingbot_map.settings import Settings

MapPath = Annotated[Path, typer.Argument(metavar="DIR_OR_YAML", help="A result folder, or any nav2 map's YAML file.")]
Radius = Annotated[float | None, typer.Option("--robot-radius", metavar="M", help="Default: 0.22.")]


def view(
    path: MapPath,
    port: Annotated[int | None, typer.Option(metavar="N", help="Default: 8642. With 0, any that is free.")] = None,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other devices in, with a token.")
    ] = None,
    radius_m: Radius = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Show a map in the browser: try routes, measure, touch it up, and align the sensor."""
    from lingbot_map.planning.floorplan import find_map
    from lingbot_map.viewer.saved import scene_of
    from lingbot_map.viewer.server import Server

    yaml_path = find_map(path)
    options = {"viewer.port": port, "viewer.host": host, "planning.robot_radius_m": radius_m}
    settings = _settings(yaml_path, config, assignments, options)
    scene = scene_of(yaml_path, settings)
    server = Server(scene, settings.viewer)
    _warn(scene.floorplan.warnings if scene.floorplan else ())
    print(f"{server.invitation} Ctrl-C ends it.", flush=True)
    server.run()


def plan(
    path: MapPath,
    start: Annotated[tuple[float, float], typer.Option(metavar="X Y", help="In metres, in the map's frame.")],
    goal: Annotated[tuple[float, float], typer.Option(metavar="X Y", help="Likewise.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PATH.csv", help="The route. Its picture goes to PATH.png.")
    ],
    radius_m: Radius = None,
    config: Config = None,
    assignments: Assignments = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier route and its picture.")] = False,
) -> None:
    """Find the shortest safe route on a map, or say why there is none."""
    from lingbot_map.formats.path_file import write_path
    from lingbot_map.planning.floorplan import find_map, read_floorplan

    yaml_path = find_map(path)
    settings = _settings(yaml_path, config, assignments, {"planning.robot_radius_m": radius_m})
    floorplan = read_floorplan(yaml_path)
    picture_path = _picture_path(output, floorplan.files, force)
    _warn(floorplan.warnings)
    from lingbot_map.planning.costmap import Costmap
    from lingbot_map.planning.picture import route_picture
    from lingbot_map.planning.routes import plan_route, reachable

    costmap = Costmap(floorplan, settings.planning.robot_radius_m)
    route = plan_route(costmap, start, goal)
    with atomic_write(picture_path) as file:
        file.write(route_picture(floorplan, reachable(costmap, start), route.xy_m))
        write_path(output, route.xy_m)  # within, so that neither is replaced unless both could be written
    _warn((route.caveat,) if route.caveat else ())
    heeded = "" if floorplan.keep_out is None else ", clear of the keep-out zones"
    print(f"A route of {route.length_m:.2f} m for a robot with a radius of {costmap.robot_radius_m:g} m{heeded}.")
    print(f"Saved {output} and {picture_path}")


def _picture_path(output: Path, map_files: tuple[Path, ...], force: bool) -> Path:
    if output.name in ("", "..") or output.suffix.lower() == ".png":
        raise InputError(f"{output} cannot hold the route. Name a file such as route.csv; the PNG goes beside it.")
    for file in filter(lexists, (output, output.with_suffix(".png"))):
        if not isfile(file):  # noqa: PTH113, as Path.is_file may raise
            raise InputError(f"{file} is there, and is no plain file. Choose another name, such as route.csv.")
        if any(file.samefile(each) for each in map_files):
            raise InputError(f"The route would replace {file}, which is a part of the map. Choose another name.")
        if not force:
            raise InputError(f"{file} exists. Choose another name, or add --force to replace it.")
    return output.with_suffix(".png")


def _settings(
    yaml_path: Path, config: Path | None, assignments: list[str] | None, options: Mapping[str, object]
) -> Settings:
    """A result brings its robot's size along."""
    given = [*(assignments or ()), *(f"{name}={value}" for name, value in options.items() if value is not None)]
    is_ours = isfile(yaml_path.parent / "report.json")  # noqa: PTH113
    return read_settings(config, given, yaml_path.parent if is_ours else None)


def _warn(warnings: tuple[str, ...]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
