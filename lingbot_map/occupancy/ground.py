"""The ground, found from the data: the flat surface that can be reached from where the robot has been."""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Bools, Floats32, Ints32
from lingbot_map.jit import kernel, step
from lingbot_map.occupancy.patches import Patch, beside, new_queue, patch_of, pop, push, waiting
from lingbot_map.occupancy.rules import Rules
from lingbot_map.occupancy.voxels import Voxels, returns_in

SHEET_M = 0.08  # returns this close above a patch's lowest are the same surface
UPRIGHT_M = 0.5  # a return between the sheet and this height shows that the patch holds something upright
FOOTHOLD_M = 0.25  # how far the LiDAR's height above the ground may vary, as when it is carried
SLACK_UNSEEN = 0.10  # how fast the ground may rise or fall where nothing was seen
SLACK_COVERED = 0.02  # and under things, so that the top of a pallet does not pass for ground
MAX_SLACK_M = 0.6
NEARBY_PATCHES = 200


class Ground(NamedTuple):
    """One value for each patch."""

    height: Floats32  # where it was not seen, that of the nearest patch where it was
    distance_m: Floats32  # to that patch


def find_ground(voxels: Voxels, trail: Floats32, lidar_xyz: tuple[float, ...], base_z: float, rules: Rules) -> Ground:
    """`trail` has the LiDAR's height in the patches that it went over, and infinity elsewhere."""
    lowest, flat = _lowest_surface(voxels, len(trail), rules)
    footholds = trail - np.float32(_lidar_height(lowest, flat, trail, lidar_xyz, base_z, rules))
    ground = Ground(footholds, np.full_like(trail, np.inf))
    _grow(ground, lowest, flat, rules)
    _fill(ground, rules.patch_m)
    return ground


def _lidar_height(
    lowest: Floats32, flat: Bools, trail: Floats32, lidar_xyz: tuple[float, ...], base_z: float, rules: Rules
) -> float:
    """How high the LiDAR rides: above the flat patches that it went over or, at the start, above those around it."""
    under = flat & (lowest < trail) & np.isfinite(trail)
    if np.count_nonzero(under) >= 3:
        return float(np.median(trail[under] - lowest[under]))
    x, y, z = lidar_xyz
    rows, cols = np.nonzero(flat & (lowest < z))
    if len(rows) == 0:
        return z - base_z
    nearby = np.argsort(np.hypot(rows - y / rules.patch_m, cols - x / rules.patch_m), kind="stable")[:NEARBY_PATCHES]
    return z - float(np.quantile(lowest[rows[nearby], cols[nearby]], 0.25))


def _lowest_surface(voxels: Voxels, side: int, rules: Rules) -> tuple[Floats32, Bools]:
    """The height of the lowest thing in each patch (infinity if there is none), and whether that is flat."""
    bottom = np.full((side, side), np.inf, np.float32)
    rise, weight, upright = np.zeros((3, side, side), np.float32)
    _measure_patches(voxels, bottom, rise, weight, upright, rules)
    return bottom + rise / np.maximum(weight, 1), weight > 10 * upright


@kernel
def _measure_patches(
    voxels: Voxels, bottom: Floats32, rise: Floats32, weight: Floats32, upright: Floats32, rules: Rules
) -> None:
    for i in range(len(voxels)):
        if voxels[i]["log_odds"] > 0:
            patch = patch_of(voxels[i], rules)
            bottom[patch] = min(bottom[patch], voxels[i]["z"])
    for i in range(len(voxels)):
        if voxels[i]["log_odds"] > 0:
            patch = patch_of(voxels[i], rules)
            above = voxels[i]["z"] - bottom[patch]
            if above < SHEET_M + rules.slope * rules.patch_m / 2:
                rise[patch] += above * returns_in(voxels[i])
                weight[patch] += returns_in(voxels[i])
            elif above < UPRIGHT_M and voxels[i]["sweeps"] > 1:
                upright[patch] += returns_in(voxels[i])


def _grow(ground: Ground, lowest: Floats32, flat: Bools, rules: Rules) -> None:
    """Set the distance to 0 in the patches that are ground, and give them their height."""
    slack = np.full_like(lowest, np.inf)
    _flood(ground, slack, lowest, flat, new_queue(lowest.size), new_queue(lowest.size), rules)


@step
def _accept(ground: Ground, slack: Floats32, lowest: Floats32, patch: Patch, firm: Ints32) -> None:
    ground.height[patch], ground.distance_m[patch], slack[patch] = lowest[patch], 0.0, 0.0
    push(firm, patch)


@step
def _is_raised(ground: Ground, patch: Patch, height: float, rules: Rules) -> bool:
    """Whether it is over a step above the ground two patches away. A patch on an edge splits the rise in two."""
    most_rise = max(rules.step_m, 2.2 * rules.slope * rules.patch_m)
    for there in beside(patch, len(ground.height), 2):
        if ground.distance_m[there] == 0 and height - ground.height[there] > most_rise:
            return True
    return False


@kernel
def _flood(
    ground: Ground, slack: Floats32, lowest: Floats32, flat: Bools, firm: Ints32, loose: Ints32, rules: Rules
) -> None:
    """Spread from the footholds over flat patches that are less than a step apart.

    Other patches are crossed only when no firm ground is left to spread from. They hand on the last ground height
    with a slack that grows, within which the ground may be picked up again.
    """
    height, distance_m = ground
    side = len(height)
    for row in range(side):
        for col in range(side):
            if flat[row, col] and abs(lowest[row, col] - height[row, col]) < FOOTHOLD_M:
                _accept(ground, slack, lowest, (row, col), firm)
            elif height[row, col] < np.inf:
                distance_m[row, col], slack[row, col] = rules.patch_m, FOOTHOLD_M / 2
                push(loose, (row, col))
    tolerance = max(0.8 * rules.step_m, 1.2 * rules.slope * rules.patch_m)
    while waiting(firm) or waiting(loose):
        here = pop(firm) if waiting(firm) else pop(loose)
        for there in beside(here, side):
            if distance_m[there] == 0:
                continue
            near = abs(lowest[there] - height[here]) < max(tolerance, slack[here] + tolerance / 3)
            if flat[there] and near and not _is_raised(ground, there, lowest[there], rules):
                _accept(ground, slack, lowest, there, firm)
            elif slack[there] == np.inf and slack[here] < MAX_SLACK_M:
                height[there] = height[here]
                slack[there] = slack[here] + rules.patch_m * (SLACK_COVERED if lowest[there] < np.inf else SLACK_UNSEEN)
                push(loose, there)


@kernel
def _fill(ground: Ground, patch_m: float) -> None:
    """Give every other patch the height of the nearest ground, in one pass up the rows and one back."""
    height, distance_m = ground
    side = len(height)
    for first, last, ahead in ((0, side, 1), (side - 1, -1, -1)):
        for row in range(first, last, ahead):
            for col in range(first, last, ahead):
                for source in ((row - ahead * (row != first), col), (row, col - ahead * (col != first))):
                    if distance_m[source] + patch_m < distance_m[row, col]:
                        distance_m[row, col], height[row, col] = distance_m[source] + patch_m, height[source]
