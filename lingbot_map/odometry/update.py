"""The iterated Kalman update: register a sweep against the local map."""

from functools import lru_cache
from math import hypot, inf, sqrt
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgesv

from lingbot_map.arrays import Floats
from lingbot_map.odometry.degeneracy import CLIMB, guarded
from lingbot_map.odometry.equations import Tally, Tolerance, normal_equations, tally, values_after
from lingbot_map.odometry.local_map import LocalMap
from lingbot_map.odometry.moving_sweep import MOTIONS, SHIFT, TURN, MovingSweep
from lingbot_map.odometry.residuals import Residuals, Search, residuals_of
from lingbot_map.odometry.state import SIZE, Belief, boxplus

MOST_ITERATIONS = 20
TYPICAL_RANGE_M = 10.0  # to compare turns with shifts
CONVERGED_M = 0.003
SURE_M = 0.02  # gates this tight need no more narrowing
REMATCH_M = 0.1
SEARCH_M = 0.6  # radius for a pose that is known; its uncertainty comes on top, up to:
WIDEST_M, WIDEST_RAD = 1.0, 0.2
PLENTY = 500  # samples in known voxels, for a pose that is known
NARROWING = 3.0  # of the gates in an iteration, at the most

# Errors in the map warp it in ways that look like motion during a sweep, and do not average out over its points.
WARP = np.repeat([0.0, 0.0, 0.01, 0.001, 2.0, 0.03], 3)  # standard deviations of the motion coordinates
YOUNG_MAP_SWEEPS = 5  # at this age the warp is double

_IDENTITY = np.eye(MOTIONS)


class Fit(NamedTuple):
    belief: Belief
    error: Floats  # what the update added to the prediction
    residuals: Residuals
    values_m: Floats  # of the residuals, at the end
    tally: Tally
    first_cost: float  # of the same matches, at the prediction
    support: float  # the share of the samples that are inliers
    iterations: int
    degeneracy: float


def register(predicted: Belief, sweep: MovingSweep, maps: list[LocalMap], noise_scale: float) -> Fit:
    """Gauss-Newton on the residuals and the prior together, solved in the sweep's motion coordinates.

    Matches and their Jacobians are kept from one iteration to the next until the sweep has moved by REMATCH_M.
    """
    J = sweep.jacobian(predicted.state)
    cross_covariance = predicted.covariance @ J.T
    prior = J @ cross_covariance
    youth = 1 + YOUNG_MAP_SWEEPS / max(maps[0].sweeps, 1)
    loosened = prior + youth**2 * _warp_covariance(round(sweep.readings.duration_s, 3))
    variances = prior.diagonal().tolist()
    tolerance = _tolerance(sqrt(max(0.0, *variances[SHIFT])), sqrt(max(0.0, *variances[TURN])), noise_scale)
    state, error, motion, moved_m = predicted.state, np.zeros(SIZE), np.zeros(MOTIONS), inf
    for iteration in range(MOST_ITERATIONS):
        if moved_m > REMATCH_M:
            state = boxplus(predicted.state, error) if iteration else state
            search = Search(SEARCH_M + 2 * tolerance.shift_m, 2 * tolerance.turn_rad)
            if _reach_m(tolerance.shift_m, tolerance.turn_rad) < REMATCH_M:
                search = search._replace(plenty=PLENTY)
            residuals, matched_at, moved_m = residuals_of(sweep.place(state).layers, maps, search), motion, 0.0
            values_m = residuals["value_m"].copy()
        climb_m_s = predicted.state.velocity[2] + motion[CLIMB]
        equations, degeneracy = guarded(normal_equations(residuals, values_m, tolerance), climb_m_s)
        inverse = dgesv(_IDENTITY + equations.information @ loosened, _IDENTITY)[2]
        pull = inverse @ (equations.information @ motion - equations.gradient)
        error, before, motion = cross_covariance @ pull, motion, prior @ pull
        values_m = values_after(residuals, motion - matched_at)

        stride = (motion - before).tolist()
        stride_m, stride_rad = hypot(*stride[SHIFT]), hypot(*stride[TURN])
        moved_m += _reach_m(stride_m, stride_rad)
        if _reach_m(stride_m, stride_rad) < CONVERGED_M and _reach_m(tolerance.shift_m, tolerance.turn_rad) < SURE_M:
            break
        shift_m, turn_rad = tolerance.shift_m / NARROWING, tolerance.turn_rad / NARROWING
        tolerance = _tolerance(max(stride_m, shift_m), max(stride_rad, turn_rad), noise_scale)
    gained = cross_covariance @ (inverse @ equations.information) @ cross_covariance.T
    state = boxplus(predicted.state, error)
    covariance = predicted.covariance - gained
    covariance = (covariance + covariance.T) * 0.5  # no update would damp what rounding leaves, and in an hour it tells
    final = tally(residuals, values_m, tolerance)
    return Fit(
        Belief(predicted.stamp_ns, state, covariance, sweep.readings.last_rate(state)),
        error,
        residuals,
        values_m,
        final,
        tally(residuals, values_after(residuals, -matched_at), tolerance).cost,
        final.inliers / max(len(sweep.prepared.samples.points) + 2 * len(sweep.prepared.edges.points), 1),
        iteration + 1,
        degeneracy,
    )


def _reach_m(shift_m: float, turn_rad: float) -> float:
    return shift_m + TYPICAL_RANGE_M * turn_rad


def _tolerance(shift_m: float, turn_rad: float, noise_scale: float) -> Tolerance:
    return Tolerance(min(shift_m, WIDEST_M), min(turn_rad, WIDEST_RAD), noise_scale)


@lru_cache
def _warp_covariance(duration_s: float) -> Floats:
    """A warp leaves the sweep in place on average: it pivots about the middle, not about the stamp."""
    root = np.diag(WARP)
    pose, rates, accelerations = root.reshape(3, 6, MOTIONS)
    pose += rates * (duration_s / 2) + accelerations * (duration_s**2 / 12)
    rates += accelerations * (duration_s / 2)
    return root @ root.T
