"""Follow the robot from sweep to sweep."""

from math import hypot
from typing import NamedTuple

from lingbot_map.odometry.extrinsic import ExtrinsicGate
from lingbot_map.odometry.local_map import LocalMap
from lingbot_map.odometry.locking import is_coasting, is_locked, other_guess
from lingbot_map.odometry.moving_sweep import MovingSweep, Placement
from lingbot_map.odometry.prediction import Inputs, propagate
from lingbot_map.odometry.state import POSITION, Belief
from lingbot_map.odometry.trust import Trust
from lingbot_map.odometry.update import Fit, register
from lingbot_map.records.tracking import Health, Prepared

NOISIEST = 16.0  # measured variance over modelled; beyond this it is no noise but a wrong pose


class Tracked(NamedTuple):
    belief: Belief
    sweep: MovingSweep
    placement: Placement
    fit: Fit
    health: Health


class Tracker:
    def __init__(self, belief: Belief, maps: list[LocalMap]) -> None:
        """The maps, one for each layer of a sweep, are emptied."""
        self.belief, self.maps = belief, maps
        for local_map in maps:
            local_map.clear()
        self._trust, self._extrinsic = Trust(), ExtrinsicGate()
        self._noise_scale = 1.0
        self._last_locked, self._missed = belief, 0  # and the sweeps since

    def predict(self, prepared: Prepared) -> tuple[Belief, MovingSweep]:
        stamp_ns = prepared.capture.sweep.stamp_ns
        inputs = self._trust.inputs(prepared.capture.imu, self.belief, stamp_ns)
        predicted = propagate(
            self._extrinsic.apply(self.belief, inputs.inertial and not inputs.saturated), inputs, stamp_ns
        )
        return predicted, MovingSweep(prepared, inputs)

    def track(self, prepared: Prepared) -> Tracked:
        """Predict, register, and add the sweep to the local map. A sweep that does not fit changes neither."""
        predicted, sweep = self.predict(prepared)
        fit = register(predicted, sweep, self.maps, self._noise_scale)
        coasting = is_coasting(predicted, self._last_locked)
        tracking = self.maps[0].sweeps == 0 or is_locked(fit, predicted, self._last_locked)
        if not tracking and coasting:
            guess = other_guess(predicted, self._last_locked, self._missed)
            fit = register(guess, sweep, self.maps, self._noise_scale)
            tracking = is_locked(fit, predicted, self._last_locked)
        if tracking and fit.tally.cost <= fit.first_cost + 0.01 * fit.tally.matches:
            if fit.tally.inliers and not coasting:
                self._learn(fit, sweep)
            self.belief = fit.belief
        else:
            self.belief = predicted
        placement = sweep.place(self.belief.state)
        if tracking:
            self._insert(placement)
        self._last_locked, self._missed = (self.belief, 0) if tracking else (self._last_locked, self._missed + 1)
        return Tracked(self.belief, sweep, placement, fit, _health_of(fit, tracking, sweep.inputs))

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
        degeneracy=fit.degeneracy if tally.inliers else 0.0,
    )
