"""A trial of the IMU over the start of a recording, whether or not there is cause to doubt it."""

from collections.abc import Iterator

from lingbot_map.calibration.fit import Evidence
from lingbot_map.calibration.trial import Trial
from lingbot_map.records.sensing import Capture
from lingbot_map.sensors.adapter import Adapter
from lingbot_map.sensors.feed import Messages
from lingbot_map.settings import Settings

FIT_EVERY = 150  # sweeps in motion


class Survey:
    def __init__(self, settings: Settings, has_imu: bool) -> None:
        self.adapter = Adapter(settings.adapter, has_imu)
        self.best: Evidence | None = None  # of the stretch that shows the rotation best
        self._settings, self._fitted_at = settings, 0

    def read(self, messages: Messages, sure_rad: float, most_sweeps: int) -> Iterator[Capture]:
        """Goes on until the rotation is this sure. The captures are passed on, each after `trial` has had it."""
        for count, capture in enumerate(self.adapter.captures(messages)):
            if count == 0:
                self.trial = Trial(self.adapter, self._settings.preprocess, capture.sweep.times_guessed)
            self.trial.add(capture)
            yield capture
            if self.trial.witness.moving >= self._fitted_at + (1 if self.trial.witness.is_lost else FIT_EVERY):
                self._fit()
            if count >= most_sweeps or (self.best and self.best.fit.rotation_sigma_rad < sure_rad):
                break
        self.trial.flush()
        self._fit()

    def _fit(self) -> None:
        self._fitted_at = self.trial.witness.moving
        found = filter(None, (self.best, self.trial.evidence()))
        self.best = min(found, key=lambda each: (each.fit.is_unfit, each.fit.rotation_sigma_rad), default=None)
