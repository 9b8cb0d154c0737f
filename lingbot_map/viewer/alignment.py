"""Sweeps by which to judge the LiDAR's mount.

Odometry measures the LiDAR's pose, and derives the base's from the mount in use. So laid out by those poses, sweeps
would agree with that mount, right or wrong. Here they are laid out by what the base is known to have done: turned on
the spot, or driven straight ahead, on a level floor. Only the angle and the distance are measured, and the mount
changes neither.
"""

from typing import Literal, NamedTuple

import numpy as np

from lingbot_map.arrays import Floats, Ints
from lingbot_map.geometry.level import level_part, level_pose, wrapped
from lingbot_map.geometry.se3 import inverse
from lingbot_map.viewer.wire import Points, packed_points

Motion = Literal["turn", "straight"]
MOTIONS: tuple[Motion, ...] = ("turn", "straight")
STEP_M, STEP_RAD = 0.1, np.radians(5)  # a pose is worth keeping after either
STRAIGHT_RAD = np.radians(1)  # the most that a step ahead may turn
# A wrong mount makes a turn on the spot look like a circle. In a saved drive, a wide one is rather a bend.
WIDEST_LIVE_M, WIDEST_SAVED_M = 1.0, 0.5
SHOWN = 8  # sweeps, which lie up to this many steps apart:
STEPS_APART = {"turn": 9, "straight": 4}
FEWEST_STEPS = 6


class Mount(NamedTuple):
    base_frame: str
    lidar_frame: str
    T_base_lidar: Floats


class Sighting(NamedTuple):
    T_world_lidar: Floats  # in any frame that stands still and is about level
    points_lidar: Points
    T_start_base: Floats  # by the motion alone


def is_a_step(T_world_before: Floats, T_world_base: Floats) -> bool:
    step = inverse(T_world_before) @ T_world_base
    return bool(np.linalg.norm(step[:3, 3]) >= STEP_M or abs(level_part(step)[3]) >= STEP_RAD)


def chosen(T_world_base: Floats, T_base_lidar: Floats, motion: Motion, is_live: bool) -> tuple[Ints, Floats]:
    """Among poses that lie a step apart, a few of such a motion, and T_start_base for each.

    Live that is the latest, and else the longest. Without any, one pose stands alone, to show floor and walls.
    """
    R = T_world_base[1:, :3, :3] @ T_world_base[:-1, :3, :3].transpose(0, 2, 1)
    turns_rad = wrapped(np.arctan2(R[:, 1, 0] - R[:, 0, 1], R[:, 0, 0] + R[:, 1, 1]))
    moves_m = np.linalg.norm(np.diff(T_world_base[:, :3, 3], axis=0), axis=1)
    radius_m = WIDEST_LIVE_M if is_live else WIDEST_SAVED_M
    fits = moves_m < radius_m * abs(turns_rad) if motion == "turn" else abs(turns_rad) < STRAIGHT_RAD
    runs = np.flatnonzero(np.diff(fits, prepend=False, append=False)).reshape(-1, 2)
    runs = runs[runs[:, 1] - runs[:, 0] >= FEWEST_STEPS]
    if not len(runs):
        return np.array([len(T_world_base) - 1 if is_live else 0]), np.eye(4)[None]
    first, last = runs[-1 if is_live else np.diff(runs).argmax()]
    first, last = first + 1, last - 1  # the steps at its ends may hold some of another motion
    last = min(last, first + (SHOWN - 1) * STEPS_APART[motion])
    headings_rad = np.append(0.0, turns_rad[first:last].cumsum())
    places = np.zeros((len(headings_rad), 4))
    if motion == "straight":
        ahead_m = np.linalg.norm(np.diff((T_world_base[first : last + 1] @ T_base_lidar)[:, :3, 3], axis=0), axis=1)
        middles_rad = (headings_rad[1:] + headings_rad[:-1]) / 2
        places[1:, 0] = (ahead_m * np.cos(middles_rad)).cumsum()
        places[1:, 1] = (ahead_m * np.sin(middles_rad)).cumsum()
    places[:, 3] = headings_rad
    picks = np.unique(np.linspace(0, last - first, SHOWN).round().astype(np.int64))
    return first + picks, level_pose(places[picks])


def sightings_message(sightings: list[Sighting]) -> bytes:
    sweeps = [
        {"count": len(points), "base": T_start_base, "lidar": inverse(sightings[0].T_world_lidar) @ T_world_lidar}
        for T_world_lidar, points, T_start_base in sightings
    ]
    points = np.concatenate([np.zeros((0, 3)), *(each.points_lidar for each in sightings)])
    return packed_points("sightings", points, sweeps=sweeps)
