"""The cheapest safe route between two points, or the reason why there is none."""

from dataclasses import dataclass
from math import hypot

import numpy as np

from lingbot_map.arrays import Bools, Floats, Ints, Ints32
from lingbot_map.errors import InputError
from lingbot_map.planning import search
from lingbot_map.planning.costmap import INSCRIBED, LETHAL, Costmap, Squares
from lingbot_map.records.mapping import OCCUPIED, UNKNOWN

Point = tuple[float, float]
Cell = tuple[int, int]  # row and column


@dataclass(frozen=True)
class Route:
    xy_m: Floats  # (N, 2) the centres of its cells
    cost_m: float  # its length, with steps near obstacles counted up to three times
    caveat: str  # a sentence, if there is reason for one

    @property
    def length_m(self) -> float:
        return float(np.linalg.norm(np.diff(self.xy_m, axis=0), axis=1).sum())


class NoRoute(InputError):
    def __init__(self, reason: str, where_m: Point | Floats) -> None:
        """`reason` has {} for the place that it speaks of."""
        self.where_m = float(where_m[0]), float(where_m[1])
        super().__init__(f"No route: {reason.format('({:.2f}, {:.2f})'.format(*self.where_m))}")


def plan_route(costmap: Costmap, start_m: Point, goal_m: Point) -> Route:
    """Raises NoRoute."""
    ends = _standing_cell(costmap, start_m, "start"), _standing_cell(costmap, goal_m, "goal")
    costs = np.pad(costmap.costs, 1, constant_values=LETHAL)
    steps, start, goal = _numbered(costs.shape[1], *ends)
    totals, moves = np.zeros(costs.size), np.zeros(costs.size, np.int8)
    queues = np.empty((search.BUCKETS, costs.size), np.int32)  # only the few pages that get used take up memory
    if not search.cheapest(costs.ravel(), steps, start, goal, totals, moves, queues):
        raise _hindrance(costmap, *ends)
    cells = _unnumbered(costs.shape[1], search.traced(moves, steps, start, goal))
    cost_m = (totals[goal] - 1) * costmap.floorplan.grid.resolution_m
    return Route(_centres_m(costmap, cells), cost_m, _overhang(costmap, cells))


def reachable(costmap: Costmap, start_m: Point) -> Bools:
    """Where the robot's centre can get to. Raises NoRoute if it cannot stand at the start."""
    from scipy.ndimage import label

    start = _standing_cell(costmap, start_m, "start")
    regions, _ = label(costmap.costs < INSCRIBED)
    return regions == regions[start]


def _standing_cell(costmap: Costmap, xy_m: Point, name: str) -> Cell:
    floorplan = costmap.floorplan
    height, width = costmap.costs.shape
    x, y = floorplan.in_cells(np.clip(xy_m, -1e12, 1e12)) + 1e-9  # a point on an edge belongs to the cell after it
    if not (0 <= x < width and 0 <= y < height):
        corners_m = floorplan.in_metres([(0, 0), (width, 0), (0, height), (width, height)])
        extent = "x {:.2f} to {:.2f} and y {:.2f} to {:.2f}".format(*np.sort(corners_m, axis=0)[[0, -1]].T.ravel())
        raise NoRoute(f"the {name} {{}} is outside the map, which spans {extent}.", xy_m)
    cell = int(y), int(x)
    if floorplan.grid.cells[cell] == UNKNOWN:
        raise NoRoute(f"the {name} {{}} is in unknown space. Choose a spot that was mapped.", xy_m)
    if costmap.costs[cell] == LETHAL:
        what = "on an obstacle" if floorplan.grid.cells[cell] == OCCUPIED else "in a keep-out zone"
        raise NoRoute(f"the {name} {{}} is blocked: it is {what}. Choose a free spot.", xy_m)
    if costmap.costs[cell] == INSCRIBED:
        clear_m = float(costmap.clearances[cell]) ** 0.5 * floorplan.grid.resolution_m
        raise NoRoute(
            f"the {name} {{}} is blocked: it is {clear_m:.2f} m from an obstacle, and the robot's radius is "
            f"{costmap.robot_radius_m:g} m. Choose a spot with more room.",
            xy_m,
        )
    return cell


def _overhang(costmap: Costmap, cells: Ints) -> str:
    """As in nav2, only the robot's centre avoids unknown space. Says so if its rim passes over some."""
    grid = costmap.floorplan.grid
    radius = costmap.robot_radius_m / grid.resolution_m
    angles_rad = np.linspace(0, 2 * np.pi, int(8 * radius) + 8)
    rim = np.unique(np.trunc(radius * np.column_stack([np.sin(angles_rad), np.cos(angles_rad)])).astype(int), axis=0)
    overhangs = np.zeros(len(cells), np.bool_)
    for offset in rim:
        overhangs |= grid.cells[tuple((cells + offset).clip(0, np.array(grid.cells.shape) - 1).T)] == UNKNOWN
    if not overhangs.any():
        return ""
    x, y = _centres_m(costmap, cells[overhangs.argmax()])
    return (
        f"For about {overhangs.sum() * grid.resolution_m:.2f} m the robot's rim passes over unknown space, first at "
        f"({x:.2f}, {y:.2f}). nav2 allows that, but look there."
    )


def _hindrance(costmap: Costmap, start: Cell, goal: Cell) -> NoRoute:
    """A gap that is too narrow, else unknown space, else a closed wall."""
    is_unknown = costmap.floorplan.grid.cells == UNKNOWN
    if (way := _roomiest_way(costmap.clearances * ~is_unknown, start, goal)) is not None:
        along = costmap.clearances[tuple(way.T)]
        tightest = np.flatnonzero(along == along.min())
        last_run = np.split(tightest, np.flatnonzero(np.diff(tightest) > 1) + 1)[-1]
        width_m, middle_m = _gap(costmap, is_unknown, way[last_run[len(last_run) // 2]])
        return NoRoute(
            f"the narrowest gap on the best way is {width_m:.2f} m wide, at {{}}. That is too tight for a robot "
            f"with a radius of {costmap.robot_radius_m:g} m. Clear the gap, or check the radius.",
            middle_m,
        )
    rooms = np.where(is_unknown, np.uint16(1), (costmap.clearances > 0) * np.uint16(2))
    if is_unknown.any() and (way := _roomiest_way(rooms, start, goal)) is not None:
        crossing = way[is_unknown[tuple(way.T)]]
        reason = "every way leads through unknown space, such as at {}. Map what lies between start and goal."
        return NoRoute(reason, _centres_m(costmap, crossing[0]))
    return NoRoute("the goal {} is walled off from the start, with no gap at all.", _centres_m(costmap, np.array(goal)))


def _roomiest_way(clearances: Squares, start: Cell, goal: Cell) -> Ints | None:
    padded = np.pad(clearances, 1)
    steps, first, last = _numbered(padded.shape[1], start, goal)
    moves = np.full(padded.size, -1, np.int8)
    if not search.roomiest(padded.ravel(), steps, first, last, int(padded.max()), moves):
        return None
    return _unnumbered(padded.shape[1], search.traced(moves, steps, first, last))


def _gap(costmap: Costmap, is_unknown: Bools, cell: Ints) -> tuple[float, Floats]:
    """The free width between the nearest obstacle and the nearest cell opposite it that is not free, and its middle."""
    reach = int(float(costmap.clearances[tuple(cell)]) ** 0.5) + 3
    around = cell + np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    around = around[np.argsort(np.square(around - cell).sum(axis=1), kind="stable")]
    inside = around.clip(0, np.array(is_unknown.shape) - 1)
    is_off_map = (inside != around).any(axis=1)
    is_lethal = (costmap.costs[tuple(inside.T)] == LETHAL) & ~is_off_map
    near = around[is_lethal.argmax()]
    is_opposite = (around - cell) @ (near - cell) < 0
    others = around[is_opposite & (is_lethal | is_off_map | is_unknown[tuple(inside.T)])]
    far = others[0] if len(others) else 2 * cell - near
    width_m = (hypot(*(far - near)) - 1) * costmap.floorplan.grid.resolution_m
    return width_m, _centres_m(costmap, np.array([near, far])).mean(axis=0)


def _numbered(padded_width: int, start: Cell, goal: Cell) -> tuple[Ints32, int, int]:
    first, last = ((row + 1) * padded_width + column + 1 for row, column in (start, goal))
    return search.steps(padded_width), first, last


def _unnumbered(padded_width: int, numbers: Ints32) -> Ints:
    return np.column_stack(np.divmod(numbers.astype(np.int64), padded_width)) - 1


def _centres_m(costmap: Costmap, cells: Ints) -> Floats:
    return costmap.floorplan.in_metres(cells[..., ::-1] + 0.5)
