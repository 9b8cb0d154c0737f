"""Gathering evidence on the IMU and on guessed point times, until the motion has shown enough."""

from dataclasses import replace

import numpy as np

from lingbot_map.calibration import flaws, judgement
from lingbot_map.calibration.fit import Evidence, Fit, best_fit
from lingbot_map.calibration.witness import Witness
from lingbot_map.records.calibration import Correction
from lingbot_map.records.sensing import NO_IMU, Capture
from lingbot_map.sensors.adapter import Adapter
from lingbot_map.sensors.leads import LATENCY_NS
from lingbot_map.sensors.mounts import LEVEL_COSINE, USUAL_BASE_FRAME
from lingbot_map.settings import PreprocessSettings

LOOK_EVERY, PATIENCE = 25, 300  # sweeps in motion
SURE_RAD, SURE_S = np.radians(1.0), 0.003
TURNS, AS_SHARP = 20, 0.97  # sweeps in turns, and the ratio of their residuals, that tell a snapshot from a sweep
RELIABLE_SHARE = 0.95  # of its sweeps that a witness must have tracked, to be believed against the IMU
MOST_MISSED = 0.8  # of the motion that any other witness has seen
LOG_MARGIN_NS = 8_000_000_000


class Trial:
    """Reads the sweeps and the IMU of an adapter, without the corrections that it makes to the IMU."""

    def __init__(self, adapter: Adapter, settings: PreprocessSettings, doubts_times: bool) -> None:
        self._adapter, self.imu = adapter, NO_IMU
        self._as_timed, self._as_snapshots = Witness(settings), Witness(settings) if doubts_times else None
        self._witnesses = list(filter(None, (self._as_timed, self._as_snapshots)))
        self._looked_at = self._guessed_ns = 0  # the latter is how long a sweep takes, if its times are guessed
        self._step_ns = adapter.leads.step_ns

    def add(self, capture: Capture) -> None:
        if abs(self._adapter.leads.step_ns - self._step_ns) > LATENCY_NS:  # no one offset fits before and after
            self._step_ns, self.imu = self._adapter.leads.step_ns, NO_IMU
            for witness in self._witnesses:
                witness.forget_track(capture.sweep.stamp_ns)
        self._guessed_ns = -round(float(capture.sweep.times_s.min()) * 1e9) * capture.sweep.times_guessed
        self._as_timed.add(capture)
        if self._as_snapshots:
            self._as_snapshots.add(replace(capture, sweep=self._adapter.clouds.as_snapshot(capture.sweep)))
        self.imu = self.imu.continued_by(self._adapter.imu.raw_since(self.imu.newest_ns))
        if estimates := self._as_timed.estimates:
            span_ns = estimates[-1].stamp_ns - estimates[0].stamp_ns + LOG_MARGIN_NS
            self.imu = self.imu.since(self.imu.newest_ns - span_ns)

    def flush(self) -> None:
        for witness in self._witnesses:
            witness.flush()

    @property
    def witness(self) -> Witness:
        return self._as_snapshots if self._as_snapshots and self.shows_snapshots else self._as_timed

    @property
    def shows_snapshots(self) -> bool:
        """A tie says so too: odometry can undo times that a snapshot was given, but cannot make up for missing ones."""
        return (self._sharpness() or 0.0) > AS_SHARP

    @property
    def is_overdue(self) -> bool:
        return self._as_timed.moving >= PATIENCE

    def has_news(self) -> bool:
        """Whether the robot has moved enough since the last time that this was so, or the track is at its end."""
        if self._as_timed.moving < self._looked_at + (1 if self.witness.is_lost else LOOK_EVERY):
            return False
        self._looked_at = self._as_timed.moving
        return True

    def is_conclusive(self, evidence: Evidence | None) -> bool:
        if self._as_snapshots and self._sharpness() is None:
            return False
        if evidence is None:
            return not len(self.imu.stamps_ns)
        fit = evidence.fit
        return fit.shows_turns and fit.rotation_sigma_rad < SURE_RAD and fit.offset_sigma_s < SURE_S

    def evidence(self) -> Evidence | None:
        """None if the IMU covers too little of the track."""
        given, track = self._adapter.extrinsic(), self.witness.track()
        xyz_m = np.zeros(3) if given is None else given[:3, 3]
        fit = best_fit(track, self.imu, self._adapter.possible_leads_ns(), xyz_m)
        return Evidence(fit, track, self.imu) if fit else None

    def flaw(self, evidence: Evidence) -> str | None:
        """Why the IMU is of no use, and the cure, if that is so."""
        is_reliable = self._is_reliable()
        mirroring = flaws.mirroring(evidence, self._adapter.possible_leads_ns(), is_reliable)
        return mirroring or (flaws.misfit(evidence.fit) if is_reliable else None)

    def is_explained_by(self, fit: Fit) -> bool:
        """A witness that slides has motion of its own, which some wrong mount or clock always fits a little."""
        return not fit.is_unfit and (fit.missed_share < MOST_MISSED or self._is_reliable())

    def correction(self, evidence: Evidence | None) -> Correction:
        """The adapter's, with what this trial adds to it. The very same if that is nothing."""
        adapter, correction = self._adapter, self._adapter.correction
        if self.shows_snapshots:
            correction = judgement.with_snapshots(correction)
        if evidence and (flaw := self.flaw(evidence)):
            return judgement.without_imu(correction, flaw)
        if evidence and evidence.fit.shows_turns and self.is_explained_by(evidence.fit):
            correction = self._mended(correction, evidence)
            if evidence.fit.rotation_sigma_rad < judgement.USABLE_RAD:
                return correction
        if adapter.is_overturned and correction.T_imu_lidar is None and not correction.imu_is_unfit:
            return judgement.without_imu(correction, judgement.OVERTURNED)
        return correction

    def open_doubts(self, evidence: Evidence | None) -> list[str]:
        """A sentence if the base leans, and the motion has not shown whether it truly does."""
        rig = self._adapter.true_rig()
        if (evidence and evidence.fit.shows_turns) or rig.base_frame != USUAL_BASE_FRAME:
            return []
        force = rig.T_base_imu[:3, :3] @ self.imu.accel_m_s2.sum(axis=0)
        cosine = force[2] / np.linalg.norm(force) if force.any() else 1.0
        if cosine > LEVEL_COSINE or self._adapter.lacks_extrinsic or self._adapter.is_overturned:
            return []
        return [
            f"By the IMU, {USUAL_BASE_FRAME} leans by {np.degrees(np.arccos(cosine)):.0f}°. If it does not, the map is "
            "tilted: mend the IMU's transform, or drive a few curves, which show it."
        ]

    def _mended(self, correction: Correction, evidence: Evidence) -> Correction:
        adapter, fit, rig = self._adapter, evidence.fit, self._adapter.true_rig()
        correction = judgement.with_gyro_unit(correction, fit)
        guessed_ns = 0 if correction.is_snapshot else self._guessed_ns
        correction = judgement.with_clock(correction, fit, guessed_ns, adapter.leads.step_ns)
        if adapter.lacks_extrinsic:
            return judgement.with_new_mount(correction, fit)
        moves_lidar = {adapter.imu.frame: True, adapter.clouds.frame: False}.get(rig.base_frame)
        return judgement.with_right_mount(correction, evidence, rig, moves_lidar)

    def _is_reliable(self) -> bool:
        healths = [each.health for each in self.witness.estimates]
        return sum(each.tracking and each.degeneracy < 1 for each in healths) > RELIABLE_SHARE * len(healths)

    def _sharpness(self) -> float | None:
        """How much better the clouds fit together as snapshots, if the robot has turned enough to tell."""
        if self._as_snapshots is None or len(self._as_timed.blurs_m) < TURNS:
            return None
        if len(self._as_snapshots.blurs_m) < TURNS / 2:  # it is lost
            return 0.0
        return float(np.mean(self._as_timed.blurs_m) / (np.mean(self._as_snapshots.blurs_m) + 1e-9))
