"""The graph stage: registered sweeps in, corrections of their drift out."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.level import level_part, level_pose
from lingbot_map.graph.cut import pose_across_cut
from lingbot_map.graph.gathering import GLIMPSES, Gatherer, levelled
from lingbot_map.graph.ledger import Ledger, size_m
from lingbot_map.graph.localiser import Localiser
from lingbot_map.graph.loops import LoopFinder
from lingbot_map.graph.places import NO_POINTS, Places
from lingbot_map.graph.registration import Scan
from lingbot_map.graph.solver import map_poses, path_lengths_m
from lingbot_map.records.graph import EMPTY_GRAPH, GraphUpdate
from lingbot_map.records.project import Project
from lingbot_map.records.tracking import Registered
from lingbot_map.settings import GraphSettings

NOISE_M = 0.03  # a loop that asks for less says nothing against the odometry, and moves nothing
JUMP_M = 0.1
SAME_PLACE_M, MOST_CLOUDS = 2.0, 4  # kept within this distance of each other
TIED_M = 60.0  # along the graph; keyframes that lie further apart on it may only seem to be near


class Graph:
    def __init__(self, settings: GraphSettings, project: Project | None = None) -> None:
        """With a project, the drive goes on with that map once it has found its place there."""
        self._settings = settings
        graph = project.head.graph if project else EMPTY_GRAPH
        self._ledger, self._places = Ledger(graph, is_placed=not project), Places(project)
        self._gatherer, self._loops = Gatherer(), LoopFinder(self._places)
        self._localiser = Localiser(self._places, graph) if project else None
        self._head = project.head if project else None  # until the first sweep
        self._T_level_odom, self._sweeps = np.eye(4), 0
        self._paths_m = np.full(len(graph.drives), np.inf)  # along the graph, from the last keyframe to each

    @property
    def T_map_level(self) -> Floats | None:
        return None if self._localiser else level_pose(self._ledger.correction)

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
        return self._ledger.warnings()

    def _add_keyframe(self) -> GraphUpdate:
        ledger, middle = self._ledger, self._gatherer.glimpses[len(self._gatherer.glimpses) // 2]
        xyz_odom = middle.T_odom_lidar[:3, 3]
        points = self._gatherer.cloud(xyz_odom)
        self._gatherer.glimpses.clear()
        scan = Scan(levelled(points, self._T_level_odom))
        self._places.add(points, scan.outline)
        ledger.add_keyframe(middle.stamp_ns, xyz_odom, middle.slack_m, self._T_level_odom)
        self._paths_m = np.append(self._paths_m + np.ptp(ledger.graph.slack_m[-2:]), 0.0)
        before = map_poses(ledger.graph)[-1]
        if self._localiser:
            self._join(self._localiser)
        elif self._settings.close_loops and (
            match := self._loops.find(scan, ledger.graph, self._paths_m, self._sweeps)
        ):
            self._close(match.keyframe, ledger.last, level_part(match.fit.T_place_scan), match.fit.information)
        if self._is_redundant():
            self._places.forget_last()
            points = NO_POINTS
        return GraphUpdate(ledger.graph, points, size_m(map_poses(ledger.graph)[-1] - before) > JUMP_M)

    def _is_redundant(self) -> bool:
        """Whether this drive has kept enough clouds of the last keyframe's place. Memory must not follow the laps."""
        graph, poses = self._ledger.graph, map_poses(self._ledger.graph)
        is_near = np.linalg.norm(poses[:, :3] - poses[-1, :3], axis=1) < SAME_PLACE_M
        is_tied = (graph.drives == self._ledger.drive) & (self._paths_m < TIED_M)
        return not self._localiser and len(self._places.with_clouds(np.flatnonzero(is_near & is_tied))) > MOST_CLOUDS

    def _join(self, localiser: Localiser) -> None:
        """If the drive has been found in the map, put all of it there, and tie the last keyframe to the map's."""
        if localiser.match is None or localiser.T_map_odom is None:
            return
        older, self._localiser = localiser.match.keyframe, None
        step = self._ledger.join(localiser.T_map_odom, older)
        self._close(older, self._ledger.last, step, localiser.match.fit.information)
        if self._settings.close_loops:
            self._close_behind()

    def _close_behind(self) -> None:
        """The loops that the drive passed before it was found, from the latest back to its start."""
        ledger, loops = self._ledger, LoopFinder(self._places)
        for newer in ledger.earlier_keyframes():
            scan, paths_m = self._places.scan_of(ledger.graph, newer), path_lengths_m(ledger.graph, newer)
            if match := loops.search(scan, ledger.graph, newer, paths_m):
                self._close(match.keyframe, newer, level_part(match.fit.T_place_scan), match.fit.information)

    def _close(self, older: int, newer: int, step: Floats, information: Floats) -> None:
        ledger = self._ledger
        is_tied = ledger.graph.drives[older] == ledger.drive  # no odometry ties two drives
        if ledger.close(older, newer, step, information, NOISE_M if is_tied else -np.inf):
            self._paths_m = path_lengths_m(ledger.graph, ledger.last)
