"""The odometry between sweeps, without ROS."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from lingbot_map.geometry.quaternion import quat_xyzw, rotvec
from lingbot_map.geometry.se3 import inverse, pose
from lingbot_map.odometry.imu_history import ImuHistory
from lingbot_map.odometry.stage import Odometry
from lingbot_map.odometry.steady import MOST_STEP_M, SteadyOdometry
from lingbot_map.preprocess.stage import Preprocess
from lingbot_map.sensors.imu import ImuBuffer
from lingbot_map.sensors.messages import IMU
from lingbot_map.settings import Settings


@pytest.fixture(scope="module")
def estimates(drive):
    preprocess, odometry = Preprocess(Settings().preprocess), Odometry(Settings().odometry)
    placed = [each for capture in drive.captures() for each in odometry.add(preprocess.add(capture))]
    return [each.estimate for each in placed]


def states_between(drive, messages, estimates, new_map_at=None):
    """A state for each IMU sample, with each estimate coming 20 ms late."""
    buffer, history, waiting = ImuBuffer(), ImuHistory(), list(estimates)
    steady, states = SteadyOdometry(history), []
    for each in messages:
        if waiting and each.arrival_ns > waiting[0].stamp_ns + 20_000_000:
            if len(estimates) - len(waiting) == new_map_at:
                steady.begin_map()
            steady.add(waiting.pop(0), drive.T_base_imu)
        if each.msgtype == IMU:
            buffer.add(each.message)
            if len((samples := buffer.since(history.newest_ns)).stamps_ns):
                history.add(samples)
                states += filter(None, [steady.advance()])
    return states


def step_errors_m(drive, states):
    """By how much each step differs from the true one."""
    T, true = np.array([each.T_odom_base for each in states]), drive.T_world_base([each.stamp_ns for each in states])
    return np.linalg.norm((np.linalg.inv(T[:-1]) @ T[1:] - np.linalg.inv(true[:-1]) @ true[1:])[:, :3, 3], axis=1)


def test_the_twist_is_the_true_one_in_the_base_frame_and_as_sure_as_it_says(drive, messages, estimates):
    states = states_between(drive, messages, estimates)[200:]
    before, after = (drive.T_world_base([each.stamp_ns + ns for each in states]) for ns in (-500_000, 500_000))
    steps = np.linalg.inv(before) @ after
    true = np.column_stack([steps[:, :3, 3], Rotation.from_matrix(steps[:, :3, :3]).as_rotvec()]) / 1e-3
    errors = np.array([each.twist_base for each in states]) - true
    assert np.abs(errors).max() < 0.05
    sigmas = np.sqrt([each.twist_covariance.diagonal() for each in states])
    ratios = np.sqrt(((errors / sigmas) ** 2).mean(axis=0))
    assert ((ratios > 0.1) & (ratios < 2.0)).all(), ratios
    assert step_errors_m(drive, states).max() < 1.2 * MOST_STEP_M


def test_a_large_correction_goes_into_map_to_odom_and_odom_never_jumps(drive, messages, estimates):
    shift = pose(np.eye(3), (0.3, -0.4, 0.0))
    shifted = [*estimates[:30], *(replace(each, T_odom_base=shift @ each.T_odom_base) for each in estimates[30:])]
    states, usual = (states_between(drive, messages, each) for each in (shifted, estimates))
    assert step_errors_m(drive, states).max() < 1.2 * MOST_STEP_M
    T_map_base = states[-1].T_map_odom @ states[-1].T_odom_base
    assert_allclose(T_map_base, usual[-1].T_map_odom @ shift @ usual[-1].T_odom_base, atol=2e-3)
    assert states[-1].pose_covariance[:3, :3].trace() > 0.3**2  # it owns up to the lag


def test_a_new_map_leaves_the_odom_frame_where_it_is(drive, messages, estimates):
    x, y, _ = estimates[40].T_odom_base[:3, 3]
    T_new_old = inverse(pose(Rotation.from_euler("z", 0.7).as_matrix(), (x, y, 0.0)))
    anew = [replace(each, T_odom_base=T_new_old @ each.T_odom_base) for each in estimates[40:]]
    states = states_between(drive, messages, estimates[:40] + anew, new_map_at=40)
    assert step_errors_m(drive, states).max() < 1.2 * MOST_STEP_M
    assert_allclose(states[-1].T_odom_base, states_between(drive, messages, estimates)[-1].T_odom_base, atol=0.02)


def test_without_sweeps_the_odometry_ends_after_a_second_and_without_an_imu_it_comes_once_a_sweep(
    drive, messages, estimates
):
    assert states_between(drive, messages, estimates[:20])[-1].stamp_ns == estimates[19].stamp_ns + 1_000_000_000
    blind = [replace(each, health=replace(each.health, imu_used=False)) for each in estimates[:50]]
    states = states_between(drive, messages, blind)
    assert [each.stamp_ns for each in states] == [each.stamp_ns for each in blind]
    assert_allclose(states[-1].T_odom_base, blind[-1].T_odom_base, atol=0.01)


@pytest.mark.parametrize("angle_rad", [0.0, 1e-9, 1.0, 3.0, np.pi - 1e-9])
@pytest.mark.parametrize("axis", [(1, 0, 0), (0, -1, 0), (0, 0, 1), (0.6, 0.0, -0.8)])
def test_quaternions_agree_with_scipy(angle_rad, axis):
    rotation = Rotation.from_rotvec(angle_rad * np.array(axis))
    assert_allclose(quat_xyzw(rotation.as_matrix()), rotation.as_quat(), atol=1e-12)
    assert_allclose(rotvec(rotation.as_matrix()), rotation.as_rotvec(), atol=1e-12)
