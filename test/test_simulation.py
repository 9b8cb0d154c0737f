import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lingbot_map.sensors.messages import CLOUD
from lingbot_map.simulation.devices import VELODYNE_POINT, Imu, Vlp16
from lingbot_map.simulation.drive import Drive
from lingbot_map.simulation.routes import Loop
from lingbot_map.simulation.world import room

PERFECT_IMU = Imu(100.0, 0.0, 0.0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0))


@pytest.mark.parametrize(("speed_m_s", "gyro_z", "accel_y"), [(0.0, 0.0, 0.0), (2.0, 0.5, 1.0)])
def test_an_imu_on_a_left_turn_feels_gravity_upwards_and_a_force_to_the_left(speed_m_s, gyro_z, accel_y):
    circle = Loop(radii_m=(4.0, 4.0), speed_m_s=speed_m_s, rest_s=None, sway_rad=0.0)
    gyro, accel = PERFECT_IMU.readings(circle, np.array([3.0]), np.random.default_rng(0))
    assert_allclose(gyro, [[0, 0, gyro_z]], atol=1e-6)
    assert_allclose(accel, [[0, accel_y, 9.81]], atol=1e-6)


def test_each_point_lies_on_a_wall_when_placed_by_the_pose_at_its_own_time():
    drive = Drive(0.3, room(-8, -6, 10, 7), Loop(speed_m_s=3.0, rest_s=None), lidar=Vlp16(range_noise_m=0.0))
    sweep = list(drive.captures())[-1].sweep
    T = drive.T_world_base(sweep.stamp_ns + (sweep.times_s * 1e9).astype(np.int64)) @ drive.T_base_lidar
    points = np.einsum("nij,nj->ni", T[:, :3, :3], sweep.points) + T[:, :3, 3]
    assert np.abs(np.hstack([points - (-8, -6, 0), points - (10, 7, 3)])).min(axis=1).max() < 1e-3


def test_clouds_follow_the_velodyne_driver():
    cloud = next(each.message for each in Drive(0.2).messages() if each.msgtype == CLOUD)
    points = cloud.data.view(VELODYNE_POINT)
    assert (cloud.height, cloud.width, cloud.point_step) == (1824, 16, 22)
    assert_allclose([points["time"].min(), points["time"].max()], [-0.0995, 0.0013], atol=1e-4)
    assert np.isnan(points["x"]).any()
    assert np.nanmedian(np.diff(np.arctan2(points["y"], points["x"])[::16])) < 0  # clockwise


def test_the_seed_decides_the_noise():
    first, again, other = (next(Drive(0.2, seed=seed).captures()).imu.gyro_rad_s for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).all()
