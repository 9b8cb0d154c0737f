"""Where a feature's ray meets a plane of the LiDAR's map."""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.odometry.local_map import LocalMap
from lingbot_map.odometry.surfaces import PLANE

PROBES_M = np.arange(0.5, 25.0, 0.4)  # along a ray
NEAR_M = 0.45  # of a voxel's returns, a probe finds the voxel, and its plane holds
THICKEST_M = 0.08
LEAST_INCIDENCE = 0.08  # sine
RELIEF_M = 0.02  # corners are found where something stands out of a surface


class Planes(NamedTuple):
    """For each feature, normal @ point = distance in the frame of its anchor."""

    normals: Floats  # (F, 3)
    distances_m: Floats  # (F,) positive
    sigmas_m: Floats  # (F,) infinite if the LiDAR shows no plane there


def no_planes(count: int) -> Planes:
    return Planes(np.tile([0.0, 0.0, 1.0], (count, 1)), np.ones(count), np.full(count, np.inf))


def planes_met(local_map: LocalMap, T_odom_camera: Floats, xy: Floats, nearness: tuple[Floats, Floats]) -> Planes:
    """The first plane on each ray between the least and the greatest nearness, unless shapeless returns come before.

    The map also holds the trails of what has passed by, which those bounds keep out. Each ray has a pose of its own.
    """
    R, origins = T_odom_camera[:, :3, :3], T_odom_camera[:, :3, 3]
    rays = (R[:, :, :2] @ xy[:, :, None])[:, :, 0] + R[:, :, 2]
    lengths = np.linalg.norm(rays, axis=1)
    rays, (least, most) = rays / lengths[:, None], nearness / lengths  # now of the range, not of the depth
    features, steps = np.nonzero((least[:, None] * (PROBES_M - NEAR_M) < 1) & (most[:, None] * (PROBES_M + NEAR_M) > 1))
    ids = local_map.voxels_near((origins[features] + rays[features] * PROBES_M[steps, None]).astype(np.float32), NEAR_M)
    features, ids = features[ids >= 0], ids[ids >= 0]
    shapes, ray = local_map.surfaces.shapes[ids], rays[features]
    means = local_map.surfaces.voxels["mean"][ids] - origins[features]
    is_plane = (shapes["kind"] == PLANE) & (shapes["thickness2"] < THICKEST_M**2)
    with np.errstate(all="ignore"):  # a voxel without a shape has any numbers in its place
        normals = shapes["axis"].astype(float)
        distances_m, incidence = _dot(normals, shapes["centre"] - origins[features]), _dot(normals, ray)
        aside = ray * (distances_m / incidence)[:, None] - means
        is_met = is_plane & (_dot(aside, aside) < NEAR_M**2)
        is_met &= (least[features] < incidence / distances_m) & (incidence / distances_m < most[features])
    is_in_the_way = ~is_plane & (_dot(means, means) - _dot(means, ray) ** 2 < (NEAR_M / 2) ** 2)
    stops = np.flatnonzero(is_met | is_in_the_way)
    stops = stops[np.unique(features[stops], return_index=True)[1]]
    stops = stops[is_met[stops]]
    stops = stops[(np.abs(incidence[stops]) > LEAST_INCIDENCE) & (distances_m[stops] * incidence[stops] > 0)]

    planes, met = no_planes(len(xy)), features[stops]
    planes.normals[met] = (normals[stops, None] @ R[met])[:, 0] * np.sign(distances_m[stops, None])
    planes.distances_m[met] = np.abs(distances_m[stops])
    planes.sigmas_m[met] = np.sqrt(shapes["thickness2"][stops] + RELIEF_M**2)
    return planes


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)
