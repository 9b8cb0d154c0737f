"""Weigh residuals robustly, and sum them into normal equations."""

from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from lingbot_map.arrays import Bools, Floats, Floats32
from lingbot_map.jit import lean_kernel, step
from lingbot_map.odometry.moving_sweep import MOTIONS
from lingbot_map.odometry.residuals import Residuals

GATE_SIGMAS = 3.0
MISMATCH = 0.3  # the error of a match made from a wrong pose, as a share of the pose's


class Tolerance(NamedTuple):
    """How far a true match may be off."""

    shift_m: float  # because the pose is not known yet
    turn_rad: float
    noise_scale: float  # the measured variance over the modelled


class Equations(NamedTuple):
    information: Floats  # J^T W J
    gradient: Floats  # J^T W r
    blur: tuple[float, float]  # the information on a shift and on a turn that noise in the normals would feign


class Tally(NamedTuple):
    """How well residuals fit."""

    matches: int
    inliers: int  # matches within the gate that a known pose would give
    cost: float  # Geman-McClure, from 0 to 1 a match
    distance_m: float  # summed over the inliers
    sigmas2: float  # their squares, in variances
    is_inlier: Bools


def values_after(residuals: Residuals, motion: Floats) -> Floats:
    """What the residuals become when the sweep is moved."""
    return residuals["value_m"] + residuals["row"] @ motion


def normal_equations(residuals: Residuals, values_m: Floats, tolerance: Tolerance) -> Equations:
    weighted = np.empty((len(residuals), MOTIONS + 1))
    blur = _weigh(residuals, values_m, *tolerance, weighted)
    sums = weighted.T @ weighted
    return Equations(sums[:MOTIONS, :MOTIONS], sums[MOTIONS, :MOTIONS], blur)


def tally(residuals: Residuals, values_m: Floats, tolerance: Tolerance) -> Tally:
    is_inlier = np.empty(len(residuals), np.bool_)
    return Tally(len(residuals), *_tally(residuals, values_m, *tolerance, is_inlier), is_inlier)


def distances(residuals: Residuals, values_m: Floats, samples: int) -> Floats32:
    """Of each sample from its plane or line, or NaN."""
    squares = np.bincount(residuals["sample"], values_m * values_m + 1e-20, samples).astype(np.float32)
    squares[squares == 0] = np.nan
    return np.sqrt(squares)


@step
def _agreement(residual: Any, value_m: float, shift_m: float, turn_rad: float, noise_scale: float) -> float:
    """From 1 for a perfect match towards 0: one less the Geman-McClure cost, and the root of its weight."""
    gate2 = GATE_SIGMAS**2 * (noise_scale * residual["variance"] + shift_m**2 + turn_rad**2 * residual["range2"])
    return gate2 / (gate2 + value_m**2)


@lean_kernel
def _weigh(
    residuals: Residuals, values_m: Floats, shift_m: float, turn_rad: float, noise_scale: float, weighted: Floats
) -> tuple[float, float]:
    shift_blur = turn_blur = 0.0
    for i in range(len(residuals)):
        residual = residuals[i]
        root = _agreement(residual, values_m[i], shift_m, turn_rad, noise_scale)
        root /= sqrt(noise_scale * residual["variance"] + MISMATCH**2 * (shift_m**2 + turn_rad**2 * residual["range2"]))
        for k in range(MOTIONS):
            weighted[i, k] = root * residual["row"][k]
        weighted[i, MOTIONS] = root * values_m[i]
        shift_blur += root**2 * residual["tilt2"]
        turn_blur += root**2 * residual["tilt2"] * residual["range2"]
    return shift_blur, turn_blur


@lean_kernel
def _tally(
    residuals: Residuals, values_m: Floats, shift_m: float, turn_rad: float, noise_scale: float, is_inlier: Bools
) -> tuple[int, float, float, float]:
    inliers, cost, distance_m, total2 = 0, 0.0, 0.0, 0.0
    for i in range(len(residuals)):
        sigmas2 = values_m[i] ** 2 / (noise_scale * residuals[i]["variance"])
        is_inlier[i] = inlier = max(sigmas2, values_m[i] ** 2 / residuals[i]["own_variance"]) < GATE_SIGMAS**2
        inliers += inlier
        cost += 1 - _agreement(residuals[i], values_m[i], shift_m, turn_rad, noise_scale)
        distance_m += inlier * abs(values_m[i])
        total2 += inlier * sigmas2
    return inliers, cost, distance_m, total2
