"""Noticing when the robot has gone so far up or down that one ground no longer serves."""

from collections import deque
from math import dist

import numpy as np

from lingbot_map.arrays import Floats

WAYPOINT_M, WAYPOINTS_KEPT = 0.2, 2000
STOREY_M, STOREY_SLOPE = 1.0, 0.07  # a climb of this much, plus this slope, may have led to another floor
LEVEL_M, LEVEL_WAYPOINTS = 0.12, 8  # the climb is over once the height has changed less over so many waypoints


class Climb:
    def __init__(self) -> None:
        self._waypoints: deque[list[float]] = deque(maxlen=WAYPOINTS_KEPT)
        self._checked_z = 0.0
        self._is_climbing = False

    def changes_level(self, lidar_xyz: Floats) -> bool:
        """Whether to gather evidence afresh: after each metre or so of a climb, and once more at its end."""
        here = lidar_xyz.tolist()
        if self._waypoints and dist(here, self._waypoints[-1]) < WAYPOINT_M:
            return False
        self._waypoints.append(here)
        climbs = self._has_left_its_level(lidar_xyz)
        if not climbs and not (self._is_climbing and self._is_level()):
            return False
        self._waypoints, self._is_climbing = deque([here], WAYPOINTS_KEPT), climbs
        return True

    def _has_left_its_level(self, lidar_xyz: Floats) -> bool:
        if abs(lidar_xyz[2] - self._checked_z) < STOREY_M / 10:
            return False
        self._checked_z = lidar_xyz[2]
        x, y, z = (np.array(self._waypoints) - lidar_xyz).T
        return bool(np.any(np.abs(z) > STOREY_M + STOREY_SLOPE * np.hypot(x, y)))

    def _is_level(self) -> bool:
        heights = [z for _, _, z in list(self._waypoints)[-LEVEL_WAYPOINTS:]]
        return len(heights) == LEVEL_WAYPOINTS and max(heights) - min(heights) < LEVEL_M
