"""Finding the robot in a map that is already there, and following it."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.level import level_part, level_pose, steps_between
from lingbot_map.geometry.se3 import inverse, pose
from lingbot_map.graph.gathering import GLIMPSES, Gatherer, levelled
from lingbot_map.graph.outline import are_upright, sameness
from lingbot_map.graph.places import Effort, Match, Places, are_same
from lingbot_map.graph.registration import LEAST_SUPPORT, Scan, can_be_placed
from lingbot_map.graph.solver import map_poses
from lingbot_map.records.graph import PoseGraph
from lingbot_map.records.tracking import Estimate, Registered

EFFORT = Effort(outlines=24, fits=6)
PATIENCE_NS = 250_000_000  # a robot that stands still is checked too
EVERY = 2  # glimpses from one registration to the next, while it is sure
EAGER_SEARCHES = 8  # one to a glimpse; then the robot is likely off the map, and they come with each fresh cloud
# No odometry rules out a twin of the place, which may not be mapped. So in a scene that repeats itself, as corridors
# and racks do, the fit must be almost whole.
REPETITIVE, FINDING_OVERLAP = 0.3, 0.94
HINT_M, HINT_RAD, HINT_REACH_M = 2.0, 0.6, 15.0  # how far off a suggested pose may be, and the keyframes round it
CHECKED_M, FEWEST_CHECKED = 20.0, 50  # the range and number of upright points that can show a pose to be wrong
HOLDING_OVERLAP = 0.45  # once found, the robot is followed through a place that has changed by half


class Localiser:
    """It is sure of a pose that two searches of the whole map agree on, for as long as the sweeps fit the map there."""

    def __init__(self, places: Places, graph: PoseGraph) -> None:
        self._places, self._graph = places, graph
        self._among = places.with_clouds(np.flatnonzero(np.isfinite(map_poses(graph)[:, 0])))
        self._T_map_suggested: Floats | None = None  # of the base, until the next sweep says where odometry has it
        self.begin()

    def begin(self) -> None:
        """Forget the pose, and all that was seen on the way to it."""
        self.T_map_odom: Floats | None = None  # None unless it is sure
        self.match: Match | None = None  # the last that was believed
        self._T_map_hinted: Floats | None = None  # odom, by the suggestion
        self._gatherer = Gatherer(PATIENCE_NS)
        self._T_map_doubted: Floats | None = None  # what the last search found
        self._due, self._searches = GLIMPSES, 0

    def suggest(self, T_map_base: Floats) -> None:
        """Look near this pose first. Its height is ignored, and it is checked against the map like any other."""
        if not np.isfinite(T_map_base).all():
            raise ValueError("it is not finite")
        self._T_map_suggested, self.T_map_odom, self._T_map_doubted = T_map_base, None, None
        self._due, self._searches = max(self._gatherer.taken, GLIMPSES), 0

    def carry_on(self, T_map_base: Floats, estimate: Estimate) -> None:
        """Follow the robot from a pose that is known, with no search. Its tilt is ignored."""
        self.T_map_odom = _T_map_odom(level_pose(level_part(T_map_base)), estimate)

    def add(self, registered: Registered) -> None:
        estimate = registered.estimate
        if self._T_map_suggested is not None:
            self._T_map_hinted, self._T_map_suggested = _T_map_odom(self._T_map_suggested, estimate), None
        if not self._gatherer.add(registered):
            return
        if self.T_map_odom is not None and self._was_carried_off(self.T_map_odom):
            self.begin()
        if self._gatherer.taken < self._due or not len(self._among):
            return
        xyz_odom = self._gatherer.glimpses[-1].T_odom_lidar[:3, 3]
        scan = Scan(levelled(self._gatherer.cloud(xyz_odom), estimate.T_map_odom))
        T_scan_odom = estimate.T_map_odom @ pose(np.eye(3), -xyz_odom)
        if self.T_map_odom is not None:
            self._follow(scan, self.T_map_odom @ inverse(T_scan_odom), T_scan_odom)
        elif can_be_placed(scan):
            self._search(scan, T_scan_odom)
        pause = EVERY if self.T_map_odom is not None else 1 if self._searches < EAGER_SEARCHES else GLIMPSES
        self._due = self._gatherer.taken + pause

    def _was_carried_off(self, T_map_odom: Floats) -> bool:
        """Judged by the latest glimpse alone, as the earlier ones would go on fitting for a while."""
        _, T_odom_lidar, _, points = self._gatherer.glimpses[-1]
        T_map_lidar = T_map_odom @ T_odom_lidar
        points = points @ T_map_lidar[:3, :3].T.astype(np.float32)
        upright = points[are_upright(points) & (np.linalg.norm(points, axis=1) < CHECKED_M)]
        if len(upright) < FEWEST_CHECKED:
            return False
        T_map_points = pose(np.eye(3), T_map_lidar[:3, 3])
        return self._places.share_near(upright, self._graph, self._among, T_map_points) < HOLDING_OVERLAP

    def _follow(self, scan: Scan, T_map_scan: Floats, T_scan_odom: Floats) -> None:
        match = self._places.match_near(scan, self._graph, self._among, T_map_scan)
        fit = match.fit
        if fit.overlap >= HOLDING_OVERLAP and fit.support >= LEAST_SUPPORT and are_same(match.T_map_scan, T_map_scan):
            self.T_map_odom, self.match = match.T_map_scan @ T_scan_odom, match
        elif can_be_placed(scan) or fit.share < HOLDING_OVERLAP:  # else odometry carries it on, as through a tunnel
            self._T_map_doubted, self.T_map_odom = self.T_map_odom, None

    def _search(self, scan: Scan, T_scan_odom: Floats) -> None:
        self._searches += 1
        if self._T_map_hinted is not None and self._searches <= EAGER_SEARCHES:
            match = self._match_hint(scan, self._T_map_hinted @ inverse(T_scan_odom))
        else:
            match = self._places.recognise(scan, self._graph, self._among, EFFORT, lambda *_: True)
            if match and match.fit.overlap < FINDING_OVERLAP and sameness(scan.outline) > REPETITIVE:
                return
        if match is None:
            return
        self._searches = min(self._searches, EAGER_SEARCHES - 1)  # the next glimpse is to bear it out
        doubted, self._T_map_doubted = self._T_map_doubted, match.T_map_scan @ T_scan_odom
        if doubted is not None and are_same(doubted @ inverse(T_scan_odom), match.T_map_scan):
            self.T_map_odom, self.match, self._searches = self._T_map_doubted, match, 0
            self._T_map_hinted = None

    def _match_hint(self, scan: Scan, T_map_hinted: Floats) -> Match | None:
        """With a hint, twins of the place elsewhere are no rivals."""
        hinted = level_part(T_map_hinted)
        near = np.linalg.norm(map_poses(self._graph)[self._among, :2] - hinted[:2], axis=1) < HINT_REACH_M

        def is_possible(keyframe: int, T_map_scan: Floats) -> bool:
            x, y, _, yaw = steps_between(hinted, level_part(T_map_scan))
            return bool(np.hypot(x, y) < HINT_M and abs(yaw) < HINT_RAD)

        return self._places.recognise(scan, self._graph, self._among[near], EFFORT, is_possible) if near.any() else None


def _T_map_odom(T_map_base: Floats, estimate: Estimate) -> Floats:
    """Given the base's level pose at this estimate."""
    T_level_base = level_pose(level_part(estimate.T_map_odom @ estimate.T_odom_base))
    return T_map_base @ inverse(T_level_base) @ estimate.T_map_odom
