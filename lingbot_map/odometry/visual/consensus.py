"""The iterated, robust Kalman update by a batch of tracks."""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Bools, Floats, Ints
from lingbot_map.odometry.visual.reprojection import Constraints, Reprojection
from lingbot_map.odometry.visual.window import CALIBRATION, Window

MOST_ITERATIONS = 8
SETTLED = 0.05  # the mean change of the weights
STRAIGHT = 0.02  # m or rad: over a shorter step the residuals count as linear


class Consensus(NamedTuple):
    """For errors whose covariance with the window's is C, the update is C @ pull, and takes C @ gained @ C.T away."""

    pull: Floats
    gained: Floats
    is_inlier: Bools


def consensus(window: Window, reprojection: Reprojection, sightings: Ints) -> Consensus:
    """A track counts by how well it fits what is known so far: at first the prediction, then the other tracks too.

    So the tracks on a van that drives along count for nothing, even if they are many, as long as the speed is known.
    """
    gates = 2.0 * (2 * sightings - 2) + 4.0  # about the 99th percentile of chi-square
    prior, identity = window.covariance, np.eye(len(window.covariance))
    error = straight_at = np.zeros(len(prior))
    constraints = reprojection.constraints(window)
    misfits = _misfits(constraints, error, prior)
    weights = _weights(misfits, gates)
    for _ in range(MOST_ITERATIONS):
        rows = (constraints.jacobians * np.sqrt(weights)[:, None, None]).reshape(-1, len(prior))
        information, gradient = rows.T @ rows, (constraints.values * np.sqrt(weights)[:, None]).ravel() @ rows
        inverse = np.linalg.inv(identity + information @ prior)
        pull = inverse @ (information @ straight_at - gradient)
        error = prior @ pull
        if is_bent := np.ptp((error - straight_at)[CALIBRATION:].reshape(-1, 6), axis=0).max() > STRAIGHT:
            constraints, straight_at = reprojection.constraints(window.moved(error)), error
        misfits = _misfits(constraints, error - straight_at, prior @ inverse)
        before, weights = weights, _weights(misfits, gates)
        if not is_bent and np.abs(weights - before).sum() <= SETTLED * weights.sum():
            break
    gained = inverse @ information
    return Consensus(pull, (gained + gained.T) / 2, misfits < gates)


def _misfits(constraints: Constraints, step: Floats, covariance: Floats) -> Floats:
    """Each track's squared Mahalanobis distance."""
    J = constraints.jacobians
    values = constraints.values + J @ step
    spread = (J.reshape(-1, len(step)) @ covariance).reshape(J.shape) @ J.transpose(0, 2, 1) + np.eye(J.shape[1])
    misfits = (values * np.linalg.solve(spread, values[:, :, None])[:, :, 0]).sum(axis=1)
    return np.where(constraints.is_ahead, misfits, np.inf)


def _weights(misfits: Floats, gates: Floats) -> Floats:
    """Of the Geman-McClure cost."""
    return (gates / (gates + misfits)) ** 2
