"""A spinning LiDAR's sweep as an image, and its ground and clusters, after LeGO-LOAM (Shan and Englot, 2018)."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lingbot_map.arrays import Bools, Floats, Floats32, Ints
from lingbot_map.records.sensing import Sweep

MOST_COLUMNS = 2048
STEEPEST_GROUND = np.sin(np.radians(10.0))
LEAST_INCIDENCE = np.sin(np.radians(10.0))  # a flatter step between neighbours parts two objects
LARGE_CLUSTER, TALL_CLUSTER = 30, 3  # returns, or rings; what has fewer of both is clutter


class RangeImage(NamedTuple):
    """Rings from the lowest up, by azimuth."""

    returns: Ints  # (rings, columns) indices into the sweep; -1 where there is none
    points: Floats32  # (3, rings, columns) NaN where there is none
    ranges_m: Floats32


def range_image(sweep: Sweep) -> RangeImage:
    x, y, z = sweep.points.T
    counts = np.bincount(sweep.rings)
    rises = np.bincount(sweep.rings, z / np.sqrt(x * x + y * y + z * z)) / np.maximum(counts, 1)
    rows = np.where(counts, rises, np.inf).argsort().argsort()[sweep.rings]
    width = min(int(counts.max()), MOST_COLUMNS)
    returns = np.full((np.count_nonzero(counts), width), -1)
    returns[rows, ((np.arctan2(y, x) / (2 * np.pi) + 0.5) * width).astype(int) % width] = np.arange(len(x))
    points = np.concatenate([sweep.points, np.full((1, 3), np.nan, np.float32)]).T.take(returns, axis=1)
    return RangeImage(returns, points, lengths(points))


def ground_of(image: RangeImage, up: Floats) -> Bools:
    """Returns below the LiDAR that are nearly level with the one on the next ring."""
    heights_m = np.tensordot(up.astype(np.float32), image.points, 1)
    is_level = np.abs(np.diff(heights_m, axis=0)) < STEEPEST_GROUND * lengths(np.diff(image.points, axis=1))
    return (np.pad(is_level, ((0, 1), (0, 0))) | np.pad(is_level, ((1, 0), (0, 0)))) & (heights_m < 0)


def objects_of(image: RangeImage, ground: Bools) -> Bools:
    """Returns off the ground that belong to a cluster which is large or tall."""
    standing, (rings, columns) = (image.returns >= 0) & ~ground, ground.shape
    grid = np.zeros((2 * rings - 1, 2 * columns - 1), np.bool_)  # returns at even places, and their links between
    grid[::2, ::2] = standing
    for axis, links in enumerate((grid[1::2, ::2], grid[::2, 1::2])):
        steps_m = lengths(np.diff(np.where(standing, image.points, np.nan), axis=axis + 1))
        links[:] = np.diff(image.ranges_m, axis=axis) ** 2 < (1 - LEAST_INCIDENCE**2) * steps_m**2
    labels, count = ndimage.label(grid)
    labels = labels[::2, ::2]
    sizes = np.array([np.bincount(ring, minlength=count + 1) for ring in labels])
    is_object = (sizes.sum(axis=0) >= LARGE_CLUSTER) | (np.count_nonzero(sizes, axis=0) >= TALL_CLUSTER)
    return is_object[labels] & standing


def lengths(vectors: Floats32) -> Floats32:
    return np.sqrt(np.einsum("i...,i...->...", vectors, vectors))
