"""Judge whether a fit is to be believed, and suggest where else to look when it is not."""

from math import sqrt

import numpy as np

from lingbot_map.odometry.moving_sweep import SHIFT
from lingbot_map.odometry.state import POSE, POSITION, ROTATION, VELOCITY, Belief, boxplus
from lingbot_map.odometry.update import MOST_ITERATIONS, WIDEST_M, WIDEST_RAD, Fit

FEWEST_INLIERS = 30
COASTING_NS = 350_000_000  # without a lock
ADRIFT_M, ADRIFT_RAD = 0.1, 0.03  # a prediction less sure than this has to earn its lock
PARKED = np.repeat([0.3, 0.1], 3)  # standard deviations of the pose, in m and rad, of a robot that may not have moved
UPRIGHT = 0.7  # cosine of the change in tilt

# The least share of the matches that are inliers: as a rule; with any cause for doubt; after a search from afar.
LEAST_SHARE, CONVINCING_SHARE, SHARE_FROM_AFAR = 0.6, 0.75, 0.85
# Inliers less outliers, in the direction that has fewest.
LEAST_VOTES, VOTES_FROM_AFAR = -3.0, 10.0
VETO = 5.0  # inliers that an outlier cancels, when a lock is to end a time of coasting
# The share of the samples that are inliers, over that at the last lock: a cause for doubt; the least for a mere guess.
SUDDEN_DROP, SUPPORT_FOR_GUESS = 0.5, 0.9


class Lock:
    """Remembers the last fit that was believed."""

    def __init__(self, belief: Belief) -> None:
        self._belief, self._support, self._guesses = belief, 0.0, 0

    def hold(self, belief: Belief, fit: Fit) -> None:
        self._belief, self._support, self._guesses = belief, fit.support, 0

    def is_coasting(self, predicted: Belief) -> bool:
        return predicted.stamp_ns - self._belief.stamp_ns > COASTING_NS

    def accepts(self, fit: Fit, predicted: Belief) -> bool:
        variances, coasting = predicted.covariance.diagonal().tolist(), self.is_coasting(predicted)
        doubt_m, doubt_rad = sqrt(max(0.0, *variances[POSITION])), sqrt(max(0.0, *variances[ROTATION]))
        if coasting and (doubt_m > WIDEST_M or doubt_rad > WIDEST_RAD):
            return self._is_unmistakable(fit, predicted if doubt_rad < WIDEST_RAD else self._belief)
        if coasting:
            return _has_share(fit, CONVINCING_SHARE) and _votes(fit, VETO) > LEAST_VOTES
        if fit.iterations == MOST_ITERATIONS or fit.support < SUDDEN_DROP * self._support:
            return _has_share(fit, CONVINCING_SHARE) and _votes(fit) > LEAST_VOTES
        is_sure = doubt_m < ADRIFT_M and doubt_rad < ADRIFT_RAD
        return _has_share(fit, LEAST_SHARE) and (is_sure or _votes(fit) > LEAST_VOTES)

    def guess(self, predicted: Belief) -> Belief:
        """In turn, a random draw from the prediction, and the place where the robot was last seen, at rest."""
        self._guesses += 1
        if self._guesses % 2:
            rng, P = np.random.default_rng(self._guesses), predicted.covariance
            error = rng.multivariate_normal(np.zeros(len(P)), P, check_valid="ignore")
            return predicted._replace(state=boxplus(predicted.state, error))
        P = self._belief.covariance.copy()
        P[POSE, POSE] += np.diag(PARKED**2)
        P[VELOCITY, VELOCITY] += np.diag(PARKED[POSITION] ** 2)
        return predicted._replace(state=self._belief.state._replace(velocity=np.zeros(3)), covariance=P)

    def accepts_guess(self, fit: Fit) -> bool:
        return fit.support > SUPPORT_FOR_GUESS * self._support and self._is_unmistakable(fit, self._belief)

    def accepts_against_imu(self, fit: Fit) -> bool:
        return fit.support > SUPPORT_FOR_GUESS * self._support and _is_clear(fit)

    def _is_unmistakable(self, fit: Fit, upright: Belief) -> bool:
        """A wide search finds look-alikes. A corridor even fits on its side."""
        if fit.iterations == MOST_ITERATIONS or fit.belief.state.R_odom_imu[2] @ upright.state.R_odom_imu[2] < UPRIGHT:
            return False
        return _is_clear(fit)


def _is_clear(fit: Fit) -> bool:
    return _has_share(fit, SHARE_FROM_AFAR) and _votes(fit, VETO) > VOTES_FROM_AFAR


def _has_share(fit: Fit, share: float) -> bool:
    return fit.tally.inliers >= max(FEWEST_INLIERS, share * fit.tally.matches)


def _votes(fit: Fit, veto: float = 1.0) -> float:
    """Floor and ceiling fit wherever the robot is put, so the matches vote only in the directions that they face."""
    normals = fit.residuals["row"][:, SHIFT]
    return float(np.linalg.eigvalsh(normals.T * np.where(fit.tally.is_inlier, 1.0, -veto) @ normals)[0])
