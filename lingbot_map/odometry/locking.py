"""Judge whether a fit is to be believed, and suggest where else to look when it is not."""

import numpy as np

from lingbot_map.odometry.moving_sweep import SHIFT
from lingbot_map.odometry.state import POSE, POSITION, ROTATION, VELOCITY, Belief, boxplus
from lingbot_map.odometry.update import MOST_ITERATIONS, WIDEST_M, Fit

FEWEST_INLIERS = 30
LEAST_INLIER_SHARE = 0.6
CONVINCING_SHARE = 0.75  # for a fit that did not converge, or that is to end a time of coasting
ADRIFT_M, ADRIFT_RAD = 0.1, 0.03  # a prediction less sure than this has to earn its lock
LEAST_VOTES = -3.0  # inliers less outliers, in the direction that has fewest
LEAST_VOTES_FROM_AFAR = 10.0
PARKED = np.repeat([0.3, 0.1], 3)  # standard deviations of the pose, in m and rad, of a robot that may not have moved


def is_locked(fit: Fit, predicted: Belief, coasting: bool) -> bool:
    share = CONVINCING_SHARE if coasting or fit.iterations == MOST_ITERATIONS else LEAST_INLIER_SHARE
    if fit.tally.inliers < max(FEWEST_INLIERS, share * fit.tally.matches):
        return False
    variances = predicted.covariance.diagonal().tolist()
    if max(variances[POSITION]) < ADRIFT_M**2 and max(variances[ROTATION]) < ADRIFT_RAD**2:
        return True
    # Floor and ceiling fit wherever the robot is put, so here the matches vote in the directions that they face.
    normals = fit.residuals["row"][:, SHIFT]
    votes = np.linalg.eigvalsh(normals.T * np.where(fit.tally.is_inlier, 1.0, -1.0) @ normals)[0]
    return bool(votes > (LEAST_VOTES_FROM_AFAR if coasting and max(variances[POSITION]) > WIDEST_M**2 else LEAST_VOTES))


def other_guess(predicted: Belief, last_locked: Belief, attempt: int) -> Belief:
    """In turn, a random draw from the prediction, and the place where the robot was last seen, at rest."""
    if attempt % 2:
        rng = np.random.default_rng(attempt)
        error = rng.multivariate_normal(np.zeros(len(predicted.covariance)), predicted.covariance, check_valid="ignore")
        return predicted._replace(state=boxplus(predicted.state, error))
    covariance = last_locked.covariance.copy()
    covariance[POSE, POSE] += np.diag(PARKED**2)
    covariance[VELOCITY, VELOCITY] += np.diag(PARKED[POSITION] ** 2)
    return predicted._replace(state=last_locked.state._replace(velocity=np.zeros(3)), covariance=covariance)
