"""What the graph stage makes of the registered sweeps.

A map is made of *drives*, each with an odom frame of its own. Turned so that z is against gravity, that is the drive's
*level* frame. A *correction* is T_map_level as x, y, z and yaw: it is 0 until a loop closes, and varies along a drive.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats, Ints
from lingbot_map.records.tracking import Registered

POINT_STEP_M = 0.0025
# (N, 3) from a keyframe's position along its odom frame's axes, in those steps. A 2D laser's are (N, 5) samples.
PackedPoints = NDArray[np.int16]


@dataclass(frozen=True)
class PoseGraph:
    """K keyframes in the order that they were made, in D drives, and L loops between them."""

    drives: Ints  # (K,)
    stamps_ns: Ints  # (K,)
    xyz_odom: Floats  # (K, 3) where the LiDAR was
    slack_m: Floats  # (K,) the drive's length so far, with doubtful stretches counted many times over
    corrections: Floats  # (K, 4) NaN in a drive that has not found its place in the map
    T_level_odom: Floats  # (D, 4, 4)
    loop_ends: Ints  # (L, 2) the older keyframe and the newer
    loop_steps: Floats  # (L, 4) the level motion from one to the other
    loop_information: Floats  # (L, 4, 4) the inverse covariance of that
    is_planar: bool = False  # of a 2D laser
    # (K, 2) how far a 2D laser may have slid along a corridor since the keyframe before. Empty in 3D.
    slides_m: Floats = field(default_factory=lambda: np.zeros((0, 2)))


EMPTY_GRAPH = PoseGraph(
    drives=np.zeros(0, np.int64),
    stamps_ns=np.zeros(0, np.int64),
    xyz_odom=np.zeros((0, 3)),
    slack_m=np.zeros(0),
    corrections=np.zeros((0, 4)),
    T_level_odom=np.zeros((0, 4, 4)),
    loop_ends=np.zeros((0, 2), np.int64),
    loop_steps=np.zeros((0, 4)),
    loop_information=np.zeros((0, 4, 4)),
)


@dataclass(frozen=True)
class GraphUpdate:
    """The whole graph, and the points of its latest keyframe."""

    graph: PoseGraph
    points: PackedPoints
    has_jumped: bool  # the robot's pose in the map moved so far that new sweeps do not fit what was just drawn


@dataclass(frozen=True)
class Linked:
    """What the graph node hands on: a sweep, and what the graph has made of it."""

    registered: Registered | None
    update: GraphUpdate | None
