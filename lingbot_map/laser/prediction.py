"""How the laser may have moved since the last scan: as the wheels say, or as it did before."""

from itertools import pairwise
from math import exp, hypot
from typing import NamedTuple

from lingbot_map.laser.submap import Doubt
from lingbot_map.laser.wheel_check import WheelCheck
from lingbot_map.laser.wheel_clock import WheelClock
from lingbot_map.laser.wheel_scale import FREE_SUPPORT, WheelScale
from lingbot_map.planar.poses import ORIGIN, Pose, after, apart_m, between, scaled
from lingbot_map.records.laser import LaserCapture

LEVER_M = 3.0
WHEELS_DOUBT, WHEELS_DOUBT_SHARE = (0.015, 0.03), 0.25  # of one step; the share is of its length
COASTING_DOUBT = (0.03, 0.05)
SURPRISE_M = 0.15  # if the two differ by more, both are tried
JUMP_M, JUMP_M_S2 = 0.5, 2.0  # and if no robot could change its pace so, the odometry has jumped
JERK_M = 0.1  # it has jumped within a scan if two steps there differ by more
LEAP_M_S = 1.5  # a greater change of pace is taken for a correction, unless it goes on
LONGEST_COAST_S, RESTING_M_S = 1.0, 0.05
WORSE, WORSE_M = 2.0, 0.03  # wheels are unfit that have lately erred so many times as much as coasting, and this more
FORGIVEN = 0.1  # of a step: wheels that err by less still tell a sudden stop, which coasting never does
LEARNING, WORST_M = 0.2, 0.2  # the weight of the latest error, and the most that it counts


class Prediction(NamedTuple):
    motions: list[Pose]  # that are worth trying, the favoured first
    doubt: Doubt  # of that one
    paths: list[list[Pose]]  # likewise of the laser's poses during the scan, seen from its middle
    has_jumped: bool = False  # the odometry


class Predictor:
    def __init__(self, wheel_scale: WheelScale) -> None:
        self.wheel_check, self.wheel_clock, self.wheel_scale = WheelCheck(), WheelClock(), wheel_scale
        self.velocity = ORIGIN
        self._wheels: Pose | None = None  # where they had the last scan
        self._rolled: Pose | None = None
        self._uncorrected = self._coasted = ORIGIN
        self._has_leapt = self._has_jumped = False
        self.stalls = 0  # how often the odometry stood and then jumped, where the laser could not tell which was true
        self._rolling_error_m = self._coasting_error_m = 0.0

    def predict(self, capture: LaserCapture, wheels: list[Pose]) -> Prediction:
        before, self._wheels = self._wheels, _middle(wheels) if wheels else None
        coasted = self._coasted = scaled(self.velocity, min(capture.period_s, LONGEST_COAST_S))
        paths, self._rolled, self._has_jumped = self._paths(capture.duration_s, wheels), None, False
        if before is None or self._wheels is None:
            return Prediction([coasted], COASTING_DOUBT, paths)
        self._uncorrected = between(before, self._wheels)
        rolled = self.wheel_scale.corrected(self._uncorrected)
        if apart_m(rolled, coasted, 0.5) > leap_m(capture.period_s):
            self._has_jumped = True
            return Prediction([coasted, rolled], COASTING_DOUBT, paths[::-1], True)
        self._rolled, count = rolled, 1 + (apart_m(rolled, coasted, LEVER_M) > SURPRISE_M)
        if self._are_wheels_unfit:
            return Prediction([coasted, rolled][:count], COASTING_DOUBT, paths)
        metres, radians = WHEELS_DOUBT
        doubt = metres + WHEELS_DOUBT_SHARE * hypot(*rolled[:2]), radians + WHEELS_DOUBT_SHARE * abs(rolled[2])
        return Prediction([rolled, coasted][:count], doubt, paths)

    def learn(self, motion: Pose, period_s: float, support: float | None) -> None:
        """The motion that was settled on, and the support of its fit if it has one."""
        if self._has_jumped and (support or 0.0) < FREE_SUPPORT:
            self.stalls += hypot(*self.velocity[:2]) < RESTING_M_S
        is_leap = apart_m(motion, self._coasted, 0.0) > (LEAP_M_S + JUMP_M_S2 * period_s) * period_s
        self._has_leapt = is_leap and not self._has_leapt
        x, y, _ = self.velocity if self._has_leapt else scaled(motion, 1 / period_s)
        self.velocity = x, y, motion[2] / period_s
        if self._rolled is None and support is None:  # nothing tells the motion, and a guess must not run away
            self.velocity = scaled(self.velocity, exp(-period_s / LONGEST_COAST_S))
        if self._rolled is None or support is None:
            return
        self.wheel_check.add(self._rolled, motion, support)
        self.wheel_clock.add(period_s, self._uncorrected[2], motion[2])
        self.wheel_scale.add(self._uncorrected, motion, support)
        rolling_m = max(apart_m(self._rolled, motion, LEVER_M) - FORGIVEN * apart_m(ORIGIN, motion, LEVER_M), 0.0)
        coasting_m = apart_m(self._coasted, motion, LEVER_M)
        self._rolling_error_m += LEARNING * (min(rolling_m, WORST_M) - self._rolling_error_m)
        self._coasting_error_m += LEARNING * (min(coasting_m, WORST_M) - self._coasting_error_m)

    @property
    def is_rolling(self) -> bool:
        """Whether the last step had wheels that can be believed."""
        check = self.wheel_check
        return self._wheels is not None and not (self._has_jumped or check.is_borne or check.is_slipping)

    @property
    def _are_wheels_unfit(self) -> bool:
        return self.wheel_check.is_borne or self._rolling_error_m > WORSE * self._coasting_error_m + WORSE_M

    def _paths(self, duration_s: float, wheels: list[Pose]) -> list[list[Pose]]:
        if not duration_s:
            return [[ORIGIN]]
        coasted = [scaled(self.velocity, half * duration_s) for half in (-0.5, 0.5)]
        if not wheels or self._are_wheels_unfit:
            return [coasted]
        middle = _middle(wheels)
        rolled = [self.wheel_scale.corrected(between(middle, knot)) for knot in wheels]
        steps = [between(*pair) for pair in pairwise(rolled)]
        if any(apart_m(step, steps[0], 1.0) > JERK_M for step in steps[1:]):
            return [coasted]
        is_surprise = apart_m(rolled[0], coasted[0], LEVER_M) + apart_m(rolled[-1], coasted[-1], LEVER_M) > SURPRISE_M
        return [rolled, coasted] if is_surprise else [rolled]


def leap_m(period_s: float) -> float:
    """No robot gets farther than this from where its pace would take it."""
    return JUMP_M + JUMP_M_S2 * period_s**2


def _middle(path: list[Pose]) -> Pose:
    before, behind = path[(len(path) - 1) // 2], path[len(path) // 2]
    return after(before, scaled(between(before, behind), 0.5))
