"""The cheapest safe route between two points, and where else the robot can get to."""

from dataclasses import dataclass

import numpy as np

from lingbot_map.arrays import Bools, Floats, Ints
from lingbot_map.planning.costmap import INSCRIBED, Costmap
from lingbot_map.planning.floorplan import Point
from lingbot_map.planning.hindrance import hindrance, standing_cell
from lingbot_map.planning.search import cheapest_way
from lingbot_map.records.mapping import UNKNOWN


@dataclass(frozen=True)
class Route:
    xy_m: Floats  # (N, 2) the centres of its cells
    cost_m: float  # its length, with steps near obstacles counted up to three times
    caveat: str  # a sentence, if there is reason for one

    @property
    def length_m(self) -> float:
        return float(np.linalg.norm(np.diff(self.xy_m, axis=0), axis=1).sum())


def plan_route(costmap: Costmap, start_m: Point, goal_m: Point) -> Route:
    """Raises NoRoute."""
    start, goal = standing_cell(costmap, start_m, "start"), standing_cell(costmap, goal_m, "goal")
    if (way := cheapest_way(costmap.costs, start, goal)) is None:
        raise hindrance(costmap, start, goal)
    floorplan = costmap.floorplan
    return Route(floorplan.centres_m(way.cells), way.price * floorplan.grid.resolution_m, _overhang(costmap, way.cells))


def reachable(costmap: Costmap, start_m: Point) -> Bools:
    """Where the robot's centre can get to. Raises NoRoute if it cannot stand at the start."""
    from scipy.ndimage import label

    start = standing_cell(costmap, start_m, "start")
    regions, _ = label(costmap.costs < INSCRIBED)
    return regions == regions[start]


def _overhang(costmap: Costmap, cells: Ints) -> str:
    """As in nav2, only the robot's centre avoids unknown space. Says so if its rim passes over some."""
    floorplan, cell_m = costmap.floorplan, costmap.floorplan.grid.resolution_m
    radius = costmap.robot_radius_m / cell_m
    angles_rad = np.linspace(0, 2 * np.pi, int(8 * radius) + 8)
    rim = np.unique(np.trunc(radius * np.column_stack([np.sin(angles_rad), np.cos(angles_rad)])).astype(int), axis=0)
    overhangs = np.zeros(len(cells), np.bool_)
    for offset in rim:
        overhangs |= floorplan.cells_at(cells + offset) == UNKNOWN
    if not overhangs.any():
        return ""
    x, y = floorplan.centres_m(cells[overhangs.argmax()])
    return (
        f"For about {overhangs.sum() * cell_m:.2f} m the robot's rim passes over unknown space, first at "
        f"({x:.2f}, {y:.2f}). nav2 allows that, but look there."
    )
