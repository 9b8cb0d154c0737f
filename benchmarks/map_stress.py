"""The map's figures that need no recording: an open stairwell, many laps, and a large export."""

import sys
from pathlib import Path
from time import perf_counter

import numpy as np
from runs import header, row, run

from lingbot_map.export.stage import Export, warm_up
from lingbot_map.formats.nav2_map import read_nav2_map
from lingbot_map.geometry.se3 import inverse, transform
from lingbot_map.pipeline import Pipeline, Recording
from lingbot_map.records.mapping import FREE, OCCUPIED, TILE_CELLS, MapUpdate, Mark
from lingbot_map.records.tracking import Estimate, Health
from lingbot_map.settings import Settings
from lingbot_map.simulation.drive import START_NS, Drive
from lingbot_map.simulation.routes import Loop
from lingbot_map.simulation.world import HALL, block, room

LONG_LOOP = Loop(radii_m=(24.0, 8.0), speed_m_s=3.0)  # long enough for places to leave the window and come back


def map_drive(drive, folder):
    pipeline = Pipeline(Settings())
    pipeline.run(Recording((each.msgtype, each.message) for each in drive.messages()))
    pipeline.save(folder)


def stairwell(options):
    """The demo's hall with a 4 x 1.4 m stairwell in place of its core."""
    floor = [(-8, -6, -0.2, -2, 7, 0), (2, -6, -0.2, 10, 7, 0), (-2, -6, -0.2, 2, -0.7, 0), (-2, 0.7, -0.2, 2, 7, 0)]
    stairs = [(-2 + 0.28 * i, -0.7, -3.0, -1.72 + 0.28 * i, 0.7, -0.17 * (i + 1)) for i in range(14)]
    drive = Drive(world=[*HALL[1:6], *HALL[7:], *floor, *stairs, (-9, -7, -3.2, 11, 8, -3)])
    map_drive(drive, options.work / "stairwell")
    grid = read_nav2_map(options.work / "stairwell" / "map.yaml")
    centres = (np.indices(grid.cells.shape)[::-1].reshape(2, -1).T + 0.5) * grid.resolution_m + grid.origin_xy_m
    T_map_world = inverse(drive.T_world_base(START_NS))
    x, y, _ = transform(inverse(T_map_world), np.column_stack([centres, np.zeros(len(centres))])).T
    outside_m, cells = np.maximum(np.abs(x) - 2, np.abs(y) - 0.7), grid.cells.ravel()
    header("Cells in the stairwell", "Free among them", "Occupied on its rim", "Free share 0.5 to 2 m round it")
    row(
        np.count_nonzero(outside_m < 0),
        np.count_nonzero(cells[outside_m < 0] == FREE),
        np.count_nonzero(cells[np.abs(outside_m) < 0.3] == OCCUPIED),
        np.mean(cells[(outside_m > 0.5) & (outside_m < 2)] == FREE),
    )


def laps(options):
    one, ten = (run(__file__, count, options.work / f"laps_{count}").peak_mb for count in (1, 10))
    header("Peak MB, one lap", "Ten laps", "Ratio")
    row(one, ten, ten / one)


def drive_laps(count, folder):
    pillars = [block(x, y, 0.6, 0.6, 4.0) for x in range(-28, 29, 7) for y in (-11, 11.5)]
    world = [*room(-32, -13, 33, 14, 4.0), block(0, 0, 20, 4, 2.0), *pillars]
    lap_s = np.pi * sum(LONG_LOOP.radii_m) / LONG_LOOP.speed_m_s
    map_drive(Drive(duration_s=2 + count * lap_s, world=world, route=LONG_LOOP), folder)


def export(options):
    """Every cell is known, with a wall across each tile, and there is a point for each 0.1 m square."""
    side, rng = -(-5000 // TILE_CELLS), np.random.default_rng(0)
    count, per_tile = side**2, TILE_CELLS**2 // 4
    marks = np.full((count, TILE_CELLS, TILE_CELLS), Mark.SURELY_FREE, np.uint8)
    marks[np.arange(count), rng.integers(TILE_CELLS, size=count)] = Mark.SURELY_OCCUPIED
    places, zeros = np.indices((side, side)).reshape(2, -1).T, np.zeros(count)
    points = rng.random((count * per_tile, 4), np.float32)
    tiles = zeros.astype(int), np.zeros((count, 2)), places, zeros, marks, np.full(count, per_tile)
    health, still = Health(True, True, 1.0, 0.0, 0.0, 0.0, 1, 0.0, 0.0), np.zeros(3)
    stage = Export(Settings())
    stage.add_map(MapUpdate(0.05, *tiles, points))
    stage.add_estimate(
        Estimate(0, "base", np.eye(4), np.eye(4), np.zeros(6), np.eye(6), np.eye(6), still, still, health)
    )
    warm_up()
    start_s = perf_counter()
    height, width = stage.grid().cells.shape
    drawn_s = perf_counter()
    stage.save(options.work / "large", [])
    header("Cells", "Points", "Seconds for the grid alone", "For all files, synced to disk")
    row(f"{width} x {height}", len(points), drawn_s - start_s, perf_counter() - drawn_s)


if __name__ == "__main__":
    drive_laps(int(sys.argv[1]), Path(sys.argv[2]))
