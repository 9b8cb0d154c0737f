"""Pick a sweep's edges and flat returns by the curvature along each ring."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lingbot_map.arrays import Bools, Floats, Floats32, Ints
from lingbot_map.preprocess.range_image import ground_of, lengths, objects_of, range_image
from lingbot_map.records.sensing import Sweep

REACH = 5  # returns to each side that curvature takes in
GAP_COLUMNS = 10  # of no returns, beyond which two are no neighbours
JUMP_M = 0.3  # in range between neighbours: the farther one is partly hidden
GRAZING = 0.02  # change in range to both neighbours, as a share of it
SHARP_M = 0.08  # distance of a return from the chord between its neighbours, from which it is an edge
SECTORS, EDGES_PER_SECTOR = 6, 6  # of each ring


class Features(NamedTuple):
    """Indices into the sweep."""

    flat: Ints
    edges: Ints


def features_of(sweep: Sweep, up: Floats) -> Features:
    """The sweep must not be deskewed yet, so that its rings are still cones. `up` is in its frame."""
    image = range_image(sweep)
    ground = ground_of(image, up)
    objects = objects_of(image, ground)
    rings, columns = seen = np.nonzero(image.returns >= 0)  # ring after ring
    returns, ranges_m = image.returns[seen], image.ranges_m[seen]
    steps_m = np.where((np.diff(rings) == 0) & (np.diff(columns) <= GAP_COLUMNS), np.diff(ranges_m), np.nan)
    depths_m = _depths(sweep.points.T.take(returns, axis=1))
    usable = ~_occluded(steps_m) & ~_grazing(ranges_m)
    flat = ground[seen] | (objects[seen] & usable & (depths_m < SHARP_M))

    is_outline = np.r_[~(steps_m < JUMP_M), False] | np.r_[False, ~(steps_m > -JUMP_M)]  # before a jump, or a gap
    sharpness = np.where(objects[seen] & usable, np.maximum(depths_m, JUMP_M * is_outline), 0.0)
    peaks = np.flatnonzero((sharpness >= SHARP_M) & (sharpness == ndimage.maximum_filter1d(sharpness, 2 * REACH + 1)))
    sectors = rings[peaks] * SECTORS + columns[peaks] * SECTORS // image.returns.shape[1]
    ranked = peaks[np.lexsort((-sharpness[peaks], sectors))]  # the sectors are in order already
    edges = ranked[np.arange(len(peaks)) - np.searchsorted(sectors, sectors) < EDGES_PER_SECTOR]
    return Features(np.sort(returns[flat]), np.sort(returns[edges]))


def _depths(points: Floats32) -> Floats32:
    """Curvature, in a form that does not mind missing returns: the distance from the chord. Points are (3, N)."""
    before, after = np.roll(points, REACH, axis=1) - points, np.roll(points, -REACH, axis=1) - points
    return lengths(np.cross(before, after, axis=0)) / (lengths(after - before) + np.float32(1e-6))


def _occluded(steps_m: Floats32) -> Bools:
    """Returns just behind something nearer. The edge that they seem to have moves with the LiDAR."""
    hidden = np.zeros(len(steps_m) + 1, np.bool_)
    after, before = np.flatnonzero(steps_m > JUMP_M) + 1, np.flatnonzero(steps_m < -JUMP_M)
    reach = np.arange(REACH + 1)[:, None]
    hidden[np.hstack([after + reach, before - reach]).clip(0, len(hidden) - 1)] = True
    return hidden


def _grazing(ranges_m: Floats32) -> Bools:
    """Returns on a surface that runs along the beam: the range rises, or falls, fast on both sides."""
    steps = np.diff(ranges_m, prepend=ranges_m[0], append=ranges_m[-1])
    return (steps[:-1] * steps[1:] > 0) & (np.minimum(np.abs(steps[:-1]), np.abs(steps[1:])) > GRAZING * ranges_m)
