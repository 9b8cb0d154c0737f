"""From a fit to a correction. Only what is clearly wrong is changed."""

from dataclasses import replace

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.calibration.fit import POSITION, ROTATION, Evidence, Fit
from lingbot_map.geometry import quaternion
from lingbot_map.geometry.se3 import inverse, pose
from lingbot_map.records.calibration import Correction
from lingbot_map.records.sensing import Rig
from lingbot_map.sensors.mounts import USUAL_BASE_FRAME

LEAST_RAD, LEAST_M, LEAST_S = np.radians(2.0), 0.4, 0.004  # odometry copes with less, and a fit may be off by half
SKEW_RAD, SKEW_S = np.radians(10.0), 0.015  # times the share of the motion that a fit misses: errors that stay
USABLE_RAD = np.radians(5.0)
SUBJECT = 20  # characters of a note
OVERTURNED_RAD = np.radians(120.0)
OVERTURNED = f"it has {USUAL_BASE_FRAME} overturned. Check its transform, and that it reads +9.8 m/s² upwards at rest"


def with_clock(correction: Correction, fit: Fit, guessed_ns: int, step_ns: int) -> Correction:
    """A cloud whose times are guessed, over `guessed_ns`, may have its stamp at the other end of its sweep."""
    least_ns = max(LEAST_S, SKEW_S * fit.missed_share, fit.clear_sigmas * fit.offset_sigma_s) * 1e9
    offset_ns = fit.offset_ns
    change_ns = offset_ns - correction.imu_offset_ns
    if guessed_ns and max(least_ns, guessed_ns / 2) < abs(change_ns) < 2 * guessed_ns:
        move_ns = guessed_ns if change_ns < 0 else -guessed_ns
        note = f"The IMU shows the clouds to be stamped at the {'start' if move_ns > 0 else 'end'} of their sweeps."
        correction = _noted(correction, note, sweep_offset_ns=correction.sweep_offset_ns + move_ns)
        offset_ns += move_ns
    if abs(offset_ns - correction.imu_offset_ns) < least_ns:
        return correction
    note = (
        f"The IMU's clock is not the LiDAR's, so mapping adds {offset_ns * 1e-9:+.3f} s to its stamps. "
        "Stamp both by one clock, or set adapter.imu_time_offset_s."
    )
    if step_ns:
        note = (
            f"The IMU's clock or the LiDAR's was set by {abs(step_ns) * 1e-9:.1f} s during the drive, and mapping "
            f"adds {offset_ns * 1e-9:+.3f} s to the IMU's stamps from there on. Let the clocks settle before you start."
        )
    return _noted(correction, note, imu_offset_ns=offset_ns)


def with_snapshots(correction: Correction) -> Correction:
    note = "The clouds have no point times, and the motion shows each to be a snapshot, so they are not deskewed."
    return _noted(correction, note, is_snapshot=True)


def with_gyro_unit(correction: Correction, fit: Fit) -> Correction:
    if fit.gyro_unit == correction.gyro_unit:
        return correction
    note = "The gyro gives degrees per second, which mapping converts. Have its driver give rad/s."
    return _noted(correction, note, gyro_unit=fit.gyro_unit)


def with_new_mount(correction: Correction, fit: Fit) -> Correction:
    if fit.rotation_sigma_rad > USABLE_RAD:
        return correction
    note = f"No transform links the IMU to the LiDAR, so mapping takes one from the motion. {_cure(fit.T_imu_lidar)}"
    return _noted(correction, note, T_imu_lidar=fit.T_imu_lidar)


def with_right_mount(correction: Correction, evidence: Evidence, rig: Rig, moves_lidar: bool | None) -> Correction:
    """`moves_lidar` says which sensor a wrong rotation is laid to. If it is None, the robot's motion decides."""
    fit, given = evidence.fit, inverse(rig.T_base_imu) @ rig.T_base_lidar
    R_base_lidar, R_imu_lidar, xyz_m = rig.T_base_lidar[:3, :3], given[:3, :3], given[:3, 3]
    turn = quaternion.rotvec(fit.T_imu_lidar[:3, :3] @ R_imu_lidar.T)
    faults = []
    least_rad = max(LEAST_RAD, SKEW_RAD * fit.missed_share)
    if _is_clear(turn, fit, ROTATION, least_rad) and fit.rotation_sigma_rad < 4 * USABLE_RAD:
        R_imu_lidar = fit.T_imu_lidar[:3, :3]
        by_imu = rig.T_base_imu[:3, :3] @ R_imu_lidar
        if moves_lidar is None:
            moves_lidar = _oddness_rad(by_imu, evidence) < _oddness_rad(R_base_lidar, evidence) / 2
        R_base_lidar = by_imu if moves_lidar else R_base_lidar
        xyz_m = R_imu_lidar @ R_base_lidar.T @ (rig.T_base_lidar - rig.T_base_imu)[:3, 3]  # both stay in their places
        faults.append(f"{np.degrees(np.linalg.norm(turn)):.0f}°")
    if _is_clear(shift := fit.T_imu_lidar[:3, 3] - xyz_m, fit, POSITION, LEAST_M):
        xyz_m = fit.T_imu_lidar[:3, 3]
        faults.append(f"{np.linalg.norm(shift):.1f} m")
    if rig.base_frame == USUAL_BASE_FRAME and _tilt_rad(R_base_lidar, evidence) > OVERTURNED_RAD:
        return without_imu(correction, OVERTURNED)
    if not faults:
        return correction
    T_imu_lidar, sensor = pose(R_imu_lidar, xyz_m), "LiDAR" if moves_lidar else "IMU"
    note = f"The {sensor}'s mount is off by {' and '.join(faults)}, which mapping corrects. {_cure(T_imu_lidar)}"
    return _noted(correction, note, T_imu_lidar=T_imu_lidar, R_base_lidar=R_base_lidar)


def without_imu(correction: Correction, reason: str) -> Correction:
    return _noted(correction, f"The IMU is left out, because {reason}.", imu_is_unfit=True)


def _is_clear(difference: Floats, fit: Fit, part: slice, least: float) -> bool:
    """Whether it is large along some axis of the covariance on which it is also beyond doubt."""
    variances, axes = np.linalg.eigh(fit.covariance[part, part])
    along = np.abs(difference @ axes)
    return bool(np.linalg.norm(along[along > fit.clear_sigmas * np.sqrt(variances)]) > least)


def _tilt_rad(R_base_lidar: Floats, evidence: Evidence) -> float:
    """Of the base, over the track."""
    up_lidar = np.mean(-evidence.fit.gravity @ evidence.track.T_odom_lidar[:, :3, :3], axis=0)
    return _angle_rad(R_base_lidar[2], up_lidar)


def _oddness_rad(R_base_lidar: Floats, evidence: Evidence) -> float:
    """0 for a base that is upright and drives forwards. Its course counts as far as it keeps to one."""
    T = evidence.track.T_odom_lidar
    steps_lidar = np.einsum("nji,nj->ni", T[1:, :3, :3], np.diff(T[:, :3, 3], axis=0))
    way_lidar = steps_lidar.sum(axis=0)
    steadiness = float(np.linalg.norm(way_lidar) / (np.linalg.norm(steps_lidar, axis=1).sum() + 1.0))
    return _tilt_rad(R_base_lidar, evidence) + steadiness * _angle_rad(R_base_lidar[0], way_lidar)


def _angle_rad(a: Floats, b: Floats) -> float:
    return float(np.arctan2(np.linalg.norm(np.cross(a, b)), a @ b))


def _cure(T_imu_lidar: Floats) -> str:
    quat, xyz = (
        ", ".join(f"{each:.3f}" for each in values)
        for values in (quaternion.quat_xyzw(T_imu_lidar), T_imu_lidar[:3, 3])
    )
    return (
        f"In the IMU's frame the LiDAR is at [{xyz}] m, turned by [{quat}]. "
        "`lingbot-map calibrate` gives a transform to paste."
    )


def _noted(correction: Correction, note: str, **changes: object) -> Correction:
    """A note replaces an earlier one that begins alike, as it does each time that a clock has drifted on."""
    others = (each for each in correction.notes if each[:SUBJECT] != note[:SUBJECT])
    return replace(correction, notes=(*others, note), **changes)  # type: ignore[arg-type]
