"""The scene of a saved map. Whatever else its result folder holds is shown too, and what is damaged is named."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.errors import InputError
from lingbot_map.formats.cloud_reader import Cloud, read_cloud
from lingbot_map.formats.project import PROJECT_FILE, read_project
from lingbot_map.geometry.se3 import inverse, pose_from_quat, transform
from lingbot_map.planning.floorplan import read_floorplan
from lingbot_map.settings import Settings
from lingbot_map.viewer.alignment import Motion, Mount, Sighting, chosen, is_a_step
from lingbot_map.viewer.scene import Notice, Scene, cloud_message
from lingbot_map.viewer.wire import finite, thinned

DOWNLOADS = ("map.pcd", "map.ply", "trajectory.tum", "report.html")
CLOUD_POINTS = 1_000_000
SIGHT_M, SIGHT_POINTS = 8.0, 20_000


def scene_of(yaml_path: Path, settings: Settings) -> Scene:
    folder, floorplan = yaml_path.absolute().parent, read_floorplan(yaml_path)
    scene = Scene(f"{folder.resolve().name}/{yaml_path.name}", folder, settings, is_live=False)
    scene.show_floorplan(floorplan)
    result = _Result(scene, [Notice("warning", text) for text in floorplan.warnings])
    if (folder / "report.json").is_file() and yaml_path.stem.partition("_")[0] == "map":
        result.read()
    scene.show_health(result.notices, result.figures)
    return scene


class _Result:
    def __init__(self, scene: Scene, notices: list[Notice]) -> None:
        self._scene, self.notices = scene, notices
        self.figures: dict[str, str] = {}
        self._mount: Mount | None = None
        self._rows = np.zeros((0, 8))  # of the trajectory
        self._cloud: Cloud | None = None

    def read(self) -> None:
        scene = self._scene
        files = {name: scene.folder / name for name in (*DOWNLOADS, "report.json", PROJECT_FILE)}
        files = {name: file for name, file in files.items() if file.is_file() and not file.is_symlink()}
        scene.downloads = {name: files[name] for name in DOWNLOADS if name in files}
        readers = {"report.json": self._read_report, "trajectory.tum": self._read_path, PROJECT_FILE: self._read_loops}
        for name, read in (readers | {"map.pcd": self._read_cloud, "map.ply": self._read_cloud}).items():
            if name in files:
                with self._forgiven(name):
                    read(files[name])
        if self._cloud:
            scene.offer_cloud(cache(partial(cloud_message, self._cloud, CLOUD_POINTS)))
            if self._mount and len(self._rows):
                scene.show_mount(self._mount)
                scene.sightings = cache(partial(_sightings, self._rows, self._cloud, self._mount.T_base_lidar))

    @contextmanager
    def _forgiven(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.notices.append(Notice("warning", str(error)))
        except (OSError, LookupError, TypeError, ValueError):
            self.notices.append(Notice("warning", f"{name} cannot be read, so it is not shown. Build the map again."))

    def _read_report(self, path: Path) -> None:
        report = json.loads(path.read_bytes())
        self.notices.insert(0, Notice("error" if report["failed"] else "ok", str(report["verdict"])))
        self.notices += [Notice("warning", str(text)) for text in report["warnings"]]
        self.figures = {
            "Sweeps used": f"{report['sweeps_used']:,} of {report['sweeps']:,}",
            "Driven": f"{report['path_length_m']:,.1f} m",
            "Loop closures": str(report["loop_closures"]),
        }
        if report.get("lidar_frame"):
            T_base_lidar = np.array(report["T_base_lidar"], np.float64).reshape(4, 4)
            self._mount = Mount(str(report["base_frame"]), str(report["lidar_frame"]), T_base_lidar)

    def _read_path(self, path: Path) -> None:
        if path.stat().st_size:
            self._rows = finite(np.loadtxt(path, ndmin=2, usecols=range(8))).astype(np.float64)
            self._scene.show_path(self._rows[:, 1:4])
            self._scene.show_robot(_pose_of(self._rows[-1]), np.zeros((0, 3)))

    def _read_loops(self, path: Path) -> None:
        if self.figures.get("Loop closures") != "0":
            from lingbot_map.graph.solver import map_poses

            graph = read_project(path.parent, with_tiles=False).head.graph
            self._scene.show_loops(map_poses(graph)[graph.loop_ends.ravel(), :3])

    def _read_cloud(self, path: Path) -> None:
        cloud = read_cloud(path)
        if len(cloud.rows) and (self._cloud is None or cloud.is_coloured):
            self._cloud = cloud


def _pose_of(tum_row: Floats) -> Floats:
    return pose_from_quat(tum_row[4:], tum_row[1:4])


def _sightings(tum_rows: Floats, cloud: Cloud, T_base_lidar: Floats, motion: Motion) -> list[Sighting]:
    """A result holds no sweeps. The cloud round the place, seen from the LiDAR's poses, stands in for them."""
    poses = [_pose_of(tum_rows[0])]
    for T_map_base in map(_pose_of, tum_rows):
        if is_a_step(poses[-1], T_map_base):
            poses.append(T_map_base)
    picks, bases = chosen(np.array(poses), T_base_lidar, motion, is_live=False)
    xyz_m = Cloud(thinned(cloud.rows, 4 * CLOUD_POINTS)).xyz_m()
    near_m = thinned(xyz_m[np.linalg.norm(xyz_m - poses[picks[0]][:3, 3], axis=1) < SIGHT_M], SIGHT_POINTS)
    shares = len(near_m) * len(picks) // SIGHT_POINTS + 1
    return [
        Sighting(T_map_lidar, transform(inverse(T_map_lidar), near_m[i % shares :: shares]), bases[i])
        for i, T_map_lidar in enumerate(np.array(poses)[picks] @ T_base_lidar)
    ]
