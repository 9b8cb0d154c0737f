"""Reprojection residuals of tracks, in standard deviations, and their Jacobians.

A feature is a point (x, y, 1) / nearness from where its anchor was thought to be, so it may lie at infinity. It has two
residuals for each pose, and a last one for its depth: the distance from the LiDAR's plane, if there is one.
"""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Bools, Floats
from lingbot_map.odometry.local_map import LocalMap
from lingbot_map.odometry.visual.depth import Planes, no_planes, planes_met
from lingbot_map.odometry.visual.tracks import Batch
from lingbot_map.odometry.visual.window import CALIBRATION, MOUNT_TURN, ZOOM, Window

NOISE_PX = 0.7
NEAREST_M = 0.5  # one over the standard deviation of a nearness that nothing has measured
STEPS = 2  # of Gauss-Newton, to place a point
SURE = 3.0  # standard deviations
AGREEMENT = 1.2  # the greatest ratio of a depth by the LiDAR and one by triangulation
ADRIFT = 0.07  # the doubt of scale from which triangulation gives no depth to agree with

_CROSSING = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(3, 9)  # a @ this is skew(a)


class Constraints(NamedTuple):
    """What F tracks say about the window, with their points marginalised."""

    values: Floats  # (F, 2 W + 1)
    jacobians: Floats  # (F, 2 W + 1, N)
    is_ahead: Bools  # (F,) False for a point that seems to lie behind the camera, as one does that draws away


class Reprojection:
    def __init__(self, batch: Batch, planes: Planes, window: Window, shows_zoom: bool = True) -> None:
        """The planes are as this window's anchors see them. They hang on the LiDAR: a turn of the mount moves them."""
        self._batch, self._planes, self._mount_turn = batch, planes, window.calibration[MOUNT_TURN]
        self._shows_zoom = shows_zoom
        self._T_odom_anchor = window.T_odom_camera[batch.anchors]
        self._own = np.arange(len(batch.anchors)), batch.anchors
        self._weights = (batch.is_seen / (NOISE_PX * batch.pixel_size[:, None]))[:, :, None]
        self._has_plane = np.isfinite(planes.sigmas_m)
        xy = batch.xy[self._own] / (1 + window.calibration[ZOOM])
        nearness = ((planes.normals[:, :2] * xy).sum(axis=1) + planes.normals[:, 2]) / planes.distances_m
        self._plane_weights = 1 / (planes.sigmas_m * nearness)
        self.points = np.column_stack([xy, nearness * self._has_plane])

    def place(self, window: Window) -> Floats:
        """Move the points to where these poses put them. Returns the standard deviations of their nearness."""
        for _ in range(STEPS):
            values, by_point, _ = self.residuals(window, self.points)
            across = by_point.transpose(0, 2, 1)
            covariance = np.linalg.inv(across @ by_point + 1e-9 * np.eye(3))
            self.points = self.points - (covariance @ (across @ values[:, :, None]))[:, :, 0]
        return np.sqrt(np.abs(covariance[:, 2, 2]))

    def constraints(self, window: Window) -> Constraints:
        """Place the points, and keep of the residuals what no other place could explain."""
        sigmas = self.place(window)
        sureness = self.points[:, 2] / sigmas
        values, by_point, by_window = self.residuals(window, self.points, self._has_plane | (sureness > SURE))
        values[~self._has_plane, -1] = by_point[~self._has_plane, -1] = 0.0  # a guess at nearness must not move a pose
        both, across = np.concatenate([values[:, :, None], by_window], axis=2), by_point.transpose(0, 2, 1)
        both -= by_point @ (np.linalg.inv(across @ by_point + 1e-9 * np.eye(3)) @ (across @ both))
        return Constraints(both[:, :, 0], both[:, :, 1:], sureness > -SURE)

    def residuals(self, window: Window, points: Floats, is_near: Bools | None = None) -> tuple[Floats, Floats, Floats]:
        """The values, their Jacobians by the points, and if `is_near` is given, those by the window's errors.

        A point that is not surely near says nothing of a shift: its nearness is noise, which would feign information.
        """
        (count, poses), R_anchor = self._batch.is_seen.shape, self._T_odom_anchor[:, :3, :3]
        R_camera_odom, nearness = window.T_odom_camera[:, :3, :3].transpose(0, 2, 1), points[:, 2]
        axes = np.empty((count, poses, 3, 3))  # what the point's three numbers add to its direction from each pose
        axes[..., :2] = R_anchor[:, None, :, :2]
        axes[..., 2] = self._T_odom_anchor[:, None, :3, 3] - window.T_odom_camera[:, :3, 3]
        towards = (axes @ points[:, None, :, None])[..., 0] + R_anchor[:, None, :, 2]
        seen = (R_camera_odom @ towards[..., None])[..., 0]
        depth, zoom = np.maximum(seen[..., 2:], 0.05), 1 + window.calibration[ZOOM]
        xy = seen[..., :2] / depth
        by_towards = R_camera_odom[:, :2] - xy[..., None] * R_camera_odom[:, None, 2]
        by_towards *= (self._weights * zoom / depth)[..., None]

        planes, weights, anchors = self._planes, self._plane_weights, self._batch.anchors
        turn = (window.calibration[MOUNT_TURN] - self._mount_turn) @ _CROSSING
        normals = (planes.normals + planes.normals @ turn.reshape(3, 3)) * weights[:, None]
        normals_odom = (normals[:, None] @ R_camera_odom[anchors])[:, 0]
        by_nearness = np.where(self._has_plane, -planes.distances_m * weights, NEAREST_M)

        values, by_point = np.empty((count, 2 * poses + 1)), np.empty((count, 2 * poses + 1, 3))
        values[:, :-1] = ((zoom * xy - self._batch.xy) * self._weights).reshape(count, -1)
        values[:, -1] = (normals * seen[self._own]).sum(axis=1) + by_nearness * nearness
        by_point[:, :-1] = (by_towards @ axes).reshape(count, -1, 3)
        by_point[:, -1] = (normals_odom[:, None] @ axes[self._own])[:, 0]
        by_point[:, -1, 2] += by_nearness
        if is_near is None:
            return values, by_point, np.empty(0)

        by_pose = np.empty((count, poses, 3, 6))  # of the direction
        by_pose[..., :3] = -(nearness * is_near)[:, None, None, None] * np.eye(3)
        by_pose[..., 3:] = (towards @ _CROSSING).reshape(count, poses, 3, 3)
        by_window, blocks = np.zeros((count, 2 * poses + 1, CALIBRATION + 6 * poses)), by_towards @ by_pose
        for k in range(poses):
            by_window[:, 2 * k : 2 * k + 2, CALIBRATION + 6 * k : CALIBRATION + 6 * k + 6] = blocks[:, k]
        columns = CALIBRATION + 6 * anchors[:, None] + np.arange(6)
        by_window[self._own[0][:, None], -1, columns] = (normals_odom[:, None] @ by_pose[self._own])[:, 0]
        crossing = (seen[self._own] @ _CROSSING).reshape(count, 3, 3)
        by_window[:, -1, MOUNT_TURN] = -(planes.normals[:, None] @ crossing)[:, 0] * weights[:, None]
        by_window[:, :-1, ZOOM] = (xy * self._weights).reshape(count, -1) * self._shows_zoom
        return values, by_point, by_window


def planes_of(batch: Batch, window: Window, local_map: LocalMap) -> Planes:
    """Triangulate each feature, and look for a plane of the map about there."""
    alone = Reprojection(batch, no_planes(len(batch.anchors)), window)
    xy, slack = alone.points[:, :2], SURE * alone.place(window)
    nearness = (alone.points[:, 2] - slack) / AGREEMENT, (alone.points[:, 2] + slack) * AGREEMENT
    if window.doubt_of_scale() > ADRIFT:
        nearness = np.zeros(len(xy)), np.full(len(xy), 1e3)
    return planes_met(local_map, window.T_odom_camera[batch.anchors], xy, nearness)
