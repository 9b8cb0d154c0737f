"""Judging each column of voxels against the ground: is its floor seen, and does something stand in the way?"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Floats32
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
MOVER_HEIGHT_M = 4.0  # people and vehicles are lower

# What a voxel is, by its height above the ground.
FLOOR, IN_THE_WAY, OVERHEAD, ELSEWHERE, NOISE = range(5)


class Columns(NamedTuple):
    marks: Marks  # for each column
    returns: NDArray[np.uint16]  # for each cell: from the things that stand in the way
    has_floor: Bools  # for each patch
    in_cloud: Bools  # for each voxel


def judge_columns(voxels: Voxels, ground: Ground, side: int, rules: Rules) -> Columns:
    columns = Columns(
        marks=np.zeros((side, side), np.uint8),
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


@kernel
def _sort_by_height(
    voxels: Voxels, ground: Ground, roles: Marks, balance: NDArray[np.int16], columns: Columns, rules: Rules
) -> None:
    """Note the floor that was seen, and sum each column's log-odds over the heights where the robot drives."""
    for i in range(len(voxels)):
        voxel = voxels[i]
        column = voxel["row"], voxel["col"]
        roles[i] = _role(voxel, ground, rules)
        if roles[i] == FLOOR and voxel["log_odds"] > 0:
            mark = Mark.SURELY_FREE if voxel["nearest_m"] < NEAR_M else Mark.LIKELY_FREE
            columns.marks[column] = max(columns.marks[column], mark.value)
            columns.has_floor[patch_of(voxel, rules)] = True
        elif roles[i] == IN_THE_WAY:
            balance[column] += voxel["log_odds"]


@kernel
def _keep_what_stays(
    voxels: Voxels, ground: Ground, roles: Marks, balance: NDArray[np.int16], columns: Columns, rules: Rules
) -> None:
    """Sparse beams see through only some of a passer-by's voxels, so those outvote the weak ones in their column."""
    for i in range(len(voxels)):
        voxel = voxels[i]
        column = voxel["row"], voxel["col"]
        established = voxel["log_odds"] >= ESTABLISHED
        outvoted = (roles[i] == IN_THE_WAY or roles[i] == OVERHEAD) and balance[column] < 0 and not established
        confirmed = roles[i] == FLOOR or voxel["sweeps"] >= rules.min_sweeps
        columns.in_cloud[i] = voxel["log_odds"] > 0 and confirmed and not outvoted
        if columns.in_cloud[i] and roles[i] == IN_THE_WAY:
            near_ground = ground.distance_m[patch_of(voxel, rules)] < SURE_GROUND_M
            sure = (established and near_ground) or columns.marks[column] == Mark.SURELY_OCCUPIED.value
            columns.marks[column] = Mark.SURELY_OCCUPIED.value if sure else Mark.LIKELY_OCCUPIED.value
            for quarter in range(4):
                cell = 2 * column[0] + quarter // 2, 2 * column[1] + quarter % 2
                columns.returns[cell] = min(columns.returns[cell] + voxel["returns"][quarter], 65535)
