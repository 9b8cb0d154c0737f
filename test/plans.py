"""Small maps and drives for the tests of routes and of the browser view."""

import json

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra

from lingbot_map.formats.nav2_map import write_nav2_map
from lingbot_map.formats.trajectory import write_tum
from lingbot_map.geometry.level import level_pose
from lingbot_map.geometry.se3 import inverse, pose
from lingbot_map.records.mapping import Grid
from lingbot_map.simulation.routes import poses

T_BASE_LIDAR = poses(np.array([[0.3, -0.1, 0.5]]), np.radians([[2.0, -3.0, 10.0]]))[0]
T_BASE_BELIEVED = pose(np.eye(3), (0.1, 0.0, 0.5))  # the wrong mount that the run was given
HOSTILE = "<img src=x onerror=alert(1)>"


def rooms(door_cells=16, door=0):
    """Two rooms from (-3, -2) to (3, 2), with a door from (0, 0) upwards and an unseen corner at the lower right."""
    cells = np.pad(np.zeros((78, 118), np.int8), 1, constant_values=100)
    cells[:, 60] = 100
    cells[40 : 40 + door_cells, 60] = door
    cells[1:20, 100:119] = -1
    return Grid(cells, 0.05, (-3.0, -2.0))


def saved(folder, grid, image_name="map.pgm"):
    write_nav2_map(folder / "map.yaml", folder / image_name, grid)
    return folder / "map.yaml"


def wall_points():
    cells = np.argwhere(rooms().cells == 100)[:, ::-1] * 0.05 + (-2.975, -1.975)
    return np.concatenate([np.column_stack([cells, np.full(len(cells), z)]) for z in (0.3, 0.9)])


def believed_drive():
    """T_map_base as odometry has it with the wrong mount: 1.5 m straight ahead, then once round on the spot."""
    places = [(x, 0, 0, 0) for x in np.arange(-2.5, -1, 0.05)] + [(-1, 0, 0, a) for a in np.arange(0, 6.3, 0.05)]
    return level_pose(np.array(places, float)) @ T_BASE_LIDAR @ inverse(T_BASE_BELIEVED)


def result_folder(folder):
    """With a red cloud, and markup in every name."""
    saved(folder, rooms())
    write_tum(folder / "trajectory.tum", range(len(believed_drive())), believed_drive())
    rows = np.zeros(len(wall_points()), [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    rows["xyz"], rows["rgb"] = wall_points(), (255, 0, 0)
    fields = [f"float {axis}" for axis in "xyz"] + [f"uchar {name}" for name in ("red", "green", "blue")]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(rows)}"]
    header += [*(f"property {field}" for field in fields), "end_header\n"]
    (folder / "map.ply").write_bytes("\n".join(header).encode() + rows.tobytes())
    report = {"sweeps": 9, "sweeps_used": 9, "path_length_m": 1.5, "loop_closures": 0, "failed": False}
    report |= {"verdict": "Good.", "warnings": [HOSTILE], "base_frame": "base_link", "lidar_frame": "it's; $(a)"}
    (folder / "report.json").write_text(json.dumps(report | {"T_base_lidar": T_BASE_BELIEVED.tolist()}))
    return folder / "map.yaml"


def dijkstra_cost_m(costmap, start, goal):
    """Between two cells, each given as row and column. A diagonal step needs both cells beside it."""
    costs = np.pad(costmap.costs, 1, constant_values=254)
    is_open, width = costs.ravel() < 253, costs.shape[1]
    cells, edges = np.flatnonzero(is_open).astype(np.int32), []
    for dy, dx in [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]:
        origins = cells[is_open[cells + dy * width + dx] & is_open[cells + dy * width] & is_open[cells + dx]]
        targets = origins + dy * width + dx
        edges.append((np.hypot(dy, dx) * (1 + 2 * costs.ravel()[targets].astype(float) / 252), origins, targets))
    prices, origins, targets = map(np.concatenate, zip(*edges, strict=True))
    first, last = ((row + 1) * width + column + 1 for row, column in (start, goal))
    graph = coo_matrix((prices, (origins, targets)), (costs.size, costs.size))
    return dijkstra(graph, indices=first)[last] * costmap.floorplan.grid.resolution_m
