import re
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lingbot_map.errors import InputError
from lingbot_map.geometry.quaternion import quat_xyzw
from lingbot_map.geometry.se3 import inverse, pose, pose_from_quat
from lingbot_map.sensors.adapter import Adapter
from lingbot_map.sensors.messages import CLOUD, IMU, TF
from lingbot_map.settings import AdapterSettings
from lingbot_map.simulation.devices import VELODYNE_POINT
from lingbot_map.simulation.drive import START_NS, Drive
from lingbot_map.simulation.messages import Recorded, static_transforms_message

DRIVE = Drive(duration_s=4.0)
T_IMU_LIDAR = inverse(DRIVE.T_base_imu) @ DRIVE.T_base_lidar
SECOND_NS = 1_000_000_000


@pytest.fixture(scope="module")
def stream():
    return list(DRIVE.messages())


def adapt(stream, **settings):
    adapter = Adapter(AdapterSettings(**settings))
    captures = [capture for each in stream for capture in adapter.add(each.msgtype, each.message)]
    return captures + adapter.flush(), " ".join(adapter.warnings())


def without(msgtype, stream):
    return [each for each in stream if each.msgtype != msgtype]


def altered(stream, msgtype, indices, alter):
    """A copy in which some messages of one type are changed in place by `alter`."""
    stream = list(stream)
    for at in np.flatnonzero([each.msgtype == msgtype for each in stream])[indices]:
        stream[at] = deepcopy(stream[at])
        alter(stream[at].message)
    return stream


def shift(seconds):
    def alter(message):
        message.header.stamp.sec += seconds

    return alter


def scale(gyro=1.0, accel=1.0):
    def alter(imu):
        for vector, factor in ((imu.angular_velocity, gyro), (imu.linear_acceleration, accel)):
            vector.x, vector.y, vector.z = factor * vector.x, factor * vector.y, factor * vector.z

    return alter


def test_samples_span_the_time_between_sweeps(stream):
    captures, warnings = adapt(stream)
    assert (len(captures), warnings) == (DRIVE.sweep_count, "")
    for before, capture in pairwise(captures):
        stamps_ns = capture.imu.stamps_ns
        assert stamps_ns[0] <= before.sweep.stamp_ns < stamps_ns[1]
        assert stamps_ns[-2] < capture.sweep.stamp_ns <= stamps_ns[-1]
    assert_allclose(captures[0].imu.gyro_variance, DRIVE.imu.gyro_noise_rad_s**2)
    assert captures[0].rig.base_frame == "base_link"
    assert_allclose(captures[0].rig.T_base_imu, DRIVE.T_base_imu, atol=1e-12)


@pytest.mark.parametrize(("msgtype", "delay_s"), [(IMU, 0.7), (CLOUD, 3.0), (TF, 1.5)])
def test_the_order_of_arrival_changes_nothing(stream, msgtype, delay_s):
    delayed = sorted(stream, key=lambda each: each.arrival_ns + (each.msgtype == msgtype) * round(delay_s * 1e9))
    for capture, expected in zip(adapt(delayed)[0], adapt(stream)[0], strict=True):
        assert capture.sweep.stamp_ns == expected.sweep.stamp_ns
        assert_array_equal(capture.imu.stamps_ns, expected.imu.stamps_ns)
        assert_array_equal(capture.rig.T_base_lidar, expected.rig.T_base_lidar)


def test_sweeps_do_not_wait_for_an_imu_that_has_stopped(stream):
    adapter = Adapter(AdapterSettings())
    stopped = [each for each in stream if each.msgtype != IMU or each.arrival_ns < START_NS + SECOND_NS]
    captures = [capture for each in stopped for capture in adapter.add(each.msgtype, each.message)]
    assert len(captures) == DRIVE.sweep_count
    assert captures[-1].imu.gyro_rad_s.shape == (0, 3)


def test_an_imu_that_starts_late_is_given_in_the_axes_that_the_map_began_with(stream):
    late = [each for each in stream if each.msgtype != IMU or each.arrival_ns > START_NS + 2 * SECOND_NS]
    ((first, *_, last), warnings), expected = adapt(late), adapt(stream)[0][-1]
    assert "started after the LiDAR" in warnings
    assert_array_equal(last.rig.T_base_imu, first.rig.T_base_imu)
    for name in ("gyro_rad_s", "accel_m_s2"):
        ours, theirs = (getattr(each.imu, name) @ each.rig.T_base_imu[:3, :3].T for each in (last, expected))
        assert_allclose(ours, theirs, atol=1e-12)

    adapter, R_base_given = Adapter(AdapterSettings()), first.rig.T_base_imu[:3, :3]
    for each in late:
        adapter.add(each.msgtype, each.message)
        for force in adapter.imu_since(each.arrival_ns - 1).accel_m_s2 if each.msgtype == IMU else ():
            read = each.message.linear_acceleration
            assert_allclose(R_base_given @ force, DRIVE.T_base_imu[:3, :3] @ (read.x, read.y, read.z), atol=1e-12)


@pytest.mark.parametrize("offset_s", [-1000, 1000])
def test_an_imu_on_another_clock_is_left_out_and_named(stream, offset_s):
    captures, warnings = adapt(altered(stream, IMU, slice(None), shift(offset_s)))
    assert [len(capture.imu.stamps_ns) for capture in captures] == [0] * DRIVE.sweep_count
    assert f"stamps are {offset_s:+.1f} s from the LiDAR" in warnings


@pytest.mark.parametrize(("index", "offset_s"), [*product([0, 10, -1], [-3600, 3600]), (0, 1), (10, 1), (10, -1)])
def test_one_stray_cloud_stamp_costs_only_its_own_sweep(stream, offset_s, index):
    captures, warnings = adapt(altered(stream, CLOUD, [index], shift(offset_s)))
    stamps_ns = [capture.sweep.stamp_ns for capture in captures]
    assert len(captures) == DRIVE.sweep_count - 1
    assert START_NS < min(stamps_ns) < max(stamps_ns) < START_NS + 4 * SECOND_NS
    assert "out of order: 1." in warnings


@pytest.mark.parametrize(
    "alter",
    [shift(3600), shift(1), shift(-1), scale(accel=np.nan), scale(accel=1e3), scale(gyro=1e200), scale(0.0, 0.0)],
)
def test_one_bad_imu_message_costs_only_its_own_sample(stream, alter):
    captures, warnings = adapt(altered(stream, IMU, [300], alter))
    stamps_ns = np.unique(np.concatenate([capture.imu.stamps_ns for capture in captures]))
    assert sorted(np.diff(stamps_ns))[-2:] == [5_000_000, 10_000_000]
    assert warnings.startswith("IMU messages skipped")


@pytest.mark.parametrize(("factor", "unit"), [(1 / 9.80665, "g"), (1000 / 9.80665, "mg")])
def test_an_acceleration_in_another_unit_is_converted_and_named(stream, factor, unit):
    captures, warnings = adapt(altered(stream, IMU, slice(None), scale(accel=factor)))
    for capture, expected in zip(captures, adapt(stream)[0], strict=True):
        assert_allclose(capture.imu.accel_m_s2, expected.imu.accel_m_s2)
    assert f"gives {unit}, which mapping converts" in warnings


def test_an_imu_that_does_not_read_gravity_is_left_out_and_named(stream):
    captures, warnings = adapt(altered(stream, IMU, slice(None), scale(accel=0.01)))
    assert [len(capture.imu.stamps_ns) for capture in captures] == [0] * DRIVE.sweep_count
    assert "averages 0.1 and not 9.8" in warnings


def test_an_imu_whose_clock_is_set_back_is_taken_up_again(stream):
    captures, _ = adapt(altered(stream, IMU, slice(200), shift(1000)))
    assert_array_equal(captures[-1].imu.stamps_ns, adapt(stream)[0][-1].imu.stamps_ns)


def test_the_time_offset_in_the_settings_is_added(stream):
    captures, warnings = adapt(altered(stream, IMU, slice(None), shift(-7)), imu_time_offset_s=7.0)
    assert_array_equal(captures[9].imu.stamps_ns, adapt(stream)[0][9].imu.stamps_ns)
    assert warnings == ""


@pytest.mark.parametrize(("parent", "complaint"), [("base_link", "starts 90° from upright"), ("os_sensor", "^$")])
def test_an_imu_by_which_the_robot_lies_on_its_side_is_named(stream, parent, complaint):
    rolled = DRIVE.T_base_imu @ pose_from_quat((1.0, 0.0, 0.0, 1.0), (0.0, 0.0, 0.0))
    tf = static_transforms_message(parent, {"velodyne": DRIVE.T_base_lidar, "imu_link": rolled})
    assert re.search(complaint, adapt([Recorded("/tf_static", 0, tf), *without(TF, stream)])[1])


def test_a_fall_and_a_knock_are_not_taken_for_another_unit(stream):
    fallen = altered(stream, IMU, slice(200, 300), scale(accel=0.0))
    assert adapt(altered(fallen, IMU, slice(300, 305), scale(accel=16.0)))[1] == ""


def test_an_imu_faster_than_any_is_refused(stream):
    adapter, imu = Adapter(AdapterSettings()), deepcopy(next(each.message for each in stream if each.msgtype == IMU))
    with pytest.raises(InputError, match="over 20,000 Hz"):
        for imu.header.stamp.nanosec in range(0, 10**8, 40_000):
            adapter.add(IMU, imu)


def test_a_huge_variance_means_unknown(stream):
    captures, _ = adapt(altered(stream, IMU, slice(None), lambda imu: imu.angular_velocity_covariance.fill(1e300)))
    assert not any(capture.imu.gyro_variance.any() for capture in captures)


@pytest.mark.parametrize("kept", [np.r_[0:10, 20:39], np.r_[0:30, 38], np.r_[0:39:5]])
def test_the_sweeps_after_a_gap_are_all_kept(stream, kept):
    clouds = [each for each in stream if each.msgtype == CLOUD]
    sparse = sorted([*without(CLOUD, stream), *(clouds[at] for at in kept)], key=lambda each: each.arrival_ns)
    captures, warnings = adapt(sparse)
    assert (len(captures), warnings) == (len(kept), "")


def test_a_bag_played_twice_is_refused(stream):
    with pytest.raises(InputError, match="went back"):
        adapt(stream + stream)


@pytest.mark.parametrize(("field", "value", "reason"), [("width", 0, "valid point"), ("point_step", 99, "sizes")])
def test_a_useless_cloud_is_counted_and_only_useless_clouds_are_an_error(stream, field, value, reason):
    def alter(cloud):
        setattr(cloud, field, value)

    captures, warnings = adapt(altered(stream, CLOUD, [5], alter))
    assert len(captures) == DRIVE.sweep_count - 1
    assert reason in warnings
    with pytest.raises(InputError, match=reason):
        adapt(altered(stream, CLOUD, slice(None), alter))


def test_point_times_that_were_never_filled_in_are_named(stream):
    def clear_times(cloud):
        cloud.data = cloud.data.copy()
        cloud.data.view(VELODYNE_POINT)["time"] = 0.0

    assert "snapshots for lack of point times" in adapt(altered(stream, CLOUD, slice(None), clear_times))[1]


def test_two_lidars_on_one_topic_are_refused(stream):
    with pytest.raises(InputError, match="mixes the frames"):
        adapt(altered(stream, CLOUD, [5], lambda cloud: setattr(cloud.header, "frame_id", "rear")))


@pytest.mark.parametrize("settings", [{}, {"xyz_imu_lidar_m": (0.0, 0.0, 0.1)}])
def test_a_missing_extrinsic_is_never_guessed(stream, settings):
    captures, warnings = adapt(without(TF, stream), **settings)
    assert not any(len(capture.imu.stamps_ns) for capture in captures)
    assert re.search("no static transform links its frame 'imu_link' to the LiDAR's 'velodyne'", warnings)


@pytest.mark.parametrize(
    ("parent", "children", "base_frame", "T_base_lidar"),
    [
        ("base_link", {}, "velodyne", np.eye(4)),
        ("base_link", {"imu_link": DRIVE.T_base_imu}, "base_link", DRIVE.T_base_lidar),
        ("chassis", {"velodyne": DRIVE.T_base_lidar, "imu_link": np.eye(4)}, "chassis", DRIVE.T_base_lidar),
        ("imu_link", {"velodyne": pose(np.eye(3), (9, 9, 9))}, "imu_link", T_IMU_LIDAR),
    ],
)
def test_the_extrinsic_in_the_settings_wins(stream, parent, children, base_frame, T_base_lidar):
    tf = Recorded("/tf_static", 0, static_transforms_message(parent, children))
    extrinsic = {"xyz_imu_lidar_m": tuple(T_IMU_LIDAR[:3, 3]), "quat_imu_lidar_xyzw": tuple(quat_xyzw(T_IMU_LIDAR))}
    rig = adapt([tf, *without(TF, stream)], **extrinsic)[0][0].rig
    assert rig.base_frame == base_frame
    assert_allclose(rig.T_base_lidar, T_base_lidar, atol=1e-12)
    assert_allclose(inverse(rig.T_base_imu) @ rig.T_base_lidar, T_IMU_LIDAR, atol=1e-12)


def test_an_unknown_base_frame_names_those_that_exist(stream):
    with pytest.raises(InputError, match=r"'body'.*'base_link', 'imu_link', 'velodyne'"):
        adapt(stream, base_frame="body")


def test_a_lidar_alone_is_its_own_base():
    captures, warnings = adapt(without(TF, replace(DRIVE, duration_s=0.5, imu=None).messages()))
    assert captures[0].rig.base_frame == "velodyne"
    assert "without IMU" in warnings
