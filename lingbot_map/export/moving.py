"""Moving a tile. It comes to lie across several places of the atlas, and is cut into a piece for each."""

from dataclasses import replace

import numpy as np

from lingbot_map.arrays import Floats, Ints
from lingbot_map.export.tile import Cloud, Tile, Visit
from lingbot_map.geometry.se3 import transform
from lingbot_map.records.mapping import OCCUPIED_MARKS, TILE_CELLS, Marks

OVERREACH = 0.75  # cells by which a piece reaches over its tile's edge, to meet a neighbour that has moved otherwise
NEGLIGIBLE_M = 1e-6
_CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * TILE_CELLS


def pieces_of(tile: Tile, T_atlas_tile: Floats) -> list[Tile]:
    """The tile must be of one visit."""
    if np.abs(T_atlas_tile - np.eye(4)).max() < NEGLIGIBLE_M:
        return [tile]
    clouds = (Cloud(tile.points(), T_atlas_tile),)
    first = np.multiply(tile.place, TILE_CELLS)
    turn = T_atlas_tile[:2, :2]  # with the shift, from the tile's cells to the atlas's
    shift = turn @ first + (T_atlas_tile[:2, 2] * tile.ground_m + T_atlas_tile[:2, 3]) / tile.cell_m
    tile = replace(tile, ground_m=float(transform(T_atlas_tile, tile.middle)[2]), visits=(Visit(tile.marks, clouds),))
    corners = _CORNERS @ turn.T + shift
    if np.abs(corners - _CORNERS - first).max() < 0.5:  # every cell would stay what it is
        return [tile]

    low, high = np.floor(corners.min(axis=0) - 1).astype(np.int64), np.ceil(corners.max(axis=0) + 1).astype(np.int64)
    first_place, places = low // TILE_CELLS, (high - 1) // TILE_CELLS - low // TILE_CELLS + 1
    canvas = np.zeros(places[::-1] * TILE_CELLS, np.uint8)
    (col, row), (width, height) = low % TILE_CELLS, high - low
    canvas[row : row + height, col : col + width] = _resampled(tile.marks, turn, shift - low, high - low)
    squares = canvas.reshape(places[1], TILE_CELLS, places[0], TILE_CELLS)
    pieces = []
    for x, y in np.ndindex(*places):
        marks, place = squares[y, :, x].copy(), (int(first_place[0] + x), int(first_place[1] + y))
        visits = (Visit(marks, (clouds[0]._replace(is_cut=True),)),)
        pieces.append(replace(tile, place=place, known_cells=int(np.count_nonzero(marks)), marks=marks, visits=visits))
    return pieces


def _resampled(marks: Marks, turn: Floats, shift: Floats, size: Ints) -> Marks:
    """Each new cell looks up the old one under it. That can skip a pole, so obstacles are also carried forwards."""
    xs, ys = ((np.arange(size[axis]) + 0.5 - shift[axis]).astype(np.float32) for axis in (0, 1))
    cols, rows = (by_x * xs + by_y * ys[:, None] for by_x, by_y in np.linalg.inv(turn).astype(np.float32))
    inside = np.maximum(np.abs(cols - TILE_CELLS / 2), np.abs(rows - TILE_CELLS / 2)) < TILE_CELLS / 2 + OVERREACH
    cols, rows = (each.clip(0, TILE_CELLS - 1).astype(np.int32) for each in (cols, rows))
    moved = marks.take(rows * TILE_CELLS + cols) * inside
    _carry_obstacles(marks, moved, turn, shift)
    return moved


def _carry_obstacles(marks: Marks, moved: Marks, turn: Floats, shift: Floats) -> None:
    """Two cells that met at a corner may land apart, and then the one between them is blocked too."""
    is_blocked = OCCUPIED_MARKS.take(marks)
    cells = np.argwhere(is_blocked)[:, ::-1]
    kinds, landed = marks[is_blocked], ((cells + 0.5) @ turn.T + shift).astype(np.int64)
    moved[landed[:, 1], landed[:, 0]] = kinds
    for corner in ((1, 1), (-1, 1)):
        others = (cells + corner).clip(0, TILE_CELLS - 1)
        beside = ((others + 0.5) @ turn.T + shift).astype(np.int64)
        parted = is_blocked[others[:, 1], others[:, 0]] & (np.abs(beside - landed).max(axis=1) > 1)
        cols, rows = (landed + beside)[parted].T // 2
        moved[rows, cols] = kinds[parted]
