"""Tracking and mapping with a 2D laser, on simulated drives."""

import json
from dataclasses import replace

import numpy as np
import pytest
from laser_scenes import (
    altered,
    errors,
    hall_drive,
    listed_backwards,
    pairs,
    restamped,
    spliced,
    tracked,
    with_a_load,
    with_ranges,
    with_still_wheels,
    with_wheels_off,
    without,
)
from scipy import ndimage

from lingbot_map.cli.jobs import Job
from lingbot_map.errors import InputError
from lingbot_map.formats.nav2_map import read_nav2_map
from lingbot_map.formats.project import read_project
from lingbot_map.geometry.level import level_pose
from lingbot_map.geometry.se3 import pose_from_quat, pose_from_xyz_rpy, transform
from lingbot_map.graph.laser.stage import LaserGraph
from lingbot_map.graph.solver import map_poses
from lingbot_map.laser.wheel_check import WheelCheck
from lingbot_map.laser.wheel_clock import WheelClock
from lingbot_map.pipeline import Localisation, Pipeline, Recording
from lingbot_map.planar.poses import matrix_of
from lingbot_map.planar.search import Field, Window
from lingbot_map.records.mapping import FREE, OCCUPIED, UNKNOWN
from lingbot_map.records.status import DOUBT
from lingbot_map.sensors.messages import TF
from lingbot_map.sensors.scan import SCAN
from lingbot_map.sensors.wheels import ODOMETRY
from lingbot_map.settings import GraphSettings, Settings
from lingbot_map.simulation.drive import START_NS
from lingbot_map.simulation.laser_drive import Ring
from lingbot_map.simulation.messages import write_bag
from lingbot_map.simulation.world import block, room

SHORT, LAP = hall_drive(6.0, start_m=1.0), hall_drive(33.0)
UPSIDE_DOWN = replace(SHORT, T_base_laser=pose_from_xyz_rpy([-0.3, 0.1, 0.2, 180, 0, 170]))
CORRIDOR = hall_drive(5.0, world=room(-50.0, -4.5, 50.0, -2.5), route=Ring((40.0, 3.5)), wheel_scale=1.0)
MESSAGES = list(SHORT.messages())


def off(drive, sweeps):
    return errors(drive, [each.estimate.stamp_ns for each in sweeps], [each.estimate.T_odom_base for each in sweeps])


def saved_errors(folder, drive, origin=None, last=0):
    rows = np.loadtxt(folder / "trajectory.tum")[-last:]
    poses = [pose_from_quat(row[4:], row[1:4]) for row in rows]
    return errors(drive, np.rint(rows[:, 0] * 1e9).astype(np.int64), poses, origin)


def cells_at(folder, drive, xy_world):
    grid = read_nav2_map(folder / "map.yaml")
    xy = transform(np.linalg.inv(drive.T_world_base(START_NS)[0]), np.pad(xy_world, ((0, 0), (0, 1))))[:, :2]
    cols, rows = ((xy - grid.origin_xy_m) / grid.resolution_m).astype(int).T
    return grid.cells[rows, cols]


def mapped(recorded, folder, project=None):
    pipeline = Pipeline(Settings(), project=project)
    pipeline.run(Recording(pairs(recorded), is_planar=True))
    pipeline.save(folder)
    return folder


@pytest.fixture(scope="module")
def lap():
    return list(LAP.messages())


@pytest.fixture(scope="module")
def saved(lap, tmp_path_factory):
    return mapped(lap, tmp_path_factory.mktemp("laser"))


def test_the_search_finds_what_trying_every_pose_finds():
    rng = np.random.default_rng(0)
    walls = rng.uniform(-3, 3, (60, 2))
    field, seen = Field(walls, 0.1, 0.8), (walls[:25] - (0.42, -0.33)) @ matrix_of((0.0, 0.0, 0.1))[:2, :2]
    found = field.best(seen, Window((0.0, 0.0, 0.0), 0.6, 0.2), 0.0)
    assert found.pose == pytest.approx((0.42, -0.33, 0.1), abs=0.06)
    steps = np.arange(-6, 7) / 10
    assert found.score == pytest.approx(max(field.score(seen, (x, y, found.pose[2])) for x in steps for y in steps))
    assert field.best(seen, Window((0.0, 0.0, 0.0), 0.6, 0.2), 0.8 * found.score, besides=found.pose) is None


@pytest.mark.parametrize(
    "spoil",
    [
        iter,
        lambda each: without(each, ODOMETRY),
        lambda each: with_wheels_off(each, lambda t: (np.clip(t - 2, 0, 1), 0.0, np.clip(t - 4, 0, 0.5))),
        lambda each: with_wheels_off(each, lambda t: (7.0 * (t > 2), 0.5 * (t > 3), 2.0 * (4 < t < 4.5))),
        lambda each: with_wheels_off(each, lambda t: (1e7 * (round(50 * t) % 35 == 34), 0.0, 0.0)),
        lambda each: without(altered(each, SCAN, lambda scan, t: None if 3 < t < 4.5 else scan), ODOMETRY),
    ],
    ids=["clean", "no odometry", "slipping", "jumping", "spikes", "a gap with no odometry"],
)
def test_every_scan_is_matched_whatever_the_wheels_do(spoil):
    sweeps, _ = tracked(spoil(MESSAGES))
    assert all(each.estimate.health.tracking for each in sweeps)
    assert off(SHORT, sweeps)[0] < 0.06 and max(off(SHORT, sweeps[-1:])) < 0.02


def test_wheels_that_are_a_little_off_still_tell_the_sudden_end_of_a_spin():
    def spin(times_s):
        return level_pose(np.outer(np.clip(times_s - 0.3, 0, 2), (0, 0, 0, 3.0)) - np.array((0, 3.5, 0, 0)))

    drive = hall_drive(2.8, route=spin, wheel_scale=1.08)
    assert max(off(drive, tracked(drive.messages())[0])) < 0.02


def test_the_mount_and_the_order_of_the_rays_change_nothing():
    messages = list(UPSIDE_DOWN.messages())
    assert max(off(UPSIDE_DOWN, tracked(messages)[0])) < 0.01
    slamtec = replace(SHORT, T_base_laser=pose_from_xyz_rpy([0.2, 0.0, 0.3, 180, 0, 0]))
    sweeps, odometry = tracked(listed_backwards(slamtec))
    assert odometry._tracker.order.is_reversed and max(off(slamtec, sweeps[-15:])) < 0.04


def test_a_laser_that_is_upside_down_unannounced_is_refused():
    with pytest.raises(InputError, match="mirrored"):
        tracked(altered(UPSIDE_DOWN.messages(), TF, lambda *_: MESSAGES[0].message))


@pytest.mark.parametrize("steps", [100, 5000])
def test_a_mirror_is_told_however_small_the_steps(steps):
    check, step_m, turn_rad = WheelCheck(), 5 / steps, 1 / steps
    for _ in range(steps // 4):
        check.add((step_m, 0.0, turn_rad), (step_m, 0.0, -turn_rad), 50.0)
    assert check.warnings()[0].startswith(DOUBT)
    with pytest.raises(InputError, match="mirrored"):
        for _ in range(steps // 2):
            check.add((step_m, 0.0, turn_rad), (step_m, 0.0, -turn_rad), 50.0)


def test_a_laser_that_freezes_or_sees_too_little_is_named():
    first = next(each.message for each in MESSAGES if each.msgtype == SCAN)
    assert "very same scan" in tracked(with_ranges(MESSAGES[:120], lambda *_: first.ranges))[1].warnings()[0]
    assert "could not be matched" in tracked(with_ranges(MESSAGES[:60], lambda each, _: each[:3]))[1].warnings()[0]


def test_the_wheels_carry_the_robot_along_a_bare_corridor_and_without_them_it_is_said(tmp_path):
    messages = list(CORRIDOR.messages())
    assert off(CORRIDOR, tracked(messages)[0])[0] < 0.05
    report = json.loads((mapped(without(messages, ODOMETRY), tmp_path) / "report.json").read_text())
    assert report["verdict"].startswith("Usable") and "length of a bare corridor is unknown" in report["warnings"][1]


def test_dead_wheels_hold_no_corridor():
    drive = hall_drive(9.0, world=room(-1.0, -5.0, 50.0, -2.0), route=Ring((40.0, 3.5)), range_m=5.0, wheel_scale=0.0)
    sweeps, odometry = tracked(drive.messages())
    assert sweeps[-1].estimate.health.degeneracy == 1 and "mostly disagrees" in odometry.warnings()[0]


def test_a_robot_that_is_carried_off_is_warned_of():
    elsewhere = replace(SHORT, world=[*room(-9.0, -4.4, 5.9, 2.0), block(3.0, -1.0, 3.0, 0.5, 3.0)]).messages()
    assert "as if the robot was carried" in tracked(spliced(MESSAGES, elsewhere, 2.0))[1].warnings()[0]


def test_a_robot_that_is_carried_to_a_place_that_looks_alike_is_warned_of(tmp_path):
    def corridor(*xs_m):
        boxes = [block(x, -4.3, 1.4, 0.7, 3.0) for x in xs_m]
        return list(replace(CORRIDOR, duration_s=3.0, world=[*CORRIDOR.world, *boxes]).messages())

    assert tracked(corridor(3.0))[1].warnings() == []
    assert "as if the robot was carried" in tracked(spliced(corridor(3.0), corridor(-1.5), 1.5))[1].warnings()[0]
    report = json.loads((mapped(spliced(corridor(3.0), corridor(), 2.0), tmp_path) / "report.json").read_text())
    assert report["verdict"].startswith("Usable") and any("came or went" in each for each in report["warnings"])


def test_the_wheels_scale_is_learnt_for_the_corridor_before_and_after(tmp_path):
    """The only wall that shows the way is in sight from 5 m to 9 m."""
    world = [*CORRIDOR.world, *(block(7.0, y, 0.3, 1.0, 3.0) for y in (-4.5, -2.5))]
    drive = replace(CORRIDOR, duration_s=14.0, world=world, range_m=3.0, wheel_scale=1.12)
    messages = list(drive.messages())
    sweeps, odometry = tracked(messages)
    assert odometry.wheel_scale.factors[0] == pytest.approx(1 / 1.12, abs=0.01)
    assert off(drive, sweeps)[0] > 0.4 and "learnt too late" in odometry.warnings()[0]
    assert saved_errors(mapped(messages, tmp_path), drive)[0] < 0.1
    assert json.loads((tmp_path / "report.json").read_text())["verdict"].startswith("Good")


@pytest.mark.parametrize(("range_m", "width_deg"), [(0.35, 100), (0.9, 50)], ids=["its back", "a cart"])
def test_what_rides_on_the_robot_does_not_hold_it_back(range_m, width_deg):
    assert off(CORRIDOR, tracked(with_a_load(CORRIDOR.messages(), range_m, width_deg))[0])[0] < 0.05


def test_the_body_is_left_out_of_the_map_once_the_robot_has_turned():
    sweeps, _ = tracked(with_a_load(MESSAGES, 0.35, 100))
    nearest_m = [np.linalg.norm(each.sweep.points, axis=1).min() for each in sweeps]
    assert nearest_m[0] < 0.4 and nearest_m[-1] > 0.6


def test_something_farther_off_that_holds_the_robot_back_is_named():
    drive = replace(CORRIDOR, world=room(-50.0, -6.0, 50.0, -1.0))
    assert "while the scans stood still" in tracked(with_a_load(drive.messages(), 2.0, 90))[1].warnings()[0]


def test_wheels_that_stand_while_the_robot_sways_hold_no_corridor():
    def borne(times_s):
        return level_pose(
            np.outer(times_s, (1, 0, 0, 0)) + np.outer(np.sin(times_s * 2), (0, 0, 0, 0.1)) - (0, 3.5, 0, 0)
        )

    odometry = tracked(with_still_wheels(replace(CORRIDOR, route=borne).messages(), 1.0))[1]
    assert "neither walls nor wheels" in odometry.warnings()[0]


@pytest.mark.parametrize(("lag_s", "said"), [(0.0, None), (0.08, None), (0.6, "0.6 s after"), (-1.0, "1.0 s before")])
def test_wheels_on_another_clock_are_named(lag_s, said):
    clock, times_s = WheelClock(), np.arange(0, 20, 0.2)
    for rolled_rad, matched_rad in zip(np.diff(1.05 * np.sin(times_s - lag_s)), np.diff(np.sin(times_s)), strict=True):
        clock.add(0.2, rolled_rad, matched_rad)
    assert said in clock.warnings()[0] if said else not clock.warnings()


def drifted(sweeps):
    """By 0.3 degrees a second."""
    T, before, drift = np.eye(4), np.eye(4), matrix_of((0.0, 0.0, 0.0005))
    for each in sweeps:
        T, before = T @ np.linalg.inv(before) @ each.estimate.T_odom_base @ drift, each.estimate.T_odom_base
        yield replace(each, estimate=replace(each.estimate, T_odom_base=T))


def graph_error_m(drive, sweeps):
    """In the distance from the last keyframe to the nearest of the first lap."""
    stage = LaserGraph(GraphSettings())
    for each in sweeps:
        stage.add(each)
    graph = stage.flush().graph
    truth = np.linalg.inv(drive.T_world_base(START_NS)[0]) @ drive.T_world_base(graph.stamps_ns) @ drive.T_base_laser
    true, poses = truth[:, :2, 3], map_poses(graph)
    first = np.linalg.norm(true[: len(true) // 2] - true[-1], axis=1).argmin()
    return abs(np.linalg.norm(poses[-1, :2] - poses[first, :2]) - np.linalg.norm(true[-1] - true[first]))


def test_a_loop_takes_the_drift_out():
    drive = hall_drive(40.0, range_m=6.0, rays=180)
    sweeps = list(drifted(tracked(drive.messages())[0]))
    assert off(drive, sweeps[-1:])[0] > 0.4
    assert graph_error_m(drive, sweeps) < 0.03


def test_among_rows_of_pillars_no_false_loop_is_closed():
    pillars = [block(x, y, 0.4, 0.4, 3.0) for x in range(-15, 16, 2) for y in (-3.0, -1.0, 1.0, 3.0)]
    world = [*room(-40.0, -4.0, 40.0, 4.0), block(0.0, 0.0, 26.0, 0.4, 3.0), *pillars]
    drive = hall_drive(37.0, world=world, route=Ring((16.0, 2.0), speed_m_s=2.0), range_m=5.0, rays=180)
    assert graph_error_m(drive, tracked(drive.messages())[0]) < 0.2


def test_the_map_has_thin_whole_walls_and_leaves_the_unseen_unknown(saved):
    report, cells = json.loads((saved / "report.json").read_text()), read_nav2_map(saved / "map.yaml").cells
    assert report["verdict"].startswith("Good") and report["loop_closures"] and not report["warnings"]
    assert max(saved_errors(saved, LAP)) < 0.015
    across = [cells_at(saved, LAP, [(x, y) for y in np.arange(-1.18, -0.8, 0.05)]) for x in np.arange(-1.8, 1.8, 0.05)]
    assert {(each == OCCUPIED).sum() for each in across} <= {1, 2}
    assert {(each[0], each[-1]) for each in across} == {(FREE, UNKNOWN)}
    assert np.sort(np.bincount(ndimage.label(cells == FREE)[0].ravel())[1:])[:-1].sum() < 20


def test_a_doubled_map_is_not_called_good(lap, tmp_path):
    mapped(altered(lap, SCAN, lambda scan, _: replace(scan, angle_increment=0.97 * scan.angle_increment)), tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["verdict"].startswith("Usable") and "walls in different places" in report["warnings"][0]


def test_a_miss_frees_nothing_a_passer_by_is_left_out_and_a_thin_leg_stays(tmp_path):
    drive = replace(SHORT, duration_s=3.0, world=[*SHORT.world, block(2.52, -4.52, 0.025, 0.025, 1.0)])

    def spoil(ranges_m, time_s):
        ranges_m[:20], ranges_m[-20:] = np.inf, np.inf  # a dark wall behind
        ranges_m[170:190] = np.minimum(ranges_m[170:190], 0.8 if time_s < 0.6 else np.inf)  # someone to the left
        return ranges_m

    mapped(with_ranges(drive.messages(), spoil), tmp_path)
    assert OCCUPIED in cells_at(tmp_path, drive, [(2.52, -4.52)])
    assert set(cells_at(tmp_path, drive, [(x, y) for x in (1.1, 1.2, 1.3) for y in (-2.75, -2.7, -2.65)])) == {FREE}
    assert cells_at(tmp_path, drive, [(-0.5, -3.5)]) == UNKNOWN


def test_a_later_drive_is_found_in_the_map_and_goes_on_with_it(saved, tmp_path):
    later = hall_drive(4.0, start_m=14.0, seed=1)
    localisation = Localisation(Settings(), read_project(saved))
    localisation.run(Recording(pairs(later.messages()), is_planar=True))
    localisation.save(tmp_path)
    assert len(np.loadtxt(tmp_path / "trajectory.tum")) > 25 and max(saved_errors(tmp_path, later, LAP)) < 0.02
    mapped(later.messages(), tmp_path, read_project(saved))
    assert len(np.loadtxt(tmp_path / "trajectory.tum")) == LAP.scan_count + later.scan_count
    assert max(saved_errors(tmp_path, later, LAP, last=later.scan_count)) < 0.02


def test_another_site_and_another_sensor_are_refused(saved):
    elsewhere = hall_drive(2.0, world=[*room(-5.0, -5.0, 4.0, 2.0), block(1.0, -1.0, 1.0, 1.0, 3.0)])
    with pytest.raises(InputError, match="never came to a place"):
        Localisation(Settings(), read_project(saved)).run(Recording(pairs(elsewhere.messages()), is_planar=True))
    with pytest.raises(InputError, match="made with a 2D laser"):
        Localisation(Settings(), read_project(saved)).run(Recording([]))


def test_a_bag_of_scans_is_mapped_and_each_pose_has_its_scans_stamp(tmp_path):
    shifts_s = {20: -0.25, 30: 0.099}
    messages = list(altered(MESSAGES, SCAN, lambda scan, time_s: restamped(scan, shifts_s.get(round(10 * time_s), 0))))
    write_bag(tmp_path / "bag", messages)
    Job(Settings(), tmp_path / "map", {}).map_bags([tmp_path / "bag"])
    stamps = [each.message.header.stamp for each in messages if each.msgtype == SCAN]
    lines = (tmp_path / "map/trajectory.tum").read_text().splitlines()
    assert [line.split()[0] for line in lines] == [f"{each.sec}.{each.nanosec:09}" for each in stamps]
    assert max(saved_errors(tmp_path / "map", SHORT, last=10)) < 0.02
