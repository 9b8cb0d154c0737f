"""What occupancy hands to export, and the grid that comes of it."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats, Floats32, Ints

UNKNOWN, FREE, OCCUPIED = -1, 0, 100  # a grid's cells, as in nav_msgs/OccupancyGrid
TILE_CELLS = 64  # along each side of a tile
SLICE_M = 0.1  # a voxel is this high and 2 x 2 cells wide; z = 0, where floors often lie, is in the middle of one

Cells = NDArray[np.int8]
Marks = NDArray[np.uint8]


class Mark(IntEnum):
    """What one visit found in a cell. Where visits disagree, the higher mark wins, or the newer if both are sure."""

    UNSEEN = 0
    LIKELY_FREE = 1
    LIKELY_OCCUPIED = 2
    SURELY_FREE = 3
    SURELY_OCCUPIED = 4
    DRIVEN = 5


# Index these by marks.
FREE_MARKS = np.isin(list(Mark), (Mark.LIKELY_FREE, Mark.SURELY_FREE, Mark.DRIVEN))
OCCUPIED_MARKS = np.isin(list(Mark), (Mark.LIKELY_OCCUPIED, Mark.SURELY_OCCUPIED))


@dataclass(frozen=True)
class MapUpdate:
    """Tiles in the odom frame. Each replaces what came before it for the same submap and place."""

    cell_m: float
    submaps_ns: Ints  # (N,) the submap of each tile, named by the stamp of the pose that it hangs on
    driven_m: Floats  # (N, 2) how far the robot had driven by that stamp, and by now
    places: Ints  # (N, 2) x and y of the lower-left corner, in tiles
    ground_m: Floats  # (N,) the typical height of the ground
    marks: Marks  # (N, 64, 64) with row 0 the lowest y
    point_counts: Ints  # (N,) how many of the points belong to each tile
    points: Floats32  # (M, 4) x, y, z and intensity, tile after tile; (M, 5) with a camera, see `colour`
    is_preview: bool = False  # a later update will bring these tiles again, unless the drive has ended
    T_odom_tiles: Floats | None = None  # if they are drawn in another frame than the odom frame


@dataclass(frozen=True)
class Grid:
    """One floor in the map frame."""

    cells: Cells  # (height, width) with row 0 the lowest y
    resolution_m: float
    origin_xy_m: tuple[float, float]  # the outer corner of cell (0, 0)
    origin_yaw_rad: float = 0.0  # only in maps from elsewhere; nav2's costmaps and AMCL ignore it
