"""Following a 2D laser from scan to scan.

The pose that is followed is the level laser frame's, half-way through a scan: there an error in the deskew cancels.
"""

from math import hypot, pi
from typing import NamedTuple

from lingbot_map.arrays import Floats32
from lingbot_map.laser.deskew import deskewed
from lingbot_map.laser.submap import Doubt, Submap
from lingbot_map.laser.wheel_check import WheelCheck
from lingbot_map.planar.fit import Fit
from lingbot_map.planar.poses import ORIGIN, Pose, after, apart_m, between, scaled
from lingbot_map.planar.samples import Samples, samples_of
from lingbot_map.planar.search import Window
from lingbot_map.records.laser import LaserCapture

FEWEST_SAMPLES = 8
LEVER_M = 3.0
WHEELS_DOUBT, WHEELS_DOUBT_SHARE = (0.005, 0.01), 0.1  # of one step; the share is of its length
COASTING_DOUBT = (0.03, 0.05)
SURPRISE_M = 0.15  # if the wheels differ more from the motion so far, both are tried
JUMP_M, JUMP_M_S2 = 0.5, 2.0  # and if no robot could change its pace so, the motion so far is favoured
LONGEST_COAST_S = 1.0
USUAL = 0.8  # a scan is searched for if less of it fits than this, times what has lately fitted
CLEARLY = 0.04  # the share of a scan by which another pose must fit better than the favoured one
SEARCH_M, SEARCH_RAD, SEARCH_M_S, SEARCH_RAD_S, WIDEST_M = 0.8, 0.6, 1.5, 1.5, 6.0
LOST_SHARE = 0.25
BENT_M = 0.02  # a deskew that is off by more is done again


class Tracked(NamedTuple):
    pose: Pose  # at the scan's stamp
    velocity: Pose  # per second, in the laser's own frame
    points: Floats32  # deskewed to the stamp
    fit: Fit | None  # None if there was nothing to match
    is_tracked: bool
    step_m: float  # from the prediction


class Tracker:
    def __init__(self, start: Pose) -> None:
        self.wheel_check = WheelCheck()
        self._submap = Submap()
        self._pose, self._velocity = start, ORIGIN
        self._wheels: Pose | None = None  # where they had the last scan
        self._usual_share, self._blind_s = 1.0, 0.0

    def add(self, capture: LaserCapture, wheels: list[Pose]) -> Tracked:
        """`wheels` are the laser's poses by them, at even steps over the scan. There may be none."""
        motions, doubt, rolled = self._predict(capture, wheels)
        path = self._path(capture, wheels if motions[0] is rolled or self._submap.is_empty else [])
        samples = samples_of(deskewed(capture, path))
        pose = predicted = after(self._pose, motions[0])
        is_usable, fit = len(samples) >= FEWEST_SAMPLES, None
        if is_usable and not self._submap.is_empty:
            fit = self._place(samples, motions, doubt, self._blind_s + capture.period_s)
            bend = scaled(between(predicted, fit.pose), capture.duration_s / max(capture.period_s, capture.duration_s))
            if apart_m(ORIGIN, bend, LEVER_M) > BENT_M:
                bent = [after(knot, scaled(bend, i / (len(path) - 1) - 0.5)) for i, knot in enumerate(path)]
                straightened = samples_of(deskewed(capture, bent))
                if (refit := self._submap.fit(straightened, fit.pose, fit.pose, doubt)).cost_after < fit.cost_after:
                    path, samples, fit = bent, straightened, refit
            pose = fit.pose if fit.share >= LOST_SHARE or rolled is None else predicted
            self._usual_share += 0.2 * (fit.share - self._usual_share)
            if rolled is not None and fit.share >= LOST_SHARE:
                self.wheel_check.add(rolled, between(self._pose, pose), fit.support)
        if is_usable:
            self._submap.add(samples, pose, fit.share if fit else 0.0)
        self._blind_s = 0.0 if is_usable else self._blind_s + capture.period_s
        self._velocity, self._pose = scaled(between(self._pose, pose), 1 / capture.period_s), pose
        points = deskewed(capture, [between(path[0], knot) for knot in path])
        is_tracked = is_usable and (fit is None or fit.share >= LOST_SHARE)
        return Tracked(after(pose, path[0]), self._velocity, points, fit, is_tracked, apart_m(predicted, pose, 0.0))

    def _predict(self, capture: LaserCapture, wheels: list[Pose]) -> tuple[list[Pose], Doubt, Pose | None]:
        """The motions since the last scan that are worth trying, the favoured first; its doubt; and the wheels'."""
        before, self._wheels = self._wheels, _middle(wheels) if wheels else None
        period_s = capture.period_s
        coasted = scaled(self._velocity, min(period_s, LONGEST_COAST_S))
        if before is None or self._wheels is None:
            return [coasted], COASTING_DOUBT, None
        rolled = self.wheel_check.corrected(between(before, self._wheels))
        if apart_m(rolled, coasted, 0.5) > JUMP_M + JUMP_M_S2 * period_s**2:
            return [coasted, rolled], COASTING_DOUBT, None
        metres, radians = WHEELS_DOUBT
        doubt = metres + WHEELS_DOUBT_SHARE * hypot(*rolled[:2]), radians + WHEELS_DOUBT_SHARE * abs(rolled[2])
        return [rolled, coasted] if apart_m(rolled, coasted, LEVER_M) > SURPRISE_M else [rolled], doubt, rolled

    def _path(self, capture: LaserCapture, wheels: list[Pose]) -> list[Pose]:
        """The laser's poses during the scan, seen from its middle."""
        if not capture.duration_s:
            return [ORIGIN]
        if wheels and apart_m(wheels[0], wheels[-1], 0.5) < JUMP_M + hypot(*self._velocity[:2]) * capture.duration_s:
            middle = _middle(wheels)
            return [between(middle, knot) for knot in wheels]
        return [scaled(self._velocity, half * capture.duration_s) for half in (-0.5, 0.5)]

    def _place(self, samples: Samples, motions: list[Pose], doubt: Doubt, since_s: float) -> Fit:
        """Refine each prediction, and search only if none of them fits."""
        favoured, *others = (after(self._pose, motion) for motion in motions)
        best = self._submap.fit(samples, favoured, favoured, doubt)
        for guess in others:
            best = _better(best, self._submap.fit(samples, guess, guess, COASTING_DOUBT))
        if best.share < max(USUAL * self._usual_share, LOST_SHARE):
            reach_m = min(SEARCH_M + SEARCH_M_S * since_s, WIDEST_M)
            window = Window(
                favoured, reach_m, SEARCH_RAD + SEARCH_RAD_S * since_s if best.share > 2 * LOST_SHARE else pi
            )
            if found := self._submap.search(samples, window, best.pose):
                best = _better(
                    best, self._submap.fit(samples, found, favoured, COASTING_DOUBT), apart_m(found, favoured, 1.0)
                )
        return best


def _better(favoured: Fit, other: Fit, surprise_m: float = 0.0) -> Fit:
    """A pose that looks back fits more of the submap than the true one. So what tells is how much contradicts it."""
    gain = other.share - favoured.share
    return other if gain > CLEARLY + 0.15 * surprise_m else favoured


def _middle(path: list[Pose]) -> Pose:
    before, behind = path[(len(path) - 1) // 2], path[len(path) // 2]
    return after(before, scaled(between(before, behind), 0.5))
