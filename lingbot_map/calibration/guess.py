"""The clock offset, the gyro's unit and the rotation, roughly and with no first guess."""

from math import log, pi
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.calibration.comparison import Comparison

REACH_S, STEP_S = 0.5, 0.01  # of the search for the offset
GYRO_UNITS = (1.0, pi / 180)
TURN_RAD_S, BEND_M_S2 = 0.005, 0.1  # how well the two sensors agree, for weighing one against the other
BIAS_RAD_S = 0.05


class Guess(NamedTuple):
    offset_s: float
    gyro_unit: float
    R_imu_lidar: Floats
    gravity: Floats  # in the odom frame
    gyro_bias_rad_s: Floats


def guesses(comparison: Comparison) -> list[Guess]:
    """A robot that weaves evenly fits at several offsets, so there is one guess for each of the best few."""
    seen, offsets_s = comparison.seen(), np.arange(-REACH_S, REACH_S + STEP_S / 2, STEP_S)
    rates = comparison.mean_rates(offsets_s)
    gyro_unit = _gyro_unit(seen.turns_rad_s, rates[len(rates) // 2])
    changes, seen_changes = (rates - rates.mean(axis=1, keepdims=True)) * gyro_unit, _centred(seen.turns_rad_s)
    agreement = np.linalg.svd(changes.transpose(0, 2, 1) @ seen_changes, compute_uv=False).sum(axis=1)
    misses = np.sum(changes**2, axis=(1, 2)) + np.sum(seen_changes**2) - 2 * agreement  # after the best rotation
    is_dip = (misses <= np.r_[np.inf, misses[:-1]]) & (misses < np.r_[misses[1:], np.inf])
    dips = sorted(np.flatnonzero(is_dip & (misses <= 4 * misses.min())), key=misses.__getitem__)[:3]
    return [_guess(comparison, float(offsets_s[dip]), gyro_unit) for dip in dips]


def _gyro_unit(turns_rad_s: Floats, rates: Floats) -> float:
    """A bias makes the rates too large for rad/s, and noise their changes. Only degrees do both."""
    pairs = (turns_rad_s, rates), (_centred(turns_rad_s), _centred(rates))
    ratio = max(float((np.linalg.norm(seen) + 1e-9) / (np.linalg.norm(felt) + 1e-9)) for seen, felt in pairs)
    return min(GYRO_UNITS, key=lambda unit: abs(log(ratio / unit)))


def _guess(comparison: Comparison, offset_s: float, gyro_unit: float) -> Guess:
    """A robot on a floor turns about one axis. Only its changes of speed and course fix the angle about that."""
    seen, felt = comparison.seen(), comparison.felt(offset_s, gain=gyro_unit)
    R_odom_lidar, is_fixed = comparison.R_odom_lidar, comparison.is_fixed[:, None]
    turning = _centred(felt.turns_rad_s).T @ _centred(seen.turns_rad_s) / TURN_RAD_S**2
    turning += np.outer(felt.turns_rad_s.mean(axis=0), seen.turns_rad_s.mean(axis=0)) / BIAS_RAD_S**2
    gravity = np.zeros(3)
    for _ in range(4):
        forces = seen.bends_m_s2 - gravity @ R_odom_lidar
        R = _nearest_rotation(turning + (_centred(felt.bends_m_s2) * is_fixed).T @ _centred(forces) / BEND_M_S2**2)
        gravity = np.einsum("nij,nj->i", R_odom_lidar, seen.bends_m_s2 - felt.bends_m_s2 @ R) / len(comparison)
    return Guess(offset_s, gyro_unit, R, gravity, (felt.turns_rad_s - seen.turns_rad_s @ R.T).mean(axis=0))


def _centred(vectors: Floats) -> Floats:
    return vectors - vectors.mean(axis=0)


def _nearest_rotation(M: Floats) -> Floats:
    U, _, Vt = np.linalg.svd(M)
    return U * [1, 1, np.linalg.det(U @ Vt)] @ Vt
