"""The LaserScan of the obstacle band."""

import numpy as np
from numpy.testing import assert_allclose

from lingbot_map.geometry.se3 import inverse, pose_from_quat, transform
from lingbot_map.occupancy.scan import BEAMS, obstacle_ranges
from lingbot_map.settings import OccupancySettings

UPSIDE_DOWN = pose_from_quat((1.0, 0.0, 0.0, 0.0), (0.2, 0.0, 0.6))
RIGHT, AHEAD, LEFT, BEHIND = BEAMS // 4, BEAMS // 2, 3 * BEAMS // 4, 0


def test_a_box_and_a_wall_on_a_ramp_are_obstacles_but_the_ramp_a_sill_and_a_lintel_are_not():
    along = np.arange(1.0, 6.0, 0.3)
    points = [
        *((r, 0.0, 0.2 * r) for r in along),  # a ramp ahead
        *((6.0, 0.0, z) for z in (1.3, 1.5, 1.7)),  # with a wall at its top
        *((0.0, side * r, 0.0) for r in along for side in (-1, 1)),
        (0.0, 3.0, 0.3),  # a box to the left
        (0.0, -2.0, 0.08),  # a sill to the right
        (0.0, -4.0, 2.0),  # and a lintel
        *((-25.0, 0.0, z) for z in (0.0, 1.0)),  # a wall out of reach
    ]
    points_lidar = transform(inverse(UPSIDE_DOWN), points).astype(np.float32)
    ranges_m = obstacle_ranges(points_lidar, UPSIDE_DOWN, np.eye(4), OccupancySettings())
    assert_allclose(ranges_m[[AHEAD, LEFT, RIGHT, BEHIND]], [6.0, 3.0, np.inf, np.inf], atol=1e-5)
    assert np.isfinite(ranges_m).sum() == 2
