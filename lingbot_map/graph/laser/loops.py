"""Finding the loops that a keyframe closes. One false loop is worse than ten that are missed."""

import numpy as np

from lingbot_map.arrays import Floats, Ints
from lingbot_map.graph.laser.gathering import LOST_M
from lingbot_map.graph.laser.places import LEAST_SHARE, Layout, Match, Places, has_twin, recognise
from lingbot_map.planar.poses import ORIGIN, Pose, after, apart_m, between, undone
from lingbot_map.planar.search import Window

RECENT = 6  # keyframes before, which the odometry has matched already
NEAR_M = 4.0  # two keyframes this near each other see the same place
DRIFT_AT_ONCE, DRIFT_PER_M, MOST_DRIFT = np.array([1.0, 0.12]), np.array([0.03, 0.0008]), np.array([50.0, np.pi])
SURE_M = 1.6  # with less possible drift, a fit from the guess that hardly moves is believed
SAME_M, LEVER_M = 0.35, 4.0
PASSES = 2  # earlier passes by a place to which a keyframe is tied
SOUGHT = 4  # keyframes that are searched for together
SURROUNDINGS, TWINS_M = 16, 15.0  # the keyframes, and the reach, in which they must have no twin
EVERY_M = 6.0  # a search this wide is made for every second keyframe, and so on
WAITING, DRIFT_M = 20, 0.03  # keyframes that a find waits for a second, as landmarks may be few, and the drift of each
FOLLOWED = 3  # keyframes for which a pass is followed after a match


class LoopFinder:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._unconfirmed: tuple[int, Pose] | None = None  # a keyframe that was found, and the move that it asked for
        self._followed: list[tuple[int, int]] = []  # the latest loops' ends
        self._searched = -np.inf

    def find(self, layout: Layout, newer: int, paths_m: Floats) -> list[Match]:
        """For a keyframe that lies so far along the graph from each one, among those before it."""
        pose, numbers = layout.pose(newer), np.arange(newer)
        own = np.arange(max(newer - SURROUNDINGS, 0), newer + 1)  # the way here, since any break in the tracking
        own = own[(layout.drives[own] == layout.drives[newer]) & (paths_m[own] < LOST_M)]
        is_older = (numbers < newer - RECENT) | (layout.drives[:newer] != layout.drives[newer])
        among = numbers[is_older & np.isfinite(paths_m[:newer])]
        drifts = np.minimum(DRIFT_AT_ONCE + paths_m[among, None] * DRIFT_PER_M, MOST_DRIFT)
        distances_m = layout.distances_m(among, pose)
        is_sure = drifts[:, 0] < SURE_M
        self._followed = [
            (older, last) for older, last in self._followed if abs(newer - last) <= FOLLOWED and paths_m[last] < LOST_M
        ]
        for older, _ in self._followed:
            is_sure |= np.abs(among - older) <= 2 * FOLLOWED

        matches = self._follow(layout, newer, among, among[is_sure & (distances_m < NEAR_M)])
        is_held = any(match.is_sound for match in matches)
        is_doubted = ((drifts[:, 0] >= SURE_M) | (not is_held)) & (distances_m < NEAR_M + drifts[:, 0])
        if is_doubted.any() and not any(match.is_sound and is_doubted[among == match.keyframe] for match in matches):
            matches += self._search(layout, own, among[is_doubted], drifts[is_doubted])
        self._followed += [(match.keyframe, newer) for match in matches]
        return matches

    def _follow(self, layout: Layout, newer: int, among: Ints, near: Ints) -> list[Match]:
        """The first pass keeps many laps on one map, and the nearest fits best."""
        if not len(near):
            return []
        pose = layout.pose(newer)
        passes = np.split(near, np.flatnonzero(np.diff(near) > RECENT) + 1)
        passes[1:] = sorted(passes[1:], key=lambda keyframes: layout.distances_m(keyframes, pose).min())
        cloud, matches = self._places.cloud(layout, np.array([newer]), pose), []
        for keyframes in passes[:PASSES]:
            around = among[(among >= keyframes[0] - RECENT // 2) & (among <= keyframes[-1] + RECENT // 2)]
            match = self._places.match_near(cloud, layout, around, pose)
            if match.fit.share >= LEAST_SHARE and apart_m(match.pose, pose, LEVER_M) < SAME_M:
                matches.append(match)
        return matches

    def _search(self, layout: Layout, own: Ints, among: Ints, drifts: Floats) -> list[Match]:
        """A place that was found must be found again, from another keyframe and at the same offset."""
        newer = int(own[-1])
        pose, (reach_m, reach_rad) = layout.pose(newer), drifts.max(axis=0).tolist()
        asker, asked = self._unconfirmed or (np.inf, ORIGIN)
        age = abs(newer - asker)
        if age > 1 and abs(newer - self._searched) <= min(reach_m / EVERY_M, SOUGHT - 1):
            return []
        self._searched = newer
        cloud = self._places.cloud(layout, own[-SOUGHT:], pose)
        field = self._places.field(layout, among, reach_m)
        if field is None or (found := recognise(cloud, field, Window(pose, reach_m, reach_rad))) is None:
            return []
        rough = self._places.match_near(cloud, layout, among, found.pose)
        x, y, yaw = between(pose, rough.pose)
        is_possible = ((np.hypot(x, y), abs(yaw)) < drifts[among == rough.keyframe]).all()
        if not (rough.is_sound and is_possible and np.hypot(*rough.step[:2]) < 2 * NEAR_M):
            return []
        # Where a drive runs into the start of an earlier one, a twin further on overlaps more than the true place.
        window = Window(pose, min(reach_m + float(np.hypot(x, y)), TWINS_M), 0.0)
        if (around := self._places.field(layout, own, TWINS_M)) and has_twin(cloud, around, window, found.score):
            return []
        if age > WAITING or apart_m(after(asked, pose), rough.pose, LEVER_M) > SAME_M + (age - 1) * DRIFT_M:
            self._unconfirmed = newer, after(rough.pose, undone(pose))
            return []
        self._unconfirmed = None
        return [rough]
