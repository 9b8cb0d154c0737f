"""The robot's own body: what the LiDAR sees in the same spot wherever it goes and however it turns."""

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Floats, Ints
from lingbot_map.geometry.se3 import inverse, transform
from lingbot_map.records.tracking import Registered

REACH_M, CELL_M = 1.5, 0.05
SIDE = 2 * round(REACH_M / CELL_M) + 4  # with a rim, so that every cell in reach has all its neighbours
STRIDES = np.array([SIDE**2, SIDE, 1])
NEIGHBOURS = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) @ STRIDES
LOOK_M, STILL_M = 0.25, 0.03  # between two looks, and between two sweeps at rest; a radian counts as a metre
TURN_RAD = 1.2  # a wall that the robot follows keeps its spot on a straight or on a circle, but not on both
STRAIGHT_M, STRAIGHT_RAD = 1.0, 0.15
LIVES = 4  # once the body is known, a cell must be empty in so many looks in a row
FIRST_POSES, MOST_RESTS = 8, 50
NOTHING: Ints = np.zeros(0, np.int64)


class Body:
    """It begins as all that is near, and each look keeps only what is still there. For most robots, soon nothing."""

    def __init__(self) -> None:
        self.is_known = False
        self._lives: NDArray[np.int8] | None = np.ones(SIDE**3, np.int8)  # of each cell in the LiDAR's frame
        self._rests: list[Floats] = []  # the LiDAR's first poses, and those where it stood before the body was known
        self._T_odom_last = self._T_odom_looked = np.full((4, 4), np.inf)
        self._T_odom_turned: Floats | None = None  # where a straight may have begun since the turn

    def returns_on(self, registered: Registered, T_odom_lidar: Floats, least_z: float) -> Ints:
        """Which points of the sweep lie on it. Whatever is below that height in the odom frame is floor."""
        if self._lives is None:
            return NOTHING
        self._follow(T_odom_lidar)
        near, points = _as_measured(registered)
        if sum(_apart(T_odom_lidar, self._T_odom_looked)) > LOOK_M:
            self._T_odom_looked, seen = T_odom_lidar, np.zeros(SIDE**3, np.bool_)
            cells = _cells_of(points[transform(T_odom_lidar, points)[:, 2] > least_z])
            seen[np.unique(cells)[:, None] + NEIGHBOURS] = True
            lives = np.where(seen, np.int8(LIVES if self.is_known else 1), self._lives - 1) * (self._lives > 0)
            self._lives = lives if lives.any() else None
        return near[self._holds(points)] if self.is_known else NOTHING

    def has_rested_at(self, points_odom: Floats) -> Bools:
        """Each rest is told only once."""
        rests, self._rests = self._rests, []
        return np.any([self._holds(transform(inverse(T), points_odom)) for T in rests], axis=0)

    @property
    def has_left_traces(self) -> bool:
        return self.is_known and bool(self._rests)

    def _follow(self, T_odom_lidar: Floats) -> None:
        if self.is_known:
            return
        is_still, self._T_odom_last = sum(_apart(T_odom_lidar, self._T_odom_last)) < STILL_M, T_odom_lidar
        is_new = not self._rests or sum(_apart(T_odom_lidar, self._rests[-1])) > STILL_M
        if is_new and (is_still or len(self._rests) < FIRST_POSES):
            self._rests = [*self._rests[: MOST_RESTS - 1], T_odom_lidar]
        if self._T_odom_turned is not None:
            distance_m, angle_rad = _apart(T_odom_lidar, self._T_odom_turned)
            self.is_known = distance_m > STRAIGHT_M and angle_rad < STRAIGHT_RAD
            if angle_rad >= STRAIGHT_RAD:
                self._T_odom_turned = T_odom_lidar
        elif _apart(T_odom_lidar, self._rests[0])[1] > TURN_RAD:
            self._T_odom_turned = T_odom_lidar

    def _holds(self, points: Floats) -> Bools:
        in_reach = np.linalg.norm(points, axis=1) < REACH_M
        return in_reach & (self._lives is not None and self._lives[_cells_of(points)] > 0)


def _as_measured(registered: Registered) -> tuple[Ints, Floats]:
    """Which points are near, and where they were before deskewing smeared what moves along with the LiDAR."""
    sweep = registered.sweep
    near = np.flatnonzero(np.einsum("ij,ij->i", sweep.points, sweep.points) < REACH_M**2)
    points, rate_lidar = sweep.points[near], registered.estimate.twist_base[3:] @ registered.T_base_lidar[:3, :3]
    return near, points - (registered.velocity_lidar + np.cross(rate_lidar, points)) * sweep.times_s[near, None]


def _apart(T_a: Floats, T_b: Floats) -> tuple[float, float]:
    """The distance, and about the angle."""
    change = T_a - T_b
    return float(np.linalg.norm(change[:3, 3])), float(np.linalg.norm(change[:3, :3])) / 2**0.5


def _cells_of(points: Floats) -> Ints:
    return np.clip(points / CELL_M + SIDE / 2, 1, SIDE - 2).astype(np.int64) @ STRIDES
