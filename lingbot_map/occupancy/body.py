"""The robot's own body: what the LiDAR sees in the same spot wherever it goes and however it turns."""

import numpy as np

from lingbot_map.arrays import Bools, Floats, Floats32, Ints
from lingbot_map.geometry.se3 import inverse, transform
from lingbot_map.records.tracking import Registered

REACH_M, CELL_M = 1.5, 0.05
SIDE = 2 * round(REACH_M / CELL_M) + 4  # with a rim, so that every cell in reach has all its neighbours
STRIDES = np.array([SIDE**2, SIDE, 1])
NEIGHBOURS = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) @ STRIDES
LOOK_M, STILL_M = 0.25, 0.03  # between two looks, and between two sweeps at rest; a radian counts as a metre
TURN_RAD, STRAIGHT_M, STRAIGHT_RAD = 1.2, 1.0, 0.15  # the body is known after such a turn and then such a straight
LIVES = 4  # from then on, a cell must be empty in so many looks in a row
WALL_SHARE = 0.1  # of a part's cells, that were taken already when the straight began
FIRST_POSES, MOST_RESTS = 8, 50
NOTHING: Ints = np.zeros(0, np.int64)


class Body:
    """It begins as all that is near, and each look keeps only what is still there. For most robots, soon nothing."""

    def __init__(self) -> None:
        self._is_known = self._is_nothing = False
        self._lives = np.ones(SIDE**3, np.int8)  # of each cell in the LiDAR's frame
        self._rests: list[Floats] = []  # the LiDAR's first poses, and those where it stood before the body was known
        self._T_odom_last = self._T_odom_looked = np.full((4, 4), np.inf)
        self._straight: tuple[Registered, Floats] | None = None  # the sweep and pose at which one may have begun

    def returns_on(self, registered: Registered, T_odom_lidar: Floats, least_z: float) -> Ints:
        """Which points of the sweep lie on it. Whatever is below that height in the odom frame is floor."""
        if self._is_nothing:
            return NOTHING
        if not self._is_known:
            self._note_rest(T_odom_lidar)
            self._await_turn_and_straight(registered, T_odom_lidar, least_z)
        near, points = _as_measured(registered)
        if sum(_apart(T_odom_lidar, self._T_odom_looked)) > LOOK_M:
            self._T_odom_looked = T_odom_lidar
            self._look_at(points[transform(T_odom_lidar, points)[:, 2] > least_z])
        return near[self._holds(points)] if self._is_known else NOTHING

    @property
    def has_left_traces(self) -> bool:
        return self._is_known and bool(self._rests)

    def has_rested_at(self, points_odom: Floats) -> Bools:
        """Each rest is told only once."""
        rests, self._rests = self._rests, []
        return np.any([self._holds(transform(inverse(T), points_odom)) for T in rests], axis=0)

    def _look_at(self, points: Floats) -> None:
        is_alive = self._lives > 0
        self._lives -= is_alive
        self._lives[_cells_around(points)] = LIVES if self._is_known else 1
        self._lives *= is_alive
        self._is_nothing = not self._lives.any()

    def _note_rest(self, T_odom_lidar: Floats) -> None:
        is_still, self._T_odom_last = sum(_apart(T_odom_lidar, self._T_odom_last)) < STILL_M, T_odom_lidar
        is_new = not self._rests or sum(_apart(T_odom_lidar, self._rests[-1])) > STILL_M
        if is_new and (is_still or len(self._rests) < FIRST_POSES):
            self._rests = [*self._rests[: MOST_RESTS - 1], T_odom_lidar]

    def _await_turn_and_straight(self, registered: Registered, T_odom_lidar: Floats, least_z: float) -> None:
        if self._straight is None:
            if _apart(T_odom_lidar, self._rests[0])[1] > TURN_RAD:
                self._straight = registered, T_odom_lidar
            return
        before, T_odom_before = self._straight
        distance_m, angle_rad = _apart(T_odom_lidar, T_odom_before)
        if angle_rad >= STRAIGHT_RAD:
            self._straight = registered, T_odom_lidar
        elif distance_m > STRAIGHT_M:
            self._rule_out_walls(T_odom_lidar, before, T_odom_before, least_z)
            self._is_known = True

    def _rule_out_walls(self, T_odom_lidar: Floats, before: Registered, T_odom_before: Floats, least_z: float) -> None:
        """A wall that is followed round a bend keeps its spot too. But its front end stood there before."""
        from scipy.ndimage import label

        near, points = _as_measured(before)
        world_odom = transform(T_odom_before, np.delete(before.sweep.points, near[self._holds(points)], axis=0))
        world = transform(inverse(T_odom_lidar), world_odom[world_odom[:, 2] > least_z])
        parts = label(self._lives.reshape(SIDE, SIDE, SIDE))[0].ravel()
        sizes = np.bincount(parts)
        stood = np.bincount(parts[np.unique(_cells_around(world[_is_in_reach(world)]))], minlength=len(sizes))
        self._lives[(stood > WALL_SHARE * sizes)[parts]] = 0

    def _holds(self, points: Floats) -> Bools:
        return _is_in_reach(points) & (self._lives[_cells_of(points)] > 0)


def _as_measured(registered: Registered) -> tuple[Ints, Floats]:
    """Which points are near, and where they were before deskewing smeared what moves along with the LiDAR."""
    sweep = registered.sweep
    near = np.flatnonzero(_is_in_reach(sweep.points))
    points, rate_lidar = sweep.points[near], registered.estimate.twist_base[3:] @ registered.T_base_lidar[:3, :3]
    return near, points - (registered.velocity_lidar + np.cross(rate_lidar, points)) * sweep.times_s[near, None]


def _apart(T_a: Floats, T_b: Floats) -> tuple[float, float]:
    """The distance, and about the angle."""
    change = T_a - T_b
    return float(np.linalg.norm(change[:3, 3])), float(np.linalg.norm(change[:3, :3])) / 2**0.5


def _is_in_reach(points: Floats | Floats32) -> Bools:
    return np.asarray(np.einsum("ij,ij->i", points, points) < REACH_M**2)


def _cells_around(points: Floats) -> Ints:
    return np.unique(_cells_of(points))[:, None] + NEIGHBOURS


def _cells_of(points: Floats) -> Ints:
    return np.clip(points / CELL_M + SIDE / 2, 1, SIDE - 2).astype(np.int64) @ STRIDES
