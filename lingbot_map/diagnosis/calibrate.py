"""The LiDAR-IMU extrinsic and the clock offset, as exactly as a recording shows them."""

from dataclasses import dataclass, replace

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.calibration.fit import POSITION, ROTATION, Evidence, Fit, best_fit
from lingbot_map.calibration.judgement import OVERTURNED, with_gyro_unit
from lingbot_map.calibration.witness import Witness
from lingbot_map.diagnosis.survey import Survey
from lingbot_map.errors import InputError
from lingbot_map.geometry import quaternion, so3
from lingbot_map.geometry.se3 import pose
from lingbot_map.records.calibration import Correction
from lingbot_map.sensors.adapter import Adapter
from lingbot_map.sensors.feed import Messages
from lingbot_map.settings import Settings

SURE_RAD, MOST_SWEEPS = np.radians(0.25), 3000
FEWEST_MOVING = 15  # sweeps
# Standard deviations beyond which a value is said to be weak, and beyond which it stays as given.
WEAK_RAD, HIDDEN_RAD = np.radians([1.0, 10.0])
WEAK_M, HIDDEN_M = 0.03, 0.1
WEAK_S, HIDDEN_S = 0.003, 0.03
BETTER_DRIVE = "Record half a minute with curves to both sides and changes of speed, among walls."


@dataclass(frozen=True)
class Calibration:
    T_imu_lidar: Floats
    offset_s: float
    fit: Fit
    unobservable: list[str]  # a sentence for each thing that the motion hides
    notes: list[str]
    adapter: Adapter  # which knows the frames
    T_base_lidar: Floats | None  # if it was the LiDAR that was not mounted as given


def calibrate(messages: Messages, settings: Settings) -> Calibration:
    """Reads the messages twice. Raises InputError if they show nothing."""
    survey = Survey(settings, has_imu=True)
    for _ in survey.read(messages, SURE_RAD, MOST_SWEEPS):
        pass
    adapter, first = survey.adapter, _usable(survey)
    judged = survey.trial.correction(first)
    if judged.imu_is_unfit:
        raise InputError(f"The IMU cannot be calibrated, because {OVERTURNED}. {BETTER_DRIVE}")
    given, xyz_given = adapter.extrinsic(), first.fit.xyz_given_m
    fit = _sharpened(first, messages, settings, judged.is_snapshot)
    R_given = (fit.T_imu_lidar if given is None else given)[:3, :3]
    turn = _shown(
        quaternion.rotvec(fit.T_imu_lidar[:3, :3] @ R_given.T), fit.covariance[ROTATION, ROTATION], HIDDEN_RAD
    )
    shift = _shown(fit.T_imu_lidar[:3, 3] - xyz_given, fit.covariance[POSITION, POSITION], HIDDEN_M)
    T_imu_lidar = pose(so3.exp(turn) @ R_given, xyz_given + shift)

    given_s, found_s = settings.adapter.imu_time_offset_s, (fit.offset_ns + judged.sweep_offset_ns) * 1e-9
    offset_s = given_s if fit.offset_sigma_s > HIDDEN_S and abs(found_s - given_s) < 1 else found_s
    notes = adapter.imu.notes() + list(with_gyro_unit(Correction(), fit).notes)

    rig, T_base_lidar = adapter.true_rig(), None
    if judged.R_base_lidar is not None and not np.allclose(judged.R_base_lidar, rig.T_base_lidar[:3, :3]):
        T_base_lidar = pose(rig.T_base_imu[:3, :3] @ T_imu_lidar[:3, :3], rig.T_base_lidar[:3, 3])
    return Calibration(T_imu_lidar, offset_s, fit, _unobservable(fit, given is not None), notes, adapter, T_base_lidar)


def _unobservable(fit: Fit, is_given: bool) -> list[str]:
    kept = "as given" if is_given else "at 0"
    unobservable = [
        f"The rotation about the IMU's {axis} is uncertain by {np.degrees(sigma):.1f}°. Turn and change speed more."
        for axis, sigma in _weak_axes(fit.covariance[ROTATION, ROTATION], WEAK_RAD)
    ]
    unobservable += [
        f"The position along the IMU's {axis} "
        + (f"does not show, and is left {kept}" if sigma > HIDDEN_M else f"is uncertain by {sigma:.2f} m")
        + ". Measure it with a tape."
        for axis, sigma in _weak_axes(fit.covariance[POSITION, POSITION], WEAK_M)
    ]
    if fit.offset_sigma_s > WEAK_S:
        unobservable.append(f"The time offset is uncertain by {fit.offset_sigma_s * 1e3:.0f} ms. Weave more sharply.")
    return unobservable


def _usable(survey: Survey) -> Evidence:
    imu = survey.adapter.imu
    if imu.accel_unit is None:
        raise InputError(" ".join(imu.notes()) or "None of the IMU's messages holds a reading. Check its driver.")
    if survey.trial.witness.moving < FEWEST_MOVING:
        raise InputError(f"The robot hardly moves, so neither the mount nor the clock is observable. {BETTER_DRIVE}")
    if survey.best is None:
        raise InputError(f"The IMU and the LiDAR have under three seconds of motion in common. {BETTER_DRIVE}")
    if flaw := survey.trial.flaw(survey.best):
        raise InputError(f"The IMU cannot be calibrated, because {flaw}.")
    if not survey.trial.is_explained_by(survey.best.fit) or not survey.best.fit.shows_turns:
        raise InputError(f"Nothing is observable: the robot's turns are lost in the sensors' noise. {BETTER_DRIVE}")
    return survey.best


def _sharpened(first: Evidence, messages: Messages, settings: Settings, is_snapshot: bool) -> Fit:
    """The LiDAR by itself misses how the robot shakes during a sweep. Now the IMU can show that."""
    fit, (start_ns, end_ns) = first.fit, first.track.stamps_ns[[0, -1]]
    correction = Correction(fit.T_imu_lidar, imu_offset_ns=fit.offset_ns, gyro_unit=fit.gyro_unit)
    adapter = Adapter(settings.adapter, correction=replace(correction, is_snapshot=is_snapshot))
    witness = Witness(settings.preprocess, is_aided=True)
    for capture in adapter.captures(messages):
        if capture.sweep.stamp_ns > end_ns:
            break
        if capture.sweep.stamp_ns >= start_ns:
            witness.add(capture)
    witness.flush()
    second = best_fit(witness.track(), first.imu, [-fit.offset_ns], fit.xyz_given_m)
    return second if second and second.rotation_sigma_rad < 2 * fit.rotation_sigma_rad else fit


def _shown(change: Floats, covariance: Floats, hidden: float) -> Floats:
    """The change, without its parts along the directions that are more uncertain than this."""
    variances, axes = np.linalg.eigh(covariance)
    return axes @ ((change @ axes) * (variances < hidden**2))


def _weak_axes(covariance: Floats, weak: float) -> list[tuple[str, float]]:
    """Each direction that is more uncertain than this, with its standard deviation."""
    variances, axes = np.linalg.eigh(covariance)
    sigmas = np.sqrt(variances).tolist()
    return [(_name_of(axis), sigma) for axis, sigma in zip(axes.T, sigmas, strict=True) if sigma > weak]


def _name_of(axis: Floats) -> str:
    if np.abs(axis).max() > 0.95:
        return f"{'xyz'[np.abs(axis).argmax()]} axis"
    return "direction ({:.2f}, {:.2f}, {:.2f})".format(*axis)
