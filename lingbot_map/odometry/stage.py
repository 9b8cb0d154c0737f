"""The odometry stage."""

from collections import deque

from lingbot_map.arrays import Floats
from lingbot_map.errors import InputError
from lingbot_map.odometry.local_map import LocalMap
from lingbot_map.odometry.locking import FEWEST_INLIERS
from lingbot_map.odometry.results import registered
from lingbot_map.odometry.start import TRIAL_SWEEPS, Start
from lingbot_map.odometry.state import GRAVITY, levelling
from lingbot_map.odometry.tracker import Tracked, Tracker
from lingbot_map.records.blank import blank_prepared
from lingbot_map.records.status import DOUBT
from lingbot_map.records.tracking import Prepared, Registered
from lingbot_map.settings import OdometrySettings

CATCH_UP = 2  # sweeps tracked for each that comes, so that those held back at the start cause no stall
RELEASE = 3  # and sweeps given out
LEVEL_RAD = 0.015  # the odom frame is fixed once gravity is known this well, or after this many sweeps:
LEVELLING_SWEEPS = 20
FEW_JOLTS = 2  # sweeps, in which a sound IMU may miss the motion


class Odometry:
    def __init__(self, settings: OdometrySettings) -> None:
        maps = [LocalMap(settings.window_m)]
        if settings.points == "features":
            maps.append(LocalMap(settings.window_m, lines_only=True))
        self._start = Start(maps)
        self._tracker: Tracker | None = None
        self._R_odom_filter: Floats | None = None
        self._backlog: deque[Prepared] = deque()
        self._tracked: deque[Tracked] = deque()
        self._too_sparse = 0

    def add(self, prepared: Prepared) -> list[Registered]:
        """Place a sweep. The first few are held back until the start is known, and come out with later ones."""
        if self._tracker is not None:
            self._backlog.append(prepared)
            self._track(self._tracker, CATCH_UP)
        elif len(prepared.samples.points) < 2 * FEWEST_INLIERS:
            self._too_sparse += 1
        else:
            self._start.add(prepared)
            if len(self._start.sweeps) == TRIAL_SWEEPS:
                self._begin()
        return self._release(RELEASE)

    def flush(self) -> list[Registered]:
        """The input has ended: place what is held back. Raises InputError if no sweep was of any use."""
        if (skipped := self._too_sparse + self._start.skipped) and not self._start.sweeps:
            raise InputError(
                f"None of the {skipped} sweeps shows enough of the surroundings to track by. Check that the "
                "LiDAR is uncovered, and that preprocess.min_range_m and preprocess.body_box_m are not too large."
            )
        if self._start.sweeps:
            tracker = self._tracker or self._begin()
            self._track(tracker, len(self._backlog))
            self._fix_frame(tracker)
        return self._release(len(self._tracked))

    def camera_fault(self) -> list[str]:
        """A sentence, if a camera has proved wrong."""
        fusion = self._tracker.fusion if self._tracker else None
        return fusion.credit.warnings() if fusion and fusion.credit.has_failed else []

    def warnings(self) -> list[str]:
        counted = [
            (self._too_sparse, "they showed too little (was the LiDAR covered?)"),
            (self._start.skipped, "the IMU saturated or they did not fit together"),
        ]
        skips = [f"Sweeps skipped at the start because {reason}: {count}." for count, reason in counted if count]
        if self._tracker is None:
            return skips
        overruled, fusion = self._tracker.overruled, self._tracker.fusion
        doubt = f"{DOUBT} Sweeps that belied the IMU (did it freeze or glitch, or is its mount wrong?): {overruled}."
        return skips + [doubt] * (overruled > FEW_JOLTS) + (fusion.credit.warnings() if fusion else [])

    def _begin(self) -> Tracker:
        self._tracker, self._backlog = self._start.tracker(), deque(self._start.sweeps)
        return self._tracker

    def _track(self, tracker: Tracker, most: int) -> None:
        for _ in range(min(most, len(self._backlog))):
            self._tracked.append(tracker.track(self._backlog.popleft()))
        if self._R_odom_filter is None:
            is_level = tracker.belief.covariance[GRAVITY, GRAVITY].max() < LEVEL_RAD**2
            if is_level or len(self._tracked) >= LEVELLING_SWEEPS:
                self._fix_frame(tracker)

    def _fix_frame(self, tracker: Tracker) -> None:
        if self._R_odom_filter is None:
            self._R_odom_filter = levelling(tracker.belief.state)

    def _release(self, most: int) -> list[Registered]:
        if self._R_odom_filter is None:
            return []
        return [registered(self._tracked.popleft(), self._R_odom_filter) for _ in range(min(most, len(self._tracked)))]


def warm_up() -> None:
    """Compile or load the kernels."""
    odometry = Odometry(OdometrySettings(window_m=0.0))  # a window that is always left, so that deletion runs too
    for sweep in range(2):
        odometry.add(blank_prepared(sweep * 100_000_000))
    odometry.flush()
