"""A 2D laser's sweep, seen from above."""

import numpy as np

from lingbot_map.arrays import Floats32
from lingbot_map.planar.poses import Pose, after, pose_of
from lingbot_map.records.tracking import Registered


def level_pose_of(registered: Registered) -> Pose:
    """Of the level laser frame, which is at the laser and has the base's axes, in the odom frame."""
    x, y = registered.T_base_lidar[:2, 3].tolist()
    return after(pose_of(registered.estimate.T_odom_base), (x, y, 0.0))


def level_points_of(registered: Registered) -> Floats32:
    return registered.sweep.points @ registered.T_base_lidar[:3, :3].T.astype(np.float32)
