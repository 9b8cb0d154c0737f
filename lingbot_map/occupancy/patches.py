"""Getting about the patches: the squares, of about 0.2 m, that each have one ground height."""

import numpy as np

from lingbot_map.arrays import Ints32
from lingbot_map.jit import step
from lingbot_map.occupancy.rules import Rules

Patch = tuple[int, int]  # row and column


@step
def patch_of(voxel: np.void, rules: Rules) -> Patch:
    """The patch under the middle of a voxel's column."""
    return patch_under(voxel["row"], voxel["col"], rules)


@step
def patch_under(row: int, col: int, rules: Rules) -> Patch:
    patches_per_cell = rules.cell_m / rules.patch_m
    return int((2 * row + 1) * patches_per_cell), int((2 * col + 1) * patches_per_cell)


@step
def beside(patch: Patch, side: int, away: int = 1) -> tuple[Patch, Patch, Patch, Patch]:
    """The four neighbours, held within the window."""
    row, col = patch
    below, above = max(row - away, 0), min(row + away, side - 1)
    left, right = max(col - away, 0), min(col + away, side - 1)
    return (below, col), (above, col), (row, left), (row, right)


def new_queue(pushes: int) -> Ints32:
    """A first-in, first-out queue of patches. Its first row counts the pushes and the pops."""
    queue = np.empty((pushes + 1, 2), np.int32)
    queue[0] = 0
    return queue


@step
def push(queue: Ints32, patch: Patch) -> None:
    queue[0, 0] += 1
    queue[queue[0, 0], 0], queue[queue[0, 0], 1] = patch


@step
def pop(queue: Ints32) -> Patch:
    queue[0, 1] += 1
    return np.int64(queue[queue[0, 1], 0]), np.int64(queue[queue[0, 1], 1])  # type: ignore[return-value]


@step
def waiting(queue: Ints32) -> bool:
    return queue[0, 1] < queue[0, 0]
