"""A map with all that is needed to go on with it, to find a pose in it, or to write it again."""

from dataclasses import dataclass

from lingbot_map.arrays import Bools, Floats, Floats32, Ints
from lingbot_map.records.graph import PackedPoints, PoseGraph
from lingbot_map.records.mapping import Marks
from lingbot_map.settings import OccupancySettings


@dataclass(frozen=True)
class Head:
    """The small part of a project, which changes with every save."""

    drawn_with: OccupancySettings
    graph: PoseGraph
    drives: Ints  # (N,) of each sweep
    stamps_ns: Ints  # (N,)
    is_tracked: Bools  # (N,)
    T_odom_base: Floats  # (N, 4, 4) NaN where tracking was lost


@dataclass(frozen=True)
class SavedKeyframe:
    number: int  # its row in the graph
    points: PackedPoints


@dataclass(frozen=True)
class SavedTile:
    """One visit to a place, or several that were merged."""

    place: tuple[int, int]
    cell_m: float
    anchor: int  # the sweep whose pose it moves with
    T_odom_tile: Floats  # into that sweep's odom frame
    submap_ns: int
    driven_m: tuple[float, float]  # when it was first and last drawn
    ground_m: float
    marks: Marks
    points: Floats32


@dataclass(frozen=True)
class Project:
    head: Head
    keyframes: tuple[SavedKeyframe, ...]
    tiles: tuple[SavedTile, ...]
