"""Noticing a driver that keeps sending its last scan, with new stamps, while the robot drives on."""

import numpy as np

from lingbot_map.planar.poses import Pose, apart_m, between
from lingbot_map.records.laser import LaserCapture
from lingbot_map.records.status import DOUBT

MISSED_M, LEVER_M = 0.5, 1.0


class FreezeWatch:
    """A simulator with no noise repeats its scans too, but then the match agrees with the wheels."""

    def __init__(self) -> None:
        self._first: tuple[LaserCapture, Pose, Pose] | None = None  # of the scans that are alike
        self._has_frozen = False

    def add(self, capture: LaserCapture, rolled: Pose, matched: Pose) -> None:
        """With its pose by the wheels and by the match."""
        if self._first is None or not np.array_equal(capture.points, self._first[0].points):
            self._first = capture, rolled, matched
            return
        _, rolled_before, matched_before = self._first
        missed_m = apart_m(between(rolled_before, rolled), between(matched_before, matched), LEVER_M)
        self._has_frozen |= missed_m > MISSED_M

    def warnings(self) -> list[str]:
        if not self._has_frozen:
            return []
        return [f"{DOUBT} The very same scan kept coming while the wheels went on. Check the laser and its driver."]
