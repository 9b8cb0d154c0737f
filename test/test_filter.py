"""The filter's algebra: manifold laws, and Jacobians against finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from lingbot_map.geometry import quaternion, so3
from lingbot_map.geometry.se3 import transform
from lingbot_map.odometry.extrinsic import ExtrinsicGate
from lingbot_map.odometry.local_map import LocalMap, Placed
from lingbot_map.odometry.moving_sweep import MovingSweep
from lingbot_map.odometry.prediction import Inputs, advance, propagate, readings_of
from lingbot_map.odometry.residuals import Search, residuals_of
from lingbot_map.odometry.state import DOWN, GRAVITY_M_S2, MOUNT, SIZE, Belief, State, boxminus, boxplus
from lingbot_map.records.blank import blank_prepared
from lingbot_map.records.tracking import Samples

AT_REST = State(*(np.eye(3) if name.startswith("R_") else np.zeros(3) for name in State._fields))._replace(
    gravity=DOWN, wheel_error=np.zeros(1)
)


def random_state(rng):
    return boxplus(AT_REST, rng.normal(0, 0.2, SIZE))._replace(rate_error=np.zeros(3), rate_slope=np.zeros(3))


def inputs_for(state, inertial, rate=(0.1, -0.2, 0.3)):
    """An IMU that turns steadily and barely speeds up."""
    imu = blank_prepared(0).capture.imu
    force = -(state.gravity @ state.R_odom_imu) + state.accel_bias if inertial else np.zeros(3)
    imu = replace(imu, gyro_rad_s=imu.gyro_rad_s + rate, accel_m_s2=0 * imu.accel_m_s2 + force)
    return Inputs(imu, inertial, np.full(3, 1e-6), 1e-4)


def differences(function, state, step=1e-3):
    nudges = np.eye(SIZE) * step
    return (
        np.transpose([function(boxplus(state, each)) - function(boxplus(state, -each)) for each in nudges]) / step / 2
    )


@pytest.mark.parametrize("angle_rad", [0.0, 1e-9, 1.0, np.pi - 1e-4])
def test_exp_agrees_with_scipy_and_log_undoes_it(angle_rad):
    rotvec = angle_rad * np.array([2.0, -3.0, 6.0]) / 7
    assert_allclose(so3.exp(rotvec), Rotation.from_rotvec(rotvec).as_matrix(), atol=1e-12)
    assert_allclose(quaternion.matrix_of(3 * Rotation.from_rotvec(rotvec).as_quat()), so3.exp(rotvec), atol=1e-12)
    assert_allclose(quaternion.rotvec(so3.exp(rotvec)), rotvec, atol=1e-9)


@pytest.mark.parametrize("end", [(0, 0, 2.0), (0, 0, -2.0), (1.0, 2.0, -3.0)])
def test_the_turn_between_two_directions(end):
    turn = so3.exp(so3.rotvec_between(np.array([0.0, 0.0, 1.0]), np.array(end)))
    assert_allclose(turn[:, 2], end / np.linalg.norm(end), atol=1e-12)


@pytest.mark.parametrize("size", [1e-8, 1e-3, 0.5])
def test_boxminus_undoes_boxplus_and_gravity_keeps_its_length(size):
    rng = np.random.default_rng(0)
    state, error = random_state(rng), rng.normal(0, size, SIZE)
    assert_allclose(boxminus(boxplus(state, error), state), error, atol=1e-12)
    assert np.linalg.norm(boxplus(state, error).gravity) == pytest.approx(GRAVITY_M_S2)


def test_a_resting_imu_stays_put_and_grows_unsure():
    state = random_state(np.random.default_rng(1))._replace(velocity=np.zeros(3))
    belief = Belief(-(10**9), state, np.zeros((SIZE, SIZE)), np.zeros(3))
    later = propagate(belief, inputs_for(state, True, rate=state.gyro_bias), 0)
    assert_allclose(boxminus(later.state, state), 0, atol=1e-9)
    assert later.covariance[0, 0] > 0
    assert np.linalg.eigvalsh(later.covariance)[0] > -1e-15


@pytest.mark.parametrize("inertial", [True, False])
def test_the_transition_matrix(inertial):
    state = random_state(np.random.default_rng(2))
    readings = readings_of(inputs_for(state, inertial), 0, 0.1)
    after, transition = advance(state, readings)
    expected = differences(lambda each: boxminus(advance(each, readings)[0], after), state)
    assert_allclose(transition, expected, atol=1e-3)


@pytest.mark.parametrize("inertial", [True, False])
@pytest.mark.parametrize("shape", ["floor", "pole"])
def test_the_residuals_jacobian(inertial, shape):
    rng = np.random.default_rng(3)
    state, spread = random_state(rng), (2, 2, 0.01) if shape == "floor" else (0.03, 0.03, 2)
    points = transform(np.linalg.inv(state.T_odom_lidar), rng.normal((4.2, 1.2, -1.2), spread, (300, 3)))
    ones, times_s = np.ones(300, np.float32), rng.uniform(-0.1, 0, 300).astype(np.float32)
    samples = Samples(points.astype(np.float32), times_s, ones, np.zeros((300, 6), np.float32))
    blank = blank_prepared(0)
    prepared = replace(blank, samples=samples, applied=replace(blank.applied, duration_s=0.1))
    sweep, local_map = MovingSweep(prepared, inputs_for(state, inertial)), LocalMap(50.0)
    local_map.insert(sweep.place(state).layers[0])

    residuals = residuals_of(sweep.place(state).layers, [local_map], Search(1.0, 0.0))
    assert len(residuals) > (150 if shape == "floor" else 300)

    def values_m(each):
        placed = sweep.place(each).layers[0]
        return np.sum(transform(placed.T_odom_lidar, placed.points)[residuals["sample"]] * residuals["row"][:, :3], 1)

    assert_allclose(residuals["row"] @ sweep.jacobian(state), differences(values_m, state), atol=0.04)  # 1 % of a lever


def wall(x_m, lidar_x_m):
    """Samples of a wall across x, as a LiDAR on the x axis sees them."""
    points = np.mgrid[0:1, -2:2:0.1, -1:1:0.1].reshape(3, -1).T + np.array([x_m - lidar_x_m, 0, 0])
    ones, T = np.ones(len(points), np.float32), np.eye(4)
    T[0, 3] = lidar_x_m
    return Placed(
        points.astype(np.float32, order="C"), 0 * ones, ones, np.zeros((len(ones), 6), np.float32), T, 0 * DOWN
    )


def test_the_two_faces_of_a_thin_wall_are_not_confused():
    local_map, front, back = LocalMap(50.0), wall(3.1, 0.0), wall(3.3, 6.0)
    local_map.insert(front)
    assert len(residuals_of([front], [local_map], Search(1.0, 0.0))) == len(front.points)
    assert len(residuals_of([back], [local_map], Search(1.0, 0.0))) == 0
    local_map.insert(back)
    assert_allclose(
        residuals_of([back], [local_map], Search(1.0, 0.0))["value_m"], np.zeros(len(back.points)), atol=1e-4
    )


def test_the_local_map_forgets_what_is_far_behind_and_learns_it_again():
    local_map, sizes = LocalMap(20.0), []
    for x_m in [*range(200), 0]:
        local_map.insert(wall(x_m + 3.1, float(x_m)))
        sizes.append(len(local_map))
    assert max(sizes) < 32 * sizes[0]
    assert sizes[-1] == sizes[0]
    assert len(residuals_of([wall(3.1, 0.0)], [local_map], Search(1.0, 0.0))) == 800


def test_the_extrinsic_is_open_to_change_only_while_the_robot_turns():
    gate, belief = ExtrinsicGate(), Belief(0, AT_REST, np.zeros((SIZE, SIZE)), np.zeros(3))
    for rate_rad_s in (0.0, 1.0, 0.1, 1.0):
        belief = gate.apply(belief._replace(rate=np.array([0.0, 0.0, rate_rad_s])), inertial=True)
        assert belief.covariance[MOUNT].any() == (rate_rad_s == 1.0)
