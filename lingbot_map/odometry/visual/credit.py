"""Decide whether the camera is to be believed."""

import numpy as np

from lingbot_map.arrays import Bools, Floats, Ints
from lingbot_map.odometry.visual.window import CALIBRATION_SIGMAS

LEAST_SHARE = 0.5  # of the reprojections that fit, now and lately
MEMORY = 0.2  # weight of one view in a running mean
WILDEST = 5.0  # standard deviations by which a calibration may be corrected
NOTABLE_SHARE = 0.2  # of the views


class Credit:
    """A wrong calibration, mount or clock shows in tracks that do not fit what the other sensors measure."""

    def __init__(self) -> None:
        self.is_good = True
        self._fitting = self._all = 0.0
        self._views = self._refused = 0

    def allows(self, counts: Ints, is_inlier: Bools, calibration: Floats) -> bool:
        """Judge an update by its tracks, which have these numbers of reprojections, and by where it would lead."""
        fitting, total = int(counts[is_inlier].sum()), int(counts.sum())
        if not np.all(np.abs(calibration) < WILDEST * CALIBRATION_SIGMAS):
            fitting = 0
        self._fitting += MEMORY * (fitting - self._fitting)
        self._all += MEMORY * (total - self._all)
        self.is_good = self._fitting >= LEAST_SHARE * self._all
        self._views, self._refused = self._views + 1, self._refused + (not self.is_good)
        return self.is_good and fitting >= LEAST_SHARE * total

    def warnings(self) -> list[str]:
        if self._refused <= max(NOTABLE_SHARE * self._views, 5):
            return []
        return [
            f"The camera disagreed with the LiDAR and was ignored for {self._refused / self._views:.0%} of its images. "
            "Check its calibration, its clock, and that its frame in /tf_static is the optical one, with z ahead."
        ]
