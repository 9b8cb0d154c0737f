"""Moving a tile. It comes to lie across several places of the atlas, and is cut into a piece for each."""

from dataclasses import replace

import numpy as np

from lingbot_map.arrays import Bools, Floats
from lingbot_map.export.tile import Cloud, Tile, Visit
from lingbot_map.geometry.se3 import transform
from lingbot_map.jit import lean_kernel, step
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
    (col, row), (width, height) = low % TILE_CELLS, high - low
    canvas, moved = np.zeros(places[::-1] * TILE_CELLS, np.uint8), np.zeros((height, width), np.uint8)
    _resample(np.require(tile.marks, requirements=("C", "W")), turn, shift - low, moved)
    canvas[row : row + height, col : col + width] = moved
    squares = canvas.reshape(places[1], TILE_CELLS, places[0], TILE_CELLS)
    pieces = []
    for x, y in np.ndindex(*places):
        marks, place = squares[y, :, x].copy(), (int(first_place[0] + x), int(first_place[1] + y))
        visits = (Visit(marks, (clouds[0]._replace(is_cut=True),)),)
        pieces.append(replace(tile, place=place, known_cells=int(np.count_nonzero(marks)), marks=marks, visits=visits))
    return pieces


def _resample(marks: Marks, turn: Floats, shift: Floats, moved: Marks) -> None:
    """Each new cell looks up the old one under it. That can skip a pole, so obstacles are also carried forwards."""
    _look_up(marks, np.linalg.inv(turn).astype(np.float64), shift, moved)
    _carry_obstacles(marks, OCCUPIED_MARKS, np.ascontiguousarray(turn), shift, moved)


@lean_kernel
def _look_up(marks: Marks, back: Floats, shift: Floats, moved: Marks) -> None:
    half = TILE_CELLS / 2
    for new_row in range(moved.shape[0]):
        for new_col in range(moved.shape[1]):
            x, y = new_col + 0.5 - shift[0], new_row + 0.5 - shift[1]
            col, row = back[0, 0] * x + back[0, 1] * y, back[1, 0] * x + back[1, 1] * y
            if max(abs(col - half), abs(row - half)) < half + OVERREACH:
                moved[new_row, new_col] = marks[_clipped(int(row)), _clipped(int(col))]


@lean_kernel
def _carry_obstacles(marks: Marks, is_blocked: Bools, turn: Floats, shift: Floats, moved: Marks) -> None:
    """Two cells that met at a corner may land apart, and then the one between them is blocked too."""
    for row in range(TILE_CELLS):
        for col in range(TILE_CELLS):
            if is_blocked[marks[row, col]]:
                x, y = _landing(col, row, turn, shift)
                moved[y, x] = marks[row, col]
                for aside in (1, -1):
                    other_col, other_row = _clipped(col + aside), _clipped(row + 1)
                    other_x, other_y = _landing(other_col, other_row, turn, shift)
                    if is_blocked[marks[other_row, other_col]] and max(abs(other_x - x), abs(other_y - y)) > 1:
                        moved[(y + other_y) // 2, (x + other_x) // 2] = marks[row, col]


@step
def _landing(col: int, row: int, turn: Floats, shift: Floats) -> tuple[int, int]:
    x, y = col + 0.5, row + 0.5
    return int(turn[0, 0] * x + turn[0, 1] * y + shift[0]), int(turn[1, 0] * x + turn[1, 1] * y + shift[1])


@step
def _clipped(cell: int) -> int:
    return min(max(cell, 0), TILE_CELLS - 1)
