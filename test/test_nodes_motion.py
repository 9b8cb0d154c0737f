"""Odometry between sweeps, and tf by REP-105."""

import numpy as np
import pytest
from live_robot import COMPOSED, halves, matrix_of
from numpy.testing import assert_allclose

from lingbot_map.geometry.se3 import pose, pose_from_quat
from lingbot_map.sensors.messages import stamp_ns_of
from lingbot_map.simulation.drive import START_NS
from lingbot_map.simulation.messages import Recorded, static_transforms_message

pytest.importorskip("rclpy")

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from tf2_msgs.msg import TFMessage


def links_of(tf):
    """Each parent and child, with their transforms."""
    links = {}
    for stamped in (stamped for message in tf for stamped in message.transforms):
        links.setdefault((stamped.header.frame_id, stamped.child_frame_id), []).append(stamped)
    return links


def test_odometry_follows_the_imu_between_sweeps_and_odom_holds_the_top_of_the_robot(robot, drive, messages):
    T_footprint_base = pose(np.eye(3), (0.1, 0.0, 0.2))
    footprint = static_transforms_message("base_footprint", {"base_link": T_footprint_base})
    robot.start_nodes(COMPOSED)
    odometry, tf = robot.collect(Odometry, "/lingbot/odometry"), robot.collect(TFMessage, "/tf")
    poses = robot.collect(PoseWithCovarianceStamped, "/lingbot/pose")
    robot.connect()
    begun, rest = halves(messages, 4.0)
    robot.play([Recorded("/tf_static", START_NS, footprint), *begun])
    robot.wait_for_sweeps("export")
    for each in halves(rest, 1.0)[0]:
        robot.publish([each])
        if each.arrival_ns % 20_000_000 == 0:
            robot.wait(lambda each=each: odometry and stamp_ns_of(odometry[-1]) == each.arrival_ns)

    odometry = [each for each in odometry if stamp_ns_of(each) >= rest[0].arrival_ns]
    stamps_ns = np.array([stamp_ns_of(each) for each in odometry])
    assert (np.diff(stamps_ns) > 0).all()
    assert (np.diff(stamps_ns) <= 20_000_000).all()
    assert {(each.header.frame_id, each.child_frame_id) for each in odometry} == {("odom", "base_link")}
    T_odom_base, true = np.array([matrix_of(each.pose.pose) for each in odometry]), drive.T_world_base(stamps_ns)
    steps, true_steps = (np.linalg.inv(T[:-1]) @ T[1:] for T in (T_odom_base, true))
    assert_allclose(steps, true_steps, atol=0.006)
    twist = odometry[-1].twist.twist
    seconds = (stamps_ns[-1] - stamps_ns[-2]) * 1e-9
    assert_allclose([twist.linear.x, twist.linear.y], true_steps[-1, :2, 3] / seconds, atol=0.05)
    assert_allclose(twist.angular.z, true_steps[-1, 1, 0] / seconds, atol=0.02)
    for covariance in (odometry[-1].pose.covariance, odometry[-1].twist.covariance):
        assert 0 < np.linalg.eigvalsh(covariance.reshape(6, 6)).min() < 1e-2

    robot.wait(lambda: stamps_ns[-1] in map(stamp_ns_of, links_of(tf).get(("odom", "base_footprint"), ())))
    links = links_of(tf)
    assert set(links) == {("map", "odom"), ("odom", "base_footprint")}
    last = next(each for each in links["odom", "base_footprint"] if stamp_ns_of(each) == stamps_ns[-1])
    assert_allclose(matrix_of(last.transform) @ T_footprint_base, T_odom_base[-1], atol=1e-9)
    nearest = np.abs(stamps_ns - stamp_ns_of(poses[-1])).argmin()
    T_map_base = matrix_of(links["map", "odom"][-1].transform) @ T_odom_base[nearest]
    assert_allclose(T_map_base, matrix_of(poses[-1].pose.pose), atol=0.04)


def test_a_base_with_its_own_odometry_gets_only_map_to_odom(robot, drive, messages):
    T_odom_world = pose_from_quat((0.0, 0.0, 0.6, 0.8), (30.0, -20.0, 0.0))
    wheels = robot.node.create_publisher(TFMessage, "/tf", 1000)
    robot.start_nodes(COMPOSED)
    tf, odometry = robot.collect(TFMessage, "/tf"), robot.collect(Odometry, "/lingbot/odometry")
    poses = robot.collect(PoseWithCovarianceStamped, "/lingbot/pose")
    robot.connect()
    sent = 0
    for each in messages:
        if each.arrival_ns % 50_000_000 == 0:
            link = static_transforms_message("odom", {"base_link": T_odom_world @ drive.T_world_base(each.arrival_ns)})
            stamp = link.transforms[0].header.stamp
            stamp.sec, stamp.nanosec = divmod(each.arrival_ns, 1_000_000_000)
            wheels.publish(Recorded("/tf", each.arrival_ns, link).serialized())
            sent += 1
    robot.play(messages)
    robot.wait(lambda: len(poses) == drive.sweep_count and odometry)
    last_ns = stamp_ns_of(poses[-1])
    robot.wait(lambda: any(stamp_ns_of(each) > last_ns + 250_000_000 for each in links_of(tf).get(("map", "odom"), ())))

    links = links_of(tf)
    assert (set(links), len(links["odom", "base_link"])) == ({("map", "odom"), ("odom", "base_link")}, sent)
    T_odom_base = T_odom_world @ drive.T_world_base(last_ns)
    assert_allclose(
        matrix_of(links["map", "odom"][-1].transform) @ T_odom_base, matrix_of(poses[-1].pose.pose), atol=0.02
    )
    assert odometry[-1].header.frame_id == "map"
