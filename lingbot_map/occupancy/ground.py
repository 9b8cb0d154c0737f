"""The ground, found from the data: the flat surface that can be reached from where the robot has been."""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Bools, Floats, Floats32, Ints
from lingbot_map.jit import lean_kernel, step
from lingbot_map.occupancy.layers import pooled
from lingbot_map.occupancy.rules import Rules
from lingbot_map.occupancy.voxels import Voxels, is_hit_from_above, returns_in, top_of

SHEET_M = 0.08  # returns this close above a patch's lowest are the same surface
UPRIGHT_M = 0.5  # a return between the sheet and this height shows that the patch holds something upright
FOOTHOLD_M = 0.25  # how far the LiDAR's height above the ground may vary, as when it is carried
SLACK_UNSEEN = 0.10  # how fast the ground may rise or fall where nothing was seen
SLACK_COVERED = 0.02  # and under things, so that the top of a pallet does not pass for ground
MAX_SLACK_M = 0.6
DECK_M = 0.75  # a surface this near the robot's own level hides what lies under it
UNDER_DECK_M = 0.3  # if that is at least so much lower
UPHILL_M = 0.01  # ground that only rising beams hit must climb by this, or it is the underside of something
NEARBY_PATCHES = 200
BESIDE_M, LEAST_BESIDE_M2 = (0.9, 3.0), 2.0  # from the trail, and how much ground there must be level with it
RIM = 2  # patches round the window that are never ground, so that every other has all its neighbours


class Stance(NamedTuple):
    """Where the robot is now."""

    lidar_xyz: Floats
    base_z: float
    ride_m: float  # the LiDAR's height above the ground; 0 until the ground under the trail has been seen


class Surface(NamedTuple):
    """What may be ground in each patch: the lowest thing, unless it lies under a deck at the robot's level."""

    height: Floats32  # infinity if there is none
    flat: Bools
    from_above: Bools  # falling beams have hit it


class Ground(NamedTuple):
    """One value for each patch."""

    height: Floats32  # where it was not seen, that of the nearest patch where it was
    distance_m: Floats32  # to that patch
    surface: Surface
    ride_m: float


def find_ground(voxels: Voxels, trail: Floats32, stance: Stance, rules: Rules) -> Ground:
    """`trail` has the LiDAR's height in the patches that it went over, and infinity elsewhere."""
    lidar_z, away_m = trail.copy(), np.where(np.isfinite(trail), np.float32(0), np.float32(np.inf))
    _fill(lidar_z, away_m, rules.patch_m)  # where it came nearest to each patch
    surface = _surface_of(voxels, lidar_z - np.float32(stance.ride_m or np.nan), away_m, rules)
    ride_m = _ride_height(surface, lidar_z, away_m, rules) or stance.ride_m
    footholds = trail - np.float32(ride_m or _height_over_surroundings(surface, stance, rules))
    height, distance_m = _grown_from(footholds, surface, rules)
    height = _without_bumps(height, distance_m == 0)
    _fill(height, distance_m, rules.patch_m)
    return Ground(height, distance_m, surface, ride_m)


@step
def patch_of(voxel: np.void, rules: Rules) -> tuple[np.uint32, np.uint32]:
    return np.uint32(voxel["row"] >> rules.patch_shift), np.uint32(voxel["col"] >> rules.patch_shift)


def _surface_of(voxels: Voxels, level: Floats32, away_m: Floats32, rules: Rules) -> Surface:
    """`level` is the height at which the robot stood where it came nearest, and `away_m` how near that was."""
    leeway_m = np.minimum(rules.step_m + np.float32(SLACK_UNSEEN) * away_m, np.float32(DECK_M))
    lowest, deck = np.full((2, *level.shape), np.inf, np.float32)
    _find_bottoms(voxels, level - leeway_m, lowest, deck, rules)
    bottom = np.where((deck < level + leeway_m) & (deck > lowest + np.float32(UNDER_DECK_M)), deck, lowest)
    rise, weight, upright = np.zeros((3, *level.shape), np.float32)
    flat, from_above = np.zeros((2, *level.shape), np.bool_)
    _measure_patches(voxels, bottom, rise, weight, upright, from_above, rules)
    flat[RIM:-RIM, RIM:-RIM] = (weight > 10 * upright)[RIM:-RIM, RIM:-RIM]
    return Surface(np.add(bottom, rise / np.maximum(weight, 1), dtype=np.float32), flat, from_above)


@lean_kernel
def _find_bottoms(voxels: Voxels, least_deck: Floats32, lowest: Floats32, deck: Floats32, rules: Rules) -> None:
    for i in range(len(voxels)):
        voxel, patch = voxels[i], patch_of(voxels[i], rules)
        z = voxel["z"] if voxel["log_odds"] > 0 else np.float32(np.inf)
        lowest[patch] = min(lowest[patch], z)
        deck[patch] = min(deck[patch], z if (z > least_deck[patch]) & is_hit_from_above(voxel) else np.float32(np.inf))


@lean_kernel
def _measure_patches(
    voxels: Voxels,
    bottom: Floats32,
    rise: Floats32,
    weight: Floats32,
    upright: Floats32,
    from_above: Bools,
    rules: Rules,
) -> None:
    sheet_m = SHEET_M + rules.slope * rules.patch_m / 2
    for i in range(len(voxels)):
        voxel, patch = voxels[i], patch_of(voxels[i], rules)
        above, is_there = max(voxel["z"] - bottom[patch], np.float32(-1)), voxel["log_odds"] > 0
        returns, sticks_out = np.float32(returns_in(voxel) * is_there), top_of(voxel) - bottom[patch] >= sheet_m
        in_sheet = is_there & (above >= 0) & (not sticks_out)
        rise[patch] += returns * in_sheet * above
        weight[patch] += returns * in_sheet
        upright[patch] += returns * (sticks_out & (above < UPRIGHT_M) & (voxel["sweeps"] > 1))
        from_above[patch] |= in_sheet & is_hit_from_above(voxel)


def _ride_height(surface: Surface, lidar_z: Floats32, away_m: Floats32, rules: Rules) -> float:
    """How high the LiDAR rode above the flat patches that it went over. 0 if too few were seen.

    They must go on beside the trail: a load or a person that comes along leaves flat patches too, but only there.
    """
    below = surface.flat & surface.from_above & (surface.height < lidar_z) & (away_m < BESIDE_M[1])
    rides_m, away_m = lidar_z[below] - surface.height[below], away_m[below]
    if np.count_nonzero(away_m == 0) < 3:
        return 0.0
    ride_m = float(np.median(rides_m[away_m == 0]))
    beside = np.count_nonzero((away_m > BESIDE_M[0]) & (np.abs(rides_m - ride_m) < rules.step_m))
    return ride_m if beside * rules.patch_m**2 >= LEAST_BESIDE_M2 else 0.0


def _height_over_surroundings(surface: Surface, stance: Stance, rules: Rules) -> float:
    x, y, z = stance.lidar_xyz
    rows, cols = np.nonzero(surface.flat & (surface.height < z))
    if len(rows) == 0:
        return z - stance.base_z
    nearby = np.argsort(np.hypot(rows - y / rules.patch_m, cols - x / rules.patch_m), kind="stable")[:NEARBY_PATCHES]
    return z - float(np.quantile(surface.height[rows[nearby], cols[nearby]], 0.25))


def _grown_from(footholds: Floats32, surface: Surface, rules: Rules) -> tuple[Floats32, Floats32]:
    """The height of the ground that was seen, and a distance of 0 there. The robot stood on the footholds."""
    height, slack = footholds.copy(), np.zeros_like(footholds)
    slack[RIM:-RIM, RIM:-RIM] = np.inf
    stood = np.isfinite(footholds) & np.isinf(slack)
    with np.errstate(invalid="ignore"):
        is_ground = stood & surface.flat & (np.abs(surface.height - footholds) < FOOTHOLD_M)
    height[is_ground], slack[stood], slack[is_ground] = surface.height[is_ground], FOOTHOLD_M / 2, 0.0
    firm, loose = np.flatnonzero(is_ground), np.flatnonzero(stood & ~is_ground)
    queues = np.empty((2, height.size), np.int64)
    queues[0, : len(firm)], queues[1, : len(loose)] = firm, loose
    in_a_row = Surface(surface.height.ravel(), surface.flat.ravel(), surface.from_above.ravel())
    _flood(
        height.ravel(), is_ground.ravel(), slack.ravel(), in_a_row, queues, len(firm), len(loose), len(height), rules
    )
    distance_m = np.full_like(height, np.inf)
    distance_m[stood], distance_m[is_ground] = rules.patch_m, 0.0
    return height, distance_m


def _without_bumps(height: Floats32, is_seen: Bools) -> Floats32:
    """The foot of a low box raises its patch. An opening takes that away, and leaves slopes and kerbs as they are."""
    inf = np.float32(np.inf)
    lowest = pooled(np.where(is_seen, height, inf), np.minimum)
    return np.where(is_seen, pooled(np.where(is_seen, lowest, -inf), np.maximum), height)


@lean_kernel
def _flood(
    height: Floats32,
    is_ground: Bools,
    slack: Floats32,
    surface: Surface,
    queues: Ints,
    firm_end: int,
    loose_end: int,
    side: int,
    rules: Rules,
) -> None:
    """Spread over flat patches that are less than a step apart, through a queue of firm patches and one of loose.

    Other patches are crossed only when no firm ground is left to spread from. They hand on the last ground height
    with a slack that grows, within which the ground may be picked up again.
    """
    lowest, flat, from_above = surface
    tolerance = max(0.8 * rules.step_m, 1.2 * rules.slope * rules.patch_m)
    most_rise = max(rules.step_m, 2.2 * rules.slope * rules.patch_m)  # over two patches: one on an edge splits a rise
    firm_next = loose_next = 0
    while firm_next < firm_end or loose_next < loose_end:
        is_firm = firm_next < firm_end
        here = queues[0, firm_next] if is_firm else queues[1, loose_next]
        firm_next, loose_next = firm_next + is_firm, loose_next + (not is_firm)
        for offset in (1, -1, side, -side):
            there = np.uint64(here + offset)
            if is_ground[there]:
                continue
            joins = flat[there] and abs(lowest[there] - height[here]) < max(tolerance, slack[here] + tolerance / 3)
            joins = joins and (from_above[there] or lowest[there] > height[here] + UPHILL_M)
            if joins and not _is_raised(height, is_ground, here + offset, side, lowest[there] - most_rise):
                height[there], is_ground[there], slack[there] = lowest[there], True, 0.0
                queues[0, firm_end] = there
                firm_end += 1
            elif slack[there] == np.inf and slack[here] < MAX_SLACK_M:
                height[there] = height[here]
                slack[there] = slack[here] + rules.patch_m * (SLACK_COVERED if lowest[there] < np.inf else SLACK_UNSEEN)
                queues[1, loose_end] = there
                loose_end += 1


@step
def _is_raised(height: Floats32, is_ground: Bools, patch: int, side: int, least_height: float) -> bool:
    """Whether there is lower ground than this two patches away."""
    raised = False
    for offset in (2, -2, 2 * side, -2 * side):
        there = np.uint64(patch + offset)
        raised |= is_ground[there] & (height[there] < least_height)
    return raised


@lean_kernel
def _fill(height: Floats32, distance_m: Floats32, patch_m: float) -> None:
    """Give every other patch the height of the nearest ground, in one pass up the rows and one back."""
    side = len(height)
    for first, last, ahead in ((1, side, 1), (side - 2, -1, -1)):
        for row in range(first, last, ahead):
            for col in range(first, last, ahead):
                here = np.uint32(row), np.uint32(col)
                for source in ((np.uint32(row - ahead), here[1]), (here[0], np.uint32(col - ahead))):
                    if distance_m[source] + patch_m < distance_m[here]:
                        distance_m[here], height[here] = distance_m[source] + patch_m, height[source]
