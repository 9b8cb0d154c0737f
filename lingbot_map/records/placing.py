"""Estimates that come from no filter: a 2D laser's, and those of given poses."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.records.sensing import Sweep
from lingbot_map.records.tracking import Estimate, Health

GIVEN = Health(True, False, 1.0, 0.0, 0.0, 0.0, 0, 0.0, 0.0)
# Shared by all such estimates, and never written to.
IDENTITY, ZEROS, STILL = np.eye(4), np.zeros(3), np.zeros(6)
NOMINAL_COVARIANCE = np.diag(np.square([0.03, 0.03, 0.03, 0.01, 0.01, 0.01]))


def plain_estimate(
    sweep: Sweep,
    base_frame: str,
    T_odom_base: Floats,
    T_base_lidar: Floats,
    is_planar: bool,
    health: Health = GIVEN,
    twist_base: Floats = STILL,
    pose_covariance: Floats = NOMINAL_COVARIANCE,
) -> Estimate:
    state = T_odom_base, IDENTITY, twist_base, pose_covariance, NOMINAL_COVARIANCE, ZEROS, ZEROS
    return Estimate(
        sweep.stamp_ns,
        base_frame,
        *state,
        health,
        is_planar,
        is_given=health is GIVEN,
        lidar_frame=sweep.frame,
        T_base_lidar=T_base_lidar,
    )
