"""The export stage: the only one that writes files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import dist
from pathlib import Path

import numpy as np

from lingbot_map.arrays import Floats, Floats32, Ints
from lingbot_map.errors import InputError
from lingbot_map.export.atlas import IDENTITY, Atlas, Floor
from lingbot_map.export.band import with_band
from lingbot_map.export.course import Course
from lingbot_map.export.findings import believed
from lingbot_map.export.logbook import Logbook
from lingbot_map.export.moving import pieces_of
from lingbot_map.export.raster import MAX_CELLS, MAX_SIDE, grid_of, with_closed_border
from lingbot_map.export.report import write_report
from lingbot_map.export.tile import Tile, drawn_tile, moved_cloud
from lingbot_map.export.walls import wall_angle_rad
from lingbot_map.formats.cloud import write_cloud
from lingbot_map.formats.map_json import write_map_json
from lingbot_map.formats.nav2_map import write_nav2_map
from lingbot_map.formats.project import ProjectWriter
from lingbot_map.formats.settings_file import write_settings
from lingbot_map.formats.trajectory import write_kitti, write_tum
from lingbot_map.geometry import so3
from lingbot_map.geometry.se3 import inverse, pose, transform
from lingbot_map.records.colour import joined
from lingbot_map.records.graph import GraphUpdate
from lingbot_map.records.mapping import TILE_CELLS, Grid, MapUpdate, Mark
from lingbot_map.records.project import Project, SavedKeyframe
from lingbot_map.records.status import StageStatus
from lingbot_map.records.tracking import Estimate
from lingbot_map.settings import OccupancySettings, Settings

USUAL_BASE_HEIGHT_M = 0.8  # half-way between a base frame on the ground and one that is carried
VIEW_SLACK_M = 0.01  # by which a live view may lag behind the graph
OPTIONAL_FILES = re.compile(
    r"map(_(up|down)\d+)?\.(pgm|png|yaml|json)|map\.(pcd|ply)|mesh\.ply|trajectory\.kitti|project\.db(-journal)?"
)


class Export:
    def __init__(self, settings: Settings, project: Project | None = None) -> None:
        self._settings = settings
        self.log = Logbook()
        self._course = Course(project.head if project else None)
        self._atlas = Atlas(self._course, project.tiles if project else ())
        self._keyframes = list(project.keyframes if project else ())
        self._writer = ProjectWriter()
        self._warnings: dict[str, str] = {}  # by subject

    def begin_drive(self) -> None:
        """Go on with the map in a new odom frame, whose place in it the graph will find."""
        self._course.poses["T_odom_base"][self._doubted()] = np.nan
        self._course.begin_drive()
        self._atlas.begin_drive()
        self.log.begin_drive()

    @property
    def is_placed(self) -> bool:
        return self._course.is_placed

    def add_estimate(self, estimate: Estimate) -> None:
        self.log.add(estimate)
        self._course.add(estimate)

    def add_map(self, update: MapUpdate) -> None:
        self._atlas.add(update)

    def add_graph(self, update: GraphUpdate) -> None:
        self._course.graph = update.graph
        self._keyframes.append(SavedKeyframe(len(update.graph.drives) - 1, update.points))

    def grid(self) -> Grid | None:
        """The floor that the robot is on."""
        floors = self._atlas.floors(VIEW_SLACK_M)
        return self._grid_of(floors[self._floor_at(-1, floors)], self._atlas.T_map_atlas) if floors else None

    def cloud(self) -> Floats32:
        """Rows of x, y, z, intensity and any colour, for every floor."""
        clouds = _clouds(self._atlas.floors(VIEW_SLACK_M), self._atlas.T_map_atlas)
        return joined([np.empty((0, 4), np.float32), *clouds])

    def path(self, most: int) -> list[tuple[int, Floats]]:
        """Stamps and poses, spread evenly over the drive up to its latest."""
        poses = self._course.poses
        sweeps = np.arange(len(poses))[:: -(len(poses) // most + 1)][::-1]
        spread = zip(poses["stamp_ns"][sweeps].tolist(), self._course.T_map_base(sweeps), strict=True)
        return [(stamp_ns, T_map_base) for stamp_ns, T_map_base in spread if np.isfinite(T_map_base).all()]

    def warnings(self) -> list[str]:
        return list(self._warnings.values())

    def project(self, T_saved_map: Floats = IDENTITY) -> Project:
        head = self._course.saved(self._settings.occupancy, self._doubted(), T_saved_map)
        return Project(head, tuple(self._keyframes), self._atlas.saved())

    def save(self, folder: Path, statuses: Sequence[StageStatus], project_folder: Path | None = None) -> None:
        """Write the result folder. The project may go elsewhere, to bring an earlier save of it up to date."""
        if not self.log:
            raise InputError("There is nothing to save, as no sweep has been placed. Check the cloud and IMU topics.")
        floors = self._atlas.floors()
        T_saved_map = self._T_saved_map(floors)
        T_map_base, grid, written = self._write_map(folder, floors, T_saved_map)
        statuses, loops = self._with_own_warnings(statuses), len(self._course.graph.loop_ends)
        own = slice(-len(self.log), None)  # the sweeps of this run
        write_report(folder, self.log, T_map_base[own], self._course.poses["drive"][own], grid, statuses, loops)
        if self._keyframes:
            written.append(self._writer.write(project_folder or folder, self.project(T_saved_map)))
        _remove_all_but(written, folder)

    def save_again(self, folder: Path, drawn_with: OccupancySettings) -> None:
        """Write what a project holds, with no report and no project."""
        floors, wanted = self._atlas.floors(), self._settings.occupancy
        T_saved_map = self._T_saved_map(floors)
        if replace(drawn_with, resolution_m=wanted.resolution_m) != wanted:
            floors = [[with_band(tile, drawn_with, wanted) for tile in tiles] for tiles in floors]
        _remove_all_but(self._write_map(folder, floors, T_saved_map)[2], folder)

    def _doubted(self) -> Ints:
        """The sweeps whose poses are not worth keeping, counted from the end."""
        rows = self.log.rows_of_drive
        return np.flatnonzero(~believed(rows)) - len(rows) if len(rows) else np.zeros(0, np.int64)

    def _write_map(
        self, folder: Path, floors: list[Floor], T_saved_map: Floats
    ) -> tuple[Floats, Grid | None, list[Path]]:
        """Returns each sweep's pose, or NaN if it has none, the first floor's grid, and the files."""
        T_map_base = T_saved_map @ self._course.T_map_base(np.arange(len(self._course.poses)))
        T_map_base[self._doubted()] = np.nan
        grid, written = None, self._write_trajectory(folder, T_map_base)
        if floors:
            T_map_atlas = T_saved_map @ self._atlas.T_map_atlas
            grid, map_files = self._write_floors(folder, floors, T_map_atlas)
            written += [*map_files, *self._write_clouds(folder, floors, T_map_atlas)]
        write_settings(folder / "settings.yaml", self._settings)
        return T_map_base, grid, written

    def _floor_at(self, sweep: int, floors: list[Floor]) -> int:
        """The floor whose ground lies most nearly under the robot at this sweep."""
        if len(floors) == 1 or not len(self._course.poses):
            return 0
        T_map_base = np.nan_to_num(self._course.T_map_base(np.array([sweep % len(self._course.poses)]))[0])
        x, y, z = transform(inverse(self._atlas.T_map_atlas), T_map_base[:3, 3]).tolist()

        def distance_m(tile: Tile) -> float:
            aside_m = dist(tile.middle[:2], (x, y)) - TILE_CELLS * tile.cell_m
            return max(aside_m, 0.0) + abs(z - USUAL_BASE_HEIGHT_M - tile.ground_m)

        return min(range(len(floors)), key=lambda floor: min(map(distance_m, floors[floor])))

    def _grid_of(self, tiles: Floor, T_map_atlas: Floats) -> Grid | None:
        wanted_m = self._settings.occupancy.resolution_m
        grid = grid_of(tiles, T_map_atlas, wanted_m)
        if grid is None:
            return None
        if grid.resolution_m > 1.5 * wanted_m:
            self._warnings["size"] = (
                f"At {wanted_m:g} m the map would have more than {MAX_SIDE:,} cells a side or {MAX_CELLS:,} in all, "
                f"so it was written at {grid.resolution_m:g} m. Set occupancy.resolution_m={grid.resolution_m:g}."
            )
        return with_closed_border(grid) if self._settings.export.close_border else grid

    def _T_saved_map(self, floors: list[Floor]) -> Floats:
        if not (self._settings.export.align_to_walls and floors):
            return IDENTITY
        tiles = max(floors, key=len)
        grid = grid_of(tiles, self._atlas.T_map_atlas, tiles[0].cell_m)
        angle_rad = wall_angle_rad(grid) if grid else 0.0
        return pose(so3.exp(np.array([0.0, 0.0, -angle_rad])))

    def _write_trajectory(self, folder: Path, T_map_base: Floats) -> list[Path]:
        is_known = np.isfinite(T_map_base[:, 0, 0])
        stamps_ns, T_map_base = self._course.poses["stamp_ns"][is_known].tolist(), T_map_base[is_known]
        write_tum(folder / "trajectory.tum", stamps_ns, T_map_base)
        if self._settings.export.trajectory_format != "kitti":
            return []
        write_kitti(folder / "trajectory.kitti", T_map_base)
        return [folder / "trajectory.kitti"]

    def _write_floors(self, folder: Path, floors: list[Floor], T_map_atlas: Floats) -> tuple[Grid | None, list[Path]]:
        """Write each floor's map. Returns the grid of the floor where the drive began, and the files."""
        start = self._floor_at(0, floors)
        first_grid, files = None, []
        for above, tiles in enumerate(floors, -start):
            if (grid := self._grid_of(tiles, T_map_atlas)) is None:
                continue
            name = "map" if above == 0 else f"map_{'up' if above > 0 else 'down'}{abs(above)}"
            image, yaml, json = (
                folder / f"{name}.{end}" for end in (self._settings.export.image_format, "yaml", "json")
            )
            write_nav2_map(yaml, image, grid)
            grounds = transform(T_map_atlas, np.array([tile.middle for tile in tiles]))
            write_map_json(json, grid, float(np.median(grounds[:, 2])))
            files += [image, yaml, json]
            first_grid = grid if above == 0 else first_grid
        self._warnings.pop("floors", None)
        if len(floors) > 1:
            names = ", ".join(path.name for path in files[1::3])
            self._warnings["floors"] = (
                f"The drive covers {len(floors)} floors. From the lowest, their maps are {names}."
            )
        return first_grid, files

    def _write_clouds(self, folder: Path, floors: list[Floor], T_map_atlas: Floats) -> list[Path]:
        """A coloured map always comes as PLY too."""
        is_coloured = any(tile.is_coloured for tiles in floors for tile in tiles)
        paths = [folder / f"map.{end}" for end in {self._settings.export.cloud_format, *["ply"] * is_coloured}]
        for path in paths:
            write_cloud(path, _clouds(floors, T_map_atlas), is_coloured)
        return paths

    def _with_own_warnings(self, statuses: Sequence[StageStatus]) -> list[StageStatus]:
        """The statuses, with what has come to light only while saving."""
        own = next((status for status in statuses if status.stage == "export"), StageStatus("export", 0, 0.0, ()))
        others = [status for status in statuses if status is not own]
        return [*others, replace(own, warnings=tuple(self.warnings()))]


def _remove_all_but(written: list[Path], folder: Path) -> None:
    """Files of an earlier result would pass for a part of this one."""
    for path in folder.iterdir():
        if OPTIONAL_FILES.fullmatch(path.name) and path not in written:
            path.unlink()


def _clouds(floors: list[Floor], T_map_atlas: Floats) -> Iterator[Floats32]:
    return (moved_cloud(tile.points(), T_map_atlas) for tiles in floors for tile in tiles)


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    marks = np.full((TILE_CELLS, TILE_CELLS), Mark.DRIVEN, np.uint8)
    tile = drawn_tile((0, 0), 1.0, 0, (0.0, 0.0), 0.0, marks, np.zeros((1, 4), np.float32))
    grid_of([tile], np.eye(4), 1.0)
    pieces_of(tile, pose(np.eye(3), (9.0, 0.0, 0.0)))[0].points()
