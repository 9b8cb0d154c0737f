"""The pose graph as it grows by one drive, whatever the sensor."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lingbot_map.arrays import Floats
from lingbot_map.errors import InputError
from lingbot_map.geometry.level import level_part, level_pose, steps_between
from lingbot_map.geometry.se3 import pose
from lingbot_map.graph.solver import OUTLIER_CHI2, level_positions, map_poses, solved
from lingbot_map.records.graph import PoseGraph

LEVER_M = 10.0  # a turn counts by how far it moves a wall at this range


class Ledger:
    def __init__(self, graph: PoseGraph, is_placed: bool) -> None:
        """A drive that goes on with a saved graph has no place in it at first."""
        self.graph, self.drive = graph, len(graph.T_level_odom)
        self.correction = np.full(4, 0.0 if is_placed else np.nan)  # of the latest sweeps
        self._refused = 0

    @property
    def last(self) -> int:
        return len(self.graph.drives) - 1

    def earlier_keyframes(self) -> list[int]:
        """Of this drive, from the last but one back to its start."""
        return np.flatnonzero(self.graph.drives == self.drive)[-2::-1].tolist()

    def add_keyframe(
        self, stamp_ns: int, xyz_odom: ArrayLike, slack_m: float, T_level_odom: Floats, **more: ArrayLike
    ) -> None:
        self.graph = _with_rows(
            replace(self.graph, T_level_odom=self.graph.T_level_odom[: self.drive]),
            T_level_odom=T_level_odom,
            drives=self.drive,
            stamps_ns=stamp_ns,
            xyz_odom=xyz_odom,
            slack_m=slack_m,
            corrections=self.correction,
            **more,
        )

    def join(self, T_map_odom: Floats, older: int) -> Floats:
        """Put all of the drive where it was found. Returns the step from a keyframe of the map to the last."""
        graph = self.graph
        found = level_part(T_map_odom @ pose(graph.T_level_odom[-1, :3, :3].T, graph.xyz_odom[-1]))
        self.correction = level_part(level_pose(found) @ pose(np.eye(3), -level_positions(graph)[-1]))
        corrections = np.where((graph.drives == self.drive)[:, None], self.correction, graph.corrections)
        self.graph = replace(graph, corrections=corrections)
        return steps_between(map_poses(graph)[older], found)

    def close(self, older: int, newer: int, step: Floats, information: Floats, noise_m: float) -> bool:
        """Add a loop, unless the graph will not bend to it. One that asks for less than the noise moves nothing."""
        poses = map_poses(self.graph)
        graph = _with_rows(self.graph, loop_ends=(older, newer), loop_steps=step, loop_information=information)
        if size_m(steps_between(steps_between(poses[older], poses[newer]), step)) > noise_m:
            graph, chi2 = solved(graph)
            if not chi2[-1] < OUTLIER_CHI2:
                self._refused += 1
                return False
        self.take(graph)
        return True

    def loosen(self, first: int, times: float) -> float:
        """Trust the odometry less from a keyframe on. Returns the slack that the last keyframe gains."""
        slack_m = self.graph.slack_m.copy()
        slack_m[first:] += (times - 1) * (slack_m[first:] - slack_m[first])
        gained_m, self.graph = slack_m[-1] - self.graph.slack_m[-1], replace(self.graph, slack_m=slack_m)
        return float(gained_m)

    def take(self, graph: PoseGraph) -> None:
        self.graph, self.correction = graph, graph.corrections[-1]

    def warnings(self) -> list[str]:
        if not self._refused:
            return []
        return [f"Loops left open because they contradicted the rest of the map: {self._refused}."]


def check_sensor(saved: PoseGraph, is_planar: bool) -> None:
    """A place is told only by the kind of sensor that mapped it."""
    if saved.is_planar != is_planar:
        kinds = "a 3D LiDAR", "a 2D laser"
        raise InputError(
            f"The saved map was made with {kinds[saved.is_planar]}, and this robot has {kinds[is_planar]}. "
            "Build a map with this sensor, or give the map's map.yaml to nav2's AMCL."
        )


def size_m(step: Floats) -> float:
    return float(np.linalg.norm(step * [1, 1, 1, LEVER_M]))


def _with_rows(graph: PoseGraph, **rows: ArrayLike) -> PoseGraph:
    longer: dict[str, Any] = {
        name: np.concatenate([getattr(graph, name), np.asarray(row)[None]]) for name, row in rows.items()
    }
    return replace(graph, **longer)
