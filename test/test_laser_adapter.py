"""LaserScans as drivers send them, the wheels beside them, and the mount."""

from dataclasses import replace

import numpy as np
import pytest
from laser_scenes import altered, captures_of, hall_drive, restamped, without
from numpy.testing import assert_allclose

from lingbot_map.errors import InputError
from lingbot_map.geometry.se3 import pose, pose_from_quat, pose_from_xyz_rpy
from lingbot_map.records.status import DOUBT
from lingbot_map.sensors.bag import open_bag
from lingbot_map.sensors.laser_adapter import LaserAdapter
from lingbot_map.sensors.laser_bag import robot_messages, scan_topic
from lingbot_map.sensors.messages import TF, BrokenMessage
from lingbot_map.sensors.scan import SCAN, ScanDecoder
from lingbot_map.sensors.wheels import ODOMETRY, Track
from lingbot_map.settings import AdapterSettings, PreprocessSettings, Settings
from lingbot_map.simulation.laser_messages import scan_message
from lingbot_map.simulation.messages import static_transforms_message, write_bag

DRIVE = hall_drive(3.0, rays=24)
MESSAGES = list(DRIVE.messages())


def as_tf(recorded, child="base_link", T_base_child=None):
    """The odometry on /tf in place of its topic."""
    for each in recorded:
        if each.msgtype == ODOMETRY:
            q, xyz = each.message.pose.pose.orientation, each.message.pose.pose.position
            T = pose_from_quat((q.x, q.y, q.z, q.w), (xyz.x, xyz.y, xyz.z))
            tf = static_transforms_message("odom", {child: T if T_base_child is None else T @ T_base_child})
            tf.transforms[0].header = each.message.header
            each = each._replace(topic="/tf", message=tf)
        yield each


def test_only_ranges_within_the_limits_are_returns():
    ranges_m = np.array([1.0, np.inf, -np.inf, np.nan, 0.0, 0.03, 12.0, 13.0, 11.99, -1.0, 2.0, 65.5])
    scan = ScanDecoder(0.01).decode(scan_message(ranges_m, 12.0, 1, 0.12))
    assert_allclose(scan.xy, [[-1.0, 0.0], [-1.0, np.sqrt(3)]], atol=1e-6)
    assert_allclose(scan.times_s, [0.0, 0.1], atol=1e-6)


@pytest.mark.parametrize("range_max_m", [100.0, 0.0, np.inf, np.nan])
@pytest.mark.parametrize("misses", [1, 30])
def test_a_miss_that_is_sent_as_one_number_below_the_limit_is_no_wall(range_max_m, misses):
    ranges_m = np.append(np.linspace(1, 5, 70), [8.19] * misses)
    assert len(ScanDecoder(0.1).decode(scan_message(ranges_m, range_max_m, 1, 0.1)).xy) == 70


def test_a_negative_increment_and_a_changing_count_give_the_same_points():
    decoder, scan = ScanDecoder(0.1), scan_message(np.linspace(1, 2, 8), 12.0, 1, 0.1)
    turned = replace(scan, angle_min=scan.angle_max, angle_increment=-scan.angle_increment, ranges=scan.ranges[::-1])
    assert_allclose(decoder.decode(turned).xy[::-1], decoder.decode(scan).xy, atol=1e-6)
    assert_allclose(decoder.decode(replace(scan, ranges=scan.ranges[:7])).xy, decoder.decode(scan).xy[:7])
    assert len(decoder.decode(replace(scan, ranges=scan.ranges[:0])).xy) == 0


@pytest.mark.parametrize(
    ("rays", "first", "step"),
    [(360, 0, 0.0), (360, 0, 1.0), (360, 0, np.nan), (360, -180, 0.01), (1, np.nan, 0.01), (1, 0, np.inf)],
)
def test_angles_that_make_no_fan_are_refused(rays, first, step):
    scan = replace(scan_message(np.ones(rays), 12.0, 1, 0.1), angle_min=first, angle_increment=step)
    with pytest.raises(BrokenMessage, match="radians"):
        ScanDecoder(0.1).decode(scan)


def test_a_track_is_interpolated_the_short_way_round_whatever_the_order_of_its_poses():
    track, half = Track(), np.radians(170) / 2
    track.insert(200_000_000, (2.0, 0.0, 0.0, 0.0, 0.0, -np.sin(half), np.cos(half)))
    track.insert(100_000_000, (1.0, 0.0, 0.0, 0.0, 0.0, np.sin(half), np.cos(half)))
    assert not track.insert(150_000_000, (np.nan, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0))
    assert_allclose(track.poses_at([150_000_000])[0], pose(np.diag([-1, -1, 1]), (1.5, 0, 0)), atol=1e-9)
    assert track.poses_at([150_000_000, 900_000_000]) is None


@pytest.mark.parametrize("cut", [0, 60], ids=["from the start", "taking over"])
def test_odometry_from_tf_of_another_frame_equals_that_from_the_topic(cut):
    T_base_footprint = pose_from_xyz_rpy([0.1, 0.0, -0.1, 0, 0, 30])
    link = static_transforms_message("base_footprint", {"base_link": np.linalg.inv(T_base_footprint)})
    on_tf = as_tf(MESSAGES[cut:], "base_footprint", T_base_footprint)
    captures, adapter = captures_of([MESSAGES[0]._replace(message=link), *MESSAGES[:cut], *on_tf])
    assert cut or not adapter.warnings()
    found, expected = ([each.T_wheels_base for each in some[-15:]] for some in (captures, captures_of(MESSAGES)[0]))
    assert_allclose(found, expected, atol=1e-5)


def test_stamps_that_bunch_or_step_back_are_kept_in_their_order_and_a_stray_is_skipped():
    shifts_s = {10: 0.099, 15: -0.7, 20: 1e6}
    spoilt = list(altered(MESSAGES, SCAN, lambda scan, time_s: restamped(scan, shifts_s.get(round(10 * time_s), 0))))
    captures, adapter = captures_of(spoilt)
    steps_s = np.diff([each.stamp_ns for each in captures]) * 1e-9
    assert len(captures) == 29 and steps_s.min() == pytest.approx(-0.6)
    assert_allclose([each.period_s for each in captures[16:]], 0.1, atol=0.02)
    assert adapter.warnings() == ["Scans skipped because they came twice or their stamps were far astray: 1."]


def test_scans_in_millimetres_are_refused():
    with pytest.raises(InputError, match="gives metres"):
        captures_of(altered(MESSAGES, SCAN, lambda scan, _: replace(scan, ranges=1000 * scan.ranges)))


@pytest.mark.parametrize("lead_s", [100, -4])
def test_odometry_on_another_clock_is_named(lead_s):
    adapter = captures_of(altered(MESSAGES, ODOMETRY, lambda message, _: restamped(message, lead_s)))[1]
    assert f"{lead_s:+} s from the laser's" in adapter.warnings()[0]


def test_a_long_pause_casts_doubt_on_the_map_and_loses_no_scan():
    captures, adapter = captures_of(altered(MESSAGES, SCAN, lambda scan, time_s: restamped(scan, 60 * (time_s > 2))))
    assert len(captures) == DRIVE.scan_count
    assert adapter.warnings()[0].startswith(f"{DOUBT} Pauses") and "odometry stopped" in adapter.warnings()[1]


def test_ray_times_that_outlast_the_period_are_not_believed():
    captures, adapter = captures_of(altered(MESSAGES, SCAN, lambda scan, _: replace(scan, time_increment=0.02)))
    assert captures[-1].duration_s == 0 and "time_increment" in adapter.warnings()[0]


@pytest.mark.parametrize("has_odometry", [True, False])
def test_a_missing_mount_is_named_and_can_be_given(has_odometry):
    bare = list(without(MESSAGES if has_odometry else without(MESSAGES, ODOMETRY), TF))
    with pytest.raises(InputError, match=r"from 'base_link' to the laser's frame 'laser'.*adapter.xyz_rpy_base_lidar"):
        captures_of(bare)
    flipped = captures_of(bare, Settings(AdapterSettings(xyz_rpy_base_lidar=(0, 0, 0, 180, 0, 0))))[0]
    assert_allclose(flipped[0].points * (1, -1, 1), captures_of(MESSAGES)[0][0].points, atol=1e-6)
    with pytest.raises(InputError, match="tilted by 90°"):
        captures_of(bare, Settings(AdapterSettings(xyz_rpy_base_lidar=(0, 0, 0, 0, 90, 0))))
    with pytest.raises(InputError, match="in metres"):
        captures_of(bare, Settings(AdapterSettings(xyz_rpy_base_lidar=(150, 0, 200, 0, 0, 0))))


def test_a_tilted_lasers_returns_from_the_floor_are_dropped():
    tilted = Settings(AdapterSettings(xyz_rpy_base_lidar=(0, 0, 0.2, 0, 5, 0)))
    xs_m = captures_of(without(MESSAGES, TF), tilted)[0][0].points[:, 0]
    assert xs_m.min() < -3 and 1.0 < xs_m.max() < 0.2 / np.tan(np.radians(5))


def test_returns_from_the_robots_body_are_dropped():
    points = captures_of(MESSAGES, Settings(preprocess=PreprocessSettings(body_box_m=(-20, -20, 0, 0, 20, 1))))[0][
        0
    ].points
    assert len(points) > 5 and points[:, 0].min() > -0.2


@pytest.mark.parametrize("form", [iter, as_tf])
def test_a_bag_may_have_its_mount_and_its_odometry_on_tf(form, tmp_path):
    write_bag(tmp_path / "bag", form([MESSAGES[0]._replace(topic="/tf"), *MESSAGES[1:]]))
    adapter, settings = LaserAdapter(Settings()), AdapterSettings()
    with open_bag(tmp_path / "bag", settings) as bag:
        messages = robot_messages(bag, settings, scan_topic(bag, settings))
        captures = [capture for pair in messages for capture in adapter.add(*pair)] + adapter.flush()
    assert len(captures) == DRIVE.scan_count and not adapter.warnings()
    assert_allclose(captures[-1].T_base_laser, DRIVE.T_base_laser)
