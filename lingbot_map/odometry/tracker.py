"""Follow the robot from sweep to sweep."""

from math import hypot
from typing import TYPE_CHECKING, NamedTuple

from lingbot_map.arrays import Floats
from lingbot_map.odometry.extrinsic import ExtrinsicGate
from lingbot_map.odometry.local_map import LocalMap
from lingbot_map.odometry.locking import Lock
from lingbot_map.odometry.moving_sweep import MovingSweep, Placement
from lingbot_map.odometry.prediction import Inputs, propagate
from lingbot_map.odometry.state import POSITION, ROTATION, Belief
from lingbot_map.odometry.trust import Trust, distrusted
from lingbot_map.odometry.update import Fit, register
from lingbot_map.odometry.wheel_aid import WheelAid
from lingbot_map.records.tracking import Health, Prepared
from lingbot_map.records.vision import Shot

if TYPE_CHECKING:
    from lingbot_map.odometry.visual.fusion import Fusion

NOISIEST = 16.0  # measured variance over modelled; beyond this it is no noise but a wrong pose


class Tracked(NamedTuple):
    belief: Belief
    sweep: MovingSweep
    placement: Placement
    fit: Fit
    health: Health
    shots: tuple[Shot, ...]
    drift_m2: Floats  # what to add to the covariance of the belief's position


class Tracker:
    def __init__(self, belief: Belief, maps: list[LocalMap]) -> None:
        """The maps, one for each layer of a sweep, are emptied."""
        self.belief, self.maps = belief, maps
        for local_map in maps:
            local_map.clear()
        self._trust, self._extrinsic, self._lock = Trust(), ExtrinsicGate(), Lock(belief)
        self._wheels, self._noise_scale = WheelAid(), 1.0
        self.overruled = 0  # sweeps that fitted only against the IMU's word
        self.fusion: Fusion | None = None  # of a camera, from its first view on

    def predict(self, prepared: Prepared, inputs: Inputs | None = None) -> tuple[Belief, MovingSweep]:
        stamp_ns = prepared.capture.sweep.stamp_ns
        inputs = inputs or self._trust.inputs(prepared.capture.imu, self.belief, stamp_ns)
        predicted = propagate(
            self._extrinsic.apply(self.belief, inputs.inertial and not inputs.saturated), inputs, stamp_ns
        )
        return predicted, MovingSweep(prepared, inputs)

    def track(self, prepared: Prepared) -> Tracked:
        """Predict, register, and add the sweep to the local map. A sweep that does not fit changes neither."""
        predicted, sweep = self.predict(prepared)
        fit = register(predicted, sweep, self.maps, self._noise_scale)
        coasting = self._lock.is_coasting(predicted)
        tracking = self.maps[0].sweeps == 0 or self._lock.accepts(fit, predicted)
        if coasting and not tracking:
            fit = register(self._lock.guess(predicted), sweep, self.maps, self._noise_scale)
            tracking = self._lock.accepts_guess(fit)
        elif not tracking and sweep.inputs.inertial:  # the fault may be the IMU's
            loose, loose_sweep = self.predict(prepared, distrusted(sweep.inputs))
            loose_fit = register(loose, loose_sweep, self.maps, self._noise_scale)
            if self._lock.accepts_against_imu(loose_fit):
                predicted, sweep, fit, tracking = loose, loose_sweep, loose_fit, True
                self.overruled += 1
        if tracking and fit.tally.cost <= fit.first_cost + 0.01 * fit.tally.matches:
            if fit.tally.inliers and not coasting:
                self._learn(fit, sweep)
            belief = fit.belief
        else:
            belief = predicted
        self.belief = self._wheels.update(self.belief, belief, prepared.capture, fit.degeneracy if tracking else 1.0)
        health, shots = _health_of(fit, tracking, sweep.inputs), tuple[Shot, ...]()
        if prepared.views or self.fusion:
            self.belief, health, shots = self._fusion().update(self.belief, sweep, self.maps[0], health)
        elif tracking:  # a camera's past poses hang on the covariance as it is
            self.belief = self._wheels.tethered(self.belief)
        placement = sweep.place(self.belief.state)
        if tracking:
            self._insert(placement)
            self._lock.hold(self.belief, fit)
        return Tracked(self.belief, sweep, placement, fit, health, shots, self._wheels.drift_m2)

    def _fusion(self) -> "Fusion":
        from lingbot_map.odometry.visual.fusion import Fusion

        self.fusion = self.fusion or Fusion(self.belief)
        return self.fusion

    def _learn(self, fit: Fit, sweep: MovingSweep) -> None:
        self._trust.learn(sweep.inputs, fit.error, (fit.belief.stamp_ns - self.belief.stamp_ns) * 1e-9)
        self._noise_scale *= (fit.tally.sigmas2 / fit.tally.inliers) ** 0.2
        self._noise_scale = min(max(self._noise_scale, 1.0), NOISIEST)

    def _insert(self, placement: Placement) -> None:
        for placed, local_map in zip(placement.layers, self.maps, strict=False):
            local_map.insert(placed)


def _health_of(fit: Fit, tracking: bool, inputs: Inputs) -> Health:
    tally, matches = fit.tally, max(fit.tally.matches, 1)
    return Health(
        tracking=tracking,
        imu_used=inputs.inertial,
        imu_saturated=inputs.saturated,
        inlier_share=tally.inliers / matches,
        residual_m=tally.distance_m / max(tally.inliers, 1),
        cost_before=fit.first_cost / matches,
        cost_after=tally.cost / matches,
        iterations=fit.iterations,
        step_m=hypot(*fit.error[POSITION].tolist()),
        step_rad=hypot(*fit.error[ROTATION].tolist()),
        degeneracy=fit.degeneracy if tally.inliers else 0.0,
    )
