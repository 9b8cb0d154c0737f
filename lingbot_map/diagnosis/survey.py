"""A trial of the IMU over the start of a recording, whether or not there is cause to doubt it."""

from collections.abc import Iterator
from typing import NamedTuple

from lingbot_map.calibration.comparison import Track
from lingbot_map.calibration.fit import Fit
from lingbot_map.calibration.trial import Trial
from lingbot_map.records.sensing import Capture, ImuSamples
from lingbot_map.sensors.adapter import Adapter
from lingbot_map.sensors.feed import Messages
from lingbot_map.settings import Settings

FIT_EVERY = 150  # sweeps in motion


class Evidence(NamedTuple):
    fit: Fit
    track: Track
    imu: ImuSamples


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
            if self.trial.witness.moving >= self._fitted_at + FIT_EVERY:
                self._fit()
            if count >= most_sweeps or (self.best and self.best.fit.rotation_sigma_rad < sure_rad):
                break
        self.trial.flush()
        self._fit()

    def _fit(self) -> None:
        self._fitted_at, fit = self.trial.witness.moving, self.trial.fit()
        if fit and (self.best is None or fit.rotation_sigma_rad < self.best.fit.rotation_sigma_rad):
            self.best = Evidence(fit, self.trial.track(), self.trial.imu)
