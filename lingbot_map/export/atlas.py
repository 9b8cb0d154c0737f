"""Every tile drawn so far, by place, and the floors that they make up."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, combinations

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.export.course import Course
from lingbot_map.export.moving import pieces_of
from lingbot_map.export.tile import Place, Tile, drawn_tile
from lingbot_map.geometry.se3 import inverse
from lingbot_map.records.mapping import TILE_CELLS, MapUpdate, Mark
from lingbot_map.records.project import SavedTile

STOREY_M = 2.0  # grounds that lie this far above each other are different floors
HEIGHT_DRIFT = 0.01  # unless the odometry may have drifted that much: metres for each metre driven between them
LEAST_FLOOR_M2 = 4.0  # a level with less free ground is a landing or a lift
CROWDED = 1.0  # sealed sheets for each open one that may wait to be merged
SETTLING_M = 150.0  # a 2D laser seals its sheets at once, and may drive so far before their loops close
AGED = np.array([Mark.SURELY_FREE if mark == Mark.DRIVEN else mark for mark in Mark], np.uint8)
IDENTITY = np.eye(4)

Floor = list[Tile]  # with one tile to a place


@dataclass(eq=False)
class Sheet:
    """A tile as it was drawn, which is never altered: a loop closure only lays it down elsewhere."""

    tile: Tile
    submap_ns: int
    T_odom_tile: Floats  # into the odom frame of the tile's anchor
    T_atlas_tile: Floats | None = None  # where its pieces were last laid
    pieces: tuple[Tile, ...] = ()

    @cached_property
    def saved(self) -> SavedTile:
        tile = self.tile
        where = tile.place, tile.cell_m, tile.anchor, self.T_odom_tile
        return SavedTile(*where, self.submap_ns, tile.driven_m, tile.ground_m, tile.marks, tile.points())

    def laid(self, T_atlas_odom: Floats, slack_m: float) -> tuple[Tile, ...]:
        T = T_atlas_odom @ self.T_odom_tile
        if np.isnan(T[0, 0]):  # its drive has no place in the map
            return ()
        if self.T_atlas_tile is None or np.abs((T - self.T_atlas_tile) @ (*self.tile.middle, 1.0)).max() > slack_m:
            self.T_atlas_tile, self.pieces = T, tuple(pieces_of(self.tile, T))
        return self.pieces


class Atlas:
    """Its frame is the first drive's odom frame, without the drift. So a map with no closure is never resampled."""

    def __init__(self, course: Course, saved: Sequence[SavedTile] = ()) -> None:
        self._course = course
        self._open: dict[Place, Sheet] = {}  # the latest at each place of the odom frame, which may yet be redrawn
        self._sealed = [_sheet_of(each) for each in saved]
        self._merged = 0  # how many of those the last merge left
        self._driven_m = 0.0  # by the earlier drives
        self._levels: dict[Place, tuple[list[Tile], list[Tile]]] = {}  # the pieces at a place, and what they make

    @property
    def T_map_atlas(self) -> Floats:
        return self._course.T_level_odom[0]

    def begin_drive(self) -> None:
        """Where an earlier drive passed, something may stand by now, so its track is no more than free."""
        self._sealed = [_sheet_of(replace(each, marks=AGED.take(each.marks))) for each in self.saved()]
        self._open, self._driven_m = {}, max((sheet.tile.driven_m[1] + 1.0 for sheet in self._sealed), default=0.0)
        self._merged = len({sheet.tile.place for sheet in self._sealed})

    def add(self, update: MapUpdate) -> None:
        T_odom_tiles = IDENTITY if update.T_odom_tiles is None else update.T_odom_tiles
        middles = (update.places + 0.5) * TILE_CELLS * update.cell_m @ T_odom_tiles[:2, :2].T + T_odom_tiles[:2, 3]
        anchors = self._course.anchors(middles, update.submaps_ns)
        ends = update.point_counts.cumsum().tolist()
        rows = (
            update.places,
            update.submaps_ns,
            anchors,
            update.driven_m + self._driven_m,
            update.ground_m,
            update.point_counts,
        )
        for i, (place, submap_ns, anchor, driven_m, ground_m, count) in enumerate(
            zip(*(each.tolist() for each in rows), strict=True)
        ):
            marks, points = update.marks[i].copy(), update.points[ends[i] - count : ends[i]].copy()
            tile = drawn_tile(tuple(place), update.cell_m, anchor, tuple(driven_m), ground_m, marks, points)
            latest = self._open.pop(tile.place, None)
            if latest is not None and latest.submap_ns != submap_ns:
                self._sealed.append(latest)
            if tile.known_cells or count:
                self._open[tile.place] = Sheet(tile, submap_ns, T_odom_tiles)
        if not update.is_preview:  # previews come by the clock, and the map must not depend on that
            self._merge_if_crowded()

    def saved(self) -> tuple[SavedTile, ...]:
        return tuple(sheet.saved for sheet in (*self._sealed, *self._open.values()))

    def floors(self, slack_m: float = 0.0) -> list[Floor]:
        """The lowest first. Tiles that have moved by no more than the slack are not laid down again."""
        known, self._levels = self._levels, {}
        for place, pieces in self._pieces_by_place([*self._sealed, *self._open.values()], slack_m):
            is_known = place in known and list(map(id, known[place][0])) == list(map(id, pieces))
            self._levels[place] = known[place] if is_known else (pieces, _levels_of(pieces))
        stacks = [levels for _, levels in self._levels.values()]
        cuts = _cuts(stacks)
        floors: list[Floor] = [[] for _ in range(len(cuts) + 1)]
        for stack in stacks:
            by_floor = defaultdict(list)
            for tile in stack:
                by_floor[bisect(cuts, tile.ground_m)].append(tile)
            for floor, tiles in by_floor.items():
                floors[floor].append(reduce(Tile.under, tiles))
        return [floor for floor in floors if _has_room(floor)] or ([max(floors, key=len)] if stacks else [])

    def _pieces_by_place(self, sheets: list[Sheet], slack_m: float = 0.0) -> list[tuple[Place, list[Tile]]]:
        """The oldest first at each place."""
        sheets = sorted(sheets, key=lambda sheet: (sheet.tile.driven_m[1], sheet.submap_ns, sheet.tile.place))
        by_place = defaultdict(list)
        for sheet, T_atlas_odom in zip(sheets, self._T_atlas_odom([sheet.tile for sheet in sheets]), strict=True):
            for piece in sheet.laid(T_atlas_odom, slack_m):
                by_place[piece.place].append(piece)
        return sorted(by_place.items())

    def _T_atlas_odom(self, tiles: list[Tile]) -> Floats:
        """Rounded, so that it is exactly the identity until a loop closes."""
        T_map_odom = self._course.T_map_odom(np.array([tile.anchor for tile in tiles], np.int64))
        return (inverse(self.T_map_atlas) @ T_map_odom).round(9)

    def _merge_if_crowded(self) -> None:
        """Memory must follow the area and not the laps. A visit is sealed by the next, so its loops have closed."""
        if not self._course.is_placed or len(self._sealed) <= self._merged + CROWDED * len(self._open):
            return
        old, young = self._sealed, []
        if self._course.graph.is_planar:
            settled_m = max(sheet.tile.driven_m[1] for sheet in old) - SETTLING_M
            young = [sheet for sheet in old if sheet.tile.driven_m[1] > settled_m]
            if len(old) - len(young) <= self._merged + CROWDED * len(self._open):
                return
            old = [sheet for sheet in old if sheet.tile.driven_m[1] <= settled_m]
        stacks = self._pieces_by_place(old)
        tiles = [level.as_one_visit() for _, pieces in stacks for level in _levels_of(pieces)]
        tiles = [tile for tile in tiles if tile.known_cells or len(tile.points())]
        self._sealed = [Sheet(tile, 0, inverse(T)) for tile, T in zip(tiles, self._T_atlas_odom(tiles), strict=True)]
        self._sealed, self._merged = self._sealed + young, len(tiles)


def _sheet_of(saved: SavedTile) -> Sheet:
    tile = drawn_tile(
        saved.place, saved.cell_m, saved.anchor, saved.driven_m, saved.ground_m, saved.marks, saved.points
    )
    return Sheet(tile, saved.submap_ns, saved.T_odom_tile)


def _levels_of(pieces: list[Tile]) -> list[Tile]:
    return reduce(_with, pieces, [])


def _with(levels: list[Tile], tile: Tile) -> list[Tile]:
    """The levels of a place, oldest first, with a newer tile laid over the one that it belongs to."""
    nearest = min(levels, key=lambda level: abs(level.ground_m - tile.ground_m), default=None)
    if nearest is None or abs(nearest.ground_m - tile.ground_m) >= STOREY_M / 2:
        return [*levels, tile]
    return [*(level for level in levels if level is not nearest), nearest.under(tile)]


def _cuts(stacks: list[list[Tile]]) -> list[float]:
    """The fewest heights that part every two grounds that lie above each other."""
    pairs = (pair for stack in stacks for pair in combinations(stack, 2) if _are_stacked(*pair))
    gaps: list[list[float]] = []
    for low, high in sorted(sorted(tile.ground_m for tile in pair) for pair in pairs):
        if gaps and low < gaps[-1][1]:
            gaps[-1] = [low, min(high, gaps[-1][1])]
        else:
            gaps.append([low, high])
    return [(low + high) / 2 for low, high in gaps]


def _are_stacked(older: Tile, newer: Tile) -> bool:
    driven_between_m = max(newer.driven_m[0] - older.driven_m[1], 0.0)
    apart = abs(older.ground_m - newer.ground_m) > STOREY_M + HEIGHT_DRIFT * driven_between_m
    return apart and older.free_m2 > 0 and newer.free_m2 > 0


def _has_room(floor: Floor) -> bool:
    return any(total >= LEAST_FLOOR_M2 for total in accumulate(tile.free_m2 for tile in floor))
