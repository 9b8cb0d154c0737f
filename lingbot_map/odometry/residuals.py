"""Point-to-plane and point-to-line residuals, linearised in a sweep's motion coordinates."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats, Ints32
from lingbot_map.geometry.scatter import scatter
from lingbot_map.geometry.vectors import Vector, cross, matrix, position, set_vector, transposed, unit, vector
from lingbot_map.jit import lean_kernel, step
from lingbot_map.odometry.local_map import LocalMap, Placed, in_odom
from lingbot_map.odometry.moving_sweep import (
    ACCELERATION,
    MOTIONS,
    SHIFT,
    SHIFT_RATE,
    TURN,
    TURN_ACCELERATION,
    TURN_RATE,
)
from lingbot_map.odometry.surfaces import LEAST_INCIDENCE, LINE, PLANE, is_back_of
from lingbot_map.odometry.tree.storage import NONE

LEAST_CROSSING = 0.5  # sine of the angle between a line and the rings
LEAST_ERROR_M = 0.002
BEAM_ERROR_RAD = 5e-5
ROUGHNESS_M = 0.03  # of a surface, between the places that one sample and the next see
FEWEST_RETURNS = 4  # that show a sample's spread

RESIDUAL = np.dtype(
    [
        ("row", "f8", MOTIONS),  # of the Jacobian. It begins with the normal
        ("value_m", "f8"),
        ("variance", "f8"),
        ("own_variance", "f8"),  # as far as the sample alone shows it. A smeared map cannot raise this one
        ("tilt2", "f8"),
        ("range2", "f8"),
        ("sample", "i8"),  # counted through all the layers
    ]
)
Residuals = NDArray[Any]  # of RESIDUAL


class Search(NamedTuple):
    radius_m: float
    radius_per_m: float  # of range, on top
    plenty: int = 2**31  # samples in known voxels, beyond which those at the map's fringe are not worth a search


def residuals_of(layers: list[Placed], maps: list[LocalMap], search: Search) -> Residuals:
    """Match each layer of a sweep with its map. A plane gives one residual and a line two."""
    residuals, count, first = np.empty(2 * sum(len(placed.points) for placed in layers), RESIDUAL), 0, 0
    for placed, local_map in zip(layers, maps, strict=False):
        count += _linearise(
            local_map.surfaces.shapes, local_map.match(placed, *search), placed, first, residuals[count:]
        )
        first += len(placed.points)
    return residuals[:count]


@lean_kernel
def _linearise(shapes: NDArray[Any], ids: Ints32, placed: Placed, first: int, residuals: Residuals) -> int:
    R_lidar_odom, count = transposed(matrix(placed.T_odom_lidar)), 0
    for i in range(len(ids)):
        if ids[i] == NONE:
            continue
        shape, point, time_s = shapes[ids[i]], in_odom(placed, i), 1.0 * placed.times_s[i]
        arm = point - position(placed.T_odom_lidar) - vector(placed.velocity) * time_s
        axis, apart = vector(shape["axis"]), point - vector(shape["centre"])
        if is_back_of(shape, arm):
            continue
        if shape["kind"] == PLANE and (axis @ arm) ** 2 > LEAST_INCIDENCE**2 * (arm @ arm):
            normal, normals, aside2 = axis, 1, apart @ apart - (axis @ apart) ** 2
        elif shape["kind"] == LINE and abs(R_lidar_odom.z @ axis) > LEAST_CROSSING:
            normal, normals, aside2 = unit(cross(axis, arm)), 2, (axis @ apart) ** 2
        else:
            continue
        for _ in range(normals):
            residual, own_normal = residuals[count], R_lidar_odom @ normal
            spread2 = own_normal @ (scatter(placed.scatter[i]) @ own_normal)
            residual["value_m"], residual["range2"], residual["sample"] = normal @ apart, arm @ arm, first + i
            residual["variance"] = _variance(shape, 1.0 * placed.counts[i], spread2, aside2, arm @ arm)
            residual["own_variance"] = spread2 + ROUGHNESS_M**2 if placed.counts[i] >= FEWEST_RETURNS else np.inf
            residual["tilt2"] = shape["tilt2"]
            _set_row(residual["row"], normal, cross(arm, normal), time_s)
            normal, count = cross(axis, normal), count + 1
    return count


@step
def _variance(shape: Any, returns: float, spread2: float, aside2: float, range2: float) -> float:
    """Of a residual: range noise as the shape shows it, the shape's own error, and the beam's."""
    # A sample whose returns spread along the normal lies on some other surface, or round a corner.
    disagreement2 = max(spread2 - 2 * shape["thickness2"], 0.0)
    noise2 = shape["thickness2"] * (1 + 1 / returns)  # of the first part, no number of returns averages any away
    return noise2 + shape["tilt2"] * aside2 + disagreement2 + LEAST_ERROR_M**2 + BEAM_ERROR_RAD**2 * range2


@step
def _set_row(row: Floats, shift: Vector, turn: Vector, time_s: float) -> None:
    set_vector(row[SHIFT], shift)
    set_vector(row[TURN], turn)
    set_vector(row[SHIFT_RATE], shift * time_s)
    set_vector(row[TURN_RATE], turn * time_s)
    set_vector(row[ACCELERATION], shift * (time_s * time_s / 2))
    set_vector(row[TURN_ACCELERATION], turn * (time_s * time_s / 2))
