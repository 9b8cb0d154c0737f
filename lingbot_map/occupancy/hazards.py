"""Ground that must not be driven on: steep slopes, ledges and the rims of drops."""

import numpy as np

from lingbot_map.arrays import Bools, Floats32, Ints32
from lingbot_map.jit import kernel, step
from lingbot_map.occupancy.ground import Ground
from lingbot_map.occupancy.patches import Patch, beside, new_queue, pop, push, waiting
from lingbot_map.occupancy.rules import Rules

SLOPE_PATCHES = 2  # a slope must go on for this far to both sides, or it is only a step
DROP_REACH_M = 2.0  # how far from the last ground seen a beam can still show a drop
ENTRY_M = 0.4  # deeper beams may be running under the floor, after entering somewhere else
DROP_DOUBT = 0.1  # how fast the ground may fall away unseen without being a drop


def find_hazards(ground: Ground, has_floor: Bools, lowest_beam: Floats32, rules: Rules) -> tuple[Bools, Bools]:
    """The patches that are obstacles although nothing stands on them, and those that are open pits."""
    hazard, pit = np.zeros((2, *has_floor.shape), np.bool_)
    _mark_steep(hazard, ground, rules)
    _mark_pits(hazard, pit, ground, has_floor, lowest_beam, new_queue(pit.size), rules)
    return hazard, pit


@step
def _steady_rise(ground: Ground, row: int, col: int, up: int, across: int) -> float:
    """The lesser of the rises before and after a patch, or 0 if the ground was not seen or does not keep rising."""
    if ground.distance_m[row - up, col - across] > 0 or ground.distance_m[row + up, col + across] > 0:
        return 0.0
    before = ground.height[row, col] - ground.height[row - up, col - across]
    after = ground.height[row + up, col + across] - ground.height[row, col]
    return min(abs(before), abs(after)) if before * after > 0 else 0.0


@step
def _is_ledge(ground: Ground, row: int, col: int, rules: Rules) -> bool:
    """Whether other ground lies more than a step below this patch, right beside it."""
    for there in beside((row, col), len(ground.height)):
        fall = ground.height[row, col] - ground.height[there]
        if fall > rules.step_m + rules.slope * rules.patch_m and ground.distance_m[there] < 1.5 * rules.patch_m:
            return True
    return False


@kernel
def _mark_steep(hazard: Bools, ground: Ground, rules: Rules) -> None:
    most_rise = rules.slope * SLOPE_PATCHES * rules.patch_m
    for row in range(SLOPE_PATCHES, len(hazard) - SLOPE_PATCHES):
        for col in range(SLOPE_PATCHES, len(hazard) - SLOPE_PATCHES):
            if ground.distance_m[row, col] == 0:
                rise_x = _steady_rise(ground, row, col, 0, SLOPE_PATCHES)
                rise_y = _steady_rise(ground, row, col, SLOPE_PATCHES, 0)
                hazard[row, col] = rise_x**2 + rise_y**2 > most_rise**2 or _is_ledge(ground, row, col, rules)


@step
def _depth_m(ground: Ground, lowest_beam: Floats32, patch: Patch, rules: Rules) -> float:
    """How far a beam passed below the lowest that the ground could be here."""
    distance_m = ground.distance_m[patch]
    if distance_m > DROP_REACH_M:
        return 0.0
    return ground.height[patch] - lowest_beam[patch] - rules.step_m - DROP_DOUBT * distance_m


@kernel
def _mark_pits(
    hazard: Bools, pit: Bools, ground: Ground, has_floor: Bools, lowest_beam: Floats32, queue: Ints32, rules: Rules
) -> None:
    """A pit starts where beams went down through the expected ground, and reaches back to the last floor seen."""
    side = len(pit)
    for row in range(side):
        for col in range(side):
            if not has_floor[row, col] and 0 < _depth_m(ground, lowest_beam, (row, col), rules) < ENTRY_M:
                pit[row, col] = True
                push(queue, (row, col))
    while waiting(queue):
        here = pop(queue)
        for there in beside(here, side):
            if has_floor[there]:
                hazard[there] = True
            elif not pit[there] and (
                ground.distance_m[there] < ground.distance_m[here] or _depth_m(ground, lowest_beam, there, rules) > 0
            ):
                pit[there] = True
                push(queue, there)
