"""Taking a saved map up again: to write it with other settings, or to go on with it."""

from dataclasses import fields
from pathlib import Path

from lingbot_map.errors import InputError
from lingbot_map.export.stage import Export
from lingbot_map.formats.project import read_project
from lingbot_map.records.project import Project
from lingbot_map.settings import Settings

CHANGEABLE = ("resolution_m", "step_height_m", "robot_height_m")
KEPT = (*CHANGEABLE, "max_slope_deg")  # by a resumed drive, or it would free what blocks the map's own robot


def export_again(project: Project, settings: Settings, folder: Path) -> list[str]:
    """Write the maps, the cloud and the trajectory. Returns any warnings."""
    drawn, wanted = project.head.drawn_with, settings.occupancy
    for name in (each.name for each in fields(drawn) if each.name not in CHANGEABLE):
        if getattr(drawn, name) != getattr(wanted, name):
            raise InputError(
                f"The map was drawn with occupancy.{name}={getattr(drawn, name)}, and only the bag can change that. "
                "Keep that value, or run `lingbot-map build` again."
            )
    if not project.tiles:
        raise InputError("The project holds no map, as none of its sweeps was drawn. Build the map again.")
    cell_m = project.tiles[0].cell_m
    multiple = max(round(wanted.resolution_m / cell_m), 1)
    if abs(multiple * cell_m - wanted.resolution_m) > 1e-6:
        raise InputError(
            f"The map's cells are {cell_m:g} m wide, and can only be pooled. "
            f"Set occupancy.resolution_m to a multiple of that, such as {multiple * cell_m:g}."
        )
    export = Export(settings, project)
    export.save_again(folder, drawn)
    return export.warnings()


def resumable(folder: Path, settings: Settings) -> Project:
    """The project in a result folder, if a drive with these settings can go on with it."""
    project = read_project(folder)
    drawn = project.head.drawn_with
    if changed := [name for name in KEPT if getattr(drawn, name) != getattr(settings.occupancy, name)]:
        values = " and ".join(f"occupancy.{name}={getattr(drawn, name):g}" for name in changed)
        raise InputError(
            f"The map in {folder} was drawn with {values}, and can only go on so. "
            f"Set that, or take the settings from {folder / 'settings.yaml'}."
        )
    return project
