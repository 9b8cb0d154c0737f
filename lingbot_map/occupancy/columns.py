"""Judging each column of voxels against the ground: is its floor seen, and does something stand in the way?"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools
from lingbot_map.jit import kernel, step
from lingbot_map.occupancy.ground import Ground
from lingbot_map.occupancy.patches import patch_of
from lingbot_map.occupancy.rules import Rules
from lingbot_map.occupancy.voxels import ESTABLISHED, NEAR_M, Voxels
from lingbot_map.records.mapping import Mark, Marks

HEIGHT_DOUBT = 0.004  # how wrong a height may be for each metre of range: a quarter of a degree
GROUND_DOUBT = 0.05  # and for each metre from the nearest ground that was seen
GROUND_REACH_M = 6.0  # farther from any ground, heights mean nothing
SURE_GROUND_M = 2.0
GONE_VOTES, FIRM_VOTES = 4, 16
MOVER_HEIGHT_M = 4.0  # people and vehicles are lower

# What a voxel is, by its height above the ground.
FLOOR, IN_THE_WAY, OVERHEAD, ELSEWHERE, NOISE = range(5)


class Columns(NamedTuple):
    marks: Marks  # for each column
    suspect: Bools  # for each column: something was hit in it, perhaps only once
    returns: NDArray[np.uint16]  # for each cell: from the things that stand in the way
    has_floor: Bools  # for each patch
    in_cloud: Bools  # for each voxel


def judge_columns(voxels: Voxels, ground: Ground, side: int, rules: Rules) -> Columns:
    columns = Columns(
        marks=np.zeros((side, side), np.uint8),
        suspect=np.zeros((side, side), np.bool_),
        returns=np.zeros((2 * side, 2 * side), np.uint16),
        has_floor=np.zeros(ground.height.shape, np.bool_),
        in_cloud=np.empty(len(voxels), np.bool_),
    )
    roles, balance = np.empty(len(voxels), np.uint8), np.zeros((side, side), np.int16)
    _sort_by_height(voxels, ground, roles, balance, columns, rules)
    _keep_what_stays(voxels, ground, roles, balance, columns, rules)
    return columns


@step
def _role(voxel: np.void, ground: Ground, rules: Rules) -> int:
    patch = patch_of(voxel, rules)
    if ground.distance_m[patch] > GROUND_REACH_M:
        return ELSEWHERE
    height = voxel["z"] - ground.height[patch]
    doubt = HEIGHT_DOUBT * max(voxel["nearest_m"] - NEAR_M, 0) + GROUND_DOUBT * max(ground.distance_m[patch] - 0.5, 0)
    if abs(height) < rules.step_m and ground.distance_m[patch] < 2.5 * rules.patch_m:
        return FLOOR
    if rules.step_m + doubt <= height < rules.height_m:
        return IN_THE_WAY
    return OVERHEAD if rules.height_m <= height < MOVER_HEIGHT_M else ELSEWHERE


@step
def _vote(voxel: np.void) -> int:
    """Sparse beams see through only some of a passer-by's voxels, so one that is gone outweighs several weak ones."""
    if voxel["log_odds"] <= 0:
        return -GONE_VOTES * min(voxel["sweeps"], 3)
    return FIRM_VOTES if voxel["log_odds"] >= ESTABLISHED else min(voxel["sweeps"], 3)


@kernel
def _sort_by_height(
    voxels: Voxels, ground: Ground, roles: Marks, balance: NDArray[np.int16], columns: Columns, rules: Rules
) -> None:
    """Note the floor that was seen, and sum each column's votes on whether something stands in the way."""
    for i in range(len(voxels)):
        voxel = voxels[i]
        column = voxel["row"], voxel["col"]
        roles[i] = _role(voxel, ground, rules)
        if roles[i] == FLOOR and voxel["log_odds"] > 0:
            mark = Mark.SURELY_FREE if voxel["nearest_m"] < NEAR_M else Mark.LIKELY_FREE
            columns.marks[column] = max(columns.marks[column], mark.value)
            columns.has_floor[patch_of(voxel, rules)] = True
        elif roles[i] == IN_THE_WAY:
            balance[column] += _vote(voxel)


@step
def _is_outvoted(balance: NDArray[np.int16], row: int, col: int) -> bool:
    """Unless the vote in a column is clear, those around it have a say."""
    if not 0 <= balance[row, col] < 2 * FIRM_VOTES:
        return balance[row, col] < 0
    around = 0
    for near_row in range(max(row - 1, 0), min(row + 2, len(balance))):
        for near_col in range(max(col - 1, 0), min(col + 2, len(balance))):
            around += balance[near_row, near_col]
    return around < 0


@kernel
def _keep_what_stays(
    voxels: Voxels, ground: Ground, roles: Marks, balance: NDArray[np.int16], columns: Columns, rules: Rules
) -> None:
    for i in range(len(voxels)):
        voxel, role = voxels[i], roles[i]
        row, col = voxel["row"], voxel["col"]
        established, confirmed = voxel["log_odds"] >= ESTABLISHED, voxel["sweeps"] >= rules.min_sweeps
        stays = voxel["log_odds"] > 0
        if stays and (role == IN_THE_WAY or role == OVERHEAD) and not established:
            stays = not _is_outvoted(balance, row, col)
        columns.in_cloud[i] = stays and (confirmed or role == FLOOR)
        if not stays or role != IN_THE_WAY:
            continue
        columns.suspect[row, col] = True
        if confirmed:
            near_ground = ground.distance_m[patch_of(voxel, rules)] < SURE_GROUND_M
            sure = (established and near_ground) or columns.marks[row, col] == Mark.SURELY_OCCUPIED.value
            columns.marks[row, col] = Mark.SURELY_OCCUPIED.value if sure else Mark.LIKELY_OCCUPIED.value
            for quarter in range(4):
                cell = 2 * row + quarter // 2, 2 * col + quarter % 2
                columns.returns[cell] = min(columns.returns[cell] + voxel["returns"][quarter], 65535)
