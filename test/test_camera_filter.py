"""The camera in the filter: its algebra, what it gains in a tunnel, and that it does no harm."""

from dataclasses import replace

import numpy as np
import pytest
from camera_scenes import errors_along_m, tracked, tunnel_sweeps
from numpy.testing import assert_allclose, assert_array_equal
from test_filter import differences, inputs_for, random_state

from lingbot_map.geometry import quaternion, so3
from lingbot_map.geometry.se3 import inverse, pose, transform
from lingbot_map.odometry.prediction import propagate
from lingbot_map.odometry.state import POSE, SIZE, Belief, boxplus
from lingbot_map.odometry.visual import flying_start
from lingbot_map.odometry.visual.credit import PROBATION, Credit
from lingbot_map.odometry.visual.depth import Planes, no_planes
from lingbot_map.odometry.visual.exposure import camera_pose
from lingbot_map.odometry.visual.passage import passage_between
from lingbot_map.odometry.visual.reprojection import Reprojection
from lingbot_map.odometry.visual.tracks import SPAN, Batch, Tracks
from lingbot_map.odometry.visual.window import CALIBRATION, DELAY, MOUNT_TURN, ZOOM, Window, empty_window
from lingbot_map.records.vision import View

BEFORE_THE_VAN = 54  # sweeps


def seen_points(rng):
    """Four poses, and the exact tracks of six points. The first track begins late and the second ends early."""
    T = np.array([pose(so3.exp(rng.normal(0, 0.1, 3)), rng.normal(0, 0.4, 3)) for _ in range(4)])
    points = rng.uniform((-2, -2, 4), (2, 2, 8), (6, 3))
    seen = np.stack([transform(inverse(each), points) for each in T], axis=1)
    is_seen, anchors = np.ones((6, 4), bool), np.array([3, 2, 3, 3, 3, 3])
    is_seen[0, 0] = is_seen[1, 3] = False
    batch = Batch(seen[..., :2] / seen[..., 2:] * is_seen[..., None], is_seen, np.full(6, 0.002), anchors)
    return Window(np.zeros(CALIBRATION), T, np.eye(CALIBRATION + 24), None), batch, seen[np.arange(6), anchors]


def test_the_reprojection_jacobians_agree_with_finite_differences():
    window, batch, points = seen_points(np.random.default_rng(0))
    normal = np.array([0.48, 0.36, 0.8])
    planes = Planes(np.tile(normal, (6, 1)), points @ normal + 0.1, np.array([0.03] * 4 + [np.inf] * 2))
    reprojection, step = Reprojection(batch, planes, window), 1e-6
    at, window = reprojection.points + 0.01, window._replace(calibration=np.array([0, 0, 0, 0.01, 0.02]))
    _, by_point, by_window = reprojection.residuals(window, at, np.ones(6, bool))

    def slopes(values_at, size):
        return np.stack([values_at(each) - values_at(-each) for each in np.eye(size) * step], axis=2) / (2 * step)

    assert_allclose(by_point, slopes(lambda nudge: reprojection.residuals(window, at + nudge)[0], 3), atol=1e-4)
    assert_allclose(by_window, slopes(lambda nudge: reprojection.residuals(window.moved(nudge), at)[0], 29), atol=1e-4)


def test_triangulation_finds_the_points_and_leaves_nothing_unexplained():
    window, batch, points = seen_points(np.random.default_rng(1))
    reprojection = Reprojection(batch, no_planes(6), window)
    constraints = reprojection.constraints(window)
    assert_allclose(1 / reprojection.points[:, 2], points[:, 2], rtol=1e-3)
    assert np.abs(constraints.values[:, :-1]).max() < 0.01
    shift_of_all = np.append(np.zeros(CALIBRATION), np.tile([1.0, 2.0, 3.0, 0, 0, 0], 4))
    assert_allclose(constraints.jacobians @ shift_of_all, 0, atol=1e-6)


@pytest.mark.parametrize("inertial", [True, False])
def test_the_jacobian_of_an_images_pose_agrees_with_finite_differences(inertial):
    state, T_lidar_camera = random_state(np.random.default_rng(2)), pose(so3.exp(np.ones(3)), (0.3, -0.1, 0.2))
    inputs = inputs_for(state, inertial)

    def pose_by(state, earlier_s=0.07, turn=(0.0, 0.0, 0.0)):
        mount = T_lidar_camera @ pose(so3.exp(np.array(turn)))
        return camera_pose(Belief(0, state, None, None), inputs, earlier_s, mount)

    T, J = pose_by(state)

    def error(*arguments, **options):
        other = pose_by(*arguments, **options)[0]
        return np.append(other[:3, 3] - T[:3, 3], quaternion.rotvec(other[:3, :3] @ T[:3, :3].T))

    assert_allclose(J[:, :SIZE], differences(error, state), atol=5e-4)
    assert_allclose(J[:, SIZE + DELAY], error(state, 0.07 - 1e-5) / 1e-5, atol=1e-3)
    turned = np.transpose([error(state, turn=each) for each in np.eye(3) * 1e-6]) / 1e-6
    assert_allclose(J[:, SIZE:][:, MOUNT_TURN], turned, atol=1e-5)


def test_the_window_follows_another_sensors_update_as_in_one_joint_filter():
    rng = np.random.default_rng(3)
    root, state = rng.normal(0, 0.01, (SIZE, SIZE)), random_state(rng)
    before, inputs = Belief(-100_000_000, state, root @ root.T, np.zeros(3)), inputs_for(state, True)
    J = rng.normal(size=(6, SIZE + CALIBRATION))
    window = empty_window().with_pose(np.eye(4), J, np.full(6, 1e-4), before.covariance)
    predicted = propagate(before, inputs, 0)
    link = window.link @ passage_between(before, inputs, predicted).transition.T
    joint = np.block([[predicted.covariance, link.T], [link, window.covariance]])
    gain = joint[:, POSE] @ np.linalg.inv(joint[POSE, POSE] + 1e-4 * np.eye(6))
    error, joint = gain @ rng.normal(0, 0.01, 6), joint - gain @ joint[POSE]
    after = predicted._replace(state=boxplus(predicted.state, error[:SIZE]), covariance=joint[:SIZE, :SIZE])

    followed = window.through(passage_between(before, inputs, after))
    assert_allclose(followed.T_odom_camera, window.moved(error[SIZE:]).T_odom_camera, atol=1e-6)
    assert_allclose(followed.covariance, joint[SIZE:, SIZE:], atol=1e-8)
    assert_allclose(followed.link, joint[SIZE:, :SIZE], atol=1e-8)


def test_every_step_of_a_track_is_used_once_before_its_pose_leaves_the_window():
    tracks, steps = Tracks(), np.zeros(20, int)
    for number in range(30):
        ids = np.flatnonzero((np.arange(20) <= number) & (number <= np.arange(20) + 9))
        xy = np.column_stack([ids, ids]).astype(float)
        batch = tracks.add(View(number, "", np.eye(4), ids, xy, np.ones(len(ids)), None))
        assert batch.is_seen.shape[1] <= SPAN + 1
        steps[batch.xy[:, :, 0].max(axis=1, initial=0).astype(int)] += batch.is_seen.sum(axis=1) - 1
    assert_array_equal(steps, 9)


@pytest.fixture(scope="module")
def blind():
    return tracked(tunnel_sweeps(), lambda view: None)[1]


def test_in_a_bare_tunnel_the_camera_keeps_the_error_under_a_centimetre_and_a_van_ahead_does_not_drag_it(blind):
    odometry, estimates = tracked(tunnel_sweeps())
    errors_m = errors_along_m(estimates)
    assert errors_m[:BEFORE_THE_VAN].mean() < min(0.01, errors_along_m(blind)[:BEFORE_THE_VAN].mean() / 2)
    assert errors_m.max() < 0.1
    assert np.mean([each.health.visual_residuals for each in estimates]) > 30
    assert not odometry.warnings()


@pytest.mark.parametrize("unknown_m_s", [flying_start.UNKNOWN_M_S, np.inf], ids=["in doubt", "taken for known"])
def test_a_start_at_full_speed_inside_the_tunnel_finds_the_speed(monkeypatch, unknown_m_s):
    monkeypatch.setattr(flying_start, "UNKNOWN_M_S", unknown_m_s)
    assert errors_along_m(tracked(tunnel_sweeps()[30:BEFORE_THE_VAN])[1]).max() < 0.15


def test_views_without_features_change_nothing(blind):
    def dark(view):
        return replace(view, ids=view.ids[:0], xy=view.xy[:0], pixel_size=view.pixel_size[:0], picture=None)

    assert_array_equal(*([each.T_odom_base for each in run] for run in (tracked(tunnel_sweeps(), dark)[1], blind)))


def test_a_small_error_in_the_mount_and_the_clock_is_learnt():
    def spoilt(view):
        T = view.T_frame_camera @ pose(so3.exp(np.array([0.0, 0.03, 0.0])))
        return replace(view, stamp_ns=view.stamp_ns + 30_000_000, T_frame_camera=T)

    odometry, estimates = tracked(tunnel_sweeps()[:BEFORE_THE_VAN], spoilt)
    assert_allclose(odometry._tracker.fusion.window.calibration[:4], [0.0, -0.03, 0.0, -0.03], atol=0.008)
    assert errors_along_m(estimates).max() < 0.05


def test_a_focal_length_that_sets_the_speed_at_odds_with_the_imu_is_learnt_even_in_the_tunnel():
    odometry, _ = tracked(tunnel_sweeps()[:BEFORE_THE_VAN], lambda view: replace(view, xy=view.xy * 1.1))
    assert odometry._tracker.fusion.window.calibration[ZOOM] > 0.03


def test_a_proven_camera_whose_calibration_runs_wild_fails_after_all():
    credit, wild = Credit(), np.eye(CALIBRATION)[ZOOM] * 0.15
    for calibration in [0 * wild] * PROBATION + [wild] * 20:
        assert credit.admits_view(is_firm=True) or credit.has_failed
        credit.fails_probation(credit.allows(np.ones(20, bool), calibration), 0.0, is_moving=True)
    assert credit.has_failed


@pytest.mark.parametrize(
    "spoilt",
    [
        lambda view: replace(view, T_frame_camera=view.T_frame_camera @ pose(so3.exp(np.array([0.0, 1.57, 0.0])))),
        lambda view: replace(view, T_frame_camera=view.T_frame_camera @ pose(so3.exp(np.array([0.15, 0.0, 0.0])))),
        lambda view: replace(view, xy=view.xy * 1.5),
    ],
    ids=["sideways", "tilted", "focal length"],
)
def test_a_wrong_camera_is_found_out(spoilt):
    odometry, _ = tracked(tunnel_sweeps()[:BEFORE_THE_VAN], spoilt)
    assert "Check its calibration" in odometry.camera_fault()[0]
