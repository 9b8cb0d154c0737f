"""Decide whether the camera is to be believed."""

import numpy as np

from lingbot_map.arrays import Bools, Floats
from lingbot_map.odometry.visual.window import CALIBRATION_SIGMAS

LEAST_SHARE, LEAST_SHARE_PROVEN = 0.5, 0.2  # of the tracks that fit, now and lately. The rest may be on a van
FEWEST_INLIERS = 3
MEMORY = 0.2  # weight of one view in a running mean
WILDEST, SURPRISING = 5.0, 4.0  # standard deviations of a correction to the calibration, and to the velocity
PROBATION = 40  # views that fit while the robot moves
RELAPSE = 10  # more such views, for a proven camera whose calibration runs wild
STRIKES = 8  # views on probation that do not, and one more for every four that did
FIRST_BAN = 30  # views; each ban is twice as long as the last
NOTABLE_SHARE = 0.2  # of the views


class Credit:
    """A wrong calibration, mount or clock shows in tracks that do not fit what the other sensors measure.

    At rest any camera fits, and a wrong one may for a moment more. So it is on probation until it has fitted for a
    while on the move. If it fails that, all that it did is taken back, and it is banned for a time.
    """

    def __init__(self) -> None:
        self._views = self._refused = self._banned_until = 0
        self._next_ban = FIRST_BAN
        self._begin()

    def _begin(self) -> None:
        self._fitting = self._all = 0.0
        self._merits = self._strikes = 0

    @property
    def is_proven(self) -> bool:
        return self._merits >= PROBATION

    @property
    def has_failed(self) -> bool:
        """Whether it has been banned, and has not proven itself since."""
        return self._banned_until > 0 and not self.is_proven

    @property
    def _least_share(self) -> float:
        return LEAST_SHARE_PROVEN if self.is_proven else LEAST_SHARE

    @property
    def _fits_lately(self) -> bool:
        return self._fitting >= self._least_share * self._all

    @property
    def is_good(self) -> bool:
        """Whether its pictures are fit to colour the map."""
        return self._fits_lately and not self.has_failed

    def admits_view(self, is_firm: bool) -> bool:
        """A camera that has failed is tried again only where the LiDAR sees the motion for itself."""
        is_banned = self._views < self._banned_until or (self.has_failed and not is_firm)
        self._views, self._refused = self._views + 1, self._refused + (is_banned or not self._fits_lately)
        return not is_banned

    def allows(self, is_inlier: Bools, calibration: Floats) -> bool:
        """Judge an update by its tracks, and by where it would lead."""
        fitting, total = int(is_inlier.sum()), len(is_inlier)
        if not np.all(np.abs(calibration) < WILDEST * CALIBRATION_SIGMAS):
            fitting, self._merits = 0, min(self._merits, PROBATION - RELAPSE)
        self._fitting += MEMORY * (fitting - self._fitting)
        self._all += MEMORY * (total - self._all)
        return self._fits_lately and fitting >= max(self._least_share * total, min(FEWEST_INLIERS, total))

    def fails_probation(self, has_fitted: bool, surprise: float, is_moving: bool) -> bool:
        if self.is_proven:
            return False
        if has_fitted and surprise < SURPRISING:
            self._merits += is_moving
        else:
            self._strikes += 1
        if self._strikes < STRIKES + self._merits / 4:
            return False
        self._banned_until, self._next_ban = self._views + self._next_ban, 2 * self._next_ban
        self._begin()
        return True

    def warnings(self) -> list[str]:
        if self._refused <= max(NOTABLE_SHARE * self._views, STRIKES) and not self.has_failed:
            return []
        ignored = "is not used" if self.has_failed else f"{self._refused / self._views:.0%} of its images were ignored"
        return [
            f"The camera disagreed with the other sensors, and {ignored}. "
            "Check its calibration, its clock, and that its frame in /tf_static is the optical one, with z ahead."
        ]
