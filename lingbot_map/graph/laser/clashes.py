"""Telling a doubled map: there, two passes by one place each have walls where the other has looked through."""

import numpy as np

from lingbot_map.arrays import Floats, Ints
from lingbot_map.graph.laser.places import Layout, Places
from lingbot_map.planar.samples import NX, NY, X, Y

RECENT, NEAR_M = 6, 2.5  # a keyframe is compared with the nearest of those that are not just before it
BEARINGS, REACH_M = 120, 8.0
APART_M = 0.25  # two walls that are nearer each other are one
FEWEST_BEARINGS, CLASHING = 20, 0.3  # that tell anything, and the share of them that furniture or doors do not explain
IN_A_ROW = 3


def first_clash(places: Places, layout: Layout, keyframes: range) -> int | None:
    """The first of several keyframes in a row that contradict an earlier pass."""
    clashing: list[int] = []
    for newer in keyframes:
        older = np.arange(newer - RECENT)
        distances_m = layout.distances_m(older, layout.pose(newer))
        if not (distances_m < NEAR_M).any():
            continue
        share = _clashing_share(places, layout, np.array([newer, np.nanargmin(distances_m)]))
        if share is not None:
            clashing = [*clashing, newer] if share > CLASHING else []
        if len(clashing) == IN_A_ROW:
            return clashing[0]
    return None


def _clashing_share(places: Places, layout: Layout, pair: Ints) -> float | None:
    """Of a keyframe's bearings, those on which the other's wall stands before its own. None if they share too few.

    The lesser of the two shares counts, as a thing that has come or gone stands in the way of only one of them.
    """
    shares = []
    for own, other in pair, pair[::-1]:
        own_m, other_m = (_ranges_m(places.seen_from(layout, each, layout.pose(own))) for each in (own, other))
        nearest_m = np.minimum(own_m, np.minimum(np.roll(own_m, 1), np.roll(own_m, -1)))
        is_telling = np.isfinite(own_m) & (other_m < np.minimum(own_m + APART_M, REACH_M))
        if is_telling.sum() < FEWEST_BEARINGS:
            return None
        shares.append(float(np.mean(other_m[is_telling] < nearest_m[is_telling] - APART_M)))
    return min(shares)


def _ranges_m(cloud: Floats) -> Floats:
    """To the nearest wall on each bearing that faces the origin."""
    walls = cloud[cloud[:, X] * cloud[:, NX] + cloud[:, Y] * cloud[:, NY] < 0]
    bearings = np.floor(np.arctan2(walls[:, Y], walls[:, X]) / (2 * np.pi) * BEARINGS).astype(np.int64)
    ranges_m = np.full(BEARINGS, np.inf)
    np.minimum.at(ranges_m, bearings, np.hypot(walls[:, X], walls[:, Y]))
    return ranges_m
