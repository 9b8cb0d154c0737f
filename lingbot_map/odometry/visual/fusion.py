"""Update the filter by a sweep's views, for as long as they agree with it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lingbot_map.odometry.imu_history import ImuHistory
from lingbot_map.odometry.local_map import LocalMap
from lingbot_map.odometry.moving_sweep import MovingSweep
from lingbot_map.odometry.prediction import Inputs, propagate_linked
from lingbot_map.odometry.state import Belief, boxplus
from lingbot_map.odometry.visual.consensus import consensus
from lingbot_map.odometry.visual.credit import Credit
from lingbot_map.odometry.visual.depth import planes_met
from lingbot_map.odometry.visual.exposure import camera_pose
from lingbot_map.odometry.visual.reprojection import Reprojection
from lingbot_map.odometry.visual.tracks import SPAN, Batch, Tracks
from lingbot_map.odometry.visual.window import DELAY, ZOOM, empty_window
from lingbot_map.records.vision import Shot, View

JITTER = np.repeat([0.003, 0.001], 3)  # m and rad by which an image's pose is its own: by its shutter, stamp and mount
OLDEST_S = 0.4  # of a view
LONGEST_GAP_NS = 1_000_000_000  # between two views of one window


class Fused(NamedTuple):
    belief: Belief
    residuals: int  # reprojections that updated it
    shots: tuple[Shot, ...]


class Fusion:
    def __init__(self, belief: Belief) -> None:
        self.credit = Credit()
        self._belief, self._window, self._tracks = belief, empty_window(), Tracks()
        self._imu, self._waiting = ImuHistory(), list[View]()
        self._view_ns, self._was_tracking = 0, True

    def update(self, belief: Belief, sweep: MovingSweep, local_map: LocalMap, tracking: bool) -> Fused:
        """`belief` is what the other sensors have made of the one that this returned last."""
        self._catch_up(belief, sweep.inputs, has_jumped=tracking and not self._was_tracking)
        self._was_tracking, inputs = tracking, sweep.inputs
        if inputs.inertial:  # an image may be older than the sweep before
            inputs = inputs._replace(imu=self._imu.bridged(sweep.prepared.capture).imu)
            self._imu.samples = inputs.imu
            self._imu.forget_before(belief.stamp_ns - round(OLDEST_S * 1e9))
        views, self._waiting, residuals, shots = [*self._waiting, *sweep.prepared.views], [], 0, []
        for view in views:
            age_s = (belief.stamp_ns - view.stamp_ns) * 1e-9 - self._window.calibration[DELAY]
            if age_s < 0:
                self._waiting.append(view)
            elif age_s < OLDEST_S and view.stamp_ns > self._view_ns:
                residuals += self._add(view, age_s, inputs, local_map)
                if view.picture and tracking and self.credit.is_good:
                    picture = replace(
                        view.picture, focal_px=view.picture.focal_px * (1 + self._window.calibration[ZOOM])
                    )
                    shots.append(Shot(picture, self._window.T_odom_camera[-1]))
        if residuals:
            self._belief = self._belief._replace(rate=sweep.readings.last_rate(self._belief.state))
        return Fused(self._belief, residuals, tuple(shots))

    def _catch_up(self, belief: Belief, inputs: Inputs, has_jumped: bool) -> None:
        """Once the LiDAR has found its map again, the poses from before are of no use."""
        if has_jumped or belief.stamp_ns - self._view_ns > LONGEST_GAP_NS:
            window, self._tracks = self._window.last(0), Tracks()
            self._window = window._replace(link=np.zeros_like(window.link))
        else:
            predicted, link = propagate_linked(self._belief, inputs, belief.stamp_ns, self._window.link)
            self._window = self._window._replace(link=link).following(predicted, belief)
        self._belief = belief

    def _add(self, view: View, age_s: float, inputs: Inputs, local_map: LocalMap) -> int:
        T_lidar_camera = view.T_frame_camera @ self._window.mount_correction()
        T_odom_camera, J = camera_pose(self._belief, inputs, age_s, T_lidar_camera)
        noise = JITTER**2 + np.append(
            np.full(3, inputs.force_variance * age_s**4 / 4), inputs.rate_variances * age_s**2 / 4
        )
        self._window = self._window.last(SPAN).with_pose(T_odom_camera, J, noise, self._belief.covariance)
        self._view_ns, batch = view.stamp_ns, self._tracks.add(view)
        return self._fuse(batch, local_map) if len(batch.anchors) else 0

    def _fuse(self, batch: Batch, local_map: LocalMap) -> int:
        """Returns the number of reprojections that moved the filter."""
        window, belief, sightings = self._window, self._belief, batch.is_seen.sum(axis=1)
        xy = batch.xy[np.arange(len(sightings)), batch.anchors] / (1 + window.calibration[ZOOM])
        planes = planes_met(local_map, window.T_odom_camera[batch.anchors], xy)
        pull, gained, is_inlier = consensus(window, Reprojection(batch, planes, window), sightings)
        error = window.covariance @ pull
        if not self.credit.allows(sightings - 1, is_inlier, window.moved(error).calibration):
            return 0
        lost = window.covariance @ gained
        covariance, link = window.covariance - lost @ window.covariance, window.link - lost @ window.link
        self._window = window._replace(covariance=(covariance + covariance.T) / 2, link=link).moved(error)
        covariance = belief.covariance - window.link.T @ gained @ window.link
        state = boxplus(belief.state, window.link.T @ pull)
        self._belief = Belief(belief.stamp_ns, state, (covariance + covariance.T) / 2, belief.rate)
        return int((sightings - 1)[is_inlier].sum())
