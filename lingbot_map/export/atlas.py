"""Every tile drawn so far, by place, and the floors that they make up."""

from bisect import bisect
from collections import defaultdict
from functools import reduce
from itertools import accumulate, combinations

import numpy as np

from lingbot_map.export.tile import Place, Tile, Visit
from lingbot_map.records.mapping import MapUpdate

STOREY_M = 2.0  # grounds that lie this far above each other are different floors
HEIGHT_DRIFT = 0.01  # unless the odometry may have drifted that much: metres for each metre driven between them
LEAST_FLOOR_M2 = 4.0  # a level with less free ground is a landing or a lift

Floor = list[Tile]  # with one tile to a place


class Atlas:
    """A place keeps its latest visit apart, as that may still be redrawn. Earlier ones are merged, one to a level."""

    def __init__(self) -> None:
        self._latest: dict[Place, Tile] = {}
        self._earlier: dict[Place, list[Tile]] = {}
        self._levels: dict[Place, list[Tile]] = {}  # both together

    def add(self, update: MapUpdate) -> None:
        ends = update.point_counts.cumsum().tolist()
        rows = (update.places, update.submaps_ns, update.driven_m, update.ground_m, update.point_counts)
        for i, (place, submap_ns, driven_m, ground_m, count) in enumerate(
            zip(*(each.tolist() for each in rows), strict=True)
        ):
            visit = Visit(update.marks[i].copy(), update.points[ends[i] - count : ends[i]].copy())
            known_cells = int(np.count_nonzero(visit.marks))
            self._put(
                Tile(
                    tuple(place),
                    update.cell_m,
                    submap_ns,
                    tuple(driven_m),
                    ground_m,
                    known_cells,
                    visit.marks,
                    (visit,),
                )
            )

    def floors(self) -> list[Floor]:
        """The lowest first."""
        stacks = [stack for _, stack in sorted(self._levels.items()) if stack]
        cuts = _cuts(stacks)
        floors: list[Floor] = [[] for _ in range(len(cuts) + 1)]
        for stack in stacks:
            by_floor = defaultdict(list)
            for tile in stack:
                by_floor[bisect(cuts, tile.ground_m)].append(tile)
            for floor, tiles in by_floor.items():
                floors[floor].append(reduce(Tile.under, tiles))
        return [floor for floor in floors if _has_room(floor)] or ([max(floors, key=len)] if stacks else [])

    def _put(self, tile: Tile) -> None:
        latest = self._latest.pop(tile.place, None)
        if latest is not None and latest.submap_ns != tile.submap_ns:
            self._earlier[tile.place] = [level.as_one_visit() for level in self._levels[tile.place]]
        levels = self._earlier.get(tile.place, [])
        if tile.known_cells or len(tile.points()):
            self._latest[tile.place] = tile
            levels = _with(levels, tile)
        self._levels[tile.place] = levels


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
