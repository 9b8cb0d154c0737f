"""A recording that was cut in two: the second part begins where the first ended."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.level import level_pose
from lingbot_map.records.project import Head
from lingbot_map.records.tracking import Estimate

LONGEST_CUT_S = 2.0


def pose_across_cut(head: Head, first: Estimate) -> Floats | None:
    """T_map_base at a drive's first sweep, if that follows so closely on the map's last that it is the same drive."""
    graph, tracked = head.graph, np.flatnonzero(head.is_tracked)
    if not len(tracked) or not len(graph.drives):
        return None
    last = tracked[-1]
    drive, cut_s = head.drives[last], (first.stamp_ns - int(head.stamps_ns[last])) * 1e-9
    if not 0 < cut_s < LONGEST_CUT_S or drive != graph.drives[-1]:
        return None
    T_map_last = level_pose(graph.corrections[-1]) @ graph.T_level_odom[drive] @ head.T_odom_base[last]
    half_way = level_pose(first.twist_base[[0, 1, 2, 5]] * cut_s / 2)
    return T_map_last @ half_way @ half_way if np.isfinite(T_map_last).all() else None
