"""Costs by the formula of nav2's inflation layer."""

from math import ceil

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools
from lingbot_map.errors import InputError
from lingbot_map.jit import background_kernel
from lingbot_map.planning.floorplan import Floorplan
from lingbot_map.records.mapping import OCCUPIED, UNKNOWN

HIGHEST_PASSABLE, INSCRIBED, LETHAL, NO_INFORMATION = 252, 253, 254, 255
INFLATION = 1.2  # in robot radii
DECAY_PER_M = 10.0  # nav2's cost_scaling_factor
FURTHEST_CELLS = 180  # twice its square fits 16 bits

Costs = NDArray[np.uint8]
Squares = NDArray[np.uint16]


class Costmap:
    """Keep-out zones count as walls, so the robot's whole body stays out of them."""

    def __init__(self, floorplan: Floorplan, robot_radius_m: float) -> None:
        self.floorplan, self.robot_radius_m = floorplan, robot_radius_m
        cells, cell_m = floorplan.grid.cells, floorplan.grid.resolution_m
        reach = ceil(round(INFLATION * robot_radius_m / cell_m, 6))
        if reach >= FURTHEST_CELLS:
            most_m = (FURTHEST_CELLS - 1) * cell_m / INFLATION
            raise InputError(
                f"On cells of {cell_m:g} m the robot's radius can be {most_m:.3g} m at most. "
                "Check the radius, and the map's `resolution`."
            )
        is_lethal = cells == OCCUPIED
        if floorplan.keep_out is not None:
            is_lethal |= floorplan.keep_out
        self.clearances = np.empty(cells.shape, np.uint16)  # squared, in cells; exact as far as costs reach
        _measure(is_lethal, reach + 1, self.clearances)

        distances_m = np.sqrt(np.arange((reach + 1) ** 2 + 1)) * cell_m
        table = HIGHEST_PASSABLE * np.exp(-DECAY_PER_M * (distances_m - robot_radius_m).clip(0))
        table[distances_m <= robot_radius_m + 1e-9] = INSCRIBED
        table[0], table[reach**2 + 1 :] = LETHAL, 0
        self.costs: Costs = np.empty(cells.shape, np.uint8)
        _look_up(table.astype(np.uint8), self.clearances.ravel(), cells.ravel() == UNKNOWN, self.costs.ravel())


@background_kernel
def _measure(is_lethal: Bools, far: int, squares: Squares) -> None:
    """Each cell's squared distance from the nearest lethal one, or that of `far`: along columns, then along rows."""
    height, width = is_lethal.shape
    run = np.full(width, far, np.uint16)
    for y in range(height):
        for x in range(width):
            run[x] = 0 if is_lethal[y, x] else min(run[x] + 1, far)
            squares[y, x] = run[x]
    padded = np.full(width + 2 * far, far * far, np.uint16)
    for y in range(height - 1, -1, -1):
        row, middle = squares[y], padded[far:]
        for x in range(width):
            run[x] = min(run[x] + 1, np.int64(row[x]))
            row[x] = middle[x] = run[x] * run[x]
        for aside in range(1, far):
            left, right, more = padded[far - aside :], padded[far + aside :], np.uint16(aside * aside)
            for x in range(width):
                row[x] = min(row[x], np.uint16(min(left[x], right[x]) + more))


@background_kernel
def _look_up(table: Costs, squares: Squares, is_unknown: Bools, costs: Costs) -> None:
    for i in range(len(costs)):
        cost = table[squares[i]]
        costs[i] = NO_INFORMATION if is_unknown[i] and cost < INSCRIBED else cost
