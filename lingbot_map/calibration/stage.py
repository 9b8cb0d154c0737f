"""The adapter, with an IMU that is checked when there is cause to doubt it."""

from collections import deque
from typing import TYPE_CHECKING

from lingbot_map.records.calibration import Correction
from lingbot_map.records.sensing import Capture
from lingbot_map.sensors.adapter import Adapter
from lingbot_map.sensors.messages import Message
from lingbot_map.sensors.mounts import Mounts
from lingbot_map.settings import Settings

if TYPE_CHECKING:  # these are imported at the first doubt, as they bring all of odometry with them
    from lingbot_map.calibration.fit import Fit
    from lingbot_map.calibration.trial import Trial

RECENT = 30  # sweeps from before a doubt that its trial begins with
YOUNG_SWEEPS = 600
HARMLESS_NS = 30_000_000


class CalibratingAdapter(Adapter):
    """A correction takes effect at once. If it is worth mapping the drive again with, `wants_restart` is set too."""

    def __init__(
        self,
        settings: Settings,
        expects_imu: bool = True,
        mounts: Mounts | None = None,
        correction: Correction | None = None,
    ) -> None:
        super().__init__(settings.adapter, expects_imu, mounts, correction)
        self.wants_restart = False
        self.needs_restart = False  # even live, where the drive so far cannot be mapped again
        self._settings = settings
        self._recent: deque[Capture] = deque(maxlen=RECENT)
        self._trial: Trial | None = None
        self._has_tried = bool(correction and correction.notes)
        self._is_young = True  # whether the trial began soon after the map

    def add(self, msgtype: str, message: Message | None) -> list[Capture]:
        captures = super().add(msgtype, message)
        for capture in captures:
            self._observe(capture)
        return captures

    def flush(self) -> list[Capture]:
        captures = super().flush()
        for capture in captures:
            self._observe(capture)
        if self._trial:
            self._trial.flush()
            self._conclude(self._trial, self._trial.fit())
        return captures

    def warnings(self) -> list[str]:
        late = ["This map was made before the correction above, and may be spoilt."] * self.needs_restart
        return [*self.correction.notes, *late, *super().warnings()[len(self.correction.notes) :]]

    def doubt(self) -> None:
        """Begin a trial, unless one is under way."""
        if self._trial or not self._recent or not self._settings.adapter.calibrate:
            return
        from lingbot_map.calibration.trial import Trial

        doubts_times = self._recent[-1].sweep.times_guessed
        self._trial, self._has_tried = Trial(self, self._settings.preprocess, doubts_times), True
        self._is_young = self.clouds.count < YOUNG_SWEEPS
        for capture in self._recent:
            self._trial.add(capture)

    def _observe(self, capture: Capture) -> None:
        self._recent.append(capture)
        if self._trial is None:
            if ((self.is_suspect or capture.sweep.times_guessed) and not self._has_tried) or (
                self.is_suspect and self.clouds.count % YOUNG_SWEEPS == 0 and not self.correction.imu_is_unfit
            ):
                self.doubt()
            return
        self._trial.add(capture)
        if self._trial.has_news():
            fit = self._trial.fit()
            can_wait = not self._trial.is_overdue or (self.lacks_extrinsic and fit and not fit.is_unfit)
            if self._trial.is_conclusive(fit) or not can_wait:
                self._conclude(self._trial, fit)

    def _conclude(self, trial: "Trial", fit: "Fit | None") -> None:
        before, after = self.correction, trial.correction(fit)
        self._trial = None
        if after is not before:
            self.correct(after)
            self._recent.clear()
            self.wants_restart = self._is_young or _is_other_sensor(after, before)
            self.needs_restart = _is_other_sensor(after, before) or (self._is_young and _has_spoilt(after, before))


def _is_other_sensor(after: Correction, before: Correction) -> bool:
    """A clock may drift, but a mount, a unit or a kind of cloud was wrong from the start."""
    kinds = [(each.gyro_unit, each.is_snapshot) for each in (after, before)]
    return after.T_imu_lidar is not before.T_imu_lidar or kinds[0] != kinds[1]


def _has_spoilt(after: Correction, before: Correction) -> bool:
    shift_ns = abs(after.imu_offset_ns - before.imu_offset_ns) + abs(after.sweep_offset_ns - before.sweep_offset_ns)
    return shift_ns > HARMLESS_NS or after.imu_is_unfit != before.imu_is_unfit
