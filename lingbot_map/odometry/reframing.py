"""Giving an estimate in another frame."""

from dataclasses import replace

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.se3 import inverse
from lingbot_map.records.tracking import Estimate


def with_odom_frame(estimate: Estimate, T_new_odom: Floats) -> Estimate:
    """The same estimate, with another frame for its odom frame."""
    return replace(
        estimate,
        T_odom_base=T_new_odom @ estimate.T_odom_base,
        T_map_odom=estimate.T_map_odom @ inverse(T_new_odom),
        pose_covariance=turned(estimate.pose_covariance, T_new_odom),
    )


def turned(covariance_b: Floats, T_a_b: Floats) -> Floats:
    """The covariance of a pose or a twist along the axes of frame a."""
    turn = np.zeros((6, 6))
    turn[:3, :3] = turn[3:, 3:] = T_a_b[:3, :3]
    return turn @ covariance_b @ turn.T
