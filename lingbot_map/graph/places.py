"""The keyframes' clouds, and the search among them for the place that a scan shows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from lingbot_map.arrays import Floats, Floats32, Ints
from lingbot_map.geometry.level import level_pose
from lingbot_map.geometry.se3 import inverse, transform
from lingbot_map.graph.gathering import levelled
from lingbot_map.graph.outline import Outline, best_shift, likely_yaws_rad, likeness, spectrum_of
from lingbot_map.graph.registration import Fit, Scan, register, tree_of
from lingbot_map.graph.solver import map_poses
from lingbot_map.records.graph import PackedPoints, PoseGraph
from lingbot_map.records.project import Project

YAW_PEAKS = 2
LEAST_SHARE = 0.25  # of an outline that must lie on a place's for it to be worth registering
SAME_M, SAME_RAD = 1.0, 0.1  # poses that differ by less are one answer
RIVAL_RATIO, RIVAL_MARGIN = 2.0, 0.01  # any other place must leave this many times as much unexplained, and this more
NEAR_M = 0.4
TREES_KEPT = 8
NO_POINTS: PackedPoints = np.zeros((0, 3), np.int16)


class Match(NamedTuple):
    keyframe: int
    fit: Fit
    T_map_scan: Floats


class Effort(NamedTuple):
    outlines: int  # how many of the places that look most alike are laid on the scan
    fits: int  # and how many of those are registered


class Places:
    def __init__(self, project: Project | None = None) -> None:
        self.fits = 0  # so far, which is a measure of the work done
        self._clouds: list[PackedPoints] = []
        self._outlines: list[Outline] = []
        self._trees: dict[int, KDTree] = {}
        if project:
            graph, clouds = project.head.graph, {each.number: each.points for each in project.keyframes}
            for number, drive in enumerate(graph.drives):
                points = clouds.get(number, NO_POINTS)  # a live run may have dropped it
                self.add(points, Scan(levelled(points, graph.T_level_odom[drive])).outline)

    def add(self, points: PackedPoints, outline: Outline) -> None:
        self._trees.pop(len(self._clouds) - 1, None)  # it has a new neighbour
        self._clouds.append(points)
        self._outlines.append(outline)

    def forget_last(self) -> None:
        """Others show its place well enough. It stays in the graph, and no search finds it."""
        self._clouds[-1], self._outlines[-1] = NO_POINTS, self._outlines[0]

    def with_clouds(self, among: Ints) -> Ints:
        return among[np.array([len(self._clouds[keyframe]) > 0 for keyframe in among.tolist()], bool)]

    def scan_of(self, graph: PoseGraph, keyframe: int) -> Scan:
        return Scan(levelled(self._clouds[keyframe], graph.T_level_odom[graph.drives[keyframe]]))

    def match_near(self, scan: Scan, graph: PoseGraph, among: Ints, T_map_scan: Floats) -> Match:
        """Register a scan from a guess, on the keyframe that is nearest to it."""
        keyframe, T_map_place = _nearest(graph, among, T_map_scan)
        self.fits += 1
        fit = register(scan, self._tree(graph, keyframe), inverse(T_map_place) @ T_map_scan)
        return Match(keyframe, fit, T_map_place @ fit.T_place_scan)

    def share_near(self, points: Floats32, graph: PoseGraph, among: Ints, T_map_points: Floats) -> float:
        """The share of the points that lie near something in the map: a rough check that is cheap."""
        keyframe, T_map_place = _nearest(graph, among, T_map_points)
        in_place = transform(inverse(T_map_place) @ T_map_points, points)
        return float(np.isfinite(self._tree(graph, keyframe).query(in_place, distance_upper_bound=NEAR_M)[0]).mean())

    def recognise(
        self, scan: Scan, graph: PoseGraph, among: Ints, effort: Effort, is_possible: Callable[[int, Floats], bool]
    ) -> Match | None:
        """The place that a scan shows, with no guess. None unless one fits well and no other comes near to it."""
        matches: list[Match] = []
        tried: list[Floats] = []
        for keyframe, T_map_scan in self._guesses(scan, graph, among, effort.outlines):
            is_new = not any(are_same(T_map_scan, other) for other in tried)
            if len(matches) < effort.fits and is_new and is_possible(keyframe, T_map_scan):
                matches.append(self.match_near(scan, graph, among, T_map_scan))
                tried += [T_map_scan, matches[-1].T_map_scan]
        best = max(matches, key=lambda match: match.fit.overlap, default=None)
        if best is None or not best.fit.is_sound:
            return None
        rivals = (match.fit.overlap for match in matches if not are_same(match.T_map_scan, best.T_map_scan))
        return best if 1 - max(rivals, default=0.0) > RIVAL_RATIO * (1 - best.fit.overlap) + RIVAL_MARGIN else None

    def _guesses(self, scan: Scan, graph: PoseGraph, among: Ints, most: int) -> list[tuple[int, Floats]]:
        """Keyframes and rough poses in the map, the likeliest first."""
        alike = likeness(np.array([self._outlines[keyframe].signature for keyframe in among]), scan.outline)
        poses, guesses = map_poses(graph), []
        for row in np.argsort(-alike.max(axis=1))[:most]:
            keyframe = int(among[row])
            spectrum = spectrum_of(self._outlines[keyframe].xy)
            for yaw_rad in likely_yaws_rad(alike[row], YAW_PEAKS):
                share, step = best_shift(spectrum, scan.outline, yaw_rad)
                if share >= LEAST_SHARE:
                    guesses.append((share, keyframe, level_pose(poses[keyframe]) @ level_pose(step)))
        return [guess[1:] for guess in sorted(guesses, key=lambda guess: -guess[0])]

    def _tree(self, graph: PoseGraph, keyframe: int) -> KDTree:
        """A keyframe's cloud with those before and after it, which see what it has missed."""
        tree = self._trees.pop(keyframe, None)
        if tree is None:
            drive, parts = graph.drives[keyframe], []
            T_level_odom = graph.T_level_odom[drive]
            for other in range(max(keyframe - 1, 0), min(keyframe + 2, len(graph.drives))):
                if graph.drives[other] == drive:
                    offset = T_level_odom[:3, :3] @ (graph.xyz_odom[other] - graph.xyz_odom[keyframe])
                    parts.append(levelled(self._clouds[other], T_level_odom) + offset)
            tree = tree_of(np.concatenate([*parts, np.zeros((1, 3))]))  # never empty
        self._trees = dict([*self._trees.items(), (keyframe, tree)][-TREES_KEPT:])
        return tree


def _nearest(graph: PoseGraph, among: Ints, T_map_scan: Floats) -> tuple[int, Floats]:
    """A keyframe and its pose."""
    poses = map_poses(graph)[among]
    nearest = np.linalg.norm(poses[:, :3] - T_map_scan[:3, 3], axis=1).argmin()
    return int(among[nearest]), level_pose(poses[nearest])


def are_same(T_a: Floats, T_b: Floats) -> bool:
    change = T_a - T_b
    return bool(np.linalg.norm(change[:3, 3]) < SAME_M and np.abs(change[:3, :3]).max() < SAME_RAD)
