"""The scene of a run under way, from what its nodes publish."""

from collections import deque
from dataclasses import replace

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.se3 import inverse, transform
from lingbot_map.planning.floorplan import Floorplan
from lingbot_map.records.mapping import Cells
from lingbot_map.viewer.alignment import Motion, Mount, Sighting, chosen, is_a_step
from lingbot_map.viewer.scene import SWEEP_POINTS, Scene
from lingbot_map.viewer.wire import Points, finite

KEPT_STEPS = 300


class LiveFeed:
    def __init__(self, scene: Scene) -> None:
        self._scene, scene.sightings = scene, self._sightings
        self._T_base_lidar: Floats | None = None
        self._steps: deque[tuple[Floats, Points]] = deque(maxlen=KEPT_STEPS)  # T_map_base, and the sweep in the map

    def add_mount(self, mount: Mount) -> None:
        self._T_base_lidar = mount.T_base_lidar
        self._steps.clear()
        self._scene.show_mount(mount)

    def add_sweep(self, T_map_base: Floats, sweep_m: Points) -> None:
        """The sweep is in the map frame, and has SWEEP_POINTS at the most."""
        if not np.isfinite(T_map_base).all():
            return
        sweep_m = finite(sweep_m[:SWEEP_POINTS])
        if not self._steps or is_a_step(self._steps[-1][0], T_map_base):
            self._steps.append((T_map_base, sweep_m))
        self._scene.show_robot(T_map_base, sweep_m)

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
        sightings = []
        for pick, T_start_base in zip(
            *chosen(np.array([T for T, _ in steps]), T_base_lidar, motion, True), strict=True
        ):
            T_map_lidar, sweep_m = steps[pick][0] @ T_base_lidar, steps[pick][1]
            sightings.append(Sighting(T_map_lidar, transform(inverse(T_map_lidar), sweep_m), T_start_base))
        return sightings
