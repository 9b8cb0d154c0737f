"""The moments of the returns in each voxel, and the planes fitted to them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Ints32
from lingbot_map.geometry.vectors import (
    Symmetric,
    Vector,
    blend,
    eigenvalues,
    eigenvector,
    minus,
    outer,
    plus,
    symmetric,
    vector,
)
from lingbot_map.jit import step
from lingbot_map.odometry.tree.search import nearest
from lingbot_map.odometry.tree.storage import Tree

Moments = tuple[float, Vector, Symmetric]  # count, mean and covariance of some returns

VOXEL = np.dtype([("count", "f8"), ("mean", "f8", 3), ("covariance", "f8", 6)])
PLANE = np.dtype(
    [
        ("centre", "f8", 3),
        ("normal", "f4", 3),
        ("thickness2", "f4"),  # variance of the returns along the normal; 0 where there is no plane
        ("tilt2", "f4"),  # variance of the normal, in rad²
        ("doubt", "f4"),  # factor on a residual's variance, for a surface that may be curved
        ("refit_count", "f4"),  # it is fitted again once its voxel holds this many returns,
        ("refit_sweep", "i4"),  # or at this sweep
        ("padding", "f4", 2),  # to one cache line
    ]
)

RANGE_NOISE_M = 0.015  # assumed until a plane has enough returns to show its own
NEIGHBOURHOODS = (6, 20)  # voxels tried in turn; the wider one reaches from one ring of a sweep to the next
ENOUGH_RETURNS = 10  # for a voxel to have a plane of its own
INDEPENDENT_RETURNS = 20  # more on one patch share their errors, and make it no surer
LEAST_WIDTH = 0.2  # standard deviation across a plane, in voxels
MOST_THICKNESS2 = 0.1  # variance along the normal, as a share of that across the plane
FLAT_THICKNESS2 = 0.02  # and the share above which it is doubted
REFIT_GROWTH = 1.5
REFIT_SWEEPS, RETRY_SWEEPS = 30, 5  # with a plane and without


class Surfaces(NamedTuple):
    """Rows are the tree's ids."""

    voxels: NDArray[Any]  # of VOXEL
    planes: NDArray[Any]  # of PLANE
    neighbours: Ints32  # (2, the widest neighbourhood) scratch


@step
def moments_of(voxel: Any) -> Moments:
    return voxel["count"], vector(voxel["mean"]), symmetric(voxel["covariance"])


@step
def merged(a: Moments, b: Moments) -> Moments:
    share, apart = b[0] / (a[0] + b[0]), minus(b[1], a[1])
    covariance = blend(blend(a[2], 1 - share, b[2], share), 1.0, outer(apart), share * (1 - share))
    return a[0] + b[0], plus(a[1], apart, share), covariance


@step
def refit(tree: Tree, surfaces: Surfaces, own: int, sweep: int) -> None:
    """Fit a voxel's plane to its own returns, or else to those of as few neighbours as span one."""
    voxel, plane = surfaces.voxels[own], surfaces.planes[own]
    plane["thickness2"] = 0.0
    if voxel["count"] >= ENOUGH_RETURNS:
        _fit(plane, moments_of(voxel), tree.voxel_m)
    if plane["thickness2"] == 0:
        for size in NEIGHBOURHOODS:
            if not _fit(plane, _neighbourhood(tree, surfaces, vector(voxel["mean"]), size), tree.voxel_m):
                break
    plane["refit_count"] = voxel["count"] * REFIT_GROWTH
    plane["refit_sweep"] = sweep + (REFIT_SWEEPS if plane["thickness2"] else RETRY_SWEEPS)


@step
def _neighbourhood(tree: Tree, surfaces: Surfaces, centre: Vector, size: int) -> Moments:
    ids, total = surfaces.neighbours[0, :size], (1e-9, centre, outer((0.0, 0.0, 0.0)))
    for i in range(nearest(tree, centre, 6 * tree.voxel_m, ids, surfaces.neighbours[1])):
        count, mean, covariance = moments_of(surfaces.voxels[ids[i]])
        total = merged(total, (min(count, INDEPENDENT_RETURNS), mean, covariance))
    return total


@step
def _fit(plane: Any, moments: Moments, voxel_m: float) -> bool:
    """Set the plane if the returns lie on one. Returns whether they form a mere line, which more voxels may widen."""
    count, mean, covariance = moments
    thickness2, width2, length2 = eigenvalues(covariance)
    if width2 < (LEAST_WIDTH * voxel_m) ** 2 or count < 5:
        return width2 < 0.2 * length2
    if thickness2 < MOST_THICKNESS2 * width2:
        plane["centre"][0], plane["centre"][1], plane["centre"][2] = mean
        plane["normal"][0], plane["normal"][1], plane["normal"][2] = eigenvector(covariance, thickness2)
        plane["thickness2"] = max(thickness2, 1e-8) + 3 * RANGE_NOISE_M**2 / count
        plane["tilt2"] = plane["thickness2"] / (min(count, INDEPENDENT_RETURNS) * width2)
        plane["doubt"] = 1 + (thickness2 / (FLAT_THICKNESS2 * width2)) ** 2
    return False
