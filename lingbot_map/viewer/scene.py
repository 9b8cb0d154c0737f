"""All that there is to look at. A result folder or a node fills it in, from any thread, and never waits for a page."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from time import time
from typing import Any, NamedTuple

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.formats.cloud_reader import Cloud
from lingbot_map.geometry.level import level_part
from lingbot_map.planning.floorplan import Floorplan
from lingbot_map.settings import Settings
from lingbot_map.viewer.alignment import Motion, Mount, Sighting
from lingbot_map.viewer.tiles import Tiles
from lingbot_map.viewer.wire import Points, finite, packed, packed_points, thinned

SWEEP_POINTS = 1500  # 90 kB/s at 10 Hz
LINE_POINTS = 20_000


class Notice(NamedTuple):
    level: str  # ok, warning or error
    text: str


class Drawing(NamedTuple):
    floorplan: Floorplan
    tiles: Tiles


@dataclass
class Demand:
    """What is worth fetching."""

    pages: int = 0
    clouds: int = 0  # pages in the 3D view


class Scene:
    """Only the latest of each thing is kept, so a page that is slow misses some and has none queued."""

    def __init__(self, name: str, folder: Path, settings: Settings, is_live: bool) -> None:
        self.name, self.folder, self.is_live = name, folder, is_live
        self.robot_radius_m, self.body_box_m = settings.planning.robot_radius_m, settings.preprocess.body_box_m
        self._identity = f"{folder}/{name}/{time() if is_live else ''}"  # a page starts afresh when it meets another
        self.drawing: Drawing | None = None
        self.messages: dict[str, bytes] = {}  # by kind
        self.downloads: dict[str, Path] = {}  # by name
        self.demand = Demand()
        self.on_change: Callable[[], object] = lambda: None
        # What a source may offer:
        self.cloud: Callable[[], bytes] | None = None
        self.save: Callable[[], Future[Notice]] | None = None
        self.sightings: Callable[[Motion], list[Sighting]] = lambda _: []

    @property
    def floorplan(self) -> Floorplan | None:
        return self.drawing.floorplan if self.drawing else None

    def about(self) -> bytes:
        robot = {"radius": self.robot_radius_m, "box": self.body_box_m}
        names: dict[str, Any] = {"name": self.name, "folder": str(self.folder), "identity": self._identity}
        return packed("about", **names, live=self.is_live, files=list(self.downloads), robot=robot)

    def show_floorplan(self, floorplan: Floorplan) -> None:
        self.drawing = Drawing(floorplan, Tiles(floorplan))
        self.on_change()

    def show_path(self, xyz_m: Points) -> None:
        self._show("path", packed_points("path", thinned(finite(xyz_m), LINE_POINTS)))

    def show_loops(self, ends_m: Points) -> None:
        """Each two points are the ends of a loop closure."""
        self._show("loops", packed_points("loops", finite(ends_m.reshape(-1, 6)).reshape(-1, 3)))

    def show_robot(self, T_map_base: Floats, sweep_m: Points) -> None:
        self._show("robot", packed_points("robot", sweep_m, pose=level_part(T_map_base)))

    def show_mount(self, mount: Mount) -> None:
        self._show("mount", packed("mount", base=mount.base_frame, lidar=mount.lidar_frame, pose=mount.T_base_lidar))

    def show_health(self, notices: list[Notice], figures: dict[str, str]) -> None:
        self._show("health", packed("health", notices=[each._asdict() for each in notices], figures=figures))

    def offer_cloud(self, cloud: Callable[[], bytes]) -> None:
        self.cloud = cloud
        self._show("cloudOffer", packed("cloudOffer", version=time()))

    def _show(self, kind: str, message: bytes) -> None:
        self.messages = self.messages | {kind: message}  # a new one, as another thread may be going through it
        self.on_change()


def cloud_message(cloud: Cloud, most: int) -> bytes:
    """Three bytes of colour for each point follow, if the cloud has any."""
    rows = thinned(cloud.rows, most)
    xyz_m, colours = Cloud(rows).xyz_m(), Cloud(rows).colours()
    is_finite = np.isfinite(xyz_m).all(axis=1)
    more = b"" if colours is None else colours[is_finite].tobytes()
    return packed_points("cloud", xyz_m[is_finite], more, coloured=bool(more))
