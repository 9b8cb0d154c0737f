"""Point-to-plane residuals, weighed and summed into normal equations over a sweep's motion coordinates."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats, Ints32
from lingbot_map.geometry.vectors import Vector, cross, dot, minus, plus, rotated_back, row, symmetric, times, vector
from lingbot_map.jit import kernel, step
from lingbot_map.odometry.local_map import Placed
from lingbot_map.odometry.moving_sweep import MOTIONS
from lingbot_map.odometry.tree.storage import NONE

LEAST_INCIDENCE = 0.03  # sine. Range noise spreads one ring into a false plane, which the beam always grazes
SHARED_THICKNESS2 = 0.25  # of a plane's variance, the share that no number of returns averages away
LEAST_ERROR_M = 0.002
BEAM_ERROR_RAD = 5e-5
GATE_SIGMAS = 3.0

TALLY = np.dtype(
    [
        ("matches", "f8"),
        ("inliers", "f8"),  # matches within the gate that a known pose would give
        ("cost", "f8"),  # robust, from 0 to 1 a match
        ("first_cost", "f8"),  # of the same matches, where the sweep was first placed
        ("distance_m", "f8"),  # summed over the inliers
        ("sigmas2", "f8"),  # their squared residuals, in variances
        ("blur", "f8", 2),  # the information on a shift and on a turn that noise in the normals would feign
        ("facing", "f8", (2, 3, 3)),  # summed outer products of the normals: of outliers, and of inliers
    ]
)


class Tolerance(NamedTuple):
    """How far a true match may be off."""

    shift_m: float  # because the pose is not known yet
    turn_rad: float
    noise_scale: float  # the measured variance over the modelled


class Equations(NamedTuple):
    information: Floats  # J^T W J
    gradient: Floats  # J^T W r
    tally: Any  # a TALLY


def normal_equations(
    planes: NDArray[Any], ids: Ints32, placed: Placed, first: Placed, tolerance: Tolerance
) -> Equations:
    sums, tally = np.zeros((MOTIONS + 1, MOTIONS + 1)), np.zeros(1, TALLY)
    _sum_residuals(planes, ids, placed, first, tolerance, sums, tally)
    return Equations(sums[:MOTIONS, :MOTIONS], sums[MOTIONS, :MOTIONS], tally[0])


@kernel
def _sum_residuals(
    planes: NDArray[Any],
    ids: Ints32,
    placed: Placed,
    first: Placed,
    tolerance: Tolerance,
    sums: Floats,
    tallies: NDArray[Any],
) -> None:
    tally = tallies[0]
    for i in range(len(ids)):
        if ids[i] == NONE:
            continue
        plane, time_s = planes[ids[i]], 1.0 * placed.times_s[i]
        normal, arm = vector(plane["normal"]), plus(row(placed.offsets, i), vector(placed.velocity), -time_s)
        range2 = dot(arm, arm)
        if dot(normal, arm) ** 2 < LEAST_INCIDENCE**2 * range2:
            continue
        apart = _from_centre(plane, placed, i)
        residual, first_residual = dot(normal, apart), dot(normal, _from_centre(plane, first, i))
        variance = tolerance.noise_scale * _variance(plane, placed, i, dot(apart, apart) - residual**2, range2)
        gate2 = GATE_SIGMAS**2 * (variance + tolerance.shift_m**2 + tolerance.turn_rad**2 * range2)
        agreement = gate2 / (gate2 + residual**2)
        weight = agreement**2 / (variance * plane["doubt"])  # of the Geman-McClure cost, 1 - agreement
        _add_row(sums, weight, normal, cross(arm, normal), time_s, residual)

        inlier = residual**2 < GATE_SIGMAS**2 * variance
        tally["matches"] += 1
        tally["inliers"] += inlier
        tally["cost"] += 1 - agreement
        tally["first_cost"] += first_residual**2 / (gate2 + first_residual**2)
        tally["distance_m"] += inlier * abs(residual)
        tally["sigmas2"] += inlier * residual**2 / variance
        tally["blur"][0] += weight * plane["tilt2"]
        tally["blur"][1] += weight * plane["tilt2"] * range2
        for a in range(3):
            for b in range(3):
                tally["facing"][int(inlier), a, b] += normal[a] * normal[b]


@step
def _from_centre(plane: Any, placed: Placed, i: int) -> Vector:
    return minus(plus(vector(placed.origin), row(placed.offsets, i), 1.0), vector(plane["centre"]))


@step
def _variance(plane: Any, placed: Placed, i: int, aside2: float, range2: float) -> float:
    """Of a residual: range noise as the plane shows it, the plane's own error, and the beam's."""
    normal = rotated_back(placed.R_odom_lidar, vector(plane["normal"]))
    # A sample whose returns spread along the normal lies on some other surface, or round a corner.
    disagreement2 = max(dot(normal, times(symmetric(placed.scatter[i]), normal)) - 2 * plane["thickness2"], 0.0)
    noise2 = plane["thickness2"] * (SHARED_THICKNESS2 + 1 / placed.counts[i])
    return noise2 + plane["tilt2"] * aside2 + disagreement2 + LEAST_ERROR_M**2 + BEAM_ERROR_RAD**2 * range2


@step
def _add_row(sums: Floats, weight: float, shift: Vector, turn: Vector, time_s: float, residual: float) -> None:
    """Add the outer product of a row of the Jacobian, with its residual at the end."""
    rates = (
        time_s * shift[0],
        time_s * shift[1],
        time_s * shift[2],
        time_s * turn[0],
        time_s * turn[1],
        time_s * turn[2],
    )
    terms = shift + turn + rates + (time_s / 2 * rates[0], time_s / 2 * rates[1], time_s / 2 * rates[2], residual)
    for a in range(MOTIONS + 1):
        for b in range(MOTIONS + 1):
            sums[a, b] += weight * terms[a] * terms[b]
