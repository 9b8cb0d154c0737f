"""Learning how the wheels err where the laser pins the motion down, for the places where it does not."""

from collections import deque
from math import cos, hypot, sin
from statistics import median_low

import numpy as np

from lingbot_map.planar.poses import ORIGIN, Pose, after, apart_m
from lingbot_map.records.status import DOUBT

STRETCH_M, LEVER_M = 0.4, 1.5  # wheels and laser are compared over such a move, however many scans that takes
PINNING_SUPPORT = 3.0  # with less, a scan leaves the way to the wheels
FREE_SUPPORT = 1.0  # and with less than this, to them alone
STRAIGHT_RAD_M = 0.3  # a stretch that bends less tells the veer, and any other the scale of the turns
MOST_FACTOR = 2.5  # wheels that are off by more have slipped or are dead
REMEMBERED, AGREEING = 150, 0.1  # stretches, and how far from their median one may be and count
KNOWN_M, SETTLED_M = 1.0, 5.0  # the ways that tell the scale roughly, and well
LATE_M, LATE_SHARE = 0.1, 0.004  # an error that is worth mapping again, and the share of the way that is mere noise
ASTRAY_M, UNCHECKED_M = 0.3, 5.0  # the error that is worth a warning, and the way that may hide as much

Factors = tuple[float, float, float]  # for the way and for the turns, and the radians that the wheels miss in a metre
NOMINAL: Factors = (1.0, 1.0, 0.0)


class Ratio:
    """Of what was measured to what the wheels gave. A slip now and then does not move it."""

    def __init__(self, nominal: float, trusted: float) -> None:
        """The nominal value counts like a measurement of this size."""
        self.value, self.evidence = nominal, 0.0
        self._nominal, self._trusted = nominal, trusted
        self._ratios, self._sizes = deque[float](maxlen=REMEMBERED), deque[float](maxlen=REMEMBERED)

    def add(self, measured: float, given: float) -> None:
        self._ratios.append(measured / given)
        self._sizes.append(abs(given))
        ratios = np.array(self._ratios)
        weights = np.array(self._sizes) * (abs(ratios - median_low(self._ratios)) < AGREEING)
        self.evidence = float(weights.sum())
        self.value = (float(weights @ ratios) + self._trusted * self._nominal) / (self.evidence + self._trusted)


class WheelScale:
    """It takes and gives the laser's motions, but it is the base's that the wheels measure."""

    def __init__(self, mount: Pose, start: Factors = NOMINAL) -> None:
        """`start` is the `factors` of an earlier look at this robot."""
        self._mount = mount
        self.way, self._turn, self._veer = Ratio(start[0], 0.1), Ratio(start[1], 0.5), Ratio(start[2], 2.0)
        self._stretch = ORIGIN, ORIGIN, True  # as rolled, as matched, and whether it was pinned throughout
        self._free_m = self._taken_m = 0.0  # that the wheels alone gave until settled: by their word, and as corrected

    @property
    def factors(self) -> Factors:
        return self.way.value, self._turn.value, self._veer.value

    @property
    def is_settled(self) -> bool:
        return self.way.evidence >= SETTLED_M

    @property
    def came_late(self) -> bool:
        """Whether the way so far would be better if the scale had been known from the start."""
        return self.way.evidence >= KNOWN_M and abs(self._off_m) > LATE_M + LATE_SHARE * self._free_m

    @property
    def _off_m(self) -> float:
        return self._taken_m - self._free_m * self.way.value

    def corrected(self, rolled: Pose) -> Pose:
        (x, y, yaw), way = self._shifted(rolled, -1), self.way.value
        return self._shifted((way * x, way * y, self._turn.value * yaw + self._veer.value * x), 1)

    def add(self, rolled: Pose, matched: Pose, support: float) -> None:
        """One step, as the wheels gave it and as matched."""
        rolled, matched = self._shifted(rolled, -1), self._shifted(matched, -1)
        if support < FREE_SUPPORT and not self.is_settled:
            self._free_m += hypot(*rolled[:2])
            self._taken_m += hypot(*rolled[:2]) * self.way.value
        rolled_before, matched_before, was_pinned = self._stretch
        is_pinned = was_pinned and support >= PINNING_SUPPORT
        rolled, matched, _ = self._stretch = after(rolled_before, rolled), after(matched_before, matched), is_pinned
        if apart_m(ORIGIN, rolled, LEVER_M) >= STRETCH_M:
            self._stretch = ORIGIN, ORIGIN, True
            self._compare(rolled, matched, is_pinned)

    def warnings(self) -> list[str]:
        where = f"{DOUBT} For {self._taken_m:.0f} m the walls did not show how far the robot went"
        if self.way.evidence < KNOWN_M:
            return [f"{where}, and nowhere could the wheels' scale be checked."] * (self._free_m > UNCHECKED_M)
        if abs(self._off_m) < ASTRAY_M + LATE_SHARE * self._free_m:
            return []
        return [
            f"{where}, and the wheels' scale was learnt too late: that way is {self._off_m:+.1f} m off. "
            f"Multiply their radius by {self.way.value:.3f}, or begin to map near a corner."
        ]

    def _compare(self, rolled: Pose, matched: Pose, is_pinned: bool) -> None:
        rolled_m, matched_m = hypot(*rolled[:2]), hypot(*matched[:2])
        if is_pinned and rolled_m > STRETCH_M / 2 and 1 / MOST_FACTOR < matched_m / rolled_m < MOST_FACTOR:
            self.way.add(matched_m, rolled_m)
        if abs(rolled[2]) < STRAIGHT_RAD_M * abs(rolled[0]):
            self._veer.add(matched[2] - self._turn.value * rolled[2], rolled[0])
        elif abs(rolled[2]) > 0.1 and 1 / MOST_FACTOR < matched[2] / rolled[2] < MOST_FACTOR:
            self._turn.add(matched[2] - self._veer.value * rolled[0], rolled[2])

    def _shifted(self, motion: Pose, side: int) -> Pose:
        """The laser's motion from the base's, or with a side of -1 the other way round."""
        (x, y, _), cosine, sine = self._mount, cos(motion[2]) - 1, sin(motion[2])
        return motion[0] + side * (cosine * x - sine * y), motion[1] + side * (sine * x + cosine * y), motion[2]
