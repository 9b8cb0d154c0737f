"""The square of tiles around the robot in which evidence is gathered."""

from collections import deque
from math import ceil

import numpy as np

from lingbot_map.arrays import Bools, Floats, Floats32, Ints, Ints32
from lingbot_map.jit import lean_kernel
from lingbot_map.occupancy.body import REACH_M, Body
from lingbot_map.occupancy.columns import Fates, judge_columns
from lingbot_map.occupancy.drawing import draw_tiles
from lingbot_map.occupancy.ground import Ground, Stance, find_ground
from lingbot_map.occupancy.layers import Layer, enlarged, tiles_of
from lingbot_map.occupancy.returns import returns_of
from lingbot_map.occupancy.rules import TILE_COLUMNS, Rules
from lingbot_map.occupancy.view import View, clear, note_lowest_beams, view_of
from lingbot_map.occupancy.voxels import Voxels, VoxelStore
from lingbot_map.records.mapping import TILE_CELLS, MapUpdate, Mark
from lingbot_map.records.sensing import Sweep

LEEWAY_TILES = 1  # how far the LiDAR may stray from the middle tile before the window follows
VIEWS_KEPT = 8
LEVEL_M = 1.0  # ground this far from a tile's own is another floor


class Window:
    """Its tiles come and go as it moves. Those that come in together are a submap."""

    def __init__(self, rules: Rules, lidar_xyz: Floats, stamp_ns: int, driven_m: float, ride_m: float) -> None:
        self._rules = rules
        self._half = ceil((rules.range_m + rules.radius_m + 2 * rules.patch_m) / rules.tile_m) + LEEWAY_TILES
        self._side = 2 * self._half + 1
        self._first_tile = self._tile_of(lidar_xyz) - self._half
        patches = self._side * TILE_COLUMNS >> rules.patch_shift

        self._store = VoxelStore()
        self._views: deque[tuple[View, int]] = deque()
        self.sweeps = 0
        self._lowest_beam = np.full((patches, patches), np.inf, np.float32)
        self._trail = np.full((patches, patches), np.inf, np.float32)
        self._driven = np.zeros((self._side * TILE_CELLS,) * 2, np.bool_)
        self._submaps_ns = np.full((self._side, self._side), stamp_ns, np.int64)
        self._entered_m = np.full((self._side, self._side), driven_m)
        self._changed = np.zeros((self._side, self._side), np.bool_)
        self._lidar_xyz, self._base_z, self._driven_m = lidar_xyz, 0.0, driven_m
        self.ride_m = ride_m  # the LiDAR's height above the ground; 0 until that is sure
        self.over_ground_m = ride_m or np.inf  # likewise, as it seemed at the last update

    @property
    def _corner(self) -> Floats:
        return np.append(self._first_tile * self._rules.tile_m, 0.0)

    def _tile_of(self, xyz: Floats) -> Ints:
        return np.floor(xyz[:2] / self._rules.tile_m).astype(np.int64)

    def is_centred_on(self, lidar_xyz: Floats) -> bool:
        return bool(np.abs(self._tile_of(lidar_xyz) - self._first_tile - self._half).max() <= LEEWAY_TILES)

    def centre_on(self, lidar_xyz: Floats, stamp_ns: int, driven_m: float) -> None:
        tiles = self._tile_of(lidar_xyz) - self._half - self._first_tile
        self._first_tile += tiles
        cols, rows = (TILE_COLUMNS * tiles).tolist()
        self._store.shift(rows, cols, self._side * TILE_COLUMNS, self._rules)
        self._lowest_beam = self._shifted(self._lowest_beam, tiles, np.inf)
        self._trail = self._shifted(self._trail, tiles, np.inf)
        self._driven = self._shifted(self._driven, tiles, False)
        self._submaps_ns = self._shifted(self._submaps_ns, tiles, stamp_ns)
        self._entered_m = self._shifted(self._entered_m, tiles, driven_m)
        self._changed = self._shifted(self._changed, tiles, False)

    def _shifted(self, layer: Layer, tiles: Ints, blank: float) -> Layer:
        side = len(layer)
        cols, rows = np.clip(tiles * (side // self._side), -side, side)
        source = tuple(slice(max(by, 0), side + min(by, 0)) for by in (rows, cols))
        target = tuple(slice(max(-by, 0), side + min(-by, 0)) for by in (rows, cols))
        moved = np.full_like(layer, blank)
        moved[target] = layer[source]
        return moved

    def drive(self, from_base: Floats, to_base: Floats, lidar_xyz: Floats, driven_m: float) -> None:
        """Note the ground that the robot has just covered."""
        corner = self._corner
        paint_track(self._driven, from_base - corner, to_base - corner, self._rules)
        x, y, z = lidar_xyz - corner
        self._trail[int(y / self._rules.patch_m), int(x / self._rules.patch_m)] = z
        self._lidar_xyz, self._base_z, self._driven_m = lidar_xyz, to_base[2], driven_m
        _note_reach(self._changed, x, y, self._rules)

    def add(self, sweep: Sweep, T_odom_lidar: Floats, origin: Floats, own: Ints) -> None:
        """Weigh a sweep's hits and misses, as if all its beams had left the origin. `own` returns are no hits."""
        if not self.is_centred_on(origin):  # only at an absurd speed, but the kernels rely on it
            origin = T_odom_lidar[:3, 3]
        corner, store = self._corner, self._store
        offsets = T_odom_lidar[:3, :3].astype(np.float32) @ sweep.points.T
        offsets += (T_odom_lidar[:3, 3] - origin).astype(np.float32)[:, None]
        view = view_of(offsets, origin, self._spend_oldest_view())
        clear(store.voxels, store.awake, view, corner)
        note_lowest_beams(self._lowest_beam, view.pixels, origin - corner, self.sweeps, self._rules)
        self.sweeps += 1
        returns = returns_of(sweep, offsets, (origin - corner).astype(np.float32), own, self._rules)
        store.add(returns, origin[2], self.sweeps, self._rules)
        self._views.append((view, store.births))

    def forget(self, body: Body) -> None:
        """Where the robot stood for a while, it has left a trace that no beam may ever clear."""
        near = np.flatnonzero(self._store.voxels["nearest_m"] < REACH_M)
        xyz = np.column_stack([self._store.voxels[axis][near] for axis in "xyz"]) + self._corner
        self._store.forget(near[body.has_rested_at(xyz)])

    def _spend_oldest_view(self) -> View | None:
        """Voxels that did not exist yet missed a view, so it is asked again later: what has moved in is cleared too."""
        if len(self._views) <= VIEWS_KEPT:
            return None
        view, births = self._views.popleft()
        clear(self._store.voxels, self._store.awake_since(births), view, self._corner)
        return view

    def update(self) -> MapUpdate:
        """Draw the tiles that have been in range since the last update, and learn what kind each voxel is."""
        update, fates, ground = self._draw()
        col, row = ((self._lidar_xyz - self._corner)[:2] / self._rules.patch_m).astype(np.int64)
        self.ride_m, self.over_ground_m = ground.ride_m, self._lidar_xyz[2] - ground.height[row, col]
        self._store.set_kinds(fates.kinds)
        self._changed[:] = False
        return update

    def preview(self) -> MapUpdate:
        """The same tiles, with nothing altered."""
        return self._draw()[0]

    def _draw(self) -> tuple[MapUpdate, Fates, Ground]:
        rules, voxels, tiles = self._rules, self._store.voxels, np.argwhere(self._changed).copy()
        stance = Stance(self._lidar_xyz - self._corner, self._base_z, self.ride_m)
        ground = find_ground(voxels, self._trail, stance, rules)
        columns, fates = judge_columns(voxels, ground, self._driven, rules)
        marks = draw_tiles(columns, ground, self._lowest_beam, tiles, rules)
        ground_m, on_level = self._levels(ground, tiles)
        marks *= on_level
        np.maximum(marks, tiles_of(self._driven, tiles, self._side) * np.uint8(Mark.DRIVEN), out=marks)
        point_counts, points = self._points_by_tile(fates.in_cloud)
        update = MapUpdate(
            cell_m=rules.cell_m,
            submaps_ns=self._submaps_ns[self._changed],
            driven_m=np.column_stack([self._entered_m[self._changed], np.full(len(tiles), self._driven_m)]),
            places=tiles[:, ::-1] + self._first_tile,
            ground_m=ground_m,
            marks=marks,
            point_counts=point_counts,
            points=points,
        )
        return update, fates, ground

    def _levels(self, ground: Ground, tiles: Ints) -> tuple[Floats, Bools]:
        """The middle height of each tile's ground, and which of its cells lie at about that level."""
        heights = tiles_of(ground.height, tiles, self._side)
        each = heights.reshape(len(tiles), heights.shape[1] ** 2)
        middle = np.sort(each, axis=1)[:, each.shape[1] // 2]
        on_level = enlarged(np.abs(heights - middle[:, None, None]) < LEVEL_M, 1 << self._rules.patch_shift)
        return middle.astype(np.float64), enlarged(on_level, 2)

    def _points_by_tile(self, in_cloud: Bools) -> tuple[Ints, Floats32]:
        """How many of these voxels each changed tile has, and their points, tile after tile."""
        voxels, counts = self._store.voxels, np.zeros(self._changed.shape, np.int64)
        chosen = np.empty(len(voxels), np.int32)
        points = np.empty((_choose(chosen, counts, voxels, in_cloud, self._changed), 4), np.float32)
        starts = counts.cumsum().reshape(counts.shape) - counts
        _gather(points, starts, voxels, chosen, self._corner)
        return counts[self._changed], points


@lean_kernel
def paint_track(driven: Bools, start: Floats, end: Floats, rules: Rules) -> None:
    """Set the cells whose middles lie within the robot's radius of a line."""
    x0, y0, x1, y1 = start[0] / rules.cell_m, start[1] / rules.cell_m, end[0] / rules.cell_m, end[1] / rules.cell_m
    radius = max(rules.radius_m / rules.cell_m, 0.75)
    length_squared = (x1 - x0) ** 2 + (y1 - y0) ** 2 + 1e-9
    for row in range(max(int(min(y0, y1) - radius), 0), min(int(max(y0, y1) + radius) + 1, len(driven))):
        for col in range(max(int(min(x0, x1) - radius), 0), min(int(max(x0, x1) + radius) + 1, len(driven))):
            x, y = col + 0.5 - x0, row + 0.5 - y0
            along = min(max((x * (x1 - x0) + y * (y1 - y0)) / length_squared, 0.0), 1.0)
            if (x - along * (x1 - x0)) ** 2 + (y - along * (y1 - y0)) ** 2 <= radius**2:
                driven[row, col] = True


@lean_kernel
def _note_reach(changed: Bools, x: float, y: float, rules: Rules) -> None:
    """Set the tiles that are at least partly in range of a spot."""
    tile_m = TILE_CELLS * rules.cell_m
    for row in range(len(changed)):
        for col in range(len(changed)):
            gap_x = max(abs((col + 0.5) * tile_m - x) - tile_m / 2, 0.0)
            gap_y = max(abs((row + 0.5) * tile_m - y) - tile_m / 2, 0.0)
            changed[row, col] |= gap_x**2 + gap_y**2 <= (rules.range_m + rules.radius_m) ** 2


@lean_kernel
def _choose(chosen: Ints32, counts: Ints, voxels: Voxels, in_cloud: Bools, changed: Bools) -> int:
    total = 0
    for i in range(len(voxels)):
        tile = np.uint32(voxels[i]["row"] // TILE_COLUMNS), np.uint32(voxels[i]["col"] // TILE_COLUMNS)
        chosen[np.uint32(total)] = i
        counts[tile] += in_cloud[i] & changed[tile]
        total += in_cloud[i] & changed[tile]
    return total


@lean_kernel
def _gather(points: Floats32, starts: Ints, voxels: Voxels, chosen: Ints32, corner: Floats) -> None:
    x, y = corner[0], corner[1]
    for i in range(len(points)):
        voxel = voxels[np.uint32(chosen[i])]
        tile = np.uint32(voxel["row"] // TILE_COLUMNS), np.uint32(voxel["col"] // TILE_COLUMNS)
        at = np.uint32(starts[tile])
        points[at, 0], points[at, 1] = voxel["x"] + x, voxel["y"] + y
        points[at, 2], points[at, 3] = voxel["z"], voxel["intensity"]
        starts[tile] += 1
