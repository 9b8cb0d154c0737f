"""Ground that must not be driven on: steep slopes, ledges and the rims of drops."""

import numpy as np

from lingbot_map.arrays import Bools, Floats32, Ints
from lingbot_map.jit import lean_kernel, step
from lingbot_map.occupancy.ground import Ground
from lingbot_map.occupancy.layers import SIDES, beside, summed
from lingbot_map.occupancy.rules import Rules

SLOPE_PATCHES = 2  # a slope must go on for this far to both sides, or it is only a step
LEDGE_PATCHES = 6  # how much ground a ledge may hide
LEDGE_M = 1.5  # lower ground may be another floor; beams show such a drop
LEAST_LEDGE = 3  # patches near each other; fewer are noise
LEAST_PIT = 8  # likewise: a beam that a puddle or a car mirrors seems to end under the ground
DROP_REACH_M = 2.0  # how far from the last ground seen a beam can still show a drop
ENTRY_M = 0.4  # deeper beams may be running under the floor, after entering somewhere else
DROP_DOUBT = 0.1  # how fast the ground may fall away unseen without being a drop


def find_steep(ground: Ground, has_floor: Bools, rules: Rules) -> Bools:
    """The patches that slope too much, or that are the last before a ledge."""
    nan, surface = np.float32(np.nan), ground.surface
    too_steep = _too_steep(np.where(ground.distance_m == 0, ground.height, nan), rules)
    is_floor = has_floor & surface.flat & (np.abs(surface.height - ground.height) < rules.step_m)
    ledges = _ledges(np.where(is_floor, surface.height, nan), rules)
    return too_steep | (ledges & (summed(ledges.view(np.uint8), 2) >= LEAST_LEDGE))


def _too_steep(seen: Floats32, rules: Rules) -> Bools:
    squared_rise = np.zeros_like(seen)
    for side in ((0, 1), (1, 0)):
        before, after = seen - beside(seen, side, -SLOPE_PATCHES), beside(seen, side, SLOPE_PATCHES) - seen
        steady = np.minimum(before * before, after * after)
        squared_rise += np.fmax(steady, 0) * (before * after > 0)
    return squared_rise > (rules.slope * SLOPE_PATCHES * rules.patch_m) ** 2


def _ledges(seen: Floats32, rules: Rules) -> Bools:
    """The last patches before the ground falls by more than a step."""
    ledges, heights = np.zeros(seen.size, np.bool_), seen.ravel()
    for side in SIDES:
        goes_on = beside(seen, side) > seen - np.float32(rules.step_m / 4)
        edges = np.flatnonzero(~goes_on & ~np.isnan(seen))
        _mark_ledges(ledges, edges, heights, side[0] * len(seen) + side[1], rules.step_m)
    return ledges.reshape(seen.shape)


@step
def _height_at(heights: Floats32, patch: int) -> float:
    return heights[patch] if 0 <= patch < len(heights) else np.nan


@lean_kernel
def _mark_ledges(ledges: Bools, edges: Ints, heights: Floats32, ahead: int, step_m: float) -> None:
    """Compare two patches before each edge with two beyond it, less what their own slopes explain."""
    for edge in edges:
        span = 2  # the next patch may straddle the step
        while span < LEDGE_PATCHES and np.isnan(_height_at(heights, edge + span * ahead)):
            span += 1
        behind, top = _height_at(heights, edge - 2 * ahead), heights[edge]
        foot, beyond = _height_at(heights, edge + span * ahead), _height_at(heights, edge + (span + 2) * ahead)
        if not np.isnan(behind + foot + beyond):
            slope = max(behind - top, foot - beyond, 0.0) / 2
            ledges[edge] |= step_m < min(behind, top) - max(foot, beyond) - slope * span < LEDGE_M


def find_pits(ground: Ground, has_floor: Bools, clearance_m: Floats32, rules: Rules) -> Bools:
    """A pit starts where beams went down through the expected ground, and reaches back to the last floor seen.

    `clearance_m` is the least height above the ground at which a beam crossed each patch.
    """
    distance_m = ground.distance_m
    depth_m = -clearance_m - np.float32(rules.step_m) - np.float32(DROP_DOUBT) * distance_m
    sunk = ~has_floor & (distance_m <= DROP_REACH_M) & (depth_m > 0)
    pits = sunk & (depth_m < ENTRY_M)
    if pits.any():
        ways_in = {side: sunk | (~has_floor & _leads_to_rim(ground, side, rules)) for side in SIDES}
        for _ in range(round(DROP_REACH_M / rules.patch_m)):
            for side, way_in in ways_in.items():
                pits |= way_in & beside(pits, side)
        pits &= summed(summed(pits.view(np.uint8), 2) >= LEAST_PIT, 2)
    return pits


def _leads_to_rim(ground: Ground, side: tuple[int, int], rules: Rules) -> Bools:
    """Whether a patch is nearer than the one on this side to the same ground, and not to the foot of the drop."""
    is_level = np.abs(ground.height - beside(ground.height, side)) < rules.step_m
    return is_level & (ground.distance_m < beside(ground.distance_m, side))
