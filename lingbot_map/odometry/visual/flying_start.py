"""A start in motion inside a bare tunnel, where the filter takes the robot to be slow for want of knowing better."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.odometry.state import POSITION, SIZE, VELOCITY, Belief
from lingbot_map.odometry.visual.window import CALIBRATION, Window

UNKNOWN_M_S, FASTEST_M_S = 0.2, 5.0  # standard deviations: of a speed that nothing has measured, and what it should be


def with_any_speed(belief: Belief, window: Window, since_start_s: Floats) -> tuple[Belief, Window]:
    """Both, far less sure of a speed that is not known. The times are the window's poses', then the belief's."""
    variances, directions = np.linalg.eigh(belief.covariance[VELOCITY, VELOCITY])
    if variances[-1] < UNKNOWN_M_S**2:
        return belief, window
    speed, of_state, of_window = FASTEST_M_S * directions[:, -1], np.zeros(SIZE), np.zeros(len(window.link))
    of_state[VELOCITY], of_state[POSITION] = speed, speed * since_start_s[-1]
    of_window[CALIBRATION:].reshape(-1, 6)[:, :3] = np.outer(since_start_s[:-1], speed)
    covariance, link = window.covariance + np.outer(of_window, of_window), window.link + np.outer(of_window, of_state)
    loosened = belief._replace(covariance=belief.covariance + np.outer(of_state, of_state))
    return loosened, window._replace(covariance=covariance, link=link)
