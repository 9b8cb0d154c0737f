"""Searches over a grid.

For the kernels, the grid gets a blocked border, so that no step leaves it, and its cells are numbered row by row.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats, Ints, Ints32
from lingbot_map.jit import background_kernel
from lingbot_map.planning.costmap import HIGHEST_PASSABLE, INSCRIBED, LETHAL, Costs, Squares
from lingbot_map.planning.floorplan import Cell

COST_WEIGHT = 2.0  # a step's price is its length times 1 + COST_WEIGHT * cost / 252, as in nav2's Smac 2D planner
PRICES = 1.0 + COST_WEIGHT * np.arange(256) / HIGHEST_PASSABLE
DIAGONAL = sqrt(2.0)
BUCKETS = 8  # more than the dearest step's price; a cell enters each at most once

Moves = NDArray[np.int8]  # for each cell, by which of `steps` it was reached


class Way(NamedTuple):
    cells: Ints  # (N, 2) rows and columns, from start to goal
    price: float  # in straight steps over free ground


def cheapest_way(costs: Costs, start: Cell, goal: Cell) -> Way | None:
    padded = np.pad(costs, 1, constant_values=LETHAL)
    width = padded.shape[1]
    steps, first, last = _steps(width), _number(start, width), _number(goal, width)
    totals, moves = np.zeros(padded.size), np.zeros(padded.size, np.int8)
    queues = np.empty((BUCKETS, padded.size), np.int32)  # only the few pages that get used take up memory
    if not _cheapest(padded.ravel(), steps, first, last, totals, moves, queues):
        return None
    return Way(_cells(_traced(moves, steps, first, last), width), totals[last] - 1)


def roomiest_way(clearances: Squares, start: Cell, goal: Cell) -> Ints | None:
    """The cells of a way whose least clearance is greatest. Cells with none are blocked."""
    padded = np.pad(clearances, 1)
    width = padded.shape[1]
    steps, first, last = _steps(width), _number(start, width), _number(goal, width)
    moves = np.full(padded.size, -1, np.int8)
    if not _roomiest(padded.ravel(), steps, first, last, int(padded.max()), moves):
        return None
    return _cells(_traced(moves, steps, first, last), width)


def _number(cell: Cell, width: int) -> int:
    return (cell[0] + 1) * width + cell[1] + 1


def _cells(numbers: Ints32, width: int) -> Ints:
    return np.column_stack(np.divmod(numbers.astype(np.int64), width)) - 1


def _steps(width: int) -> Ints32:
    """To the four neighbours, then to the diagonal ones: step 4 + i passes between steps i and i + 1."""
    return np.array([1, width, -1, -width, width + 1, width - 1, -width - 1, 1 - width], np.int32)


@background_kernel
def _cheapest(costs: Costs, steps: Ints32, start: int, goal: int, totals: Floats, moves: Moves, queues: Ints32) -> bool:
    """Dijkstra's search, with no corner cut. Returns whether it found the goal.

    No step costs less than 1, so cells whose totals have the same whole part cannot improve each other, and may be
    taken in any order. A ring of such buckets takes the place of a heap. `totals` are 1 too high: 0 is not reached.
    """
    counts = np.zeros(BUCKETS, np.int64)
    totals[start], queues[1, 0], counts[1] = 1.0, start, 1
    whole = last_whole = 1
    while whole <= last_whole and not 0.0 < totals[goal] < whole + 1:
        for i in range(counts[whole % BUCKETS]):
            cell = queues[whole % BUCKETS, i]
            total = totals[np.uint32(cell)]
            if total < whole:  # it has since been reached more cheaply
                continue
            passable = 0  # a bit for each straight step, and the four again, so that the last is next to the first
            for move in range(8):
                neighbour = np.uint32(cell + steps[move])
                if costs[neighbour] >= INSCRIBED or (move >= 4 and (passable >> (move - 4)) & 0b11 != 0b11):
                    continue
                passable |= 0b10001 << move if move < 4 else 0
                old, new = totals[neighbour], total + PRICES[costs[neighbour]] * (1.0 if move < 4 else DIAGONAL)
                if old == 0.0 or new < old:
                    totals[neighbour], moves[neighbour] = new, move
                    if int(new) != int(old):
                        bucket, last_whole = int(new) & (BUCKETS - 1), max(last_whole, int(new))
                        queues[bucket, counts[bucket]] = neighbour
                        counts[bucket] += 1
        counts[whole % BUCKETS] = 0
        whole += 1
    return bool(totals[goal] > 0.0)


@background_kernel
def _roomiest(clearances: Squares, steps: Ints32, start: int, goal: int, most: int, moves: Moves) -> bool:
    """Flood the roomiest cell first, so that the goal is reached through the widest gap. `moves` start as -1.

    The cells of each clearance wait in a list, first in and first out.
    """
    following = np.empty(len(clearances), np.int32)
    firsts, lasts = np.full(most + 1, -1, np.int32), np.full(most + 1, -1, np.int32)
    level = most
    firsts[level], lasts[level], following[start], moves[start] = start, start, -1, 0
    while level > 0 and moves[goal] < 0:
        cell = firsts[level]
        if cell < 0:
            level -= 1
            continue
        firsts[level] = following[cell]
        for move in range(4):
            neighbour = cell + steps[move]
            room = int(clearances[neighbour])
            if room > 0 and moves[neighbour] < 0:
                moves[neighbour], following[neighbour] = move, -1
                if firsts[room] < 0:
                    firsts[room] = neighbour
                else:
                    following[lasts[room]] = neighbour
                lasts[room], level = neighbour, max(level, room)
    return bool(moves[goal] >= 0)


@background_kernel
def _traced(moves: Moves, steps: Ints32, start: int, goal: int) -> Ints32:
    """The cells from start to goal."""
    count, cell = 1, goal
    while cell != start:
        count, cell = count + 1, cell - steps[moves[cell]]
    cells, cell = np.empty(count, np.int32), goal
    for i in range(count - 1, -1, -1):
        cells[i], cell = cell, cell - steps[moves[cell]]
    return cells
