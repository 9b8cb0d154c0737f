"""A saved map goes on with later drives."""

import json
from dataclasses import replace

import numpy as np
import pytest
from loop_scenes import SETTINGS, closed_map, driven, errors_m, lap, resumed, ring
from map_scenes import area, moved, share, turned

from lingbot_map.errors import InputError
from lingbot_map.export.again import resumable
from lingbot_map.export.keeper import Keeper
from lingbot_map.formats.project import read_project
from lingbot_map.graph.localiser import Localiser
from lingbot_map.graph.stage import Graph
from lingbot_map.occupancy.stage import Occupancy
from lingbot_map.records.drawn import Drawn
from lingbot_map.records.mapping import FREE, OCCUPIED
from lingbot_map.settings import OccupancySettings, Settings
from lingbot_map.simulation.drift import drifting
from lingbot_map.simulation.drive import Drive
from lingbot_map.simulation.messages import write_bag
from lingbot_map.simulation.world import block, room

ELSEWHERE = turned(yaw=127, xyz=(40, -11, 0.4))  # a later drive's odom frame


def from_elsewhere(sweeps):
    return [moved(each, ELSEWHERE) for each in sweeps]


def report_of(folder):
    return json.loads((folder / "report.json").read_bytes())


def later(sweeps):
    return [replace(each, estimate=replace(each.estimate, stamp_ns=each.estimate.stamp_ns + 10**11)) for each in sweeps]


def test_a_drive_that_begins_off_the_map_joins_it_whole():
    export = resumed(closed_map(lap()[:100]).project(), from_elsewhere(lap()[200:]))
    assert errors_m(export, lap()[200:]).max() < 0.05
    assert share(area(export.grid(), 5, 19.5, 30, 20.5), FREE) == 1
    assert (area(export.grid(), 5, 22.9, 30, 23.1) == OCCUPIED).any(axis=0).mean() > 0.8


def test_a_drive_that_was_cut_in_two_goes_on_at_once_where_a_search_would_find_twins():
    hall = [*room(-12, -4, 12, 4), block(6, 2.5, 1, 1, 2), block(-6, -2.5, 1, 1, 2)]  # the same when turned round
    sweeps = driven(hall, (-10, 0), (10, 0), (0, 0))
    project, second = closed_map(sweeps[:80]).project(), sweeps[80:]
    assert errors_m(resumed(project, from_elsewhere(second)), second).max() < 0.05
    assert not resumed(project, from_elsewhere(later(second))).is_placed


def test_loops_close_in_the_part_of_a_drive_that_came_before_it_was_found(monkeypatch):
    add, sweeps = Localiser.add, lap()[10:150]
    found_ns = sweeps[-25].estimate.stamp_ns
    monkeypatch.setattr(Localiser, "add", lambda self, each: each.estimate.stamp_ns > found_ns and add(self, each))
    export = resumed(closed_map(lap()[:200]).project(), from_elsewhere(drifting(sweeps, 4e-4)))
    assert errors_m(export, sweeps)[:40].max() < 0.05


def test_a_map_for_another_robot_is_not_resumed(built):
    with pytest.raises(InputError, match=r"occupancy\.robot_height_m=1\.5"):
        resumable(built, Settings(occupancy=OccupancySettings(robot_height_m=0.4)))
    assert resumable(built, Settings(occupancy=OccupancySettings(max_range_m=10.0))).tiles


def test_what_has_come_and_gone_is_updated_even_on_the_old_track():
    gone, come = block(12, -1.2, 0.8, 0.8, 1), block(20, 0, 0.8, 0.8, 1)
    first = closed_map(driven([*ring(), gone], (0, 0), (36, 0)))
    assert OCCUPIED in area(first.grid(), 11.5, -1.7, 12.5, -0.7)
    grid = resumed(first.project(), from_elsewhere(driven([*ring(), come], (34, 1), (2, 1), yaw_deg=180))).grid()
    assert share(area(grid, 11.5, -1.7, 12.5, -0.7), OCCUPIED) < 0.02
    assert (area(grid, 20.3, -0.3, 20.5, 0.3) == OCCUPIED).any(axis=1).all()


def test_a_live_drive_in_another_building_is_saved_by_itself(tmp_path):
    first = closed_map(lap()[:100])
    first.save(tmp_path / "first", [])
    sweeps = driven([*room(-6, -4, 14, 5), block(3, 2, 1, 2, 2)], (0, 0), (10, 0))
    keeper, graph, occupancy = (
        Keeper(SETTINGS, first.project()),
        Graph(SETTINGS.graph, first.project()),
        Occupancy(SETTINGS.occupancy),
    )
    for each in sweeps:
        keeper.add(Drawn((each.estimate,), tuple(filter(None, [graph.add(each)])), occupancy.add(each), False), [])
    assert "by itself" in keeper.save(tmp_path / "second")
    for name in ("map.pgm", "trajectory.tum"):
        assert (tmp_path / "second" / name).read_bytes() == (tmp_path / "first" / name).read_bytes()
    assert len(np.loadtxt(tmp_path / "second/unplaced/trajectory.tum")) == len(sweeps)
    assert errors_m(resumed(read_project(tmp_path / "second"), lap()[40:80]), lap()[40:80]).max() < 0.05


@pytest.fixture(scope="module")
def later_bag(later_drive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("later") / "bag"
    write_bag(folder, later_drive.messages())
    return folder


def test_resuming_and_two_bags_in_a_row_give_the_same_map(
    lingbot_map, bag, built, drive, later_drive, later_bag, tmp_path
):
    assert lingbot_map("build", later_bag, "--resume", built, "-o", tmp_path / "resumed").returncode == 0
    assert lingbot_map("build", bag, later_bag, "-o", tmp_path / "both").returncode == 0
    for name in ("map.pgm", "map.pcd", "trajectory.tum"):
        assert (tmp_path / "resumed" / name).read_bytes() == (tmp_path / "both" / name).read_bytes()
    report = report_of(tmp_path / "both")
    assert (report["sweeps"], report["warnings"]) == (drive.sweep_count + later_drive.sweep_count, [])
    lengths_m = (report_of(folder)["path_length_m"] for folder in (built, tmp_path / "resumed"))
    assert report["path_length_m"] == pytest.approx(sum(lengths_m), abs=0.02)
    rows = np.loadtxt(tmp_path / "both/trajectory.tum")[drive.sweep_count :]
    true_xyz = later_drive.T_world_base(np.round(rows[:, 0] * 1e9))[:, :3, 3] - drive.route(np.zeros(1))[0, :3, 3]
    np.testing.assert_allclose(rows[:, 1:4], true_xyz, atol=0.05)


def test_a_bag_from_another_building_is_an_error(lingbot_map, built, tmp_path):
    elsewhere = replace(Drive(duration_s=2.0), world=[*room(-3, -5, 6, 1), block(3, -1, 1, 1, 2)])
    write_bag(tmp_path / "bag", elsewhere.messages())
    result = lingbot_map("build", tmp_path / "bag", "--resume", built, "-o", tmp_path / "out")
    assert (result.returncode, "never came to a place" in result.stderr.splitlines()[-1]) == (1, True)
    assert (tmp_path / "out/map.pgm").read_bytes() == (built / "map.pgm").read_bytes()
    assert report_of(tmp_path / "out")["failed"]
    assert "Good" not in result.stdout
