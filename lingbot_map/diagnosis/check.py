"""What is in a bag, and what is wrong with it."""

from dataclasses import dataclass

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.calibration.judgement import SKEW_S
from lingbot_map.calibration.witness import MOST_SWEEPS
from lingbot_map.diagnosis import stillness
from lingbot_map.diagnosis.finding import Finding
from lingbot_map.diagnosis.laser import laser_findings
from lingbot_map.diagnosis.streams import Stream, stream_faults, streams_of
from lingbot_map.diagnosis.survey import Survey
from lingbot_map.diagnosis.wheels import wheel_findings
from lingbot_map.errors import InputError
from lingbot_map.records.calibration import Correction
from lingbot_map.sensors.bag import Bag
from lingbot_map.sensors.feed import feed_of
from lingbot_map.sensors.laser_bag import scan_topic
from lingbot_map.sensors.mounts import Mounts
from lingbot_map.sensors.pulse import SLOWEST_IMU_HZ, SLOWEST_LIDAR_HZ
from lingbot_map.sensors.tilt import FLOOR_OVERHEAD
from lingbot_map.settings import Settings

SURE_RAD, CHECKED_SWEEPS = np.radians(0.7), MOST_SWEEPS - 1
COVER_M, COVERED_SHARE, SPARSE = 0.8, 0.03, 7  # a covered LiDAR has few of its usual returns from farther away
ROUGH_S = 0.003  # an offset by the LiDAR alone is no better; `calibrate` sharpens it


@dataclass(frozen=True)
class Diagnosis:
    topics: list[Stream]
    frames: list[str]  # the static tree, a line for each frame, indented under its parent
    findings: list[Finding]


def check(bag: Bag, settings: Settings) -> Diagnosis:
    streams, mounts, findings = streams_of(bag.arrivals_ns()), Mounts(settings.adapter), []
    for _, _, tf in bag.read(bag.static):
        if tf is not None:
            mounts.add(tf)
    try:
        if scans := scan_topic(bag, settings.adapter):
            findings += stream_faults("laser", streams[scans], 0.0) + laser_findings(bag, scans, settings)
        else:
            findings += stream_faults("LiDAR", streams[bag.points], SLOWEST_LIDAR_HZ)
            findings += stream_faults("IMU", streams[bag.imu], SLOWEST_IMU_HZ) if bag.imu else []
            findings += _by_motion(bag, settings)
    except InputError as error:
        findings.append(Finding("bag", str(error), is_fault=True, is_fatal=True))
    findings += [Finding("bag", text, is_fault=True) for text in bag.warnings]
    return Diagnosis(list(streams.values()), mounts.tree.outline(), findings)


def _by_motion(bag: Bag, settings: Settings) -> list[Finding]:
    survey, sweeps, rolled = Survey(settings, bag.has_imu), stillness.RestingSweeps(), dict[int, Floats]()
    T_rolled_base, far_returns = np.eye(4), []
    for capture in survey.read(feed_of(bag, settings.adapter), SURE_RAD, CHECKED_SWEEPS):
        sweeps.waiting.append(capture.sweep)
        sweeps.look(list(survey.trial.witness.estimates))
        far_returns.append(int(np.sum(np.abs(capture.sweep.points[::SPARSE]).max(axis=1) > COVER_M)))
        if capture.wheel_step is not None:
            T_rolled_base = rolled[capture.sweep.stamp_ns] = T_rolled_base @ capture.wheel_step
    adapter, estimates = survey.adapter, list(survey.trial.witness.estimates)
    if not estimates:
        raise InputError("No sweep shows enough of the surroundings to track by. Check that the LiDAR is uncovered.")
    sweeps.look(estimates)
    findings = [Finding("LiDAR", adapter.clouds.decoder.description), *_cover_findings(far_returns)]
    correction = survey.trial.correction(survey.best)
    if adapter.sees_floor_overhead and correction.R_base_lidar is None:
        findings.append(Finding("LiDAR", FLOOR_OVERHEAD, is_fault=True))
    findings += _imu_findings(survey, correction, bag.has_imu)
    findings += [Finding("messages", f"{text}: {count}.", True) for count, text in adapter.counts() if count]
    findings += [
        stillness.start_finding(estimates),
        stillness.thickness_finding(sweeps.resting),
        stillness.turn_finding(survey.best, adapter, correction.imu_is_unfit),
        *stillness.centre_findings(estimates),
    ]
    if rolled:
        unknown = np.full((4, 4), np.nan)
        seen = [
            each.T_odom_base if each.health.tracking and each.health.degeneracy < 0.5 else unknown for each in estimates
        ]
        findings += wheel_findings(np.array(seen), np.array([rolled.get(each.stamp_ns, unknown) for each in estimates]))
    return findings


def _cover_findings(far_returns: list[int]) -> list[Finding]:
    covered = np.flatnonzero(np.array(far_returns) < COVERED_SHARE * np.percentile(far_returns, 90))
    if not len(covered):
        return []
    text = f"Sweeps that see next to nothing: {len(covered)}, from number {covered[0] + 1}. Keep the LiDAR uncovered."
    return [Finding("LiDAR", text, is_fault=True)]


def _imu_findings(survey: Survey, correction: Correction, has_imu: bool) -> list[Finding]:
    if not has_imu:
        return [Finding("IMU", "There is none. The LiDAR alone will do on level ground, unless it is swung fast.")]
    adapter, fit = survey.adapter, survey.best.fit if survey.best else None
    faults = adapter.imu_notes(correction) + survey.trial.open_doubts(survey.best)
    has_other_clock = adapter.imu.order.newest_ns is None or len(adapter.possible_leads_ns()) > 1
    if (adapter.is_suspect or has_other_clock) and not correction.notes:
        faults += adapter.doubts()
    findings = [Finding("IMU", text, is_fault=True) for text in faults]
    if correction.imu_is_unfit:
        return findings
    if fit is None or not fit.shows_turns:
        return [*findings, Finding("IMU", "Its mount, clock and gyro are not tested: that takes a few curves.")]
    if not survey.trial.is_explained_by(fit):
        return [*findings, Finding("IMU", "It is not tested: the LiDAR alone is too unsure of the motion here.")]
    if not findings:
        findings.append(Finding("IMU", "It gives m/s² and rad/s, and no clear fault shows in its mount or its clock."))
    offset_s = round((fit.offset_ns + correction.sweep_offset_ns) * 1e-9, 3) + 0.0
    doubt_s = max(fit.offset_sigma_s, ROUGH_S, SKEW_S * fit.missed_share)
    text = f"The IMU's stamps need {offset_s:+.3f} s, give or take {doubt_s:.3f} s."
    if correction.imu_offset_ns != adapter.correction.imu_offset_ns and not has_other_clock:
        text += " Mapping adds that only once it disturbs the tracking, so set it to be sure."
    return [*findings, Finding("clock", text)]
