"""Whether a project's parts fit together. A checksum shows only that they are as written, and kernels check nothing."""

from typing import Any

import numpy as np

from lingbot_map.records.graph import PoseGraph
from lingbot_map.records.mapping import TILE_CELLS, Mark
from lingbot_map.records.project import Project, SavedTile

FARTHEST_PLACE = 2**20  # tiles from the origin


def check_shapes(project: Project) -> None:
    """Raises ValueError or TypeError."""
    head, sweeps = project.head, len(project.head.stamps_ns)
    _arrays(head, np.int64, drives=(sweeps,), stamps_ns=(sweeps,))
    _arrays(head, np.bool_, is_tracked=(sweeps,))
    _arrays(head, np.float64, T_odom_base=(sweeps, 4, 4))
    _check_graph(head.graph)
    for keyframe in project.keyframes:
        _points(keyframe, np.int16, 5 if head.graph.is_planar else 3)
        _within("a keyframe's number", keyframe.number, 0, len(head.graph.drives) - 1)
    for tile in project.tiles:
        _check_tile(tile, sweeps)


def _check_graph(graph: PoseGraph) -> None:
    keyframes, loops, drives = len(graph.drives), len(graph.loop_ends), len(graph.T_level_odom)
    _arrays(graph, np.int64, drives=(keyframes,), stamps_ns=(keyframes,), loop_ends=(loops, 2))
    _arrays(graph, np.float64, xyz_odom=(keyframes, 3), slack_m=(keyframes,), corrections=(keyframes, 4))
    _arrays(graph, np.float64, T_level_odom=(drives, 4, 4), loop_steps=(loops, 4), loop_information=(loops, 4, 4))
    _arrays(graph, np.float64, slides_m=(keyframes * graph.is_planar, 2))
    _within("a keyframe's drive", graph.drives, 0, drives - 1)
    _within("a loop's end", graph.loop_ends, 0, keyframes - 1)


def _check_tile(tile: SavedTile, sweeps: int) -> None:
    _arrays(tile, np.float64, T_odom_tile=(4, 4))
    _arrays(tile, np.uint8, marks=(TILE_CELLS, TILE_CELLS))
    _points(tile, np.float32, 4)
    _within("a tile's mark", tile.marks, 0, max(Mark))
    _within("a tile's cell size", tile.cell_m, 0.001, 10.0)
    _within("a tile's sweep", tile.anchor, 0, sweeps)
    _within("a tile's place", tile.place, -FARTHEST_PLACE, FARTHEST_PLACE)
    if not len(tile.place) == len(tile.driven_m) == 2:
        raise ValueError("a tile's place is no pair")


def _arrays(part: object, dtype: type, **shapes: tuple[int, ...]) -> None:
    for name, shape in shapes.items():
        array = getattr(part, name)
        if not (isinstance(array, np.ndarray) and array.dtype == dtype and array.shape == shape):
            raise ValueError(f"the {name} of a {type(part).__name__} do not fit the rest")


def _points(part: Any, dtype: type, least_columns: int) -> None:
    _arrays(part, dtype, points=(len(part.points), max(np.shape(part.points)[-1], least_columns)))


def _within(what: str, values: Any, least: float, most: float) -> None:
    if np.size(values) and not least <= np.min(values) <= np.max(values) <= most:
        raise ValueError(f"{what} is out of range")
