"""Follow the robot from sweep to sweep."""

from math import sqrt

import numpy as np

from lingbot_map.odometry.extrinsic import ExtrinsicGate
from lingbot_map.odometry.local_map import LocalMap
from lingbot_map.odometry.moving_sweep import MovingSweep
from lingbot_map.odometry.prediction import propagate
from lingbot_map.odometry.state import POSITION, Belief
from lingbot_map.odometry.trust import Trust
from lingbot_map.odometry.update import Fit, register
from lingbot_map.records.tracking import Health, Prepared

FEWEST_INLIERS = 30
LEAST_INLIER_SHARE = 0.5
ADRIFT_M = 0.1  # a prediction less sure than this has to earn its lock
NOISIEST = 16.0  # measured variance over modelled; beyond this it is no noise but a wrong pose


class Tracker:
    def __init__(self, belief: Belief, window_m: float) -> None:
        self.belief = belief
        self.local_map = LocalMap(window_m)
        self._trust, self._extrinsic = Trust(), ExtrinsicGate()
        self._noise_scale = 1.0

    def predict(self, prepared: Prepared) -> tuple[Belief, MovingSweep]:
        stamp_ns = prepared.capture.sweep.stamp_ns
        inputs = self._trust.inputs(prepared.capture.imu, self.belief, stamp_ns)
        predicted = propagate(self._extrinsic.apply(self.belief, inputs.inertial), inputs, stamp_ns)
        return predicted, MovingSweep(prepared, inputs)

    def track(self, prepared: Prepared) -> tuple[MovingSweep, Health]:
        """Predict, register, and add the sweep to the local map. A sweep that does not fit changes neither."""
        predicted, sweep = self.predict(prepared)
        fit = register(predicted, sweep, self.local_map, self._noise_scale)
        tracking = self.local_map.sweeps == 0 or _is_locked(fit, predicted)
        if tracking and fit.tally["cost"] <= fit.tally["first_cost"] + 0.01 * fit.tally["matches"]:
            self._learn(fit, sweep)
            self.belief, placed = fit.belief, fit.placed
        else:
            self.belief, placed = predicted, sweep.place(predicted.state)
        if tracking:
            self.local_map.insert(placed)
        return sweep, _health_of(fit, tracking, sweep.readings.inertial)

    def _learn(self, fit: Fit, sweep: MovingSweep) -> None:
        if fit.tally["inliers"]:
            self._trust.learn(sweep.readings.inertial, fit.error, (fit.belief.stamp_ns - self.belief.stamp_ns) * 1e-9)
            self._noise_scale *= float(fit.tally["sigmas2"] / fit.tally["inliers"]) ** 0.2
            self._noise_scale = min(max(self._noise_scale, 1.0), NOISIEST)


def _is_locked(fit: Fit, predicted: Belief) -> bool:
    if fit.tally["inliers"] < max(FEWEST_INLIERS, LEAST_INLIER_SHARE * fit.tally["matches"]):
        return False
    if predicted.covariance[POSITION, POSITION].trace() < ADRIFT_M**2:
        return True
    # Floor and ceiling fit wherever the robot is put, so here most matches must fit whichever way they face.
    outliers, inliers = fit.tally["facing"]
    return bool(np.linalg.eigvalsh(inliers - outliers)[0] > -FEWEST_INLIERS / 10)


def _health_of(fit: Fit, tracking: bool, imu_used: bool) -> Health:
    tally, step = fit.tally, fit.error[POSITION]
    matches, inliers = max(float(tally["matches"]), 1.0), float(tally["inliers"])
    return Health(
        tracking=tracking,
        imu_used=imu_used,
        inlier_share=inliers / matches,
        residual_m=float(tally["distance_m"]) / max(inliers, 1.0),
        cost_before=float(tally["first_cost"]) / matches,
        cost_after=float(tally["cost"]) / matches,
        iterations=fit.iterations,
        step_m=sqrt(step @ step),
        degeneracy=fit.degeneracy if inliers else 0.0,
    )
