"""What the camera has done to the filter so far, so that it can be judged and taken back."""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.odometry.state import SIZE, VELOCITY, Belief, boxplus
from lingbot_map.odometry.visual.passage import Passage

SLACK_M_S = 0.01
SLACK_M_S2 = 0.02  # an IMU on the move errs by more than the filter takes it to


class Influence(NamedTuple):
    """It fades in the directions that other sensors measure, and lasts along a bare tunnel."""

    error: Floats  # (SIZE,) the state, less what it would be without the camera
    covariance: Floats  # of that, for a camera that is right; the filter's own is smaller by as much

    def through(self, passage: Passage) -> "Influence":
        left = passage.remainder @ passage.transition
        return Influence(left @ self.error, left @ self.covariance @ left.T)

    def plus(self, error: Floats, covariance: Floats) -> "Influence":
        return Influence(self.error + error, self.covariance + covariance)

    def surprise(self, unmeasured_s: float) -> float:
        """By how many standard deviations the velocity is off the one that the other sensors would have found."""
        slack = (SLACK_M_S + SLACK_M_S2 * unmeasured_s) ** 2 * np.eye(3)
        error, covariance = self.error[VELOCITY], self.covariance[VELOCITY, VELOCITY] + slack
        return float(np.sqrt(abs(error @ np.linalg.solve(covariance, error))))

    def undone(self, belief: Belief) -> Belief:
        return belief._replace(state=boxplus(belief.state, -self.error), covariance=belief.covariance + self.covariance)


NO_INFLUENCE = Influence(np.zeros(SIZE), np.zeros((SIZE, SIZE)))
