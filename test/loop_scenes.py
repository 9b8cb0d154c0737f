"""Drives that come back to where they were, for the tests of the graph."""

from functools import cache

import numpy as np
from map_scenes import Scene, path, spinning, turned

from lingbot_map.export.stage import Export
from lingbot_map.graph.stage import Graph
from lingbot_map.occupancy.stage import Occupancy
from lingbot_map.settings import OccupancySettings, Settings
from lingbot_map.simulation.world import block, room

SETTINGS = Settings(occupancy=OccupancySettings(max_range_m=8.0))
CORNERS = (0, 0), (36, 0), (36, 20), (0, 20)
ROUTE_LINES = (0, 0), (0, 36), (1, 0), (1, 20)  # an axis, and where the route crosses it


def ring(seed=0):
    """A corridor round a core, with crates along both walls."""
    rng = np.random.default_rng(seed)
    spots = [
        np.add(np.add(start, np.subtract(end, start) * rng.random()), rng.choice([-2.3, 2.3], 2))
        for start, end in zip(CORNERS, np.roll(CORNERS, -1, axis=0), strict=True)
        for _ in range(10)
    ]
    crates = [block(*spot, *rng.uniform(0.6, 1.2, 2), rng.uniform(1, 2.5)) for spot in spots]
    on_route = [box for box in crates if any(abs(box[i] + box[i + 3] - 2 * at) < 3 for i, at in ROUTE_LINES)]
    return [*room(-3, -3, 39, 23), block(18, 10, 30, 14, 3), *(box for box in crates if box not in on_route)]


def driven(boxes, *stops, yaw_deg=0.0):
    poses = [each @ turned(yaw=yaw_deg) for each in path(*stops, step_m=0.3)]
    return list(Scene(boxes, beams=spinning(firings=450)).sweeps(poses))


@cache
def lap():
    return driven(ring(), *CORNERS, (0, 0), (12, 0))


def updates_of(sweeps, graph=None):
    graph = graph or Graph(SETTINGS.graph)
    return [*filter(None, [*map(graph.add, sweeps), graph.flush()])]


def closed_map(sweeps, graph=None, export=None):
    """The export stage after graph and occupancy have had these sweeps."""
    graph, export = graph or Graph(SETTINGS.graph), export or Export(SETTINGS)
    occupancy = Occupancy(SETTINGS.occupancy)
    for registered in [*sweeps, None]:
        if tiles := occupancy.add(registered) if registered else occupancy.flush():
            export.add_map(tiles)
        if registered:
            export.add_estimate(registered.estimate)
        if update := graph.add(registered) if registered else graph.flush():
            occupancy.follow(update)
            export.add_graph(update)
    return export


def resumed(project, sweeps):
    export = Export(SETTINGS, project)
    export.begin_drive()
    return closed_map(sweeps, Graph(SETTINGS.graph, project), export)


def errors_m(export, sweeps):
    """How far each of the last poses is from the truth."""
    found = np.array([T[:3, 3] for _, T in export.path(10**6)])[-len(sweeps) :]
    return np.linalg.norm(found - [each.estimate.T_odom_base[:3, 3] for each in sweeps], axis=1)
