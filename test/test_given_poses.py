"""Mapping by poses that the user trusts."""

import json

import numpy as np
import pytest
from laser_scenes import hall_drive, without
from numpy.testing import assert_allclose

from lingbot_map.cli.jobs import Job
from lingbot_map.errors import InputError
from lingbot_map.formats.nav2_map import read_nav2_map
from lingbot_map.formats.trajectory import write_tum
from lingbot_map.records.mapping import OCCUPIED
from lingbot_map.sensors.wheels import ODOMETRY
from lingbot_map.settings import Settings
from lingbot_map.simulation.drive import START_NS, Drive
from lingbot_map.simulation.messages import write_bag
from lingbot_map.simulation.routes import Loop
from lingbot_map.simulation.world import HALL

LASER = hall_drive(3.0, start_m=3.0, wheel_scale=1.2)
STAMPS_NS = START_NS + np.arange(160) * 20_000_000


@pytest.fixture(scope="module")
def laser_bag(tmp_path_factory):
    folder = tmp_path_factory.mktemp("laser") / "bag"
    write_bag(folder, LASER.messages())
    return folder


def build(bag, folder, poses):
    Job(Settings(), folder / "map", {}).map_bags([bag], poses=str(poses))
    return np.loadtxt(folder / "map/trajectory.tum"), json.loads((folder / "map/report.json").read_text())


def assert_walls_are_true(folder):
    grid = read_nav2_map(folder / "map/map.yaml")
    xy = (np.argwhere(grid.cells == OCCUPIED)[:, ::-1] + 0.5) * grid.resolution_m + grid.origin_xy_m
    boxes = np.array(HALL[2:])
    outside_m = np.maximum(boxes[:, :2] - xy[:, None], xy[:, None] - boxes[:, 3:5]).max(axis=2)
    assert len(xy) > 300 and np.mean(np.abs(outside_m).min(axis=1) < 0.06) > 0.99


def test_a_2d_laser_is_mapped_by_a_file_however_that_is_saved(laser_bag, tmp_path):
    write_tum(tmp_path / "poses.tum", STAMPS_NS[2:], LASER.T_world_base(STAMPS_NS[2:]))
    lines = (tmp_path / "poses.tum").read_text().replace(" ", ",\t").splitlines()
    (tmp_path / "poses.tum").write_bytes("\r\n".join(["\ufeff# t x y z", "", *lines[::-1]]).encode())
    rows, report = build(laser_bag, tmp_path, tmp_path / "poses.tum")
    assert_allclose(rows[-1, 1:3], LASER.T_world_base(START_NS + 2_900_000_000)[0, :2, 3], atol=1e-5)
    assert report["verdict"].startswith("Unchecked") and not report["warnings"]
    assert_walls_are_true(tmp_path)


def test_the_bags_odometry_is_taken_as_it_is(laser_bag, tmp_path):
    last = [each.message for each in LASER.messages() if each.msgtype == ODOMETRY][-6].pose.pose.position
    assert_allclose(build(laser_bag, tmp_path, "odom")[0][-1, 1:3], (last.x, last.y), atol=1e-5)


def test_a_moving_lidar_is_mapped_by_a_file_and_sweeps_without_a_pose_are_counted(tmp_path):
    drive = Drive(1.3, route=Loop(speed_m_s=3.0, rest_s=None))
    write_bag(tmp_path / "bag", drive.messages())
    write_tum(tmp_path / "poses.tum", STAMPS_NS[:50], drive.T_world_base(STAMPS_NS[:50]))
    rows, report = build(tmp_path / "bag", tmp_path, tmp_path / "poses.tum")
    assert len(rows) == 10 and len(report["warnings"]) == 1 and "has no pose for them" in report["warnings"][0]
    assert_walls_are_true(tmp_path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1 0 0 0 0 0 0 1\n2 0 0 0 0 0 0 1\n", "cover no sweep"),
        ("1 0 0 0 0 0 0 1\n1 0 0 0 0 1 0 0 0 0 1 0\n", "Line 2"),
        ("nan 0 0 0 0 0 0 1\n", "Line 1"),
        ("1e900 0 0 0 0 0 0 1\n", "Line 1"),
        ("", "holds no pose"),
        ("1700000000 0 0 0 1 0 0 0\n1700000001 0 0 0 1 0 0 0\n", "not upright"),
        (None, "Cannot read"),
    ],
)
def test_poses_that_cannot_be_used_are_refused(laser_bag, tmp_path, text, words):
    if text is not None:
        (tmp_path / "poses.tum").write_text(text)
    with pytest.raises(InputError, match=words):
        build(laser_bag, tmp_path, tmp_path / "poses.tum")


def test_a_bag_without_odometry_is_refused(tmp_path):
    write_bag(tmp_path / "bag", without(hall_drive(0.3).messages(), ODOMETRY))
    with pytest.raises(InputError, match="has no odometry"):
        build(tmp_path / "bag", tmp_path, "odom")
