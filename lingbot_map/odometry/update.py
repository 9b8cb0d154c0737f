"""The iterated Kalman update: register a sweep against the local map."""

from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.odometry.degeneracy import without_weak_directions
from lingbot_map.odometry.local_map import LocalMap, Placed
from lingbot_map.odometry.moving_sweep import ACCELERATION, MOTIONS, SHIFT, SHIFT_RATE, TURN, TURN_RATE, MovingSweep
from lingbot_map.odometry.residuals import Tolerance, normal_equations
from lingbot_map.odometry.state import Belief, boxplus

MOST_ITERATIONS = 20
TYPICAL_RANGE_M = 10.0  # to compare turns with shifts
CONVERGED_M = 0.003
SURE_M = 0.02  # gates this tight need no more narrowing
REMATCH_M = 0.1
SEARCH_M = 0.6  # radius for a pose that is known; its uncertainty comes on top, up to:
WIDEST = Tolerance(shift_m=1.0, turn_rad=0.2, noise_scale=1.0)
NARROWING = 3.0  # of the gates in an iteration, at the most

# Errors in the map warp it in ways that look like motion during a sweep, and do not average out over its points.
WARP = np.repeat([0.0, 0.0, 0.01, 0.001, 2.0], 3)  # standard deviations of the motion coordinates
YOUNG_MAP_SWEEPS = 5  # at this age the warp is double


class Fit(NamedTuple):
    belief: Belief
    placed: Placed
    error: Floats  # what the update added to the prediction
    tally: Any  # the residuals' TALLY
    iterations: int
    degeneracy: float


def register(predicted: Belief, sweep: MovingSweep, local_map: LocalMap, noise_scale: float) -> Fit:
    """Gauss-Newton on the residuals and the prior together, solved in the sweep's motion coordinates."""
    J = sweep.jacobian(predicted.state)
    cross_covariance = predicted.covariance @ J.T
    prior = J @ cross_covariance
    loosened = prior + _warp_covariance(sweep.readings.duration_s, local_map.sweeps)
    tolerance = _tolerance_of(prior, noise_scale)
    placed = first = sweep.place(predicted.state)
    motion, moved_m, iterations = np.zeros(MOTIONS), np.inf, 0
    while iterations < MOST_ITERATIONS:
        iterations += 1
        if moved_m > REMATCH_M:
            ids, moved_m = local_map.match(placed, SEARCH_M + 2 * tolerance.shift_m, 2 * tolerance.turn_rad), 0.0
        equations = normal_equations(local_map.surfaces.planes, ids, placed, first, tolerance)
        (information, gradient, tally), degeneracy = without_weak_directions(equations)
        inverse = np.linalg.inv(_IDENTITY + information @ loosened)
        pull = inverse @ (information @ motion - gradient)
        error, stride = cross_covariance @ pull, prior @ pull - motion
        state = boxplus(predicted.state, error)
        placed, motion = sweep.place(state), motion + stride

        stride_m, stride_rad = sqrt(stride[SHIFT] @ stride[SHIFT]), sqrt(stride[TURN] @ stride[TURN])
        moved_m += _reach_m(stride_m, stride_rad)
        if _reach_m(stride_m, stride_rad) < CONVERGED_M and _reach_m(*tolerance[:2]) < SURE_M:
            break
        shift_m, turn_rad = (
            max(stride_m, tolerance.shift_m / NARROWING),
            max(stride_rad, tolerance.turn_rad / NARROWING),
        )
        tolerance = Tolerance(min(shift_m, WIDEST.shift_m), min(turn_rad, WIDEST.turn_rad), noise_scale)
    gained = cross_covariance @ (inverse @ information) @ cross_covariance.T
    covariance = predicted.covariance - (gained + gained.T) / 2
    belief = Belief(predicted.stamp_ns, state, covariance, sweep.readings.rates(state)[-1])
    return Fit(belief, placed, error, tally, iterations, degeneracy)


_IDENTITY = np.eye(MOTIONS)


def _reach_m(shift_m: float, turn_rad: float) -> float:
    return shift_m + TYPICAL_RANGE_M * turn_rad


def _tolerance_of(prior: Floats, noise_scale: float) -> Tolerance:
    variances = prior.diagonal().tolist()
    shift_m, turn_rad = sqrt(max(0.0, *variances[SHIFT])), sqrt(max(0.0, *variances[TURN]))
    return Tolerance(min(shift_m, WIDEST.shift_m), min(turn_rad, WIDEST.turn_rad), noise_scale)


def _warp_covariance(duration_s: float, map_sweeps: int) -> Floats:
    """A warp leaves the sweep in place on average: it pivots about the middle, not about the stamp."""
    root = np.diag(WARP * (1 + YOUNG_MAP_SWEEPS / max(map_sweeps, 1)))
    root[SHIFT] += root[SHIFT_RATE] * (duration_s / 2) + root[ACCELERATION] * (duration_s**2 / 12)
    root[TURN] += root[TURN_RATE] * (duration_s / 2)
    root[SHIFT_RATE] += root[ACCELERATION] * (duration_s / 2)
    return root @ root.T
