"""A sweep as a 2D laser would see it: the nearest obstacle in each direction."""

from math import atan2, hypot, pi, radians, tan

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.geometry.vectors import matrix, position, vector
from lingbot_map.jit import kernel
from lingbot_map.settings import OccupancySettings

BEAMS = 720
FIRST_RAD, STEP_RAD = -pi, 2 * pi / BEAMS
BEAMS_PER_SECTOR = 4  # that share one profile of the ground
RING_M = 0.2  # the profile's resolution


def obstacle_ranges(
    points: Floats32, T_base_lidar: Floats, T_odom_base: Floats, settings: OccupancySettings
) -> Floats32:
    """For each beam round the base frame's z axis, the range of the nearest obstacle, or infinity.

    A return is an obstacle if it stands more than a step above a drivable slope from a lower one in its sector, and
    the robot does not pass under it. So ramps stay clear, and the LiDAR's height need not be known.
    """
    up = np.ascontiguousarray(T_odom_base[2, :3])
    polar = np.empty((len(points), 3), np.float32)
    lowest = np.full((BEAMS // BEAMS_PER_SECTOR, int(settings.max_range_m / RING_M) + 1), np.inf, np.float32)
    count = _sort_out(points, T_base_lidar, up, settings.max_range_m, polar, lowest)
    highest_ground, support = lowest.copy(), lowest
    _spread(highest_ground, support, RING_M * tan(radians(settings.max_slope_deg)))
    ranges_m = np.full(BEAMS, np.inf, np.float32)
    _nearest(polar[:count], highest_ground, support, settings.step_height_m, settings.robot_height_m, ranges_m)
    return ranges_m


def warm_up() -> None:
    """Compile or load the kernels."""
    obstacle_ranges(np.ones((1, 3), np.float32), np.eye(4), np.eye(4), OccupancySettings())


@kernel
def _sort_out(
    points: Floats32, T_base_lidar: Floats, up: Floats, reach_m: float, polar: Floats32, lowest: Floats32
) -> int:
    """List the beam, range and height of each return within reach, and find the lowest in each sector and ring."""
    R_base_lidar, xyz_base_lidar, count = matrix(T_base_lidar), position(T_base_lidar), 0
    for i in range(len(points)):
        x, y, z = R_base_lidar @ vector(points[i]) + xyz_base_lidar
        range_m, height_m = np.float32(hypot(x, y)), x * up[0] + y * up[1] + z * up[2]
        if range_m < reach_m:
            beam = int((atan2(y, x) - FIRST_RAD) / STEP_RAD + 0.5) % BEAMS
            polar[count, 0], polar[count, 1], polar[count, 2] = beam, range_m, height_m
            cell = beam // BEAMS_PER_SECTOR, int(range_m / RING_M)
            lowest[cell] = min(lowest[cell], height_m)
            count += 1
    return count


@kernel
def _spread(highest_ground: Floats32, support: Floats32, rise_m: float) -> None:
    """Lower each ring to what the ground could climb to from any other, and note the height of that other."""
    rings = highest_ground.shape[1]
    for sector in range(len(highest_ground)):
        for turn in range(2 * rings - 2):  # outwards, then back
            ring, source = (turn + 1, turn) if turn < rings - 1 else (2 * rings - 3 - turn, 2 * rings - 2 - turn)
            if highest_ground[sector, source] + rise_m < highest_ground[sector, ring]:
                highest_ground[sector, ring] = highest_ground[sector, source] + rise_m
                support[sector, ring] = support[sector, source]


@kernel
def _nearest(
    polar: Floats32, highest_ground: Floats32, support: Floats32, step_m: float, robot_m: float, ranges_m: Floats32
) -> None:
    for i in range(len(polar)):
        beam, range_m, height_m = int(polar[i, 0]), polar[i, 1], polar[i, 2]
        cell = beam // BEAMS_PER_SECTOR, int(range_m / RING_M)
        if highest_ground[cell] + step_m < height_m < support[cell] + robot_m:
            ranges_m[beam] = min(ranges_m[beam], range_m)
