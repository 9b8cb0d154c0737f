"""What is known of one place at one level, from one visit or several."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Bools, Floats, Floats32, Ints
from lingbot_map.jit import lean_kernel
from lingbot_map.records.colour import COLOUR, has_colours, joined, packed, rgb_of
from lingbot_map.records.mapping import FREE_MARKS, OCCUPIED_MARKS, SLICE_M, TILE_CELLS, Mark, Marks

Place = tuple[int, int]

# The mark that results from an older (row) and a newer (column) one.
OVERLAY = np.maximum.outer(np.arange(len(Mark)), np.arange(len(Mark))).astype(np.uint8)
OVERLAY[Mark.SURELY_OCCUPIED, Mark.SURELY_FREE] = Mark.SURELY_FREE
# Likewise where two pieces of one visit overlap: neither is newer, so no free edge may cut into a wall.
BESIDE = np.maximum(OVERLAY, OVERLAY.T)
BESIDE[Mark.LIKELY_OCCUPIED, Mark.SURELY_FREE] = BESIDE[Mark.SURELY_FREE, Mark.LIKELY_OCCUPIED] = Mark.LIKELY_OCCUPIED


class Cloud(NamedTuple):
    """Points as they were drawn. They are moved only on use, so that the atlas holds them once."""

    points: Floats32
    T_atlas_points: Floats | None = None
    is_cut: bool = False  # they belong to several places


class Visit(NamedTuple):
    marks: Marks
    clouds: tuple[Cloud, ...]


@dataclass(frozen=True)
class Tile:
    """In the frame that it was drawn in, or in the atlas's."""

    place: Place
    cell_m: float
    anchor: int  # the sweep whose pose it moves with
    driven_m: tuple[float, float]  # when it was first and last drawn
    ground_m: float
    known_cells: int
    marks: Marks
    visits: tuple[Visit, ...]  # the newest first

    def __deepcopy__(self, _: object) -> "Tile":
        """It is never altered, so copies of a map share it."""
        return self

    @property
    def middle(self) -> tuple[float, float, float]:
        """On the ground."""
        tile_m = TILE_CELLS * self.cell_m
        return (self.place[0] + 0.5) * tile_m, (self.place[1] + 0.5) * tile_m, self.ground_m

    @property
    def free_m2(self) -> float:
        return np.count_nonzero(FREE_MARKS[self.marks]) * self.cell_m**2

    def under(self, newer: "Tile") -> "Tile":
        """Both as one."""
        marks, visits = _overlaid(self.marks, newer.marks), newer.visits + self.visits
        if newer.driven_m[0] < self.driven_m[1] and len(newer.visits) == 1:  # pieces of neighbours, drawn together
            mine, theirs = self.visits[0], newer.visits[0]
            visits = Visit(_overlaid(mine.marks, theirs.marks, BESIDE), mine.clouds + theirs.clouds), *self.visits[1:]
            marks = reduce(_overlaid, (visit.marks for visit in reversed(visits)))
        return replace(
            max(self, newer, key=lambda tile: tile.known_cells),
            driven_m=(self.driven_m[0], newer.driven_m[1]),
            known_cells=int(np.count_nonzero(marks)),
            marks=marks,
            visits=visits,
        )

    def as_one_visit(self) -> "Tile":
        return replace(self, visits=(Visit(self.marks, (Cloud(self.points()),)),))

    def points(self) -> Floats32:
        """One point to a voxel, from the newest visit that has it, and none of what another visit found gone."""
        if len(self.visits) == 1:
            return self._points_of(self.visits[0])
        is_free = by_column(FREE_MARKS.take(self.marks)) & ~by_column(OCCUPIED_MARKS.take(self.marks))
        parts, places, is_new, taken = [], [], [], np.zeros(0, np.int64)
        for visit in self.visits:
            marks, points = visit.marks, self._points_of(visit)
            columns = self.columns_of(points)
            voxels = np.rint(points[:, 2] / SLICE_M).astype(np.int64) * (TILE_CELLS // 2) ** 2 + columns
            gone = grown(by_column(OCCUPIED_MARKS.take(marks)) & is_free) & is_free  # with the noise round it
            is_there = ~gone.take(columns)
            parts.append(points.compress(is_there, axis=0))
            places.append(voxels.compress(is_there))
            is_new.append(~np.isin(places[-1], taken))
            taken = np.concatenate([taken, voxels])
        return _blended(joined(parts), np.concatenate(places)).compress(np.concatenate(is_new), axis=0)

    @property
    def is_coloured(self) -> bool:
        return any(has_colours(cloud.points) for visit in self.visits for cloud in visit.clouds)

    def _points_of(self, visit: Visit) -> Floats32:
        parts = []
        for points, T_atlas_points, is_cut in visit.clouds:
            if T_atlas_points is not None:
                square = (*self.place, TILE_CELLS * self.cell_m) if is_cut else None
                points = moved_cloud(points, T_atlas_points, square)
            parts.append(points)
        return parts[0] if len(parts) == 1 else joined(parts)

    def columns_of(self, points: Floats32) -> Ints:
        side = TILE_CELLS // 2
        col, row = (
            np.clip(points[:, axis] / (2 * self.cell_m) - self.place[axis] * side, 0, side - 1).astype(np.int64)
            for axis in (0, 1)
        )
        return row * side + col


def drawn_tile(
    place: Place,
    cell_m: float,
    anchor: int,
    driven_m: tuple[float, float],
    ground_m: float,
    marks: Marks,
    points: Floats32,
) -> Tile:
    """A tile of one visit."""
    visits = (Visit(marks, (Cloud(points),)),)
    return Tile(place, cell_m, anchor, driven_m, ground_m, int(np.count_nonzero(marks)), marks, visits)


def moved_cloud(points: Floats32, T: Floats, square: tuple[int, int, float] | None = None) -> Floats32:
    """Intensity and colour stay as they are. With a square's place and side, only what lands in it is kept."""
    x, y, side_m = square or (-0.5, -0.5, np.inf)
    bounds = np.array([x, x + 1, y, y + 1], np.float32) * np.float32(side_m)
    moved = np.empty(points.shape, np.float32)
    return moved[: _move(np.require(points, np.float32, ("C", "W")), T.astype(np.float32, order="C"), bounds, moved)]


@lean_kernel
def _move(points: Floats32, T: Floats32, bounds: Floats32, moved: Floats32) -> int:
    count = 0
    for i in range(len(points)):
        x, y, z, row = points[i, 0], points[i, 1], points[i, 2], moved[np.uint64(count)]
        for axis in range(3):
            row[axis] = T[axis, 0] * x + T[axis, 1] * y + T[axis, 2] * z + T[axis, 3]
        for column in range(3, len(row)):
            row[column] = points[i, column]
        count += (bounds[0] <= row[0]) & (row[0] < bounds[1]) & (bounds[2] <= row[1]) & (row[1] < bounds[3])
    return count


def _blended(points: Floats32, voxels: Ints) -> Floats32:
    """Each point with the mean of the colours in its voxel, so that a visit which saw none keeps an earlier one's."""
    if has_colours(points):
        groups, is_seen = np.unique(voxels, return_inverse=True)[1], points[:, COLOUR] > 0
        sums = np.column_stack([np.bincount(groups, channel * is_seen) for channel in rgb_of(points).T])
        with np.errstate(invalid="ignore"):
            points[:, COLOUR] = packed(sums / np.bincount(groups, is_seen)[:, None])[groups]
    return points


def _overlaid(older: Marks, newer: Marks, table: Marks = OVERLAY) -> Marks:
    return table.take(older * np.uint8(len(Mark)) + newer)


def grown(mask: Bools) -> Bools:
    """With all eight neighbours of what is set."""
    wide = np.zeros(np.add(mask.shape, 2), np.bool_)
    wide[1:-1, 1:-1] = mask
    wide = wide[:-2] | wide[1:-1] | wide[2:]
    return wide[:, :-2] | wide[:, 1:-1] | wide[:, 2:]


def by_column(cells: Bools) -> Bools:
    """Whether any of each 2 x 2 cells is set."""
    return (cells[::2] | cells[1::2]).view(np.uint16) != 0
