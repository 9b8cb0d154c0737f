"""The walls that the robot has lately seen, and the search for a scan's place among them."""

from math import hypot

from lingbot_map.planar.fit import Fit, fitted
from lingbot_map.planar.poses import Pose, apart_m
from lingbot_map.planar.samples import Samples
from lingbot_map.planar.search import Field, Window
from lingbot_map.planar.surfels import Surfels

LEVER_M = 2.0
ADD_M, ADD_SHARE = 0.15, 0.7  # a scan is added after a move this long, or if less of it is in the submap
MEMORY_M, TIDY_M = 15.0, 3.0  # what has not been seen for so long a way is forgotten, as the pose has drifted since
CELL_M, SEARCHED_SAMPLES, SEARCHED_M = 0.1, 80, 20.0
FITTED_SAMPLES = 400  # at the most
LEAST_SCORE = 0.25

Doubt = tuple[float, float]  # a standard deviation in metres and in radians


class Submap:
    def __init__(self) -> None:
        self._surfels = Surfels()
        self._added: Pose | None = None
        self._driven_m = self._tidied_m = 0.0

    @property
    def is_empty(self) -> bool:
        return self._added is None

    def add(self, samples: Samples, pose: Pose, share: float) -> None:
        """Only a scan that shows something new is taken, so that a robot at rest does not drift."""
        moved_m = apart_m(self._added, pose, LEVER_M) if self._added else ADD_M
        if moved_m < ADD_M and share >= ADD_SHARE:
            return
        self._driven_m += max(hypot(pose[0] - self._added[0], pose[1] - self._added[1]), 0.01) if self._added else 0.0
        self._surfels.add(samples, pose, self._driven_m)
        self._added = pose
        if self._driven_m > self._tidied_m + TIDY_M:
            self._surfels.forget(self._driven_m - MEMORY_M)
            self._tidied_m = self._driven_m

    def fit(self, samples: Samples, guess: Pose, prior: Pose, doubt: Doubt) -> Fit:
        return fitted(self._surfels, samples[:: len(samples) // FITTED_SAMPLES + 1].copy(), guess, prior, doubt)

    def search(self, samples: Samples, window: Window, rival: Pose) -> Pose | None:
        """A rough pose in the window that is better than the rival, if there is one."""
        xy = self._surfels.rows[:, :2]
        xy = xy[(abs(xy - window.middle[:2]) < SEARCHED_M).all(axis=1)]
        if not len(xy):
            return None
        field, few = Field(xy, CELL_M, window.reach_m), samples[:: len(samples) // SEARCHED_SAMPLES + 1, :2].copy()
        found = field.best(few, window, max(LEAST_SCORE, field.score(few, rival)))
        return found.pose if found else None
