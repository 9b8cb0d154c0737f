"""Judging each column of voxels against the ground: is its floor seen, and does something stand in the way?"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Floats32, Ints32
from lingbot_map.jit import lean_kernel, step
from lingbot_map.occupancy.ground import Ground, patch_of
from lingbot_map.occupancy.layers import summed
from lingbot_map.occupancy.rules import Rules
from lingbot_map.occupancy.voxels import (
    ESTABLISHED,
    FLAT,
    HEIGHT_DOUBT,
    LEAST,
    NEAR_M,
    RESTING,
    THIN,
    UPRIGHT,
    Voxels,
    returns_in,
    top_of,
)

GROUND_DOUBT = 0.05  # how wrong a height may be for each metre from the nearest ground that was seen
GROUND_REACH_M = 6.0  # farther from any ground, heights mean nothing
SURE_GROUND_M = 2.0
GONE_VOTES, FIRM_VOTES = 4, 16
PERSON_M, VEHICLE_M = 2.0, 4.0  # what moves is lower
LAMP_M = 1.5  # what hangs higher than this over a table does not make it the side of something
TOP_THICKNESS_M = 0.2  # hits within so little height are the top of a table or a box, not the side of something
TOP_RETURNS = 6  # fewer in a patch may be dust
SPECK_M = 5.0  # a single return from nearer than this is rain or dust, and has no say about what is round it
THIN_COLUMNS = 4  # a pole fills no more of the 5 x 5 columns round it

NOTHING, LIKELY, SURELY = range(3)
Levels = NDArray[np.uint8]


class Columns(NamedTuple):
    """What was found in each column."""

    floor: Levels
    obstacle: Levels  # confirmed
    suspect: Bools  # something is in the way, but it may have been hit only once
    under_top: Bools  # and it is flat
    returns: NDArray[np.uint16]  # for each cell: from the obstacles
    has_floor: Bools  # for each patch
    highest_m: Floats32  # for each patch: the top of what is there, as far up as the robot reaches


class Fates(NamedTuple):
    """What becomes of each voxel."""

    in_cloud: Bools
    kinds: Levels


class Survey(NamedTuple):
    """What the voxels above the floor add up to."""

    standing: Ints32  # which they are
    votes: NDArray[np.int16]  # for each column: on whether something is in the way
    hit: Levels  # for each column: 1 if something ever was
    low_m: Floats32  # for each patch: the least and greatest height at which something ever was
    high_m: Floats32
    returns: Ints32  # for each patch: from what still is
    sweeps: Ints32  # in which those came; never too many, but there may have been more
    last_sweep: Levels


def judge_columns(voxels: Voxels, ground: Ground, driven: Bools, rules: Rules) -> tuple[Columns, Fates]:
    shape, patches = (len(driven) // 2,) * 2, ground.height.shape
    columns = Columns(
        floor=np.zeros(shape, np.uint8),
        obstacle=np.zeros(shape, np.uint8),
        suspect=np.zeros(shape, np.bool_),
        under_top=np.zeros(shape, np.bool_),
        returns=np.zeros(driven.shape, np.uint16),
        has_floor=np.zeros(patches, np.bool_),
        highest_m=np.zeros(patches, np.float32),
    )
    fates = Fates(np.empty(len(voxels), np.bool_), np.empty(len(voxels), np.uint8))
    survey = Survey(
        standing=np.empty(len(voxels), np.int32),
        votes=np.zeros(shape, np.int16),
        hit=np.zeros(shape, np.uint8),
        low_m=np.full(patches, np.inf, np.float32),
        high_m=np.full(patches, -np.inf, np.float32),
        returns=np.zeros(patches, np.int32),
        sweeps=np.zeros(patches, np.int32),
        last_sweep=np.zeros(patches, np.uint8),
    )
    survey = survey._replace(standing=survey.standing[: _find_floor(voxels, ground, columns, fates, survey, rules)])
    _survey(voxels, ground, survey, rules)
    outvoted = _outvoted(survey.votes)
    thin = summed(survey.hit, 2) <= THIN_COLUMNS
    _keep_what_stays(voxels, ground, survey, outvoted, thin, driven, columns, fates, rules)
    return columns, fates


def _outvoted(votes: NDArray[np.int16]) -> Bools:
    """The weaker the vote in a column, the wider the neighbourhood that has a say."""
    around = summed(votes)
    wider = summed(around, stride=3)
    return (votes < 0) | ((votes < 2 * FIRM_VOTES) & (around < 0)) | ((around < FIRM_VOTES) & (wider < -FIRM_VOTES))


@lean_kernel
def _find_floor(voxels: Voxels, ground: Ground, columns: Columns, fates: Fates, survey: Survey, rules: Rules) -> int:
    """Note the floor, and list the voxels that stand on it. Returns their number."""
    count = 0
    for i in range(len(voxels)):  # the kinds of voxel come at random, so this loop does without branches
        voxel, patch = voxels[i], patch_of(voxels[i], rules)
        column = voxel["row"], voxel["col"]
        height, distance_m = voxel["z"] - ground.height[patch], ground.distance_m[patch]
        is_there, top = voxel["log_odds"] > 0, top_of(voxel) - ground.height[patch]
        is_floor = (height > -rules.step_m) & (top < rules.step_m) & (distance_m < 2.5 * rules.patch_m)
        is_placed = distance_m <= GROUND_REACH_M
        columns.floor[column] = max(columns.floor[column], (is_floor & is_there) * (1 + (voxel["nearest_m"] < NEAR_M)))
        columns.has_floor[patch] |= is_floor & is_there
        columns.highest_m[patch] = max(columns.highest_m[patch], top if is_there & (top < rules.height_m) else 0)
        fates.in_cloud[i] = is_there & (is_floor | (voxel["sweeps"] >= rules.min_sweeps))
        fates.kinds[i] = FLAT * (not is_placed)
        survey.standing[np.uint32(count)] = i
        count += is_placed & (top >= rules.step_m) & (height < max(rules.height_m, VEHICLE_M))
    return count


@step
def _is_in_the_way(voxel: np.void, height: float, distance_m: float, rules: Rules) -> bool:
    doubt = HEIGHT_DOUBT * max(voxel["nearest_m"] - NEAR_M, 0.0) + GROUND_DOUBT * max(distance_m - 0.5, 0.0)
    return (height + top_of(voxel) - voxel["z"] >= rules.step_m + doubt) & (height < rules.height_m)


@step
def _vote(voxel: np.void) -> int:
    """Sparse beams see through only some of a passer-by's voxels, so one that is gone outweighs several weak ones."""
    if voxel["log_odds"] <= 0:
        return -GONE_VOTES * min(voxel["sweeps"], 3)
    return FIRM_VOTES if voxel["log_odds"] >= ESTABLISHED else min(voxel["sweeps"], 3)


@lean_kernel
def _survey(voxels: Voxels, ground: Ground, survey: Survey, rules: Rules) -> None:
    for i in survey.standing:
        voxel = voxels[np.uint32(i)]
        if returns_in(voxel) == 1 and voxel["nearest_m"] < SPECK_M:
            continue
        column, patch = (voxel["row"], voxel["col"]), patch_of(voxel, rules)
        height = voxel["z"] - ground.height[patch]
        if height < max(rules.height_m, LAMP_M):
            survey.low_m[patch] = min(survey.low_m[patch], height)
            survey.high_m[patch] = max(survey.high_m[patch], height)
        if _is_in_the_way(voxel, height, ground.distance_m[patch], rules):
            survey.votes[column] += _vote(voxel)
            survey.hit[column] = 1
            if voxel["log_odds"] > 0:
                survey.returns[patch] += returns_in(voxel)
                if survey.sweeps[patch] == 0:
                    survey.last_sweep[patch] = voxel["last_sweep"]
                least = 1 + (voxel["last_sweep"] != survey.last_sweep[patch])
                survey.sweeps[patch] = max(survey.sweeps[patch], voxel["sweeps"], least)


@lean_kernel
def _keep_what_stays(
    voxels: Voxels,
    ground: Ground,
    survey: Survey,
    outvoted: Bools,
    thin: Bools,
    driven: Bools,
    columns: Columns,
    fates: Fates,
    rules: Rules,
) -> None:
    for i in survey.standing:
        voxel = voxels[np.uint32(i)]
        row, col, patch = voxel["row"], voxel["col"], patch_of(voxel, rules)
        height, distance_m = voxel["z"] - ground.height[patch], ground.distance_m[patch]
        is_flat = survey.high_m[patch] - survey.low_m[patch] < TOP_THICKNESS_M
        established, confirmed = voxel["log_odds"] >= ESTABLISHED, voxel["sweeps"] >= rules.min_sweeps
        is_building = height >= max(rules.height_m, PERSON_M) and (is_flat or survey.votes[row, col] >= FIRM_VOTES)
        if voxel["log_odds"] <= LEAST or is_building:
            fates.kinds[i] = RESTING
        else:
            fates.kinds[i] = FLAT if is_flat else THIN if confirmed and thin[row, col] else UPRIGHT

        in_the_way = _is_in_the_way(voxel, height, distance_m, rules)
        run_over = in_the_way and driven[2 * row, 2 * col]
        if voxel["log_odds"] <= 0 or run_over or (outvoted[row, col] and not established and height < VEHICLE_M):
            fates.in_cloud[i] = False
        elif in_the_way:
            # Beams graze a top at a new spot in each sweep, so hits anywhere in its patch confirm each other.
            is_top = is_flat and survey.returns[patch] >= TOP_RETURNS
            columns.suspect[row, col] = True
            columns.under_top[row, col] |= is_top
            if confirmed or (is_top and survey.sweeps[patch] >= rules.min_sweeps):
                fates.in_cloud[i] = True
                level = SURELY if established and distance_m < SURE_GROUND_M else LIKELY
                columns.obstacle[row, col] = max(columns.obstacle[row, col], level)
                for quarter in range(4):
                    columns.returns[2 * row + quarter // 2, 2 * col + quarter % 2] += voxel["returns"][quarter]
