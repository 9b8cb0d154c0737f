"""The scene of a run under way, from what its nodes publish."""

from collections import deque
from dataclasses import replace

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.se3 import inverse, transform
from lingbot_map.planning.floorplan import Floorplan
from lingbot_map.records.mapping import Cells
from lingbot_map.viewer.alignment import Motion, Mount, Sighting, chosen, is_a_step
from lingbot_map.viewer.scene import Scene
from lingbot_map.viewer.wire import Points, finite

KEPT_STEPS = 300


class LiveFeed:
    def __init__(self, scene: Scene) -> None:
        self._scene, scene.sightings = scene, self._sightings
        self._T_base_lidar: Floats | None = None
        self._steps: deque[tuple[Floats, Points]] = deque(maxlen=KEPT_STEPS)  # T_odom_base, and the sweep on the base

    def add_mount(self, mount: Mount) -> None:
        self._T_base_lidar = mount.T_base_lidar
        self._steps.clear()
        self._scene.show_mount(mount)

    def add_sweep(self, T_map_base: Floats, T_odom_base: Floats | None, sweep_map: Points) -> None:
        """Aligning goes by the odom frame: a turn on the spot teaches the filter gravity, and so tilts the map's."""
        if not np.isfinite(T_map_base).all():
            return
        sweep_map = finite(sweep_map)
        if T_odom_base is not None and (not self._steps or is_a_step(self._steps[-1][0], T_odom_base)):
            self._steps.append((T_odom_base, transform(inverse(T_map_base), sweep_map)))
        self._scene.show_robot(T_map_base, sweep_map)

    def add_patch(self, column: int, row: int, patch: Cells) -> None:
        if (floorplan := self._scene.floorplan) is None:
            return
        cells = floorplan.grid.cells.copy()
        window = cells[row : row + patch.shape[0], column : column + patch.shape[1]]
        if min(row, column) >= 0 and window.shape == patch.shape:
            window[:] = patch
            self._scene.show_floorplan(Floorplan(replace(floorplan.grid, cells=cells)))

    def _sightings(self, motion: Motion) -> list[Sighting]:
        steps, T_base_lidar = list(self._steps), self._T_base_lidar
        if T_base_lidar is None or not steps:
            return []
        picks, bases = chosen(np.array([T_odom_base for T_odom_base, _ in steps]), T_base_lidar, motion, is_live=True)
        return [
            Sighting(steps[pick][0] @ T_base_lidar, transform(inverse(T_base_lidar), steps[pick][1]), T_start_base)
            for pick, T_start_base in zip(picks, bases, strict=True)
        ]
