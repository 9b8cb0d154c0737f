"""The moments of the returns in each voxel, and the planes and lines fitted to them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Ints32
from lingbot_map.geometry.scatter import Scatter, eigenvalues, eigenvector, outer, scatter, set_scatter
from lingbot_map.geometry.vectors import ZERO, Vector, set_vector, vector
from lingbot_map.jit import step
from lingbot_map.odometry.tree.search import nearest
from lingbot_map.odometry.tree.storage import Tree

SHAPELESS, PLANE, LINE = range(3)

# Each fills one cache line.
VOXEL = np.dtype([("mean", "f8", 3), ("scatter", "f4", 6), ("count", "f8"), ("refit_count", "f8")])
SHAPE = np.dtype(
    [
        ("centre", "f8", 3),
        ("axis", "f4", 3),  # a plane's normal, on the side that was seen, or a line's direction
        ("kind", "i4"),
        ("thickness2", "f4"),  # variance of the returns off the shape
        ("tilt2", "f4"),  # variance of the axis, in rad²
        ("refit_sweep", "i4"),  # it is fitted again at this sweep, or once its voxel holds refit_count returns
        ("padding", "f4", 3),
    ]
)

RANGE_NOISE_M = 0.015  # assumed until a shape has enough returns to show its own
NEIGHBOURHOODS = (6, 20)  # voxels tried in turn; the wider one reaches from one ring of a sweep to the next
ENOUGH_RETURNS = 8  # for a voxel to have a plane of its own
INDEPENDENT_RETURNS = 20  # more on one patch share their errors, and make it no surer
LEAST_WIDTH = 0.2  # standard deviation across a plane, or along a line, in voxels
THIN = 0.1  # variance off a line, or off a voxel's own plane, as a share of that along it. Bushes are thicker planes
SHARP_M = 0.05  # a thinner plane has a front and a back
LEAST_INCIDENCE = 0.03  # sine. Range noise spreads one ring into a false plane, which the beam always grazes
LEAST_RISE = 0.7  # sine of a line's slope. A flatter line may be just one ring, which moves with the LiDAR
REFIT_GROWTH = 2.5
REFIT_SWEEPS, RETRY_SWEEPS = 50, 10  # with a shape and without


class Surfaces(NamedTuple):
    """Rows are the tree's ids."""

    voxels: NDArray[Any]  # of VOXEL
    shapes: NDArray[Any]  # of SHAPE
    neighbours: Ints32  # (2, the widest neighbourhood) scratch
    lines_only: bool


class Moments(NamedTuple):
    """Of some returns."""

    weight: float
    mean: Vector
    scatter: Scatter


@step
def is_back_of(shape: Any, beam: Vector) -> bool:
    """Whether a beam meets a sharp plane from behind, and so has hit the other face of a thin wall."""
    along = vector(shape["axis"]) @ beam
    is_sharp = shape["kind"] == PLANE and shape["thickness2"] < SHARP_M**2
    return is_sharp and along > 0 and along**2 > LEAST_INCIDENCE**2 * (beam @ beam)


@step
def absorb(surfaces: Surfaces, own: int, returns: Moments, beam: Vector, fresh: bool) -> None:
    """Add returns to a voxel, or begin it with them. It keeps only the face of a wall that was seen last."""
    voxel, shape = surfaces.voxels[own], surfaces.shapes[own]
    if fresh or is_back_of(shape, beam):
        fresh, shape["kind"] = True, SHAPELESS
    total = returns if fresh else _merged(_moments_of(voxel, np.inf), returns)
    if fresh or total.weight >= voxel["refit_count"]:
        shape["refit_sweep"], voxel["refit_count"] = 0, max(total.weight * REFIT_GROWTH, ENOUGH_RETURNS)
    voxel["count"] = total.weight
    set_vector(voxel["mean"], total.mean)
    set_scatter(voxel["scatter"], total.scatter)


@step
def refit(tree: Tree, surfaces: Surfaces, own: int, sweep: int, lidar: Vector) -> None:
    """Fit a voxel's shape to its own returns, or else to those of as few neighbours as span one."""
    shape, returns = surfaces.shapes[own], _moments_of(surfaces.voxels[own], np.inf)
    front = vector(shape["axis"]) if shape["kind"] == PLANE else lidar - returns.mean
    shape["kind"] = SHAPELESS
    if returns.weight >= ENOUGH_RETURNS and not surfaces.lines_only:
        _fit(shape, returns, tree.voxel_m, True, False)
    if shape["kind"] == SHAPELESS:
        for size in NEIGHBOURHOODS:
            around = _neighbourhood(tree, surfaces, returns.mean, size)
            may_widen = _fit(shape, around, tree.voxel_m, not surfaces.lines_only, True)
            if surfaces.lines_only or not may_widen:
                break
    if vector(shape["axis"]) @ front < 0:
        set_vector(shape["axis"], vector(shape["axis"]) * -1.0)
    shape["refit_sweep"] = sweep + (RETRY_SWEEPS if shape["kind"] == SHAPELESS else REFIT_SWEEPS)


@step
def _moments_of(voxel: Any, most: float) -> Moments:
    return Moments(min(voxel["count"], most), vector(voxel["mean"]), scatter(voxel["scatter"]))


@step
def _merged(a: Moments, b: Moments) -> Moments:
    share, apart = b.weight / (a.weight + b.weight), b.mean - a.mean
    both = (a.scatter + outer(apart) * share) * (1 - share) + b.scatter * share
    return Moments(a.weight + b.weight, a.mean + apart * share, both)


@step
def _neighbourhood(tree: Tree, surfaces: Surfaces, centre: Vector, size: int) -> Moments:
    ids, total = surfaces.neighbours[0, :size], Moments(1e-9, centre, outer(ZERO))
    for i in range(nearest(tree, centre, 6 * tree.voxel_m, ids, surfaces.neighbours[1])):
        total = _merged(total, _moments_of(surfaces.voxels[ids[i]], 1.0 * INDEPENDENT_RETURNS))
    return total


@step
def _fit(shape: Any, returns: Moments, voxel_m: float, planes: bool, is_wide: bool) -> bool:
    """Set the shape if the returns have one. Returns whether they form a flat streak, which more voxels may widen."""
    thickness2, width2, length2 = eigenvalues(returns.scatter)
    least2, enough = (LEAST_WIDTH * voxel_m) ** 2, returns.weight >= 5
    if planes and enough and width2 >= least2:
        if is_wide or thickness2 < THIN * width2:
            _set(shape, PLANE, returns, eigenvector(returns.scatter, thickness2), thickness2, width2)
        return False
    if is_wide and enough and length2 > 4 * least2 and width2 < THIN * length2:
        direction = eigenvector(returns.scatter, length2)
        if abs(direction.z) > LEAST_RISE:
            _set(shape, LINE, returns, direction, width2, length2)
            return False
    return width2 < 0.2 * length2


@step
def _set(shape: Any, kind: int, returns: Moments, axis: Vector, off2: float, along2: float) -> None:
    shape["kind"] = kind
    set_vector(shape["centre"], returns.mean)
    set_vector(shape["axis"], axis)
    shape["thickness2"] = max(off2, 1e-8) + 3 * RANGE_NOISE_M**2 / returns.weight
    shape["tilt2"] = shape["thickness2"] / (min(returns.weight, INDEPENDENT_RETURNS) * along2)
