"""What has become of the filter between two sweeps. It is read off its beliefs, so no other update need report."""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.odometry.extrinsic import mount_effects
from lingbot_map.odometry.prediction import Inputs, propagate_linked
from lingbot_map.odometry.state import MOUNT, SIZE, Belief, boxminus


class Passage(NamedTuple):
    """Take errors whose covariance with the predicted state's is C. The updates add C @ pull to them, take
    C @ gained @ C.T from their own covariance, and leave C @ remainder.T as that with the state's."""

    predicted: Belief
    transition: Floats  # (SIZE, SIZE) of the prediction
    pull: Floats
    gained: Floats
    remainder: Floats


def passage_between(before: Belief, inputs: Inputs, after: Belief) -> Passage:
    predicted, carried = propagate_linked(before, inputs, after.stamp_ns, np.eye(SIZE))
    known = np.eye(SIZE)
    if not predicted.covariance[MOUNT, MOUNT].any():  # to let the extrinsic loose leaves the LiDAR's pose as it is
        known[:, MOUNT] -= mount_effects(predicted)
    inverse = _pseudo_inverse(predicted.covariance)
    gained = inverse @ (predicted.covariance - known @ after.covariance @ known.T) @ inverse
    pull = inverse @ known @ boxminus(after.state, predicted.state)
    return Passage(predicted, carried.T, pull, gained, after.covariance @ known.T @ inverse)


def _pseudo_inverse(covariance: Floats) -> Floats:
    """Its variances lie many powers of ten apart, and some are 0."""
    variances = covariance.diagonal()
    scale = (variances > 0) / np.sqrt(np.maximum(variances, 1e-300))
    values, vectors = np.linalg.eigh(covariance * scale * scale[:, None])
    vectors = vectors[:, values > 1e-10] * scale[:, None]
    return (vectors / values[values > 1e-10]) @ vectors.T
