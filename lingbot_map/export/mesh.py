"""A triangle mesh of a result's cloud, by Open3D's screened Poisson reconstruction."""

from math import ceil, log2
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from lingbot_map.arrays import Floats
from lingbot_map.errors import InputError
from lingbot_map.formats.atomic import atomic_path
from lingbot_map.formats.cloud_reader import read_cloud

MESH_FILE = "mesh.ply"
CELL_M, DEEPEST = 0.15, 11  # of the octree at the most; in a larger map the cells grow
FEWEST_POINTS, MOST_POINTS = 100, 3_000_000
NEIGHBOURS = 20  # that give a point its normal
EYE_M = 0.5  # above the base, which may lie on the ground: surfaces face where the robot came nearest
REACH = 1.5  # cells from a point, beyond which the surface is made up and is cut away


def load_open3d() -> Any:
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise InputError(
            f"A mesh needs Open3D ({error}). Run `pip install '.[mesh]'` in lingbot-map's folder; "
            "it also needs the system's libGL and libusb."
        ) from error
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    return open3d


def write_mesh(folder: Path) -> None:
    """From the cloud and the trajectory in a folder. It is coloured if the cloud is."""
    open3d, cloud = load_open3d(), read_cloud(min(folder.glob("map.p[cl][dy]")))
    cloud = cloud._replace(rows=cloud.rows[:: len(cloud.rows) // MOST_POINTS + 1])
    if len(cloud.rows) < FEWEST_POINTS or np.ptp(cloud.xyz_m(), axis=0).min() == 0:
        raise InputError("The map's cloud is too small or flat for a mesh. Map with a 3D LiDAR, or leave out --mesh.")
    points, colours = cloud.xyz_m(), cloud.colours()
    eyes = np.loadtxt(folder / "trajectory.tum", ndmin=2)[:, 1:4] + (0.0, 0.0, EYE_M)
    side_m = 1.1 * np.ptp(points, axis=0).max()
    depth = min(max(ceil(log2(side_m / CELL_M)), 5), DEEPEST)
    cell_m = max(side_m / 2**depth, CELL_M)
    scale = 1.1 * cell_m * 2**depth / side_m
    mesh, _ = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(
        _with_normals(open3d, points, eyes), depth=depth, scale=scale, n_threads=1
    )
    distances_m, nearest = cKDTree(points).query(np.asarray(mesh.vertices), distance_upper_bound=REACH * cell_m)
    mesh.vertex_colors = open3d.utility.Vector3dVector(
        np.zeros((0, 3)) if colours is None else colours.take(nearest, axis=0, mode="clip") / 255
    )
    mesh.remove_vertices_by_mask(np.isinf(distances_m))
    mesh.remove_unreferenced_vertices().compute_vertex_normals()
    with atomic_path(folder / MESH_FILE) as draft:
        named = draft.with_name(f"{draft.name}.ply")  # Open3D goes by the suffix
        if not open3d.io.write_triangle_mesh(str(named), mesh):
            raise InputError(f"Cannot write {MESH_FILE}. Choose a writable folder with room.")
        named.replace(draft)


def _with_normals(open3d: Any, points: Floats, eyes: Floats) -> Any:
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(NEIGHBOURS))
    normals, towards = np.asarray(cloud.normals), eyes[cKDTree(eyes).query(points)[1]] - points
    normals[np.einsum("ij,ij->i", normals, towards) < 0] *= -1
    return cloud
