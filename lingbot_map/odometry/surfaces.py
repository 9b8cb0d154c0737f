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
        ("axis", "f4", 3),  # a plane's normal, or a line's direction
        ("kind", "i4"),
        ("thickness2", "f4"),  # variance of the returns off the shape
        ("tilt2", "f4"),  # variance of the axis, in rad²
        ("doubt", "f4"),  # factor on a residual's variance, for a shape that may be curved
        ("refit_sweep", "i4"),  # it is fitted again at this sweep, or once its voxel holds refit_count returns
        ("padding", "f4", 2),
    ]
)

RANGE_NOISE_M = 0.015  # assumed until a shape has enough returns to show its own
NEIGHBOURHOODS = (6, 20)  # voxels tried in turn; the wider one reaches from one ring of a sweep to the next
ENOUGH_RETURNS = 10  # for a voxel to have a plane of its own
INDEPENDENT_RETURNS = 20  # more on one patch share their errors, and make it no surer
LEAST_WIDTH = 0.2  # standard deviation across a plane, or along a line, in voxels
MOST_THICKNESS2 = 0.1  # variance off a shape, as a share of that across or along it
FLAT_THICKNESS2 = 0.02  # and the share above which it is doubted
LEAST_RISE = 0.7  # sine of a line's slope. A flatter line may be just one ring, which moves with the LiDAR
REFIT_GROWTH = 2.0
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
def absorb(surfaces: Surfaces, own: int, returns: Moments, fresh: bool) -> None:
    """Add returns to a voxel, or begin it with them."""
    voxel = surfaces.voxels[own]
    total = returns if fresh else _merged(_moments_of(voxel, np.inf), returns)
    if fresh or total.weight >= voxel["refit_count"]:
        surfaces.shapes[own]["refit_sweep"], voxel["refit_count"] = 0, total.weight * REFIT_GROWTH
    voxel["count"] = total.weight
    set_vector(voxel["mean"], total.mean)
    set_scatter(voxel["scatter"], total.scatter)


@step
def refit(tree: Tree, surfaces: Surfaces, own: int, sweep: int) -> None:
    """Fit a voxel's shape to its own returns, or else to those of as few neighbours as span one."""
    shape, returns = surfaces.shapes[own], _moments_of(surfaces.voxels[own], np.inf)
    shape["kind"] = SHAPELESS
    if returns.weight >= ENOUGH_RETURNS and not surfaces.lines_only:
        _fit(shape, returns, tree.voxel_m, True, False)
    if shape["kind"] == SHAPELESS:
        for size in NEIGHBOURHOODS:
            around = _neighbourhood(tree, surfaces, returns.mean, size)
            may_widen = _fit(shape, around, tree.voxel_m, not surfaces.lines_only, True)
            if surfaces.lines_only or not may_widen:
                break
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
def _fit(shape: Any, returns: Moments, voxel_m: float, planes: bool, lines: bool) -> bool:
    """Set the shape if the returns have one. Returns whether they form a flat streak, which more voxels may widen."""
    thickness2, width2, length2 = eigenvalues(returns.scatter)
    least2, enough = (LEAST_WIDTH * voxel_m) ** 2, returns.weight >= 5
    if planes and enough and width2 >= least2:
        if thickness2 < MOST_THICKNESS2 * width2:
            _set(shape, PLANE, returns, eigenvector(returns.scatter, thickness2), thickness2, width2)
        return False
    if lines and enough and length2 > 4 * least2 and width2 < MOST_THICKNESS2 * length2:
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
    shape["doubt"] = 1 + (off2 / (FLAT_THICKNESS2 * along2)) ** 2
