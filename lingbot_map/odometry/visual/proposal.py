"""What a batch of tracks would make of the filter, before it is decided whether the camera is to be believed."""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Bools, Floats
from lingbot_map.odometry.state import Belief, boxplus
from lingbot_map.odometry.visual.consensus import consensus
from lingbot_map.odometry.visual.depth import Planes
from lingbot_map.odometry.visual.reprojection import Reprojection
from lingbot_map.odometry.visual.tracks import Batch
from lingbot_map.odometry.visual.window import Window


class Proposal(NamedTuple):
    belief: Belief
    window: Window
    error: Floats  # (SIZE,) what is added to the state
    lost: Floats  # and taken from its covariance
    is_inlier: Bools  # of each track
    has_depth: Bools
    residuals: int  # the reprojections of the inliers


def proposal(belief: Belief, window: Window, batch: Batch, planes: Planes, learns_zoom: bool) -> Proposal:
    window, sightings = window if learns_zoom else window.with_zoom_held(), batch.is_seen.sum(axis=1)
    pull, gained, is_inlier = consensus(window, Reprojection(batch, planes, window, learns_zoom), sightings)
    error, lost = window.link.T @ pull, window.link.T @ gained @ window.link
    belief = belief._replace(state=boxplus(belief.state, error), covariance=belief.covariance - (lost + lost.T) / 2)
    residuals = int((sightings - 1)[is_inlier].sum())
    return Proposal(
        belief, window.updated(pull, gained), error, lost, is_inlier, np.isfinite(planes.sigmas_m), residuals
    )
