"""Finding the robot in a saved map: soon, surely, and again after it was carried off."""

from dataclasses import replace

import numpy as np
import pytest
from loop_scenes import closed_map, driven, lap, ring
from map_scenes import moved, turned
from numpy.testing import assert_allclose

from lingbot_map.graph.localiser import Localiser
from lingbot_map.graph.places import Places
from lingbot_map.simulation.drive import START_NS
from lingbot_map.simulation.messages import write_bag
from lingbot_map.simulation.world import block, room

ELSEWHERE = turned(yaw=-70, xyz=(9, 30, -1))


def localiser_in(sweeps):
    project = closed_map(sweeps).project()
    return Localiser(Places(project), project.head.graph)


@pytest.fixture(scope="module")
def localiser():
    return localiser_in(lap())


def errors_m(localiser, sweeps, T_odom_world=ELSEWHERE):
    """For each sweep. NaN where there is no pose."""
    errors = []
    for each in sweeps:
        localiser.add(moved(each, T_odom_world))
        T = np.full((4, 4), np.nan) if localiser.T_map_odom is None else localiser.T_map_odom @ T_odom_world
        errors.append(np.linalg.norm(((T - np.eye(4)) @ each.estimate.T_odom_base)[:3, 3]))
    return np.array(errors)


@pytest.mark.parametrize("stops", [((30, 0.4), (20, 0.4)), ((36, 5), (36, 15)), ((3, 19.5), (13, 19.5))])
def test_the_robot_is_found_within_three_seconds_facing_any_way(localiser, stops):
    localiser.begin()
    errors = errors_m(localiser, driven(ring(), *stops, yaw_deg=160))
    assert np.isnan(errors[0])
    assert np.nanmax(errors) < 0.05 > errors[29]


def test_a_jump_of_the_odometry_is_noticed_and_mended(localiser):
    localiser.begin()
    errors_m(localiser, lap()[20:50])
    errors = errors_m(localiser, lap()[50:130], turned(yaw=30, xyz=(5, 5, 0)) @ ELSEWHERE)
    assert not (errors[6:] > 0.05).any()
    assert errors[-1] < 0.05


def test_twin_places_give_no_pose_until_one_is_suggested():
    hall = [*room(-12, -4, 12, 4), block(6, 2.5, 1, 1, 2), block(-6, -2.5, 1, 1, 2)]  # the same when turned round
    localiser, sweeps = localiser_in(driven(hall, (-10, 0), (10, 0))), driven(hall, (-9, 0.5), (9, 0.5))
    assert np.isnan(errors_m(localiser, sweeps[:30])).all()
    localiser.suggest(sweeps[30].estimate.T_odom_base @ turned(yaw=20, xyz=(0.8, -0.6, 0)))
    assert errors_m(localiser, sweeps[30:])[-1] < 0.05


def test_the_command_recovers_after_the_robot_was_carried_off(lingbot_map, built, drive, later_drive, tmp_path):
    def route(times_s):
        return np.where((times_s < 3)[:, None, None], later_drive.route(times_s * 0), drive.route(times_s * 0 + 3))

    carried = replace(drive, duration_s=9.0, route=route, imu=None)
    write_bag(tmp_path / "bag", carried.messages())
    result = lingbot_map("localize", tmp_path / "bag", "--map", built, "-o", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    rows = np.loadtxt(tmp_path / "out/trajectory.tum")
    true_xyz = carried.T_world_base(np.round(rows[:, 0] * 1e9))[:, :3, 3] - drive.route(np.zeros(1))[0, :3, 3]
    assert np.ptp(true_xyz[:, 0]) > 1
    settled = np.abs(rows[:, 0] - START_NS * 1e-9 - 3.2) > 0.25  # it takes a few sweeps to notice
    assert_allclose(rows[settled, 1:4], true_xyz[settled], atol=0.05)
