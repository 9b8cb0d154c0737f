"""Following a 2D laser from scan to scan.

The pose that is followed is the level laser frame's, half-way through a scan: there an error in the deskew cancels.
"""

from math import pi
from typing import NamedTuple

from lingbot_map.arrays import Floats32
from lingbot_map.laser.body import Body
from lingbot_map.laser.change import Change, ChangeWatch, Sight
from lingbot_map.laser.deskew import MARGIN, RayOrder, deskewed
from lingbot_map.laser.prediction import COASTING_DOUBT, LEVER_M, Prediction, Predictor, leap_m
from lingbot_map.laser.submap import Submap
from lingbot_map.laser.wheel_scale import WheelScale
from lingbot_map.planar.fit import Fit
from lingbot_map.planar.poses import ORIGIN, Pose, after, apart_m, between, scaled
from lingbot_map.planar.samples import Samples, samples_of
from lingbot_map.planar.search import Window
from lingbot_map.records.laser import LaserCapture

FEWEST_SAMPLES = 8
USUAL = 0.8  # a scan is searched for if less of it fits than this, times what has lately fitted
LOST_SHARE, PATIENCE_S = 0.25, 0.5  # if less fits for so long, a new submap begins at the predicted pose
LOST_INLIERS = 0.65  # likewise of the samples that met the submap
CLEARLY, CLEARLY_PER_M = 0.04, 0.15  # the share of a scan by which another pose must fit better than the favoured one
FARTHEST_M = 2.0  # a greater surprise counts no more
SEARCH_M, SEARCH_RAD, SEARCH_M_S, SEARCH_RAD_S, WIDEST_M = 0.8, 0.6, 1.5, 1.5, 6.0
BEND, DESKEWED_BEND = 1.5, 0.3  # by which a scan may be bent, for each radian that it has turned
BENT_M = 0.02  # a deskew that is off by more is done again


class Tracked(NamedTuple):
    pose: Pose  # at the scan's stamp
    velocity: Pose  # per second, in the laser's own frame
    points: Floats32  # deskewed to the stamp
    intensity: Floats32
    fit: Fit | None  # None if the scan was passed over, or is the first
    is_tracked: bool
    step_m: float  # from the prediction
    is_suspect: bool  # the robot may just have been carried


class Tracker:
    def __init__(self, start: Pose, wheel_scale: WheelScale) -> None:
        self.predictor, self.order, self._body = Predictor(wheel_scale), RayOrder(), Body()
        self._submap, self._changes, self._pose = Submap(), ChangeWatch(), start
        self._usual_share, self._blind_s, self._misfit_s, self._time_s = 1.0, 0.0, 0.0, 0.0
        self.breaks = self.leaps = 0  # how often the submap was given up, and a scan fitted where no robot could get

    def add(self, capture: LaserCapture, wheels: list[Pose]) -> Tracked:
        """`wheels` are the laser's poses by them, at even steps over the scan. There may be none."""
        prediction = self.predictor.predict(capture, wheels)
        pose = predicted = after(self._pose, prediction.motions[0])
        is_matched, is_mapped = self._body.sort(capture.points, pose[2])
        path, samples, fit = self._match(capture.only(is_matched), prediction)
        is_usable = len(samples) >= FEWEST_SAMPLES
        is_tracked = is_usable and (fit is None or fit.share >= max(LOST_SHARE, LOST_INLIERS * fit.met))
        since_s, change = self._blind_s + capture.period_s, Change.NONE
        self._blind_s = 0.0 if is_tracked else since_s
        self._misfit_s = self._misfit_s + capture.period_s if is_usable and not is_tracked else 0.0
        if is_tracked and fit:
            pose, self._usual_share = fit.pose, self._usual_share + 0.2 * (fit.share - self._usual_share)
            change = self._watch(capture, prediction, samples, fit, since_s)
            if change == Change.ELSEWHERE:
                is_tracked = False
                self._begin_anew()
        elif self._misfit_s > max(PATIENCE_S, 2.5 * capture.period_s):  # it is no passing fault
            self._begin_anew()
        elif not is_tracked:
            fit = None
        if is_tracked or fit:
            self._submap.add(samples, pose, fit.share if fit else 0.0)
        motion, self._pose = between(self._pose, pose), pose
        self.predictor.learn(motion, capture.period_s, fit.support if fit and is_tracked else None)
        capture = capture.only(is_mapped)
        points = deskewed(capture, [between(path[0], knot) for knot in path], self.order.is_reversed)
        evidence = fit, is_tracked, apart_m(predicted, pose, 0.0), change == Change.SUSPECT
        return Tracked(after(pose, path[0]), self.predictor.velocity, points, capture.intensity, *evidence)

    def _watch(
        self, capture: LaserCapture, prediction: Prediction, samples: Samples, fit: Fit, since_s: float
    ) -> Change:
        """For signs that the robot was carried, although the scan fits."""
        surprise_m = min(apart_m(after(self._pose, motion), fit.pose, 0.0) for motion in prediction.motions)
        self.leaps += surprise_m > leap_m(since_s)
        self._time_s += since_s
        bend_rad = abs(between(self._pose, fit.pose)[2]) * (DESKEWED_BEND if capture.duration_s else BEND)
        sight = Sight(self._time_s, fit.pose, samples, fit.share, surprise_m, prediction.has_jumped, bend_rad)
        return self._changes.add(sight)

    def _begin_anew(self) -> None:
        self._submap, self._changes, self._blind_s, self._misfit_s = Submap(), ChangeWatch(), 0.0, 0.0
        self.breaks += 1

    def _match(self, capture: LaserCapture, prediction: Prediction) -> tuple[list[Pose], Samples, Fit | None]:
        """The deskew that fits best, and its samples. There is no fit if either side has too little."""
        path, since_s = prediction.paths[0], self._blind_s + capture.period_s
        samples = self._samples(capture, path)
        if len(samples) < FEWEST_SAMPLES or self._submap.is_empty:
            return path, samples, None
        fit = self._place(samples, prediction, since_s)
        for other_path in prediction.paths[1:]:
            others = self._samples(capture, other_path)
            if len(others) and (refit := self._place(others, prediction, since_s)).misfit < MARGIN * fit.misfit:
                path, samples, fit = other_path, others, refit
        if self.order.is_told_by(path):
            samples, fit = self._try_other_order(capture, path, samples, fit)
        return self._straighten(capture, path, samples, fit, after(self._pose, prediction.motions[0]))

    def _samples(self, capture: LaserCapture, path: list[Pose]) -> Samples:
        return samples_of(deskewed(capture, path, self.order.is_reversed))

    def _place(self, samples: Samples, prediction: Prediction, since_s: float) -> Fit:
        """Refine each prediction, and search only if none of them fits."""
        favoured, *others = (after(self._pose, motion) for motion in prediction.motions)
        best = self._submap.fit(samples, favoured, favoured, prediction.doubt)
        for guess in others:
            best = _better(
                best, self._submap.fit(samples, guess, guess, COASTING_DOUBT), FARTHEST_M * prediction.has_jumped
            )
        if best.share < max(USUAL * self._usual_share, LOST_SHARE, LOST_INLIERS * best.met):
            reach_m = min(SEARCH_M + SEARCH_M_S * since_s, WIDEST_M)
            reach_rad = SEARCH_RAD + SEARCH_RAD_S * since_s if best.share > 2 * LOST_SHARE else pi
            if found := self._submap.search(samples, Window(favoured, reach_m, reach_rad), best.pose):
                for guess in (*favoured[:2], found[2]), found:  # mostly it is the heading alone that was wrong
                    searched = self._submap.fit(samples, guess, guess, COASTING_DOUBT)
                    best = _better(best, searched, min(apart_m(guess, best.pose, 0.5), FARTHEST_M))
        return best

    def _straighten(
        self, capture: LaserCapture, path: list[Pose], samples: Samples, fit: Fit, predicted: Pose
    ) -> tuple[list[Pose], Samples, Fit]:
        """If the prediction was wrong, so may the deskew have been."""
        bend = scaled(between(predicted, fit.pose), capture.duration_s / max(capture.period_s, capture.duration_s))
        if apart_m(ORIGIN, bend, LEVER_M) > BENT_M:
            bent = [after(knot, scaled(bend, i / (len(path) - 1) - 0.5)) for i, knot in enumerate(path)]
            straightened = self._samples(capture, bent)
            refit = self._submap.fit(straightened, fit.pose, fit.pose, COASTING_DOUBT)
            if refit.misfit < fit.misfit:
                return bent, straightened, refit
        return path, samples, fit

    def _try_other_order(
        self, capture: LaserCapture, path: list[Pose], samples: Samples, fit: Fit
    ) -> tuple[Samples, Fit]:
        others = samples_of(deskewed(capture, path, not self.order.is_reversed))
        refit = self._submap.fit(others, fit.pose, fit.pose, COASTING_DOUBT)
        return (others, refit) if self.order.changes_by(fit.misfit, refit.misfit) else (samples, fit)


def _better(favoured: Fit, other: Fit, surprise_m: float) -> Fit:
    """A pose that looks back at what is mapped fits a little better than the true one, so a little is not enough."""
    return other if other.share - favoured.share > CLEARLY + CLEARLY_PER_M * surprise_m else favoured
