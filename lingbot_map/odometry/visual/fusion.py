"""Update the filter by a sweep's views, for as long as they agree with it."""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from math import hypot
from typing import NamedTuple

import numpy as np

from lingbot_map.odometry.degeneracy import BARE
from lingbot_map.odometry.imu_history import ImuHistory
from lingbot_map.odometry.local_map import LocalMap
from lingbot_map.odometry.moving_sweep import MovingSweep
from lingbot_map.odometry.prediction import Inputs
from lingbot_map.odometry.state import POSITION, Belief
from lingbot_map.odometry.visual.credit import Credit
from lingbot_map.odometry.visual.exposure import camera_pose
from lingbot_map.odometry.visual.flying_start import at_any_speed, needs_any_speed
from lingbot_map.odometry.visual.influence import NO_INFLUENCE
from lingbot_map.odometry.visual.passage import Passage, passage_between
from lingbot_map.odometry.visual.proposal import Proposal, proposal
from lingbot_map.odometry.visual.reprojection import planes_of
from lingbot_map.odometry.visual.tracks import SPAN, Batch, Tracks
from lingbot_map.odometry.visual.window import DELAY, ZOOM, empty_window
from lingbot_map.records.tracking import Health
from lingbot_map.records.vision import Shot, View

JITTER = np.repeat([0.003, 0.001], 3)  # m and rad by which an image's pose is its own: by its shutter, stamp and mount
OLDEST_S = 0.4  # of a view
LONGEST_GAP_NS = 1_000_000_000  # between two views of one window
NEARLY_BARE = 0.1  # the degeneracy of a place that would hide motion but for a van
START_NS, LATEST_START_NS = 550_000_000, 1_500_000_000  # for so long may the speed be anything; if no view has fitted
YOUNG_NS = 950_000_000  # for so long is the map a few rings, which seem firm anywhere and hold the robot back
MOVING_M_S = 0.1
AT_ODDS = 1.5  # standard deviations between the speeds with and without the camera
JERK_M, TUG_M, JERK_SIGMAS = 0.03, 0.01, 3.0
LATELY_NS = 550_000_000  # since the place was bare and the camera fitted: for so long may it overrule the LiDAR


class Fused(NamedTuple):
    belief: Belief
    health: Health
    shots: tuple[Shot, ...]


class Fusion:
    def __init__(self, belief: Belief) -> None:
        self.credit, self.window = Credit(), empty_window()
        self._belief, self._tracks, self._influence = belief, Tracks(), NO_INFLUENCE
        self._imu, self._waiting = ImuHistory(), list[View]()
        self._views_ns = deque([0], maxlen=SPAN + 1)
        self._start_ns, self._known_ns = belief.stamp_ns, 0  # when the speed was last known without the camera
        self._bare_ns = self._fused_ns = 0  # when the place was last bare, and when a view last moved the filter
        self._was_tracking = self._doubts_lens = False

    def update(self, belief: Belief, sweep: MovingSweep, local_map: LocalMap, health: Health) -> Fused:
        """`belief` is what the other sensors have made of the one that this returned last."""
        self._catch_up(belief, sweep.inputs, health)
        if self._belief is not belief:  # the LiDAR was overruled
            health = replace(health, step_m=0.0, step_rad=0.0, degeneracy=1.0)
        inputs, is_firm = self._with_earlier_imu(sweep), health.tracking and health.degeneracy < BARE
        views, self._waiting, residuals, shots = [*self._waiting, *sweep.prepared.views], [], 0, []
        for view in views:
            age_s = (belief.stamp_ns - view.stamp_ns) * 1e-9 - self.window.calibration[DELAY]
            if age_s < 0:
                self._waiting.append(view)
                continue
            if age_s > OLDEST_S or view.stamp_ns <= self._views_ns[-1] or not self.credit.admits_view(is_firm):
                continue
            residuals += self._judge(self._add(view, age_s, inputs), local_map, is_firm)
            if view.picture and health.tracking and self.credit.is_good:
                focal_px = view.picture.focal_px * (1 + self.window.calibration[ZOOM])
                shots.append(Shot(replace(view.picture, focal_px=focal_px), self.window.T_odom_camera[-1]))
        if self._belief is not belief:
            self._belief = self._belief._replace(rate=sweep.readings.last_rate(self._belief.state))
        health = replace(health, visual_residuals=residuals, camera_holds=belief.stamp_ns - self._fused_ns < LATELY_NS)
        return Fused(self._belief, health, tuple(shots))

    def _catch_up(self, belief: Belief, inputs: Inputs, health: Health) -> None:
        """The poses are of no more use after a pause, or once the LiDAR has found its map again."""
        if (health.tracking and not self._was_tracking) or belief.stamp_ns - self._views_ns[-1] > LONGEST_GAP_NS:
            self.window, self._tracks, self._influence = self.window.unlinked(), Tracks(), NO_INFLUENCE
        else:
            passage = passage_between(self._belief, inputs, belief)
            if self._overrules(passage, belief):
                belief = passage.predicted
                passage = passage_between(self._belief, inputs, belief)
            self.window, self._influence = self.window.through(passage), self._influence.through(passage)
        self._belief, self._was_tracking = belief, health.tracking
        if health.degeneracy >= (BARE if self.credit.is_proven else NEARLY_BARE):
            self._bare_ns = belief.stamp_ns

    def _overrules(self, passage: Passage, belief: Belief) -> bool:
        """In a bare tunnel a van is all that the LiDAR can hold on to, and it then jerks the pose along with it.

        One that sets off with the robot is in the map, and holds it back by less, before the camera can be proven.
        """
        if belief.stamp_ns - min(self._bare_ns, self._fused_ns) >= LATELY_NS:
            return False
        predicted = passage.predicted
        jerk = belief.state.position - predicted.state.position
        spread = predicted.covariance[POSITION, POSITION] + JITTER[0] ** 2 * np.eye(3)
        is_held_back = jerk @ predicted.state.velocity < -TUG_M * hypot(*predicted.state.velocity)
        is_notable = hypot(*jerk) > JERK_M if self.credit.is_proven else is_held_back
        return bool(is_notable and jerk @ np.linalg.solve(spread, jerk) > JERK_SIGMAS**2)

    def _with_earlier_imu(self, sweep: MovingSweep) -> Inputs:
        """An image may be older than the sweep before."""
        if not sweep.inputs.inertial:
            return sweep.inputs
        self._imu.samples = imu = self._imu.bridged(sweep.prepared.capture).imu
        self._imu.forget_before(self._belief.stamp_ns - round(OLDEST_S * 1e9))
        return sweep.inputs._replace(imu=imu)

    def _add(self, view: View, age_s: float, inputs: Inputs) -> Batch:
        T_lidar_camera = view.T_frame_camera @ self.window.mount_correction()
        T_odom_camera, J = camera_pose(self._belief, inputs, age_s, T_lidar_camera)
        wobble = np.append(np.full(3, inputs.force_variance * age_s**2), inputs.rate_variances) * age_s**2 / 4
        self.window = self.window.last(SPAN).with_pose(T_odom_camera, J, JITTER**2 + wobble, self._belief.covariance)
        self._views_ns.append(view.stamp_ns)
        return self._tracks.add(view)

    def _judge(self, batch: Batch, local_map: LocalMap, is_firm: bool) -> int:
        if not len(batch.anchors):
            return 0
        proposed = None
        with suppress(np.linalg.LinAlgError):  # no image is worth the map
            proposed = self._proposal(batch, local_map, is_firm)
        is_young = self._belief.stamp_ns - self._start_ns < YOUNG_NS
        if is_firm and is_young and proposed and needs_any_speed(self._belief, proposed):
            return 0  # it is too soon to say which of the two is wrong
        residuals = self._fuse(proposed) if proposed else 0
        is_moving = hypot(*self._belief.state.velocity) > MOVING_M_S
        if is_firm or not is_moving:
            self._known_ns = self._belief.stamp_ns
        surprise = self._influence.surprise((self._belief.stamp_ns - self._known_ns) * 1e-9) if self._known_ns else 0.0
        is_at_odds = is_moving and surprise > AT_ODDS and not self.credit.is_proven
        self._doubts_lens = not is_firm and (self._doubts_lens or is_at_odds)
        if self.credit.fails_probation(residuals > 0, surprise, is_moving):
            self._belief = self._influence.undone(self._belief)
            self.window, self._tracks, self._influence = empty_window(), Tracks(), NO_INFLUENCE
        return residuals

    def _fuse(self, proposed: Proposal) -> int:
        """Returns the number of reprojections that moved the filter."""
        if not self.credit.allows(proposed.is_inlier, proposed.window.calibration):
            return 0
        self._belief, self.window, self._fused_ns = proposed.belief, proposed.window, proposed.belief.stamp_ns
        self._influence = self._influence.plus(proposed.error, proposed.lost)
        return proposed.residuals

    def _proposal(self, batch: Batch, local_map: LocalMap, is_firm: bool) -> Proposal | None:
        """Along a tunnel a longer lens looks like a higher speed, and noise would drive both.

        So there the lens is held, unless the speed that it gives is at odds with the IMU's.
        """
        belief, window = self._belief, self.window
        usual = proposal(belief, window, batch, planes_of(batch, window, local_map), is_firm or self._doubts_lens)
        is_early = belief.stamp_ns - self._start_ns < (START_NS if self._fused_ns else LATEST_START_NS)
        if is_firm or not is_early or not needs_any_speed(belief, usual):
            return usual
        times_s = (np.array([*self._views_ns, belief.stamp_ns]) - self._start_ns) * 1e-9
        return at_any_speed(belief, window, batch, local_map, times_s[-len(window.T_odom_camera) - 1 :])
