"""The odometry stage."""

from collections import deque

from lingbot_map.odometry.results import registered
from lingbot_map.odometry.start import TRIAL_SWEEPS, Start
from lingbot_map.odometry.tracker import FEWEST_INLIERS, Tracker
from lingbot_map.records.blank import blank_prepared
from lingbot_map.records.tracking import Prepared, Registered
from lingbot_map.settings import OdometrySettings

CATCH_UP = 2  # sweeps tracked for each that comes, so that those held back at the start cause no stall


class Odometry:
    def __init__(self, settings: OdometrySettings) -> None:
        self._settings = settings
        self._start: Start | None = None
        self._tracker: Tracker | None = None
        self._backlog: deque[Prepared] = deque()
        self._too_sparse = 0

    def add(self, prepared: Prepared) -> list[Registered]:
        """Place a sweep. The first few are held back until the start is known, and come out with later ones."""
        if self._tracker is not None:
            self._backlog.append(prepared)
            return self._track(CATCH_UP)
        if len(prepared.samples.points) < 2 * FEWEST_INLIERS:
            self._too_sparse += 1
        elif self._start is None:
            self._start = Start(prepared, self._settings.window_m)
        else:
            self._start.add(prepared)
            if len(self._start.sweeps) == TRIAL_SWEEPS:
                self._begin()
        return []

    def flush(self) -> list[Registered]:
        """The input has ended: place what is held back."""
        self._begin()
        return self._track(len(self._backlog))

    def warnings(self) -> list[str]:
        if not self._too_sparse:
            return []
        return [
            f"Sweeps skipped at the start because they showed too little (was the LiDAR covered?): {self._too_sparse}."
        ]

    def _begin(self) -> None:
        if self._start is not None:
            self._tracker, self._backlog, self._start = self._start.tracker(), deque(self._start.sweeps), None

    def _track(self, most: int) -> list[Registered]:
        results: list[Registered] = []
        while self._tracker is not None and self._backlog and len(results) < most:
            tracked = self._tracker.track(self._backlog.popleft())
            results.append(registered(self._tracker.belief, tracked))
        return results


def warm_up() -> None:
    """Compile or load the kernels."""
    odometry = Odometry(OdometrySettings(window_m=10.0))
    for sweep in range(2):
        odometry.add(blank_prepared(sweep * 100_000_000))
    odometry.flush()
