"""From tiles to the result folder: frames, floors, revisits, sizes and options."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import yaml
from map_scenes import OFF_GRID, Scene, area, estimate_at, mapped, moved, path, riding, share, turned, within
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from lingbot_map.errors import InputError
from lingbot_map.export.stage import Export
from lingbot_map.formats.nav2_map import read_nav2_map
from lingbot_map.geometry.se3 import inverse
from lingbot_map.records.mapping import FREE, OCCUPIED, TILE_CELLS, UNKNOWN, MapUpdate, Mark
from lingbot_map.settings import ExportSettings, OccupancySettings, Settings
from lingbot_map.simulation.world import block, room

ROOM = [*room(-8, -5, 8, 5), block(3, 2, 1, 1, 1)]
THROUGH = path((-7, 0), (7, 0))


def tiles(marks_by_place, submap_ns=0, ground_m=0.0, driven_m=0.0):
    count = len(marks_by_place)
    marks = np.array([np.broadcast_to(each, (TILE_CELLS,) * 2) for each in marks_by_place.values()], np.uint8)
    rows = np.full(count, submap_ns), np.full((count, 2), driven_m), np.array(list(marks_by_place))
    no_points = np.zeros(count, np.int64), np.zeros((0, 4), np.float32)
    return MapUpdate(0.05, *rows, np.full(count, ground_m), marks, *no_points)


def export_of(*updates, resolution_m=0.05, T_map_odom=None, **options):
    export = Export(Settings(occupancy=OccupancySettings(resolution_m), export=ExportSettings(**options)))
    export.add_estimate(replace(estimate_at(0, np.eye(4)), T_map_odom=turned() if T_map_odom is None else T_map_odom))
    for update in updates:
        export.add_map(update)
    return export


def saved(export, folder, name="map"):
    export.save(folder, [])
    return read_nav2_map(folder / f"{name}.yaml")


@pytest.fixture(scope="module")
def sweeps():
    return list(Scene(ROOM).sweeps(THROUGH))


@pytest.mark.parametrize("image_format", ["pgm", "png"])
def test_nav2_finds_each_cell_of_an_off_centre_asymmetric_map_in_its_place(tmp_path, image_format):
    rng = np.random.default_rng(0)
    marks = {place: rng.integers(len(Mark), size=(64, 64)) for place in [(-40, 7), (-39, 7), (-38, 7), (-40, 8)]}
    export_of(tiles(marks), image_format=image_format).save(tmp_path, [])

    description = yaml.safe_load((tmp_path / "map.yaml").read_bytes())
    occupancy = 1 - np.asarray(Image.open(tmp_path / description["image"])) / 255
    thresholds = [occupancy > description["occupied_thresh"], occupancy < description["free_thresh"]]
    loaded = np.select(thresholds, [100, 0], -1)
    for (x, y), tile in marks.items():
        xs, ys = ((64 * index + np.arange(64) + 0.5) * 0.05 for index in (x, y))
        cols = ((xs - description["origin"][0]) // description["resolution"]).astype(int)
        rows = len(loaded) - 1 - ((ys - description["origin"][1]) // description["resolution"]).astype(int)
        assert_array_equal(loaded[np.ix_(rows, cols)], np.array([-1, 0, 100, 0, 100, 0])[tile])
    assert np.count_nonzero(loaded != -1) == sum(map(np.count_nonzero, marks.values()))
    assert_allclose(np.divide(description["origin"], 0.05), np.round(np.divide(description["origin"], 0.05)))


@pytest.mark.parametrize("T_map_odom", [turned(yaw=33), turned(1.0, -1.5), turned(0.5, 0.5, -100, (3, 4, 5))])
def test_a_turned_map_has_no_cracks_and_loses_no_pole(T_map_odom):
    marks = np.full((64, 64), Mark.SURELY_FREE)
    marks[::9, ::7] = Mark.SURELY_OCCUPIED
    hill = [tiles({(x, y): marks}, ground_m=0.7 * (x + y)) for x in range(4) for y in range(4)]
    grid = export_of(*hill, T_map_odom=T_map_odom).grid()
    known = grid.cells != UNKNOWN
    assert np.count_nonzero(np.diff(known, axis=1), axis=1).max() == 2
    for update in hill:
        poles = (np.argwhere(marks == Mark.SURELY_OCCUPIED)[:, ::-1] + 0.5 + 64 * update.places) * 0.05
        poles = np.column_stack([poles, np.full((len(poles), 2), (update.ground_m[0], 1))]) @ T_map_odom[:2].T
        cols, rows = ((poles - grid.origin_xy_m) // 0.05).astype(int).T
        assert (grid.cells[rows, cols] == OCCUPIED).all()


def test_a_coarse_cell_is_free_only_if_all_of_it_is():
    marks = np.full((64, 64), Mark.SURELY_FREE)
    marks[5, 5], marks[5, 9] = Mark.UNSEEN, Mark.LIKELY_OCCUPIED
    grid = export_of(tiles({(0, 0): marks}), resolution_m=0.2).grid()
    assert area(grid, -0.01, 0.2, 0.75, 0.35).tolist() == [[FREE, UNKNOWN, OCCUPIED, FREE]]


@pytest.mark.parametrize(
    ("older", "newer", "cell"),
    [
        (Mark.SURELY_OCCUPIED, Mark.SURELY_FREE, FREE),
        (Mark.SURELY_FREE, Mark.SURELY_OCCUPIED, OCCUPIED),
        (Mark.SURELY_OCCUPIED, Mark.LIKELY_FREE, OCCUPIED),
        (Mark.LIKELY_FREE, Mark.UNSEEN, FREE),
    ],
)
def test_a_newer_visit_wins_where_it_is_sure(older, newer, cell):
    visits = tiles({(0, 0): older}), tiles({(0, 0): Mark.DRIVEN}, submap_ns=1), tiles({(0, 0): newer}, submap_ns=1)
    assert share(area(export_of(*visits).grid(), 0, 0, 3, 3), cell) == 1


def test_what_has_gone_by_the_next_visit_leaves_the_grid_and_the_cloud():
    scene = Scene(room(-8, -3, 45, 3), movers=lambda sweep: [block(0, 1.5, 1, 1, 1)] if sweep < 80 else [])
    sweeps = list(scene.sweeps(path((-6, 0), (30, 0), (-6, 0), step_m=0.3)))
    crate = (-0.7, 0.8, 0.2, 0.7, 2.2, 1.2)
    assert len(within(mapped(sweeps[:120], max_range_m=8).cloud(), crate)) > 100
    export = mapped(sweeps, max_range_m=8)
    assert share(area(export.grid(), -0.7, 0.8, 0.7, 2.2), FREE) == 1
    assert len(within(export.cloud(), crate)) == 0
    assert len(within(export.cloud(), (-1, -2, -0.1, 1, 0, 0.1))) == pytest.approx(2 * 2 / 0.1**2, rel=0.25)


def test_memory_follows_the_area_and_not_the_laps():
    lap = list(Scene(room(-3, -3, 33, 3)).sweeps(path((0, 0), (30, 0), (0, 0), step_m=0.6)))

    def peak_bytes(laps):
        tracemalloc.start()
        again = (replace(each, estimate=estimate_at(i, each.estimate.T_odom_base)) for i, each in enumerate(lap * laps))
        mapped(again, max_range_m=8).grid()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(1)  # loads the kernels
    assert peak_bytes(10) < 1.5 * peak_bytes(1)


def test_an_odom_frame_that_is_not_quite_level_gives_the_same_map(sweeps):
    tilt = turned(0.6, -0.9)
    tilted = (moved(each, inverse(tilt)) for each in sweeps)
    export = mapped(replace(each, estimate=replace(each.estimate, T_map_odom=tilt)) for each in tilted)
    level = mapped(sweeps)
    assert np.mean(area(export.grid(), -9, -6, 9, 6) == area(level.grid(), -9, -6, 9, 6)) > 0.99
    assert_allclose(within(export.cloud(), (-7, -4, -1, 2, 4, 1))[:, 2], 0, atol=0.02)


def storeys(count):
    """Rooms above each other, each with a pillar in a place of its own, and a lift shaft round (-7, 0)."""
    shell = room(-8, -5, 8, 5, 3.0 * count)
    slabs = [box for z in range(3, 3 * count, 3) for box in ((-6, -5, z - 0.2, 8, 5, z), (-8, 1, z - 0.2, -6, 5, z))]
    return [*shell, *slabs, *((2 * floor, 2, 3 * floor, 2 * floor + 1, 3, 3 * floor + 2.8) for floor in range(count))]


@pytest.mark.parametrize(
    ("visited", "names"), [((0, 1), ("map", "map_up1")), ((1, 2, 0), ("map_down1", "map", "map_up1"))]
)
def test_each_floor_gets_a_map_of_its_own(tmp_path, visited, names):
    stops = [(x, 0, 3 * floor) for floor in visited for x in (-7, 6, -7)]
    export = mapped(Scene(storeys(len(names))).sweeps(path(*stops, step_m=0.2)))
    for floor, name in enumerate(names):
        grid = saved(export, tmp_path, name)
        for other in range(len(names)):
            pillar = area(grid, 2 * other - 0.1, 1.9, 2 * other + 1.1, 2.1)
            assert OCCUPIED in pillar if other == floor else share(pillar, FREE) == 1
        assert json.loads((tmp_path / f"{name}.json").read_bytes())["ground_height_m"] == pytest.approx(
            3 * floor, abs=0.1
        )
    assert len(list(tmp_path.glob("map*.yaml"))) == len(names)
    assert_array_equal(export.grid().cells, read_nav2_map(tmp_path / f"{names[visited[-1]]}.yaml").cells)
    assert f"{len(names)} floors" in export.warnings()[0]


def test_a_ramp_to_a_deck_over_the_start_makes_two_floors(tmp_path):
    slope = 3 / 15
    ramp = turned(pitch=-np.degrees(np.arctan(slope))), (0.0, -5.0, -0.2, np.hypot(15, 3), -2.0, 0.0)
    deck = [(-10, -2, 2.8, 20, 5, 3), (15, -5, 2.8, 20, -2, 3)]
    pillars = [block(4, 3, 1, 1, 2.8), (7.5, 2.5, 3, 8.5, 3.5, 5)]
    below, climb = path((14, 1), (-5, 1), (-5, -3.5), step_m=0.25), path((-5, -3.5), (18, -3.5), step_m=0.25)
    above = path((18, -3.5, 3), (18, 1, 3), (-6, 1, 3), step_m=0.25)
    poses = [*below, *riding(climb, lambda x: np.clip(x * slope, 0, 3)), *above]
    export = mapped(Scene([*room(-10, -5, 20, 5, 6), *deck, *pillars], slabs=[ramp]).sweeps(poses))
    for name, own_x, other_x in (("map", 4, 8), ("map_up1", 8, 4)):
        grid = saved(export, tmp_path, name)
        assert OCCUPIED in area(grid, own_x - 0.5, 2.4, own_x + 0.5, 2.6)
        assert share(area(grid, other_x - 0.6, 2, other_x + 0.6, 3.5), FREE) == 1
        assert share(area(grid, -4, 0, 12, 2), FREE) > 0.98
        assert OCCUPIED not in area(grid, -4, 0, 12, 2)
    assert len(list(tmp_path.glob("map*.yaml"))) == 2


def test_height_drift_over_a_long_loop_is_not_a_second_floor(tmp_path):
    again = tiles({(0, 0): Mark.SURELY_FREE}, submap_ns=1, ground_m=3.0, driven_m=800.0)
    export_of(tiles({(0, 0): Mark.SURELY_FREE}), again).save(tmp_path, [])
    assert [file.name for file in tmp_path.glob("map*.yaml")] == ["map.yaml"]


def test_a_map_too_large_for_nav2_is_kept_at_a_resolution_that_fits(tmp_path):
    export = export_of(tiles({(0, 0): Mark.SURELY_FREE, (1100, 3): Mark.SURELY_OCCUPIED}))
    grid = saved(export, tmp_path)
    assert (grid.resolution_m, max(grid.cells.shape) <= 32_767) == (0.15, True)
    assert share(area(grid, 0.2, 0.2, 3, 3), FREE) == share(area(grid, 3520.2, 9.8, 3523, 12.6), OCCUPIED) == 1
    assert "occupancy.resolution_m=0.15" in json.loads((tmp_path / "report.json").read_bytes())["warnings"][0]


@pytest.mark.parametrize("yaw_deg", [17, -38])
def test_aligning_to_walls_turns_the_grid_the_cloud_and_the_trajectory_together(tmp_path, sweeps, yaw_deg):
    askew = (moved(each, turned(yaw=yaw_deg)) for each in sweeps)
    grid = saved(mapped(askew, export={"align_to_walls": True}), tmp_path)
    assert grid.origin_yaw_rad == 0
    assert (area(grid, -6, 4.9, 6, 5.1) == OCCUPIED).any(axis=0).mean() > 0.99
    assert share(area(grid, -6, -3, 6, 1.3), FREE) > 0.99
    assert_allclose(np.loadtxt(tmp_path / "trajectory.tum")[:, 2], OFF_GRID[1], atol=0.03)
    cloud = np.frombuffer((tmp_path / "map.pcd").read_bytes().partition(b"DATA binary\n")[2], "<f4").reshape(-1, 4)
    assert_allclose(within(cloud, (-7, 4, 0.3, 7, 6, 2))[:, 1], 5, atol=0.08)


def test_a_closed_border_leaves_no_free_cell_beside_an_unknown_one():
    marks = np.random.default_rng(0).choice([Mark.UNSEEN, Mark.SURELY_FREE], (64, 64), p=[0.9, 0.1])
    left_open, closed = (export_of(tiles({(0, 0): marks}), close_border=close).grid().cells for close in (False, True))
    for (row, col), cell in np.ndenumerate(left_open):
        touches = FREE in left_open[max(row - 1, 0) : row + 2, max(col - 1, 0) : col + 2]
        assert closed[row, col] == (OCCUPIED if cell == UNKNOWN and touches else cell)


def test_other_formats_take_the_place_of_the_usual_ones(tmp_path, sweeps):
    (tmp_path / "notes.txt").touch()
    usual = saved(mapped(sweeps[:20]), tmp_path)
    formats = {"image_format": "png", "cloud_format": "ply", "trajectory_format": "kitti"}
    export = mapped(sweeps[:20], export=formats)
    assert_array_equal(saved(export, tmp_path).cells, usual.cells)
    assert {file.name for file in tmp_path.glob("[mnt]*")} == {
        *("map.png", "map.yaml", "map.json", "map.ply", "trajectory.tum", "trajectory.kitti", "notes.txt")
    }
    assert (tmp_path / "map.ply").read_bytes().partition(b"end_header\n")[2] == export.cloud().tobytes()


def test_before_the_first_sweep_there_is_nothing_to_show_or_save(tmp_path):
    export = Export(Settings())
    assert (export.grid(), export.cloud().shape) == (None, (0, 4))
    with pytest.raises(InputError, match="nothing to save"):
        export.save(tmp_path, [])
