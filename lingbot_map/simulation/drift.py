"""Odometry that drifts, for trying loop closure on drives that are too short to need it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from lingbot_map.geometry.level import level_pose
from lingbot_map.records.tracking import Registered


def drifting(sweeps: Iterable[Registered], yaw_rad_per_m: float) -> Iterator[Registered]:
    """The same sweeps, with a heading that is a little more wrong after each metre."""
    T_drifted_odom, last_xyz = np.eye(4), None
    for registered in sweeps:
        T_odom_base = registered.estimate.T_odom_base
        xyz = T_odom_base[:3, 3]
        if last_xyz is not None:
            turn = level_pose(np.array([0.0, 0.0, 0.0, yaw_rad_per_m * np.linalg.norm(xyz - last_xyz)]))
            turn[:3, 3] = xyz - turn[:3, :3] @ xyz  # about the robot
            T_drifted_odom = T_drifted_odom @ turn
        last_xyz = xyz
        yield replace(registered, estimate=replace(registered.estimate, T_odom_base=T_drifted_odom @ T_odom_base))
