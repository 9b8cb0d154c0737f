"""The graph stage: registered sweeps in, corrections of their drift out."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lingbot_map.arrays import Floats
from lingbot_map.geometry.level import level_part, level_pose, steps_between
from lingbot_map.geometry.se3 import pose
from lingbot_map.graph.cut import pose_across_cut
from lingbot_map.graph.gathering import GLIMPSES, Gatherer, levelled
from lingbot_map.graph.localiser import Localiser
from lingbot_map.graph.loops import LoopFinder
from lingbot_map.graph.places import Places
from lingbot_map.graph.registration import Scan
from lingbot_map.graph.solver import OUTLIER_CHI2, level_positions, map_poses, path_lengths_m, solved
from lingbot_map.records.graph import EMPTY_GRAPH, GraphUpdate, PoseGraph
from lingbot_map.records.project import Project
from lingbot_map.records.tracking import Registered
from lingbot_map.settings import GraphSettings

LEVER_M = 10.0  # a turn counts by how far it moves a wall at this range
NOISE_M = 0.03  # a loop that asks for less says nothing against the odometry, and moves nothing
JUMP_M = 0.1


class Graph:
    def __init__(self, settings: GraphSettings, project: Project | None = None) -> None:
        """With a project, the drive goes on with that map once it has found its place there."""
        self._settings = settings
        self._graph, self._places = project.head.graph if project else EMPTY_GRAPH, Places(project)
        self._gatherer, self._loops = Gatherer(), LoopFinder(self._places)
        self._localiser = Localiser(self._places, self._graph) if project else None
        self._head = project.head if project else None  # until the first sweep
        self._correction = np.full(4, np.nan if project else 0.0)  # of the latest sweeps
        self._drive, self._T_level_odom = len(self._graph.T_level_odom), np.eye(4)
        self._paths_m = np.full(len(self._graph.drives), np.inf)  # along the graph, from the last keyframe to each
        self._sweeps = self._refused = 0

    @property
    def T_map_level(self) -> Floats | None:
        return None if self._localiser else level_pose(self._correction)

    def add(self, registered: Registered) -> GraphUpdate | None:
        """Every few metres, returns the graph with one more keyframe."""
        self._sweeps += 1
        self._T_level_odom = registered.estimate.T_map_odom
        is_full = self._gatherer.add(registered) and len(self._gatherer.glimpses) == GLIMPSES
        if self._localiser:
            if self._head and (T_map_base := pose_across_cut(self._head, registered.estimate)) is not None:
                self._localiser.carry_on(T_map_base, registered.estimate)
            self._head = None
            self._localiser.add(registered)
        if is_full or (self._localiser and self._localiser.match and self._gatherer.glimpses):
            return self._add_keyframe()
        return None

    def flush(self) -> GraphUpdate | None:
        """The drive has ended: make a keyframe of what is left."""
        return self._add_keyframe() if self._gatherer.glimpses else None

    def warnings(self) -> list[str]:
        if not self._refused:
            return []
        return [f"Loops left open because they contradicted the rest of the map: {self._refused}."]

    def _add_keyframe(self) -> GraphUpdate:
        middle = self._gatherer.glimpses[len(self._gatherer.glimpses) // 2]
        xyz_odom = middle.T_odom_lidar[:3, 3]
        points = self._gatherer.cloud(xyz_odom)
        self._gatherer.glimpses.clear()
        scan = Scan(levelled(points, self._T_level_odom))
        self._places.add(points, scan.outline)
        self._graph = _with_rows(
            replace(self._graph, T_level_odom=self._graph.T_level_odom[: self._drive]),
            T_level_odom=self._T_level_odom,
            drives=self._drive,
            stamps_ns=middle.stamp_ns,
            xyz_odom=xyz_odom,
            slack_m=middle.slack_m,
            corrections=self._correction,
        )
        self._paths_m = np.append(self._paths_m + np.ptp(self._graph.slack_m[-2:]), 0.0)
        before, newer = map_poses(self._graph)[-1], len(self._paths_m) - 1
        if self._localiser:
            self._join(self._localiser)
        elif self._settings.close_loops and (match := self._loops.find(scan, self._graph, self._paths_m, self._sweeps)):
            self._close(match.keyframe, newer, level_part(match.fit.T_place_scan), match.fit.information)
        return GraphUpdate(self._graph, points, _size_m(map_poses(self._graph)[-1] - before) > JUMP_M)

    def _join(self, localiser: Localiser) -> None:
        """If the drive has been found in the map, put all of it there, and tie the last keyframe to the map's."""
        if localiser.match is None or localiser.T_map_odom is None:
            return
        graph, newer = self._graph, len(self._graph.drives) - 1
        T_map_newer = localiser.T_map_odom @ pose(self._T_level_odom[:3, :3].T, graph.xyz_odom[newer])
        found = level_part(T_map_newer)
        self._correction = level_part(level_pose(found) @ pose(np.eye(3), -level_positions(graph)[newer]))
        corrections = np.where((graph.drives == self._drive)[:, None], self._correction, graph.corrections)
        self._graph, self._localiser = replace(graph, corrections=corrections), None
        older = localiser.match.keyframe
        self._close(older, newer, steps_between(map_poses(graph)[older], found), localiser.match.fit.information)
        if self._settings.close_loops:
            self._close_behind()

    def _close_behind(self) -> None:
        """The loops that the drive passed before it was found, from the latest back to its start."""
        loops = LoopFinder(self._places)
        for newer in np.flatnonzero(self._graph.drives == self._drive)[-2::-1].tolist():
            scan, paths_m = self._places.scan_of(self._graph, newer), path_lengths_m(self._graph, newer)
            if match := loops.search(scan, self._graph, newer, paths_m):
                self._close(match.keyframe, newer, level_part(match.fit.T_place_scan), match.fit.information)

    def _close(self, older: int, newer: int, step: Floats, information: Floats) -> None:
        """Add a loop, unless the rest of the graph will not bend to it."""
        poses = map_poses(self._graph)
        graph = _with_rows(self._graph, loop_ends=(older, newer), loop_steps=step, loop_information=information)
        asked_m = _size_m(steps_between(steps_between(poses[older], poses[newer]), step))
        if asked_m > NOISE_M or graph.drives[older] != graph.drives[newer]:  # no odometry ties two drives
            graph, chi2 = solved(graph)
            if not chi2[-1] < OUTLIER_CHI2:
                self._refused += 1
                return
        self._graph, self._correction = graph, graph.corrections[-1]
        self._paths_m = path_lengths_m(graph, len(graph.drives) - 1)


def _with_rows(graph: PoseGraph, **rows: ArrayLike) -> PoseGraph:
    longer: dict[str, Any] = {
        name: np.concatenate([getattr(graph, name), np.asarray(row)[None]]) for name, row in rows.items()
    }
    return replace(graph, **longer)


def _size_m(step: Floats) -> float:
    return float(np.linalg.norm(step * [1, 1, 1, LEVER_M]))
