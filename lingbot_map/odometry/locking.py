"""Judge whether a fit is to be believed, and suggest where else to look when it is not."""

from math import sqrt

import numpy as np

from lingbot_map.odometry.moving_sweep import SHIFT
from lingbot_map.odometry.state import POSE, POSITION, ROTATION, VELOCITY, Belief, boxplus
from lingbot_map.odometry.update import MOST_ITERATIONS, WIDEST_M, WIDEST_RAD, Fit

FEWEST_INLIERS = 30
LEAST_SHARE = 0.6  # of the matches that are inliers
CONVINCING_SHARE = 0.75  # for a fit that did not converge, or that is to end a time of coasting
SHARE_FROM_AFAR = 0.85  # after coasting so long that the search may have found a look-alike
ADRIFT_M, ADRIFT_RAD = 0.1, 0.03  # a prediction less sure than this has to earn its lock
LEAST_VOTES, VOTES_FROM_AFAR = -3.0, 10.0  # inliers less outliers, in the direction that has fewest
COASTING_NS = 350_000_000  # without a lock
UPRIGHT = 0.7  # cosine of the change in tilt
PARKED = np.repeat([0.3, 0.1], 3)  # standard deviations of the pose, in m and rad, of a robot that may not have moved


def is_coasting(predicted: Belief, last_locked: Belief) -> bool:
    return predicted.stamp_ns - last_locked.stamp_ns > COASTING_NS


def is_locked(fit: Fit, predicted: Belief, last_locked: Belief) -> bool:
    coasting = is_coasting(predicted, last_locked)
    share, converged = fit.tally.inliers / max(fit.tally.matches, 1), fit.iterations < MOST_ITERATIONS
    if fit.tally.inliers < FEWEST_INLIERS or share < (LEAST_SHARE if converged and not coasting else CONVINCING_SHARE):
        return False
    variances = predicted.covariance.diagonal().tolist()
    doubt_m, doubt_rad = sqrt(max(0.0, *variances[POSITION])), sqrt(max(0.0, *variances[ROTATION]))
    if coasting and (doubt_m > WIDEST_M or doubt_rad > WIDEST_RAD):
        # A corridor fits as well on its side or upside down.
        is_upright = (
            doubt_rad < WIDEST_RAD or fit.belief.state.R_odom_imu[2] @ last_locked.state.R_odom_imu[2] > UPRIGHT
        )
        return converged and is_upright and share >= SHARE_FROM_AFAR and _votes(fit) > VOTES_FROM_AFAR
    return (doubt_m < ADRIFT_M and doubt_rad < ADRIFT_RAD) or _votes(fit) > LEAST_VOTES


def _votes(fit: Fit) -> float:
    """Floor and ceiling fit wherever the robot is put, so the matches vote only in the directions that they face."""
    normals = fit.residuals["row"][:, SHIFT]
    return float(np.linalg.eigvalsh(normals.T * np.where(fit.tally.is_inlier, 1.0, -1.0) @ normals)[0])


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
