"""A start in motion inside a bare tunnel, where the filter takes the robot to be slow for want of knowing better."""

from math import hypot

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.odometry.local_map import LocalMap
from lingbot_map.odometry.state import POSITION, SIZE, VELOCITY, Belief
from lingbot_map.odometry.visual.depth import Planes
from lingbot_map.odometry.visual.proposal import Proposal, proposal
from lingbot_map.odometry.visual.reprojection import planes_of
from lingbot_map.odometry.visual.tracks import Batch
from lingbot_map.odometry.visual.window import CALIBRATION, Window

UNKNOWN_M_S, FASTEST_M_S = 0.2, 5.0  # standard deviations: of a speed that nothing has measured, and what it should be
FEWEST_DEPTHS, FITTING_SHARE = 3, 0.7
NOTABLE_M_S = 0.1


def needs_any_speed(belief: Belief, usual: Proposal) -> bool:
    """Whether the speed is unknown, or the tracks deny it: to a LiDAR and an IMU, a steady drive can feel like rest."""
    is_unknown = np.linalg.eigvalsh(belief.covariance[VELOCITY, VELOCITY])[-1] >= UNKNOWN_M_S**2
    misfits = usual.is_inlier[usual.has_depth].sum() < FITTING_SHARE * usual.has_depth.sum()
    return bool(is_unknown or misfits or hypot(*usual.error[VELOCITY]) > NOTABLE_M_S)


def at_any_speed(
    belief: Belief, window: Window, batch: Batch, local_map: LocalMap, since_start_s: Floats
) -> Proposal | None:
    """By the tracks with a depth, if there are enough. The others fit any speed, and would hold on to the wrong one.

    The times are the window's poses', then the belief's.
    """
    belief, window = _loosened(belief, window, since_start_s)
    planes = planes_of(batch, window, local_map)
    has_depth = np.isfinite(planes.sigmas_m)
    if has_depth.sum() < FEWEST_DEPTHS:
        return None
    batch, planes = Batch._make(each[has_depth] for each in batch), Planes._make(each[has_depth] for each in planes)
    return proposal(belief, window, batch, planes, learns_zoom=False)


def _loosened(belief: Belief, window: Window, since_start_s: Floats) -> tuple[Belief, Window]:
    """Both, far less sure of the speed in the direction in which it is least known."""
    _, directions = np.linalg.eigh(belief.covariance[VELOCITY, VELOCITY])
    speed, of_state, of_window = FASTEST_M_S * directions[:, -1], np.zeros(SIZE), np.zeros(len(window.link))
    of_state[VELOCITY], of_state[POSITION] = speed, speed * since_start_s[-1]
    of_window[CALIBRATION:].reshape(-1, 6)[:, :3] = np.outer(since_start_s[:-1], speed)
    covariance, link = window.covariance + np.outer(of_window, of_window), window.link + np.outer(of_window, of_state)
    loosened = belief._replace(covariance=belief.covariance + np.outer(of_state, of_state))
    return loosened, window._replace(covariance=covariance, link=link)
