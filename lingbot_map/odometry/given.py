"""In place of the odometry: sweeps put where the user's own poses say, with no matching."""

from collections.abc import Callable

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.deskew import deskew
from lingbot_map.geometry.se3 import inverse
from lingbot_map.records.placing import plain_estimate
from lingbot_map.records.tracking import Matches, Prepared, Registered

STEPS = 10  # over a sweep


def placed(prepared: Prepared, poses_at: Callable[[list[int], str], Floats | None]) -> Registered | None:
    """None if the poses do not cover the sweep."""
    sweep, rig, duration_s = prepared.capture.sweep, prepared.capture.rig, prepared.applied.duration_s
    offsets_ns = np.linspace(-duration_s * 1e9, 0, STEPS + 1).astype(np.int64)
    if (T_odom_base := poses_at((sweep.stamp_ns + offsets_ns).tolist(), rig.base_frame)) is None:
        return None
    T_odom_lidar = T_odom_base @ rig.T_base_lidar
    motion = inverse(T_odom_lidar[-1]) @ T_odom_lidar
    points = deskew(sweep.points, sweep.times_s, motion, duration_s)
    samples = deskew(prepared.samples.points, prepared.samples.times_s, motion, duration_s)
    velocity_lidar: Floats = -motion[0, :3, 3] / max(duration_s, 1e-9)
    matches = Matches(samples, 0, np.full(len(samples), np.nan, np.float32))
    estimate = plain_estimate(sweep, rig.base_frame, T_odom_base[-1], rig.T_base_lidar, is_planar=False)
    return Registered(estimate, sweep.with_points(points), rig.T_base_lidar, velocity_lidar, matches)
