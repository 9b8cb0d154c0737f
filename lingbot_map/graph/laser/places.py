"""The keyframes' clouds, and the search among them for the place that a cloud shows."""

from math import cos, sin
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats, Ints
from lingbot_map.graph.solver import map_poses
from lingbot_map.planar.fit import Fit, fitted
from lingbot_map.planar.poses import Pose, after, between
from lingbot_map.planar.samples import NX, NY, WEIGHT, Samples, weakest_axis
from lingbot_map.planar.search import Field, Found, Window
from lingbot_map.planar.surfels import Surfels
from lingbot_map.records.graph import POINT_STEP_M, PackedPoints, PoseGraph
from lingbot_map.records.project import Project

NEIGHBOURS = 3  # keyframes to each side, which see what the one between them has missed
CELL_M = 0.15
PROBES, DIRECTIONS, PROBE_M = 120, 6, 20.0
LEAST_SCORE, RIVAL = 0.5, 0.85  # no other pose may score this share of the best
TWIN_SCORE = 0.8
LEAST_SHARE, LEAST_SUPPORT, LEAST_HELD = 0.4, 4.0, 0.35
HELD_DOUBT = (0.1, 1.0)  # keeps a cloud from sliding along a bare corridor
LEAST_ERROR = np.array([0.007, 0.007, 0.002])  # of a loop, however many samples it has
FREE_M = 10.0


class Match(NamedTuple):
    keyframe: int
    step: Pose  # from it to the cloud
    pose: Pose  # of the cloud in the map
    fit: Fit

    @property
    def is_sound(self) -> bool:
        """Along a corridor most samples fit anywhere. That is why the weakest direction must pass on its own."""
        fit = self.fit
        return fit.share >= LEAST_SHARE and fit.support >= max(LEAST_SUPPORT, LEAST_HELD * fit.offered)

    @property
    def information(self) -> Floats:
        """(4, 4) of the step's x, y, z and yaw. A direction that is not soundly held has next to none."""
        (xx, xy, _), (_, yy, _), _ = self.fit.information.tolist()
        free = np.array([*weakest_axis(xx, xy, yy)[:2], 0.0]) * FREE_M * (not self.is_sound)
        covariance = np.linalg.inv(self.fit.information + np.eye(3)) + np.diag(LEAST_ERROR**2) + np.outer(free, free)
        information = np.eye(4)
        information[np.ix_((0, 1, 3), (0, 1, 3))] = np.linalg.inv(covariance)
        return information


class Layout(NamedTuple):
    """Where the graph has the keyframes."""

    poses: Floats  # (K, 3) in the map
    drives: Ints

    def pose(self, keyframe: int) -> Pose:
        x, y, yaw = self.poses[keyframe].tolist()
        return x, y, yaw

    def distances_m(self, keyframes: Ints, pose: Pose) -> Floats:
        return np.hypot(self.poses[keyframes, 0] - pose[0], self.poses[keyframes, 1] - pose[1])


def layout_of(graph: PoseGraph) -> Layout:
    return Layout(map_poses(graph)[:, [0, 1, 3]], graph.drives)


class Places:
    def __init__(self, project: Project | None = None) -> None:
        self._clouds: list[PackedPoints] = []
        if project:  # a live run may have dropped a keyframe's cloud
            clouds = {each.number: each.points for each in project.keyframes}
            self._clouds = [clouds.get(i, np.zeros((0, 5), np.int16)) for i in range(len(project.head.graph.drives))]

    def add(self, points: PackedPoints) -> None:
        self._clouds.append(points)

    def surfels(self, layout: Layout, keyframes: Ints, frame: Pose) -> Surfels:
        """These keyframes' clouds as one, seen from a pose in the map."""
        surfels = Surfels()
        for keyframe in keyframes.tolist():
            surfels.add(self._clouds[keyframe] * POINT_STEP_M, between(frame, layout.pose(keyframe)))
        return surfels

    def cloud(self, layout: Layout, keyframes: Ints, frame: Pose) -> Samples:
        return as_samples(self.surfels(layout, keyframes, frame).rows)

    def seen_from(self, layout: Layout, keyframe: int, frame: Pose) -> Floats:
        """One keyframe's positions and normals, as (N, 4)."""
        cloud, pose = self._clouds[keyframe], between(frame, layout.pose(keyframe))
        return np.hstack([_moved(cloud[:, :2], pose), _moved(cloud[:, NX : NY + 1], (0.0, 0.0, pose[2]))])

    def field(self, layout: Layout, keyframes: Ints, reach_m: float) -> Field | None:
        parts = [_moved(self._clouds[each][:, :2], layout.pose(each)) for each in keyframes.tolist()]
        xy = np.concatenate([np.zeros((0, 2)), *parts])
        return Field(xy, CELL_M, reach_m) if len(xy) else None

    def match_near(self, cloud: Samples, layout: Layout, among: Ints, guess: Pose) -> Match:
        """Fit a cloud from a guess, on the keyframe that is nearest to it."""
        keyframe = int(among[layout.distances_m(among, guess).argmin()])
        around = among[(np.abs(among - keyframe) <= NEIGHBOURS) & (layout.drives[among] == layout.drives[keyframe])]
        place = layout.pose(keyframe)
        step = between(place, guess)
        fit = fitted(self.surfels(layout, around, place), cloud, step, step, HELD_DOUBT)
        return Match(keyframe, fit.pose, after(place, fit.pose), fit)


def _moved(xy: PackedPoints, pose: Pose) -> Floats:
    cosine, sine = cos(pose[2]), sin(pose[2])
    return xy @ (POINT_STEP_M * np.array([[cosine, sine], [-sine, cosine]])) + pose[:2]


def as_samples(rows: Floats) -> Samples:
    """What was seen again and again counts no more than twice what was seen once."""
    samples = rows[:, :5].copy()
    samples[:, WEIGHT] /= 1 + samples[:, WEIGHT]
    return samples


def recognise(cloud: Samples, field: Field, window: Window, least: float = LEAST_SCORE) -> Found | None:
    """The rough pose of a cloud in a window. None unless one fits well and no other comes near to it."""
    probes = _probes(cloud)
    if len(probes) < PROBES // 4 or (best := field.best(probes, window, least)) is None:
        return None
    return None if field.best(probes, window, RIVAL * best.score, best.pose) else best


def has_twin(cloud: Samples, own: Field, window: Window, score: float) -> bool:
    """Whether a cloud also scores so much beside its own place, as among rows of racks or pillars."""
    return own.best(_probes(cloud), window, min(score, TWIN_SCORE), window.middle) is not None


def _probes(cloud: Samples) -> Floats:
    """Points that face every way as evenly as can be, so that a corridor's doors count as much as its walls."""
    cloud = cloud[np.hypot(cloud[:, 0], cloud[:, 1]) < PROBE_M]
    turns = np.arctan2(cloud[:, NY], cloud[:, NX]) / np.pi
    main = np.angle(np.exp(2j * np.pi * turns).sum()) / (2 * np.pi)
    kinds = np.where(
        np.hypot(cloud[:, NX], cloud[:, NY]) < 0.3, DIRECTIONS, np.rint((turns - main) * DIRECTIONS) % DIRECTIONS
    ).astype(np.int64)
    chances = np.minimum(cloud[:, WEIGHT], 0.7) / np.sqrt(np.bincount(kinds)[kinds])
    shares = np.cumsum(chances)
    chosen = np.unique(shares.searchsorted(np.linspace(0, chances.sum(), PROBES, endpoint=False)))
    return cloud[chosen[: len(cloud)], :2]
