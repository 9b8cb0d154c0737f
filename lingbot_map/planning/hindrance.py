"""Why there is no route, in words that tell the user what to do about it."""

from dataclasses import replace
from math import hypot

import numpy as np

from lingbot_map.arrays import Bools, Floats, Ints
from lingbot_map.errors import InputError
from lingbot_map.planning.costmap import INSCRIBED, LETHAL, Costmap
from lingbot_map.planning.floorplan import Cell, Point, looked_up
from lingbot_map.planning.search import cheapest_way, roomiest_way
from lingbot_map.records.mapping import OCCUPIED, UNKNOWN


class NoRoute(InputError):
    def __init__(self, reason: str, where_m: Point | Floats) -> None:
        """`reason` has {} for the place that it speaks of."""
        x, y = self.where_m = float(where_m[0]), float(where_m[1])
        super().__init__("No route: " + reason.format(f"({x:.2f}, {y:.2f})"))


def standing_cell(costmap: Costmap, xy_m: Point, name: str) -> Cell:
    """The cell of the start or the goal. Raises NoRoute if the robot cannot stand there."""
    floorplan = costmap.floorplan
    height, width = costmap.costs.shape
    x, y = floorplan.in_cells(np.clip(xy_m, -1e12, 1e12)) + 1e-9  # a point on an edge belongs to the cell after it
    if not (0 <= x < width and 0 <= y < height):
        corners_m = floorplan.in_metres([(0, 0), (width, 0), (0, height), (width, height)])
        (left, bottom), (right, top) = corners_m.min(axis=0), corners_m.max(axis=0)
        extent = f"x {left:.2f} to {right:.2f} and y {bottom:.2f} to {top:.2f}"
        raise NoRoute(f"the {name} {{}} is outside the map, which spans {extent}.", xy_m)
    cell = int(y), int(x)
    if floorplan.grid.cells[cell] == UNKNOWN:
        raise NoRoute(f"the {name} {{}} is in unknown space. Choose a spot that was mapped.", xy_m)
    if costmap.costs[cell] == LETHAL:
        what = "on an obstacle" if floorplan.grid.cells[cell] == OCCUPIED else "in a keep-out zone"
        raise NoRoute(f"the {name} {{}} is blocked: it is {what}. Choose a free spot.", xy_m)
    if costmap.costs[cell] == INSCRIBED:
        around = _nearest_first(costmap, np.array(cell))
        nearest = around[_is_lethal(costmap, around).argmax()]
        what = "an obstacle" if floorplan.cells_at(nearest) == OCCUPIED else "a keep-out zone"
        raise NoRoute(
            f"the {name} {{}} is blocked: it is {hypot(*(nearest - cell)) * floorplan.grid.resolution_m:.2f} m from "
            f"{what}, and the robot's radius is {costmap.robot_radius_m:g} m. Choose a spot with more room.",
            xy_m,
        )
    return cell


def hindrance(costmap: Costmap, start: Cell, goal: Cell) -> NoRoute:
    """Between two cells where the robot can stand."""
    return (
        _keep_out_zone(costmap, start, goal)
        or _narrow_gap(costmap, start, goal)
        or _unknown_space(costmap, start, goal)
        or NoRoute("the goal {} is walled off from the start, with no gap at all.", costmap.floorplan.centres_m(goal))
    )


def _keep_out_zone(costmap: Costmap, start: Cell, goal: Cell) -> NoRoute | None:
    floorplan = costmap.floorplan
    if floorplan.keep_out is None or not floorplan.keep_out.any():
        return None
    without_zones = Costmap(replace(floorplan, keep_out=None), costmap.robot_radius_m)
    if (way := cheapest_way(without_zones.costs, start, goal)) is None:
        return None
    worst = way.cells[costmap.costs[tuple(way.cells.T)].argmax()]
    reason = "keep-out zones close every way, such as at {}. Without them there is one."
    return NoRoute(reason, floorplan.centres_m(worst))


def _narrow_gap(costmap: Costmap, start: Cell, goal: Cell) -> NoRoute | None:
    floorplan = costmap.floorplan
    if (way := roomiest_way(costmap.clearances * (floorplan.grid.cells != UNKNOWN), start, goal)) is None:
        return None
    clearances = costmap.clearances[tuple(way.T)]
    tightest = np.flatnonzero(clearances == clearances.min())
    last_run = np.split(tightest, np.flatnonzero(np.diff(tightest) > 1) + 1)[-1]
    near, far = _sides(costmap, way[last_run[len(last_run) // 2]])
    width_m = (hypot(*(far - near)) - 1) * floorplan.grid.resolution_m
    is_half_seen = floorplan.cells_at(far) == UNKNOWN
    cure = "One side of it is unknown space: map more there" if is_half_seen else "Clear the gap, or check the radius"
    return NoRoute(
        f"the narrowest gap on the best way is {width_m:.2f} m wide, at {{}}. That is too tight for a robot with a "
        f"radius of {costmap.robot_radius_m:g} m. {cure}.",
        floorplan.centres_m([near, far]).mean(axis=0),
    )


def _unknown_space(costmap: Costmap, start: Cell, goal: Cell) -> NoRoute | None:
    is_unknown = costmap.floorplan.grid.cells == UNKNOWN
    liking = np.where(is_unknown, np.uint16(1), np.uint16(2)) * (costmap.costs != LETHAL)  # known space goes first
    if (way := roomiest_way(liking, start, goal)) is None:
        return None
    reason = "every way leads through unknown space, such as at {}. Map what lies between start and goal."
    return NoRoute(reason, costmap.floorplan.centres_m(way[is_unknown[tuple(way.T)].argmax()]))


def _sides(costmap: Costmap, cell: Ints) -> tuple[Ints, Ints]:
    """Of the gap round a cell: the nearest obstacle, and the nearest cell opposite it that is not free."""
    around = _nearest_first(costmap, cell)
    is_lethal = _is_lethal(costmap, around)
    near = around[is_lethal.argmax()]
    is_opposite = (around - cell) @ (near - cell) < 0
    others = around[is_opposite & (is_lethal | (costmap.floorplan.cells_at(around) == UNKNOWN))]
    return near, others[0] if len(others) else 2 * cell - near


def _nearest_first(costmap: Costmap, cell: Ints) -> Ints:
    """The cells round one, to a little beyond its nearest obstacle. Some may be off the map."""
    reach = int(float(costmap.clearances[tuple(cell)]) ** 0.5) + 3
    offsets = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    return cell + offsets[np.argsort(np.square(offsets).sum(axis=1), kind="stable")]


def _is_lethal(costmap: Costmap, cells: Ints) -> Bools:
    return looked_up(costmap.costs, cells, outside=0) == LETHAL
