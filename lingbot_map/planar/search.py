"""The correlative search: every pose in a window is scored, most of them only by a bound on a whole block."""

from math import ceil, cos, floor, log2, sin
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats, Ints32
from lingbot_map.jit import lean_kernel, step
from lingbot_map.planar.poses import Pose

Layers = NDArray[np.uint8]
FULL, SPREAD = 255, 1.0  # the score on a surfel, and its standard deviation in cells
MOST_LAYERS = 8
SAME_M, SAME_RAD = 0.7, 0.15  # poses that differ by less are one answer


class Window(NamedTuple):
    middle: Pose
    reach_m: float  # to each side
    reach_rad: float


class Found(NamedTuple):
    pose: Pose
    score: float  # from 0 to 1


class Field:
    """How near each cell is to the map. Layer n holds the best of the square of 2^n cells that begins at a cell."""

    def __init__(self, xy: Floats, cell_m: float, reach_m: float) -> None:
        """It serves windows of about this reach best."""
        count = min(max(ceil(log2(reach_m / cell_m + 1)), 1), MOST_LAYERS)
        margin = 2 ** (count - 1) + 3
        self.cell_m, self._corner = cell_m, xy.min(axis=0) - margin * cell_m
        cells = (xy - self._corner) / cell_m
        self._layers = np.zeros((count, *(cells.max(axis=0)[::-1].astype(np.int64) + 5)), np.uint8)
        _paint(self._layers[0], cells)
        for level in range(1, count):
            finer, half = self._layers[level - 1], 2 ** (level - 1)
            taller = finer.copy()
            np.maximum(finer[:-half], finer[half:], out=taller[:-half])
            self._layers[level] = taller
            np.maximum(taller[:, :-half], taller[:, half:], out=self._layers[level, :, :-half])

    def score(self, xy: Floats, pose: Pose) -> float:
        found = self.best(xy, Window(pose, 0.0, 0.0), 0.0)
        return found.score if found else 0.0

    def best(self, xy: Floats, window: Window, least: float, besides: Pose | None = None) -> Found | None:
        """The pose in the window that lays these points best on the map, if it scores enough and is another answer."""
        cell_m, (x, y, yaw) = self.cell_m, window.middle
        lever_m = np.sort(np.hypot(xy[:, 0], xy[:, 1]))[len(xy) * 4 // 5]
        step_rad = min(cell_m / lever_m, 0.05)
        turns = ceil(min(window.reach_rad, np.pi) / step_rad)
        yaws = yaw + step_rad * np.arange(-turns, turns + 1)
        reach = ceil(window.reach_m / cell_m)
        first = np.array((x, y)) - reach * cell_m
        cells = np.empty((len(yaws), len(xy), 2), np.int32)
        _turn(cells, xy / cell_m, yaws, *((first - self._corner) / cell_m))
        other = besides or window.middle
        shunned_col, shunned_row = ((other[:2] - first) / cell_m).tolist()
        shunned = (shunned_col, shunned_row, SAME_M / cell_m * bool(besides)), np.cos(yaws - other[2]) > cos(SAME_RAD)
        top = len(self._layers) - 1
        blocks = np.empty((len(yaws) * (2 * reach // (1 << top) + 1) ** 2 + 4 * top + 4, 5), np.int32)
        count = _score_blocks(blocks, self._layers, cells, 2 * reach + 1)
        blocks[:count] = blocks[blocks[:count, 0].argsort(kind="stable")]
        full = FULL * len(xy)
        score, turn, col, row = _descend(blocks, count, self._layers, cells, 2 * reach + 1, int(least * full), *shunned)
        if turn < 0:
            return None
        return Found((float(first[0] + col * cell_m), float(first[1] + row * cell_m), float(yaws[turn])), score / full)


@lean_kernel
def _paint(layer: Layers, cells: Floats) -> None:
    for i in range(len(cells)):
        x, y = cells[i, 0], cells[i, 1]
        for row in range(int(y) - 2, int(y) + 3):
            for col in range(int(x) - 2, int(x) + 3):
                fall = max(1 - ((col + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2) / (6 * SPREAD**2), 0.0)
                layer[row, col] = max(layer[row, col], int(FULL * fall * fall))


@lean_kernel
def _turn(cells: Ints32, xy: Floats, yaws: Floats, x: float, y: float) -> None:
    for turn in range(len(yaws)):
        cosine, sine = cos(yaws[turn]), sin(yaws[turn])
        for i in range(len(xy)):
            cells[turn, i, 0] = floor(x + cosine * xy[i, 0] - sine * xy[i, 1])
            cells[turn, i, 1] = floor(y + sine * xy[i, 0] + cosine * xy[i, 1])


@step
def _put(blocks: Ints32, at: int, layers: Layers, cells: Ints32, level: int, turn: int, col: int, row: int) -> None:
    """A block's row is its score, its level, its turn, and its first column and row in the window."""
    score, height, width = 0, np.uint32(layers.shape[1]), np.uint32(layers.shape[2])
    layer, turned = layers[level], cells[turn]
    for i in range(len(turned)):
        u, v = np.uint32(turned[i, 0] + col), np.uint32(turned[i, 1] + row)
        score += layer[min(v, height - np.uint32(1)), min(u, width - np.uint32(1))]  # the last of each is blank
    blocks[at, 0], blocks[at, 1], blocks[at, 2], blocks[at, 3], blocks[at, 4] = score, level, turn, col, row


@lean_kernel
def _score_blocks(blocks: Ints32, layers: Layers, cells: Ints32, side: int) -> int:
    count, top = 0, len(layers) - 1
    for turn in range(len(cells)):
        for row in range(0, side, 1 << top):
            for col in range(0, side, 1 << top):
                _put(blocks, count, layers, cells, top, turn, col, row)
                count += 1
    return count


@lean_kernel
def _descend(
    stack: Ints32,
    count: int,
    layers: Layers,
    cells: Ints32,
    side: int,
    least: int,
    shunned_spot: tuple[float, float, float],
    shunned_turns: NDArray[np.bool_],
) -> tuple[int, int, int, int]:
    """Branch and bound, depth first, with the most promising block on top of the stack."""
    best, (shunned_col, shunned_row, shunned_cells) = (least, -1, 0, 0), shunned_spot
    while count:
        count -= 1
        score, level, turn = int(stack[count, 0]), int(stack[count, 1]), int(stack[count, 2])
        col, row = int(stack[count, 3]), int(stack[count, 4])
        if score <= best[0]:
            continue
        if level == 0:
            is_near = (col - shunned_col) ** 2 + (row - shunned_row) ** 2 < shunned_cells**2
            if not (is_near and shunned_turns[turn]):
                best = score, turn, col, row
            continue
        first, half = count, 1 << (level - 1)
        for part_row in range(row, min(row + 2 * half, side), half):
            for part_col in range(col, min(col + 2 * half, side), half):
                _put(stack, count, layers, cells, level - 1, turn, part_col, part_row)
                for at in range(count, first, -1):
                    if stack[at, 0] < stack[at - 1, 0]:
                        for column in range(5):
                            stack[at, column], stack[at - 1, column] = stack[at - 1, column], stack[at, column]
                count += 1
    return best
