"""The rules of the grid, each in a small simulated scene whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest
from map_scenes import Scene, area, mapped, moved, path, riding, scattered, share, spinning, turned, within
from numpy.testing import assert_array_equal

from lingbot_map.errors import InputError
from lingbot_map.export.findings import NO_FLOOR, remarks
from lingbot_map.occupancy.stage import Occupancy
from lingbot_map.records.mapping import FREE, OCCUPIED, UNKNOWN
from lingbot_map.settings import OccupancySettings
from lingbot_map.simulation.world import block, room

ROOM = room(-8, -5, 8, 5)
THROUGH = path((-7, 0), (7, 0))
LOOP = path((-7, 0), (7, 0), (7, -4.2), (-7, -4.2))
RIGS = {
    "level": {},
    "low": {"mount": (0, 0, 0, (0, 0, 0.2))},
    "tilted": {"mount": (0, 15, 0, (0.3, 0, 0.9))},
    "high": {"mount": (0, 0, 0, (0, 0, 1.2))},
    "upside down": {"mount": (180, 0, 0, (0, 0, 0.5))},
    "64 rings": {"beams": spinning(64, -22.5, 22.5, 512), "mount": (0, 0, 0, (0, 0, 0.9))},
    "no rings": {"beams": scattered, "mount": (0, 20, 0, (0, 0, 0.5))},
}


def table(x, y):
    legs = [block(x + dx, y + dy, 0.04, 0.04, 0.72) for dx in (-0.75, 0.75) for dy in (-0.35, 0.35)]
    return [(x - 0.8, y - 0.4, 0.72, x + 0.8, y + 0.4, 0.75), *legs]


@pytest.fixture(scope="module", params=RIGS)
def furnished(request):
    low_box, pole, mat = block(-2, -2.2, 1.2, 0.8, 0.25), block(0, 2, 0.03, 0.03, 2), block(-3, 2, 2, 1, 0.05)
    beam = (4, -5, 1.9, 4.3, 5, 2.2)
    scene = Scene([*ROOM, low_box, pole, mat, beam, *table(1.5, -2.2)], **RIGS[request.param])
    return mapped(scene.sweeps(LOOP)).grid()


def test_open_floor_is_free_also_over_a_mat_and_under_a_beam(furnished):
    for floor in ((-6, -1.2, 6, 1.2), (-4.2, 1.2, -1.8, 2.8), (3.5, -4, 5, 2)):
        assert share(area(furnished, *floor), OCCUPIED) == 0
        assert share(area(furnished, *floor), FREE) > 0.9


def test_walls_are_whole_and_thin_with_nothing_behind(furnished):
    thickness = (area(furnished, -5, 4.5, 5, 5.5) == OCCUPIED).sum(axis=0)
    assert thickness.min() >= 1
    assert thickness.max() <= 2
    assert share(area(furnished, -8, 5.05, 8, 6), FREE) == 0


def test_a_low_box_is_an_obstacle_and_its_inside_is_not_free(furnished):
    assert (area(furnished, -2.55, -1.9, -1.45, -1.7) == OCCUPIED).any(axis=0).mean() > 0.9
    assert share(area(furnished, -2.55, -2.55, -1.45, -1.85), FREE) == 0


def test_a_table_top_is_not_free(furnished):
    assert share(area(furnished, 0.75, -2.55, 2.25, -1.85), FREE) < 0.05


def test_legs_and_poles_survive(furnished):
    for x, y in ((0, 2), (0.75, -1.85), (2.25, -1.85), (0.75, -2.55), (2.25, -2.55)):
        assert OCCUPIED in area(furnished, x - 0.08, y - 0.08, x + 0.08, y + 0.08)


def test_the_robots_height_decides_what_it_passes_under():
    sweeps = list(Scene([*ROOM, (2, 1, 1.0, 2.3, 5, 1.3)]).sweeps(THROUGH))
    assert share(area(mapped(sweeps).grid(), 1.95, 1.2, 2.1, 3), OCCUPIED) > 0.3
    assert share(area(mapped(sweeps, robot_height_m=0.8).grid(), 1.8, 1.2, 2.5, 3), FREE) == 1


@pytest.mark.parametrize("rig", RIGS)
def test_people_leave_no_trail_in_the_grid_or_the_cloud(rig):
    def people(sweep):
        crossing, oncoming = block(1, -4 + 0.1 * sweep, 0.4, 0.4, 1.75), block(7 - 0.12 * sweep, 1.2, 0.4, 0.4, 1.75)
        ahead = block(-4 + 0.15 * sweep, 0.3, 0.4, 0.4, 1.75)
        return [oncoming, ahead, *([crossing] if sweep < 40 else [])] if sweep < 70 else []

    export = mapped(Scene(ROOM, movers=people, **RIGS[rig]).sweeps(LOOP))
    assert share(area(export.grid(), -7, -4.5, 7.5, 4.5), OCCUPIED) == 0
    assert share(area(export.grid(), -6, -3, 6, 2), FREE) > 0.99
    assert len(within(export.cloud(), (-7, -4.5, 0.2, 7.5, 4.5, 2))) < 10


def test_what_stood_for_long_is_cleared_once_it_has_gone():
    scene = Scene(ROOM, movers=lambda sweep: [block(0, -2, 0.8, 0.8, 1.2)] if sweep < 70 else [])
    sweeps = list(scene.sweeps(LOOP))
    assert OCCUPIED in area(mapped(sweeps[:70]).grid(), -0.6, -2.6, 0.6, -1.4)
    export = mapped(sweeps)
    assert share(area(export.grid(), -0.6, -2.6, 0.6, -1.4), FREE) == 1
    assert len(within(export.cloud(), (-0.6, -2.6, 0.2, 0.6, -1.4, 2))) == 0


def test_what_arrives_and_stays_is_mapped():
    scene = Scene(ROOM, movers=lambda sweep: [block(0, -2, 0.8, 0.8, 1.2)] if sweep > 110 else [])
    grid = mapped(scene.sweeps(LOOP)).grid()
    assert (area(grid, -0.35, -2.5, 0.35, -2.3) == OCCUPIED).any(axis=0).all()


def test_dust_and_split_beams_leave_no_speckle():
    def spoil(ranges, rng):
        jump = np.roll(ranges, 16) - ranges
        split = (np.abs(jump) > 0.3) & (rng.random(len(ranges)) < 0.3)
        ranges[split] += jump[split] * rng.random(split.sum())
        dust = rng.random(len(ranges)) < 2e-3
        ranges[dust] *= rng.uniform(0.1, 1.0, dust.sum())

    grid = mapped(Scene([*ROOM, block(0, 2, 1, 1, 2)], spoil=spoil).sweeps(LOOP)).grid()
    assert (area(grid, -7.8, -4.8, 7.8, 4.8) == OCCUPIED).sum() == (area(grid, -0.7, 1.3, 0.7, 2.7) == OCCUPIED).sum()
    assert share(area(grid, -6, -3, 6, 1), FREE) > 0.995


@pytest.mark.parametrize("min_sweeps", [1, 2, 4])
def test_a_hit_needs_confirming_in_so_many_sweeps(min_sweeps):
    sweeps = list(Scene(ROOM).sweeps([np.eye(4)] * min_sweeps))
    assert share(area(mapped(sweeps, min_sweeps=min_sweeps).grid(), -2, 4.9, 2, 5.1), OCCUPIED) > 0.1
    assert OCCUPIED not in mapped(sweeps, min_sweeps=min_sweeps + 1).grid().cells


def test_the_blind_circle_is_unknown_but_for_where_the_robot_stands():
    grid = mapped(Scene(ROOM).sweeps([np.eye(4)] * 20)).grid()
    assert share(area(grid, -0.1, -0.1, 0.1, 0.1), FREE) == 1
    assert share(area(grid, 0.3, -1, 1.5, 1), UNKNOWN) == 1
    assert share(area(grid, 2.3, -0.3, 3.3, 0.3), FREE) == 1


def ramp(degrees, y0=-5.0, y1=5.0):
    """It rises along x from x = 0."""
    return turned(pitch=-degrees), (0.0, y0, -3.0, 30.0, y1, 0.0)


@pytest.mark.parametrize("degrees", [5, 12])
def test_a_ramp_is_free_and_what_stands_on_it_is_not(degrees):
    slope = np.tan(np.radians(degrees))
    box = (9.5, 2, 0, 10.5, 3, 10 * slope + 0.45)
    scene = Scene([*room(-8, -5, 25, 5, 12), box], slabs=[ramp(degrees)])
    export = mapped(scene.sweeps(riding(path((-6, 0), (22, 0)), lambda x: max(x, 0) * slope)))
    assert share(area(export.grid(), -3, -4, 20, 1.5), OCCUPIED) == 0
    assert share(area(export.grid(), -3, -3, 20, 1.5), FREE) > 0.98
    assert share(area(export.grid(), 9.55, 2.05, 10.45, 2.95), FREE) == 0
    assert export.warnings() == []


@pytest.mark.parametrize(("degrees", "drivable"), [(8, True), (20, False), (35, False)])
def test_a_bank_is_an_obstacle_if_it_is_too_steep(degrees, drivable):
    scene = Scene(room(-8, -5, 8, 5, 8), slabs=[ramp(degrees)])
    bank = area(mapped(scene.sweeps(path((-6, -4), (-2, -4), (-2, 4), (-6, 4)))).grid(), 0.7, -3, 2.5, 3)
    assert share(bank, FREE) > 0.98 if drivable else share(bank, FREE) == 0
    assert (bank == OCCUPIED).any(axis=1).mean() == (0 if drivable else 1)


def around(hole, x0=-8.0, y0=-5.0, x1=8.0, y1=5.0):
    """A floor with a hole in it."""
    left, front, right, back = hole
    parts = ((x0, y0, left, y1), (right, y0, x1, y1), (left, y0, right, front), (left, back, right, y1))
    return [(a, b, -0.2, c, d, 0.0) for a, b, c, d in parts]


@pytest.mark.parametrize("rig", RIGS)
def test_an_open_stairwell_is_not_free_and_its_rim_is_an_obstacle(rig):
    stairs = [(-2 + 0.28 * i, -2.8, -3.0, -1.72 + 0.28 * i, -1.4, -0.17 * (i + 1)) for i in range(14)]
    cellar = [(*box[:2], box[2] - 3, *box[3:5], box[5] - 3) for box in room(-8, -5, 8, 5, 6)]
    export = mapped(Scene([*cellar, *around((-2, -2.8, 2, -1.4)), *stairs], **RIGS[rig]).sweeps(LOOP))
    assert share(area(export.grid(), -1.95, -2.75, 1.95, -1.45), FREE) == 0
    if rig != "low":  # from so near the floor, no beam goes down steeply enough to prove a drop
        assert (area(export.grid(), -1.5, -1.7, 1.5, -1.0) == OCCUPIED).any(axis=0).mean() > 0.9
    assert share(area(export.grid(), -6, -0.8, 6, 1), FREE) > 0.98
    assert export.warnings() == []


@pytest.mark.parametrize("drop_m", [0.2, 0.5, 1.2])
def test_the_edge_of_a_dock_is_an_obstacle(drop_m):
    dock, yard = (-20, -20, -2, 20, 1.5, 0), (-20, -20, -3, 20, 20, -drop_m)
    grid = mapped(Scene([dock, yard]).sweeps(THROUGH)).grid()
    assert (area(grid, -4, 1.0, 4, 1.8) == OCCUPIED).any(axis=0).all()
    assert share(area(grid, -4, -2, 4, 0.9), FREE) == 1


@pytest.mark.parametrize(("height_m", "blocks"), [(0.08, False), (0.17, True)])
def test_a_kerb_is_an_obstacle_if_it_is_higher_than_a_step(height_m, blocks):
    grid = mapped(Scene([(-20, -20, -1, 20, 20, 0), (-20, 2, 0, 20, 20, height_m)]).sweeps(THROUGH)).grid()
    assert (area(grid, -4, 1.7, 4, 2.5) == OCCUPIED).any(axis=0).mean() == blocks


@pytest.mark.parametrize("lidar_m", [0.3, 0.6])
def test_a_box_just_over_a_step_blocks_and_one_just_under_does_not(lidar_m):
    """A voxel on the side of either has its mean under a step."""
    boxes = [block(-3, 1.2, 0.4, 0.4, 0.15), block(0, 1.2, 0.4, 0.4, 0.1)]
    grid = mapped(Scene([*ROOM, *boxes], mount=(0, 0, 0, (0, 0, lidar_m))).sweeps(THROUGH)).grid()
    assert (area(grid, -3.15, 0.9, -2.85, 1.1) == OCCUPIED).any(axis=0).all()
    assert share(area(grid, -3.15, 1.05, -2.85, 1.35), FREE) == 0
    assert share(area(grid, -0.5, 0.7, 0.5, 1.7), FREE) == 1


def test_a_box_that_beams_only_skim_is_not_bridged_as_floor():
    scene = Scene([*ROOM, block(0, 2.6, 0.8, 0.8, 0.17)], mount=(0, 0, 0, (0, 0, 0.15)))
    assert share(area(mapped(scene.sweeps(THROUGH)).grid(), -0.15, 2.4, 0.15, 2.8), FREE) == 0


def test_held_sweeps_that_span_several_updates_are_all_mapped():
    sweeps = Scene(room(-30, -5, 30, 5)).sweeps(path((-9, 0), (9, 0), step_m=3.0))
    assert share(area(mapped(sweeps).grid(), -9, -0.1, 6, 0.1), FREE) == 1


@pytest.mark.parametrize("resolution_m", [0.025, 0.03, 0.1, 0.25])
def test_other_resolutions_show_the_same_room(resolution_m):
    sweeps = Scene([*ROOM, block(0, 2, 0.03, 0.03, 2)]).sweeps(LOOP)
    grid = mapped(sweeps, resolution_m=resolution_m).grid()
    assert grid.resolution_m == resolution_m
    assert share(area(grid, -6, -3, 6, 1.5), FREE) > 0.99
    assert OCCUPIED in area(grid, -0.25, 1.75, 0.25, 2.25)
    assert (area(grid, -5, 4.7, 5, 5.3) == OCCUPIED).any(axis=0).mean() > 0.98


@pytest.fixture(scope="module")
def plain():
    return list(Scene(ROOM).sweeps(THROUGH))


def untracked(registered):
    estimate = registered.estimate
    return replace(registered, estimate=replace(estimate, health=replace(estimate.health, tracking=False)))


@pytest.mark.parametrize("at", [0, 40])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda registered: untracked(moved(registered, turned(yaw=30, xyz=(1, 1, 0)))),
        lambda registered: moved(registered, turned(xyz=(1e6, -1e6, 0))),
        lambda registered: moved(registered, turned(xyz=(np.nan, 0, 0))),
    ],
    ids=["untracked", "wild", "not a number"],
)
def test_a_sweep_without_a_sound_pose_adds_nothing(plain, spoil, at):
    grid = mapped([*plain[:at], spoil(plain[at]), *plain[at + 1 :]]).grid()
    assert_array_equal(grid.cells, mapped([*plain[:at], *plain[at + 1 :]]).grid().cells)


def test_empty_sweeps_map_only_the_path(plain):
    nothing = {name: getattr(plain[0].sweep, name)[:0] for name in ("points", "times_s", "intensity", "rings")}
    grid = mapped(replace(each, sweep=replace(each.sweep, **nothing)) for each in plain).grid()
    assert share(area(grid, -7, -0.1, 6.5, 0.1), FREE) == 1
    assert share(area(grid, -7, 0.2, 7, 3), UNKNOWN) == 1


def test_flushing_changes_no_later_update(plain):
    quiet, flushed = Occupancy(OccupancySettings()), Occupancy(OccupancySettings())
    for count, registered in enumerate(plain):
        expected, update = quiet.add(registered), flushed.add(registered)
        assert (update is None) == (expected is None)
        if update:
            assert_array_equal(update.marks, expected.marks)
            assert_array_equal(update.points, expected.points)
        if count % 7 == 0:
            flushed.flush()


def test_a_window_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match=r"occupancy\.max_range_m to 20 or less"):
        Occupancy(OccupancySettings(resolution_m=0.01, max_range_m=100.0))


def test_a_few_beams_mirrored_by_a_puddle_make_no_pit():
    def mirror(ranges, rng):
        ranges[rng.integers(len(ranges) // 16, size=3) * 16] *= 1.6  # of the lowest ring

    grid = mapped(Scene(ROOM, spoil=mirror).sweeps(path((-7, 0), (7, 0), step_m=0.5))).grid()
    assert OCCUPIED not in area(grid, -7.5, -4.5, 7.5, 4.5)


def test_a_low_robot_has_whole_walls_too():
    grid = mapped(Scene(ROOM).sweeps(THROUGH), robot_height_m=0.2).grid()
    assert (area(grid, -5, 4.5, 5, 5.5) == OCCUPIED).any(axis=0).all()


def test_raindrops_that_come_and_go_do_not_outvote_a_table():
    def rain(ranges, rng):
        drops = rng.random(len(ranges)) < 0.02
        ranges[drops] = np.minimum(ranges[drops], rng.uniform(0.5, 4.0, drops.sum()))

    grid = mapped(Scene([*ROOM, *table(0, -2.2)], spoil=rain).sweeps(THROUGH)).grid()
    assert share(area(grid, -0.7, -2.5, 0.7, -1.9), FREE) < 0.1
    assert share(area(grid, -6, -1, 6, 3), FREE) > 0.99


@pytest.mark.parametrize("floor", [ROOM[:1], []], ids=["bright", "dark"])
def test_a_floor_that_returns_nothing_is_remarked_on(floor):
    grid = mapped(Scene([*floor, *ROOM[1:], block(0, 2, 1, 1, 0.3)]).sweeps(THROUGH)).grid()
    assert remarks(grid, np.array(THROUGH)[:, :2, 3]) == ([] if floor else [NO_FLOOR])


def test_a_table_under_a_low_ceiling_is_still_a_top():
    scene = Scene([*room(-8, -5, 8, 5, 1.7), *table(0, -2.2)], mount=(0, 0, 0, (0, 0, 1.0)))
    assert share(area(mapped(scene.sweeps(THROUGH)).grid(), -0.7, -2.5, 0.7, -1.9), FREE) < 0.05
