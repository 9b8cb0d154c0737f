"""Finding the loop that a new keyframe closes. One false loop is worse than ten that are missed."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.level import level_part, level_pose, steps_between
from lingbot_map.geometry.se3 import inverse
from lingbot_map.graph.places import Effort, Match, Places, are_same
from lingbot_map.graph.registration import Scan, can_be_placed
from lingbot_map.graph.solver import map_poses
from lingbot_map.records.graph import PoseGraph

LEAST_DETOUR_M = 20.0  # a loop must shorten the way through the graph by this much
NEAR_M = 6.0  # two keyframes this near each other see the same place
DRIFT_AT_ONCE = np.array([0.3, 0.3, 0.03])  # the most that odometry can be off: sideways, in height, and in yaw
DRIFT_PER_M = np.array([0.06, 0.01, 0.0006])
EFFORT = Effort(outlines=3, fits=2)
SWEEPS_PER_FIT, SAVED_FITS = 25, 12  # the search takes its turns by sweeps, not by the clock, so that it is repeatable


class LoopFinder:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._free_at = 0  # the sweep by which all work so far is paid for
        self._T_map_unconfirmed: Floats | None = None  # the move that the last keyframe asked for

    def find(self, scan: Scan, graph: PoseGraph, paths_m: Floats, sweep: int) -> Match | None:
        """For the graph's last keyframe, which lies so far along the graph from each one."""
        if sweep < self._free_at and self._T_map_unconfirmed is None:
            return None
        fits = self._places.fits
        match = self.search(scan, graph, len(paths_m) - 1, paths_m)
        self._free_at = max(self._free_at, sweep - SAVED_FITS * SWEEPS_PER_FIT)
        self._free_at += (self._places.fits - fits) * SWEEPS_PER_FIT
        return match

    def search(self, scan: Scan, graph: PoseGraph, newer: int, paths_m: Floats) -> Match | None:
        """For any keyframe, among those before it, whatever the cost. Ask for neighbours in turn."""
        asked, self._T_map_unconfirmed = self._T_map_unconfirmed, None
        poses, paths_m = map_poses(graph)[: newer + 1], paths_m[: newer + 1]
        T_map_scan, apart = level_pose(poses[-1]), np.abs(poses[:, :3] - poses[-1, :3])
        aside_m, drifts = np.hypot(apart[:, 0], apart[:, 1]), DRIFT_AT_ONCE + paths_m[:, None] * DRIFT_PER_M
        in_reach = (aside_m < NEAR_M + drifts[:, 0]) & (apart[:, 2] < NEAR_M / 4 + drifts[:, 1])
        among = np.flatnonzero(in_reach & np.isfinite(paths_m) & (paths_m > LEAST_DETOUR_M + aside_m))
        if not len(among := self._places.with_clouds(among)):
            return None

        def is_possible(keyframe: int, T_map_found: Floats) -> bool:
            x, y, z, yaw = np.abs(steps_between(poses[-1], level_part(T_map_found)))
            is_near = np.linalg.norm(poses[among, :3] - T_map_found[:3, 3], axis=1).min() < NEAR_M
            return bool(is_near and ((np.hypot(x, y), z, yaw) < drifts[keyframe]).all())

        T_map_expected = T_map_scan if asked is None else asked @ T_map_scan
        if np.linalg.norm(poses[among, :3] - T_map_expected[:3, 3], axis=1).min() < NEAR_M:
            if not can_be_placed(scan):
                return None
            match = self._places.match_near(scan, graph, among, T_map_expected)
            if match.fit.is_sound and are_same(match.T_map_scan, T_map_expected):
                return match if is_possible(match.keyframe, match.T_map_scan) else None
        found = self._places.recognise(scan, graph, among, EFFORT, is_possible)
        if found and is_possible(found.keyframe, found.T_map_scan):  # the next keyframe must bear it out
            self._T_map_unconfirmed = level_pose(level_part(found.T_map_scan)) @ inverse(T_map_scan)
        return None
