from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from tracking import route

from lingbot_map.geometry.deskew import deskew
from lingbot_map.geometry.inertial import integrate, mean_readings
from lingbot_map.geometry.se3 import pose, transform
from lingbot_map.preprocess.cleaning import RADIUS_PER_RANGE, crop, drop_outliers
from lingbot_map.preprocess.features import features_of
from lingbot_map.preprocess.sampling import FEWEST_SAMPLES, MOST_SAMPLES, Sampler, voxel_samples
from lingbot_map.preprocess.stage import Preprocess
from lingbot_map.records.sensing import Sweep
from lingbot_map.settings import PreprocessSettings
from lingbot_map.simulation.drive import Drive
from lingbot_map.simulation.routes import poses
from lingbot_map.simulation.world import block, room


def sweep_of(points, rings=0):
    count = len(points)
    numbers = np.arange(count, dtype=np.float32)
    return Sweep(
        0, "lidar", np.array(points, np.float32), -numbers, numbers, np.broadcast_to(rings, count).astype("u1")
    )


def first_capture(world, **drive):
    return next(Drive(0.5, world, **{"route": route(), **drive}).captures())


def test_the_crop_drops_the_near_the_absurd_and_the_body():
    sweep = sweep_of([(0.05, 0, 0), (0.2, 0, 0), (0, 0.6, -0.5), (0.6, 0, -0.5), (90, 0, 0), (3000, 0, 0)])
    T_base_lidar = pose(Rotation.from_euler("z", 90, degrees=True).as_matrix(), (0, 0, 1))
    assert crop(sweep, 0.1, (), T_base_lidar).intensity.tolist() == [1, 2, 3, 4]
    kept = crop(sweep, 0.1, (-0.7, -0.3, 0, 0.3, 0.3, 0.8), T_base_lidar)
    assert kept.intensity.tolist() == (-kept.times_s).tolist() == [1, 3, 4]
    assert_array_equal(kept.points, sweep.points[[1, 3, 4]])
    assert crop(replace(sweep, times_guessed=True), 0.1, (), T_base_lidar).times_guessed


@pytest.mark.parametrize("seed", range(8))
def test_outliers_agree_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    count = rng.choice([1, 63, 64, 65, 3000])
    sweep = sweep_of(rng.normal(0, rng.choice([1, 4, 20]), (count, 3)), rng.integers(0, 16, count))
    gaps_m = KDTree(sweep.points).query(sweep.points, 2)[0][:, 1]
    expected = gaps_m <= np.maximum(0.3, RADIUS_PER_RANGE * np.linalg.norm(sweep.points, axis=1))
    assert drop_outliers(sweep, 0.3).intensity.tolist() == np.flatnonzero(expected).tolist()


def test_samples_are_the_moments_of_each_voxel():
    rng = np.random.default_rng(0)
    points, times_s = rng.normal(0, 1, (5000, 3)).astype(np.float32), rng.random(5000).astype(np.float32)
    samples, voxels = voxel_samples(points, times_s, 0.5), np.floor(points / 0.5)
    assert len(samples.points) == len(np.unique(voxels, axis=0))
    for mean, time_s, count, scatter in zip(*vars(samples).values(), strict=True):
        inside = (voxels == np.floor(mean / 0.5)).all(axis=1)
        assert_allclose([*mean, time_s, count], [*points[inside].mean(0), times_s[inside].mean(), inside.sum()], 1e-4)
        assert_allclose(scatter, np.cov(points[inside].T, bias=True)[np.triu_indices(3)], atol=1e-5)


@pytest.mark.parametrize("half_side_m", [3.0, 30.0])
def test_the_sampler_keeps_to_its_budget_and_leaves_no_voxel_out(half_side_m):
    sweep, sampler = first_capture(room(*[-half_side_m] * 2, *[half_side_m] * 2)).sweep, Sampler()
    later = [sampler.sample(sweep.points, sweep.times_s).points for _ in range(20)][10:]
    counts = [len(each) for each in later]  # they swing as walls meet the borders of voxels
    assert np.mean(counts) > 0.9 * FEWEST_SAMPLES
    assert max(counts) < 1.15 * MOST_SAMPLES
    assert np.percentile(KDTree(np.vstack(later)).query(sweep.points)[0], 99) < 0.4


@pytest.mark.parametrize("order", [np.sort, np.random.default_rng(0).permutation])
def test_deskew_follows_a_known_motion(order):
    rng = np.random.default_rng(0)
    times_s = order(np.r_[-0.1, 0, rng.uniform(-0.1, 0, 500)]).astype(np.float32)
    points = rng.normal(0, 10, (len(times_s), 3)).astype(np.float32)

    def motion(t):
        return poses(np.outer(t, (15, -2, 1)), np.outer(t, (1, -0.5, 3)))

    expected = [transform(T, point) for T, point in zip(motion(times_s), points, strict=True)]
    assert_allclose(deskew(points, times_s, motion(np.linspace(-0.1, 0, 33)), 0.1), expected, atol=6e-4)


def test_the_gyro_straightens_the_walls_of_a_spinning_robot():
    spin = route(yaw=lambda t: 3 * t)
    drive = Drive(0.5, room(-5.0, -5.0, 5.0, 5.0), spin, T_base_lidar=pose(np.eye(3), (0, 0, 1)))
    sweep = Preprocess(PreprocessSettings(), "dense").add(next(drive.captures())).capture.sweep
    points = transform(drive.T_world_base(sweep.stamp_ns) @ drive.T_base_lidar, sweep.points)
    assert np.abs(np.abs(points[points[:, 2] > 0.1, :2]).max(axis=1) - 5).max() < 0.06


def test_readings_are_averaged_and_integrated_exactly_where_they_are_linear():
    stamps_ns = np.array([-130, -70, -20, 10]) * 10**6
    means = mean_readings(stamps_ns, np.outer(stamps_ns * 1e-9, (1, 2, 3)), 0, 0.1, 4)
    assert_allclose(means, np.outer([-0.0875, -0.0625, -0.0375, -0.0125], (1, 2, 3)))
    increments = integrate(np.tile([0.0, 0.0, 1.0], (32, 1)), np.tile([0.0, 0.0, 4.0], (32, 1)), 0.5)
    assert_allclose(increments.rotations[-1], Rotation.from_rotvec([0, 0, 0.5]).as_matrix(), atol=1e-12)
    assert_allclose([increments.velocities[-1], increments.positions[-1]], [(0, 0, 2), (0, 0, 0.5)], atol=1e-12)


def test_features_find_a_poles_edges_and_drop_its_shadow_and_the_clutter():
    leaf = (0.0, 3.0, 0.63, 0.05, 3.05, 0.68)
    capture = first_capture([*room(-8.0, -8.0, 8.0, 8.0), block(3.0, 0.0, 0.15, 0.15, 3.0), leaf])
    points = transform(capture.rig.T_base_lidar, capture.sweep.points)
    flat, edges = (points[each] for each in features_of(capture.sweep, np.array([0.0, 0.0, 1.0])))

    def near(some, x, y, radius_m):
        return (np.hypot(some[:, 0] - x, some[:, 1] - y) < radius_m) & (some[:, 2] > 0.2)

    assert near(edges, 3, 0, 0.2).sum() >= 8
    assert near(points, 0, 3, 0.2).any()
    assert not near(np.vstack([flat, edges]), 0, 3, 0.2).any()
    assert not near(edges, 8, 0, 1.0).any()
    assert np.sum(flat[:, 2] < 0.03) > 0.95 * np.sum(points[:, 2] < 0.03)


def test_features_without_rings_fall_to_dense_samples_with_a_warning():
    capture, stage = first_capture(room(-5.0, -5.0, 5.0, 5.0)), Preprocess(PreprocessSettings(), "features")
    prepared = stage.add(replace(capture, sweep=replace(capture.sweep, rings=0 * capture.sweep.rings)))
    assert len(prepared.samples.points) > 100
    assert "need a ring field: 1" in stage.warnings()[0]
