"""The nodes say what is wrong, in the log and on /diagnostics."""

import signal
from copy import deepcopy
from dataclasses import replace
from time import sleep

import pytest
from live_robot import COMPOSED, halves

from lingbot_map.sensors.messages import CLOUD, IMU
from lingbot_map.simulation.devices import Imu
from lingbot_map.simulation.routes import Loop
from lingbot_map.simulation.world import room

pytest.importorskip("rclpy")

from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2


def test_a_silent_topic_is_named_with_those_that_have_its_type(robot):
    robot.node.create_publisher(PointCloud2, "/ouster/points", 1)
    robot.start_nodes(COMPOSED)
    robot.wait_for_complaint(
        "adapter", "Nothing has come on /velodyne_points. PointCloud2 is published on /ouster/points:"
    )
    robot.wait_for_complaint("adapter", "Nothing has come on /imu/data. No topic carries Imu")
    robot.stop(signal.SIGINT)
    assert "no map to save" in robot.log()


def test_best_effort_sensors_are_heard_and_a_missing_transform_is_waited_out(robot, messages):
    robot.start_nodes(COMPOSED)
    robot.connect(reliability=ReliabilityPolicy.BEST_EFFORT, static_qos=QoSProfile(depth=1))
    tf, *sensors = messages
    for each in halves(sensors, 3.0)[0]:
        robot.publish([each])
        if each.msgtype == CLOUD:
            sleep(0.03)  # best effort cannot be paced
    robot.wait_for_complaint("adapter", "The IMU is left out until a transform links it")
    robot.publish([tf, *halves(halves(sensors, 3.0)[1], 0.5)[0]])
    robot.wait_for_complaint("adapter", "The static transforms came late")
    assert (robot.figure("adapter", "lidar_hz"), robot.figure("adapter", "imu_hz")) == pytest.approx((10, 200), 0.05)


def test_stamps_far_apart_a_slow_imu_and_dropped_clouds_are_named(robot, drive):
    messages = deepcopy(list(replace(drive, duration_s=2.5, imu=Imu(rate_hz=20.0)).messages()))
    for each in messages:
        if each.msgtype == IMU:
            each.message.header.stamp.sec += 3600
    lost = [each for each in messages if each.msgtype == CLOUD][18:21]
    robot.start_nodes([["adapter"]])
    robot.connect()
    robot.publish([each for each in messages if not any(each is cloud for cloud in lost)])
    robot.wait_for_complaint("adapter", "The IMU's stamps are +")
    robot.wait_for_complaint("adapter", "/imu/data runs at only 20.0 Hz")
    robot.wait_for_complaint("adapter", "Clouds dropped by the driver, the network or a busy computer: 3.")
    robot.wait_for_complaint("adapter", "/velodyne_points has fallen silent")


def test_a_degenerate_scene_and_then_lost_tracking_are_named(robot, drive):
    corridor = replace(drive, duration_s=4.0, world=room(-500.0, -4.5, 500.0, -2.5), route=Loop(speed_m_s=0.0))
    robot.start_nodes(COMPOSED)
    robot.connect()
    begun, _ = halves(list(corridor.messages()), 3.0)
    robot.play(begun)
    robot.wait_for_complaint("odometry", "The scene is degenerate")
    robot.wait_for_complaint("adapter", "from ROS time")
    boxed_in = replace(corridor, world=room(-0.6, -4.0, 1.0, -3.0, 1.2))
    robot.play(halves(list(boxed_in.messages()), 3.0)[1])
    robot.wait_for_complaint("odometry", "Tracking is lost")
    assert robot.figure("odometry", "latency_ms") > 0


def test_garbled_messages_are_skipped_and_cost_no_sweep(robot, messages):
    robot.start_nodes(COMPOSED)
    robot.connect()
    robot.publish_garbage()
    robot.play(halves(messages, 2.5)[0])
    robot.wait_for_complaint("adapter", "IMU messages skipped")
    robot.wait_for_sweeps("export")
    robot.stop(signal.SIGINT)
