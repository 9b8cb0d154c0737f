"""Finding a robot with a 2D laser in a map that is already there, and following it."""

from collections import deque
from functools import cached_property
from math import pi

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.graph.laser.gathering import GLIMPSES, Gatherer, Glimpse, cloud_of
from lingbot_map.graph.laser.places import LEAST_SCORE, LEAST_SHARE, Match, Places, as_samples, layout_of, recognise
from lingbot_map.planar.poses import Pose, after, apart_m, matrix_of, pose_of, undone
from lingbot_map.planar.search import Field, Window
from lingbot_map.records.graph import PoseGraph
from lingbot_map.records.tracking import Estimate, Registered

PATIENCE = 5  # scans: a robot that stands still is checked too
SOUGHT, FOLLOWED = 4 * GLIMPSES, GLIMPSES // 2  # the latest glimpses
LONGEST_PAUSE = 2 * GLIMPSES  # between searches, once the robot is likely off the map
# No odometry rules out a twin of the place, which may not be mapped. So the fit must be almost whole.
FINDING_SCORE, FINDING_SHARE, FINDING_HELD = 0.65, 0.75, 0.6
HOLDING_SHARE = 0.3  # once found, the robot is followed through a place that has changed much
HINT_M, HINT_RAD, HINT_SEARCHES = 2.0, 0.6, 8  # how far off a suggested pose may be, and how long it is tried alone
SAME_M, LEVER_M = 0.4, 3.0


class LaserLocaliser:
    """It is sure of a pose that two searches agree on, for as long as the scans fit the map there."""

    def __init__(self, places: Places, graph: PoseGraph) -> None:
        self._places, self._layout = places, layout_of(graph)
        self._among = np.flatnonzero(np.isfinite(self._layout.poses[:, 0]))
        self._suggested: Pose | None = None  # of the base, until the next scan says where odometry has it
        self.begin()

    def begin(self) -> None:
        """Forget the pose, and all that was seen on the way to it."""
        self.T_map_odom: Floats | None = None  # None unless it is sure
        self.match: Match | None = None  # the last that was believed
        self._gatherer, self._glimpses = Gatherer(PATIENCE), deque[Glimpse](maxlen=SOUGHT)
        self._hinted: Pose | None = None  # the odom frame in the map, by a suggestion or by the last sure pose
        self._doubted: Pose | None = None  # and by the last search
        self._pause = self._searches = 0

    def suggest(self, T_map_base: Floats) -> None:
        """Look near this pose first. It is checked against the map like any other."""
        if not np.isfinite(T_map_base).all():
            raise ValueError("it is not finite")
        self._suggested, self.T_map_odom, self._doubted = pose_of(T_map_base), None, None
        self._pause = self._searches = 0

    def carry_on(self, T_map_base: Floats, estimate: Estimate) -> None:
        """Follow the robot from a pose that is known, with no search."""
        self.T_map_odom = matrix_of(after(pose_of(T_map_base), undone(pose_of(estimate.T_odom_base))))

    def add(self, registered: Registered) -> None:
        estimate = registered.estimate
        if self._suggested is not None:
            self._hinted, self._suggested = after(self._suggested, undone(pose_of(estimate.T_odom_base))), None
        if not estimate.health.tracking and estimate.health.inlier_share > 0:  # it may have been carried off
            self._lose()
        if (glimpse := self._gatherer.glimpse(registered)) is None or not len(self._among):
            return
        self._glimpses.append(glimpse)
        self._pause -= 1
        if self.T_map_odom is not None:
            self._follow(pose_of(self.T_map_odom))
        elif self._pause <= 0:
            self._search()

    def _lose(self) -> None:
        if self.T_map_odom is not None:
            self._hinted, self.T_map_odom, self.match = pose_of(self.T_map_odom), None, None
        self._glimpses.clear()
        self._doubted, self._pause, self._searches = None, 0, 0

    def _cloud(self, count: int) -> tuple[Floats, Pose]:
        """Of the latest glimpses, and its pose in the odom frame."""
        middle = (*self._glimpses[-1].pose[:2], 0.0)
        return as_samples(cloud_of(list(self._glimpses)[-count:], middle)), middle

    def _follow(self, odom: Pose) -> None:
        cloud, middle = self._cloud(FOLLOWED)
        match = self._places.match_near(cloud, self._layout, self._among, after(odom, middle))
        if match.fit.share < HOLDING_SHARE or apart_m(match.pose, after(odom, middle), LEVER_M) > 2 * SAME_M:
            self._lose()
        elif match.fit.share >= LEAST_SHARE:  # else odometry carries it on
            self.T_map_odom, self.match = matrix_of(after(match.pose, undone(middle))), match

    def _search(self) -> None:
        cloud, middle = self._cloud(SOUGHT)
        self._searches += 1
        self._pause = min(self._searches // 2, LONGEST_PAUSE)
        match = None
        if self._hinted is not None:  # then twins of the place elsewhere are no rivals
            match = self._match(cloud, Window(after(self._hinted, middle), HINT_M, HINT_RAD), LEAST_SCORE)
        if match is None and (self._hinted is None or self._searches > HINT_SEARCHES):
            match = self._match(cloud, self._everywhere, FINDING_SCORE)
            if match and (match.fit.share < FINDING_SHARE or match.fit.support < FINDING_HELD * match.fit.offered):
                return
        if match is None:
            return
        doubted, self._doubted, self._pause = self._doubted, after(match.pose, undone(middle)), 1
        if doubted is not None and apart_m(after(doubted, middle), match.pose, LEVER_M) < SAME_M:
            self.T_map_odom, self.match, self._hinted = matrix_of(self._doubted), match, None

    def _match(self, cloud: Floats, window: Window, least: float) -> Match | None:
        if self._field is None or (found := recognise(cloud, self._field, window, least)) is None:
            return None
        match = self._places.match_near(cloud, self._layout, self._among, found.pose)
        return match if match.is_sound else None

    @cached_property
    def _everywhere(self) -> Window:
        xy = self._layout.poses[self._among, :2]
        x, y = ((xy.min(axis=0) + xy.max(axis=0)) / 2).tolist()
        return Window((x, y, 0.0), float(np.ptp(xy, axis=0).max()) / 2 + 3 * HINT_M, pi)

    @cached_property
    def _field(self) -> Field | None:
        return self._places.field(self._layout, self._among, self._everywhere.reach_m)
