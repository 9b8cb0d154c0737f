"""Laying one cloud exactly on another, and judging whether they show the same place."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.geometry.se3 import pose, transform
from lingbot_map.graph.outline import are_upright, outline_of

UPRIGHT_PROBES, OTHER_PROBES, PROBE_RANGE_M = 600, 200, 30.0
NEIGHBOURS = 10  # that give a probe its normal
FLAT = 0.15  # a surface's variance across is less than this share of its least variance along
# Each round takes every n-th probe, pairs it within a distance, and distrusts residuals above a scale.
ROUNDS = ((4, 2.0, 0.5), (4, 1.5, 0.3), (4, 1.0, 0.15), (4, 0.7, 0.08), (2, 0.5, 0.04), (1, 0.5, 0.02))
ON_SURFACE_M = 0.07
HOPELESS = 0.4  # with less of the probes on a surface before the last rounds, the guess was wrong
LEAST_OVERLAP, LEAST_SUPPORT, MOST_TILT_RAD = 0.7, 12.0, 0.06
PROBE_NOISE_M = 0.05  # well above the LiDAR's, as neighbouring probes err together


class Scan:
    """A levelled cloud whose place is sought."""

    def __init__(self, points: Floats32) -> None:
        self.points, self._upright = points, are_upright(points)
        self.outline = outline_of(points.compress(self._upright, axis=0))

    @cached_property
    def probes(self) -> tuple[Floats, Floats]:
        """Points on flat surfaces, and their normals."""
        if len(self.points) < NEIGHBOURS:
            return np.zeros((0, 3)), np.zeros((0, 3))
        near = np.einsum("ij,ij->i", self.points, self.points) < PROBE_RANGE_M**2
        kinds = (near & self._upright, UPRIGHT_PROBES), (near & ~self._upright, OTHER_PROBES)
        points = np.concatenate([_spread(self.points[kind], most) for kind, most in kinds]).astype(np.float64)
        patches = self.points[tree_of(self.points).query(points, NEIGHBOURS)[1]]
        patches -= patches.mean(axis=1, keepdims=True)
        variances, axes = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)
        is_flat = variances[:, 0] < FLAT * variances[:, 1]
        return points[is_flat], axes[is_flat, :, 0].astype(np.float64)


class Fit(NamedTuple):
    T_place_scan: Floats
    information: Floats  # (4, 4) of its x, y, z and yaw
    share: float  # of the probes, those that lie on the place
    overlap: float  # of the probes that face a direction, the share that lie on the place; for the worst direction
    support: float  # how many probes hold the pose in its weakest direction

    @property
    def is_sound(self) -> bool:
        """Along a corridor most probes fit anywhere. That is why each direction must pass on its own."""
        is_level = self.T_place_scan[2, 2] > np.cos(MOST_TILT_RAD)
        return bool(self.overlap >= LEAST_OVERLAP and self.support >= LEAST_SUPPORT and is_level)


def tree_of(points: Floats32) -> KDTree:
    return KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)


def can_be_placed(scan: Scan) -> bool:
    """False if the scan would slide even on its own place, as in a tunnel."""
    normals = scan.probes[1]
    return bool(np.linalg.eigvalsh(normals.T @ normals)[0] >= LEAST_SUPPORT)


def register(scan: Scan, place: KDTree, T_place_scan: Floats) -> Fit:
    """Point-to-plane ICP from a guess. The planes are the scan's, so a place needs no normals."""
    for stride, reach_m, scale_m in ROUNDS:
        points, normals = (each[::stride] for each in scan.probes)
        arms, normals = points @ T_place_scan[:3, :3].T, normals @ T_place_scan[:3, :3].T
        points = transform(T_place_scan, points)
        distances_m, nearest = place.query(points, distance_upper_bound=reach_m)
        is_paired = np.isfinite(distances_m)
        residuals_m = np.einsum("ij,ij->i", normals, place.data[nearest * is_paired] - points)
        on_place = is_paired & (np.abs(residuals_m) < ON_SURFACE_M)
        J = np.hstack([normals, np.cross(arms, normals)])
        weighted = J.T * (is_paired / (1 + (residuals_m / scale_m) ** 2))
        step = np.linalg.solve(weighted @ J + 0.1 * np.eye(6), weighted @ residuals_m)
        T_place_scan = pose(
            Rotation.from_rotvec(step[3:]).as_matrix() @ T_place_scan[:3, :3], T_place_scan[:3, 3] + step[:3]
        )
        if scale_m < 2 * ON_SURFACE_M and on_place.sum() < HOPELESS * len(points):
            break
    held, offered = normals[on_place].T @ normals[on_place], normals.T @ normals + 1e-6 * np.eye(3)
    overlap = np.linalg.eigvals(np.linalg.solve(offered, held)).real.min()
    level = J[on_place][:, [0, 1, 2, 5]] / PROBE_NOISE_M
    share = float(on_place.sum() / max(len(on_place), 1))
    return Fit(T_place_scan, level.T @ level, share, float(overlap), float(np.linalg.eigvalsh(held)[0]))


def _spread(points: Floats32, most: int) -> Floats32:
    return points[np.linspace(0, len(points), min(most, len(points)), endpoint=False).astype(np.int64)]
