"""Every tile drawn so far, by place, and the floors that they make up."""

from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.records.mapping import FREE_MARKS, OCCUPIED_MARKS, SLICE_M, TILE_CELLS, MapUpdate, Mark, Marks

STOREY_M = 2.0  # grounds that lie this far above each other are different floors
HEIGHT_DRIFT = 0.01  # unless the odometry may have drifted that much: metres for each metre driven between them
LEAST_FLOOR_M2 = 4.0  # a level with less free ground is a landing or a lift

Place = tuple[int, int]


@dataclass(frozen=True)
class Tile:
    """What is known of one place at one level, in the odom frame."""

    place: Place
    submap_ns: int
    driven_m: float
    ground_m: float
    marks: Marks
    clouds: tuple[Floats32, ...]  # they may overlap


def _overlay_table() -> Marks:
    """The mark that results from an older (row) and a newer (column) one."""
    table = np.maximum.outer(np.arange(len(Mark)), np.arange(len(Mark))).astype(np.uint8)
    table[Mark.SURELY_OCCUPIED, Mark.SURELY_FREE] = Mark.SURELY_FREE
    return table


OVERLAY = _overlay_table()


class Atlas:
    """A place keeps its latest visit apart, as that may still be redrawn. Earlier ones are merged, one to a level."""

    def __init__(self) -> None:
        self.cell_m = 0.0
        self._latest: dict[Place, Tile] = {}
        self._settled: dict[Place, list[Tile]] = defaultdict(list)

    def add(self, update: MapUpdate) -> None:
        self.cell_m = update.cell_m
        clouds = np.split(update.points, np.cumsum(update.point_counts)[:-1])
        for i, (x, y) in enumerate(update.places.tolist()):
            tile = Tile(
                (x, y),
                int(update.submaps_ns[i]),
                float(update.driven_m[i]),
                float(update.ground_m[i]),
                update.marks[i].copy(),
                (clouds[i].copy(),),
            )
            earlier = self._latest.pop(tile.place, None)
            if earlier is not None and earlier.submap_ns != tile.submap_ns:
                self._settle(earlier)
            if len(clouds[i]) or tile.marks.any():
                self._latest[tile.place] = tile

    def floors(self, T_map_odom: Floats) -> list[list[Tile]]:
        """The tiles of each floor, lowest floor first, with one tile to a place."""
        stacks = [self._stack(place) for place in sorted({*self._latest, *self._settled})]
        cuts = self._cuts(stacks, T_map_odom)
        floors: list[list[Tile]] = [[] for _ in range(len(cuts) + 1)]
        for stack in stacks:
            by_floor = defaultdict(list)
            for tile in stack:
                by_floor[bisect(cuts, self.height_of(tile, T_map_odom)) if cuts else 0].append(tile)
            for floor, tiles in by_floor.items():
                floors[floor].append(reduce(self._overlaid, tiles))
        if not cuts:
            return floors if floors[0] else []
        return [tiles for tiles in floors if self._free_m2(tiles) >= LEAST_FLOOR_M2] or [max(floors, key=len)]

    def height_of(self, tile: Tile, T_map_odom: Floats) -> float:
        """Of the tile's ground, in the map frame."""
        x, y = ((index + 0.5) * TILE_CELLS * self.cell_m for index in tile.place)
        return float(T_map_odom[2] @ (x, y, tile.ground_m, 1.0))

    def points_of(self, tile: Tile) -> Floats32:
        """The tile's clouds as one, with one point to a voxel."""
        if len(tile.clouds) == 1:
            return tile.clouds[0]
        points = np.concatenate(tile.clouds)
        rows, cols = self._cells_of(points, tile.place)
        voxels = (np.floor(points[:, 2] / SLICE_M).astype(np.int64) * TILE_CELLS + rows // 2) * TILE_CELLS + cols // 2
        _, voxel_of, counts = np.unique(voxels, return_inverse=True, return_counts=True)
        return np.column_stack([np.bincount(voxel_of, field) / counts for field in points.T]).astype(np.float32)

    def _stack(self, place: Place) -> list[Tile]:
        return self._settled.get(place, []) + ([self._latest[place]] if place in self._latest else [])

    def _settle(self, tile: Tile) -> None:
        levels = self._settled[tile.place]
        nearest = min(range(len(levels)), key=lambda i: abs(levels[i].ground_m - tile.ground_m), default=None)
        if nearest is not None and abs(levels[nearest].ground_m - tile.ground_m) < STOREY_M / 2:
            tile = self._overlaid(levels.pop(nearest), tile)
            tile = replace(tile, clouds=(self.points_of(tile),))
        levels.append(tile)

    def _overlaid(self, older: Tile, newer: Tile) -> Tile:
        """Both visits as one, without the points of what the newer found gone."""
        marks = OVERLAY[older.marks, newer.marks]
        gone = OCCUPIED_MARKS[older.marks] & FREE_MARKS[marks]
        clouds = older.clouds
        if gone.any():
            clouds = tuple(cloud[~gone[self._cells_of(cloud, older.place)]] for cloud in clouds)
        better_known = max(older, newer, key=lambda tile: np.count_nonzero(tile.marks))
        return replace(better_known, marks=marks, clouds=clouds + newer.clouds)

    def _cells_of(self, points: Floats32, place: Place) -> tuple[np.ndarray, np.ndarray]:
        cells = np.floor(points[:, :2] / self.cell_m).astype(np.int64) - np.multiply(place, TILE_CELLS)
        cols, rows = np.clip(cells, 0, TILE_CELLS - 1).T
        return rows, cols

    def _cuts(self, stacks: list[list[Tile]], T_map_odom: Floats) -> list[float]:
        """The fewest heights that part every two grounds that lie above each other."""
        spans = [
            sorted((self.height_of(one, T_map_odom), self.height_of(other, T_map_odom)))
            for stack in stacks
            for one, other in combinations(stack, 2)
            if _are_stacked(one, other)
        ]
        gaps: list[list[float]] = []
        for low, high in sorted(spans):
            if gaps and low < gaps[-1][1]:
                gaps[-1] = [low, min(high, gaps[-1][1])]
            else:
                gaps.append([low, high])
        return [(low + high) / 2 for low, high in gaps]

    def _free_m2(self, tiles: list[Tile]) -> float:
        return sum(np.count_nonzero(FREE_MARKS[tile.marks]) for tile in tiles) * self.cell_m**2


def _are_stacked(one: Tile, other: Tile) -> bool:
    apart = abs(one.ground_m - other.ground_m) > STOREY_M + HEIGHT_DRIFT * abs(one.driven_m - other.driven_m)
    return apart and bool(FREE_MARKS[one.marks].any() and FREE_MARKS[other.marks].any())
