"""A start in motion inside a bare tunnel, where the filter takes the robot to be slow for want of knowing better."""

from math import hypot

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.odometry.local_map import LocalMap
from lingbot_map.odometry.state import POSITION, SIZE, VELOCITY, Belief, boxplus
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
    """With the speed let loose where it is least known. The times are the window's poses', then the belief's.

    The search begins at rest, since a guess of the wrong sign would put every point behind the camera.
    """
    direction = np.linalg.eigh(belief.covariance[VELOCITY, VELOCITY])[1][:, -1]
    of_state, of_window = np.zeros(SIZE), np.zeros(len(window.link))  # their errors for 1 m/s since the start
    of_state[VELOCITY], of_state[POSITION] = direction, direction * since_start_s[-1]
    of_window[CALIBRATION:].reshape(-1, 6)[:, :3] = np.outer(since_start_s[:-1], direction)
    to_rest_m_s, variance = -(belief.state.velocity @ direction), FASTEST_M_S**2
    belief = belief._replace(
        state=boxplus(belief.state, to_rest_m_s * of_state),
        covariance=belief.covariance + variance * np.outer(of_state, of_state),
    )
    window = window.moved(to_rest_m_s * of_window)._replace(
        covariance=window.covariance + variance * np.outer(of_window, of_window),
        link=window.link + variance * np.outer(of_window, of_state),
    )
    found = _by_depths(belief, window, batch, local_map)
    return found._replace(error=found.error + to_rest_m_s * of_state) if found else None


def _by_depths(belief: Belief, window: Window, batch: Batch, local_map: LocalMap) -> Proposal | None:
    """By the tracks with a depth, if there are enough. The others fit any speed, and would hold on to the wrong one."""
    planes = planes_of(batch, window, local_map)
    has_depth = np.isfinite(planes.sigmas_m)
    if has_depth.sum() < FEWEST_DEPTHS:
        return None
    batch, planes = Batch._make(each[has_depth] for each in batch), Planes._make(each[has_depth] for each in planes)
    return proposal(belief, window, batch, planes, learns_zoom=False)
