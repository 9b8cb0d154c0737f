"""The adapter, with an IMU that is checked when there is cause to doubt it."""

from collections import deque
from math import hypot
from typing import TYPE_CHECKING

from lingbot_map.calibration.watch import TURNING_RAD_S
from lingbot_map.records.calibration import Correction
from lingbot_map.records.sensing import Capture
from lingbot_map.sensors.adapter import Adapter
from lingbot_map.sensors.messages import Message
from lingbot_map.sensors.mounts import Mounts
from lingbot_map.settings import Settings

if TYPE_CHECKING:  # these are imported at the first doubt, as they bring all of odometry with them
    from lingbot_map.calibration.fit import Evidence
    from lingbot_map.calibration.trial import Trial

RECENT = 30  # sweeps from before a doubt that its trial begins with
YOUNG_SWEEPS, YOUNG_TURNS = 600, 100  # a map with fewer sweeps, or fewer in turns, has not tested the clock yet
RETRY_SWEEPS = 600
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
        self._open_doubts: list[str] = []  # that the last trial left
        self._turns = 0  # sweeps
        self._is_young = True  # of the map, when the trial began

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
            self._conclude(self._trial, self._trial.evidence())
        return captures

    def warnings(self) -> list[str]:
        late = ["This map was made before the correction above, and may be spoilt."] * self.needs_restart
        return super().warnings() + self._open_doubts + late

    def doubt(self) -> None:
        """Begin a trial, unless one is under way."""
        if self._trial or not self._recent or not self._settings.adapter.calibrate:
            return
        from lingbot_map.calibration.trial import Trial

        doubts_times = self._recent[-1].sweep.times_guessed
        self._trial, self._has_tried = Trial(self, self._settings.preprocess, doubts_times), True
        self._is_young = self.clouds.count < YOUNG_SWEEPS or self._turns < YOUNG_TURNS
        for capture in self._recent:
            self._trial.add(capture)

    def _observe(self, capture: Capture) -> None:
        self._recent.append(capture)
        if self._turns < YOUNG_TURNS and len(capture.imu.stamps_ns):
            self._turns += hypot(*capture.imu.gyro_rad_s[-1].tolist()) > TURNING_RAD_S
        if self._trial:
            self._trial.add(capture)
            if self._trial.has_news():
                self._look_at(self._trial)
        elif self._is_due(capture):
            self.doubt()

    def _is_due(self, capture: Capture) -> bool:
        """Whether there is cause for a trial that shows without odometry."""
        if not self._has_tried:
            return self.is_suspect or capture.sweep.times_guessed
        return self.clouds.count % RETRY_SWEEPS == 0 and self.is_suspect and not self.correction.imu_is_unfit

    def _look_at(self, trial: "Trial") -> None:
        evidence = trial.evidence()
        may_show_mount = self.lacks_extrinsic and evidence is not None and not evidence.fit.is_unfit
        if trial.is_conclusive(evidence) or (trial.is_overdue and not may_show_mount):
            self._conclude(trial, evidence)

    def _conclude(self, trial: "Trial", evidence: "Evidence | None") -> None:
        before, after = self.correction, trial.correction(evidence)
        self._trial, self._open_doubts = None, trial.open_doubts(evidence)
        if after is not before:
            self.correct(after)
            self._recent.clear()
            holds_from_start = self._is_young and not self.leads.step_ns
            self.wants_restart = _is_other_sensor(after, before) or holds_from_start
            self.needs_restart = _is_other_sensor(after, before) or (holds_from_start and _has_spoilt(after, before))


def _is_other_sensor(after: Correction, before: Correction) -> bool:
    """A clock may drift, but a mount, a unit or a kind of cloud was wrong from the start."""
    kinds = [(each.gyro_unit, each.is_snapshot) for each in (after, before)]
    return after.T_imu_lidar is not before.T_imu_lidar or kinds[0] != kinds[1]


def _has_spoilt(after: Correction, before: Correction) -> bool:
    shift_ns = abs(after.imu_offset_ns - before.imu_offset_ns) + abs(after.sweep_offset_ns - before.sweep_offset_ns)
    return shift_ns > HARMLESS_NS or after.imu_is_unfit != before.imu_is_unfit
