"""The real launch files, and ROS's own readers on our output. They run where ROS and this package are sourced."""

import signal

import numpy as np
import pytest
from live_robot import COMPOSED, assert_same_result, matrix_of, saved_poses
from numpy.testing import assert_allclose, assert_array_equal

from lingbot_map.nodes import READY
from lingbot_map.sensors.cloud import CloudDecoder
from lingbot_map.sensors.messages import CLOUD, IMU
from lingbot_map.simulation.messages import write_bag

pytest.importorskip("launch_ros")
tf2_ros = pytest.importorskip("tf2_ros")
point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2")

from ament_index_python import get_packages_with_prefixes
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2


@pytest.fixture
def launch(robot, monkeypatch):
    """Starts a launch file, and waits until it has said so many times that it is ready."""
    if "lingbot_map" not in get_packages_with_prefixes():
        pytest.skip("needs the package built with colcon and its workspace sourced")
    monkeypatch.delenv("FASTRTPS_DEFAULT_PROFILES_FILE")
    robot.output = robot.output.with_name("live: [1] 'a'")

    def start(file, processes, *arguments):
        ready = robot.log().count(READY) + processes
        process = robot.start("ros2", "launch", "-n", "lingbot_map", file, f"output:={robot.output}", *arguments)
        robot.wait(lambda: robot.log().count(READY) == ready)
        return process

    return start


def test_the_launch_file_maps_a_drive_and_saves_on_ctrl_c(robot, launch, messages, built):
    launch("mapping.launch.py", 1)
    robot.connect()
    robot.play(messages)
    robot.deliver()
    robot.stop(signal.SIGINT, signal.SIGINT)
    assert_same_result(robot.output, built)


def test_two_launches_in_a_namespace_save_the_same_map_on_sigterm(robot, launch, messages, built):
    launches = [
        launch("mapping.launch.py", 1, "namespace:=rover", "composed:=true", f"stages:={stages}")
        for stages in ("adapter,preprocess,odometry", "graph,occupancy,export")
    ]
    robot.connect("/rover")
    robot.play(messages)
    robot.deliver()
    for process in launches:
        robot.processes.remove(process)
        process.terminate()
    robot.wait(lambda: not robot.node.count_publishers("/diagnostics"))
    assert_same_result(robot.output, built)
    assert all(process.wait() is not None for process in launches)


def test_a_replay_ends_with_the_bag_and_saves(robot, launch, bag, built):
    pytest.importorskip("ros2bag")
    process = launch("replay.launch.py", 1, f"bag:={bag}")
    robot.wait(lambda: process.poll() == 0)
    assert_same_result(robot.output, built)


def test_a_replay_offers_a_choice_of_topics_as_launch_arguments(robot, launch, messages, tmp_path):
    raw = next(each for each in messages if each.msgtype == IMU)._replace(topic="/imu/data_raw")
    write_bag(tmp_path / "bag", [*messages[:50], raw])
    process = launch("replay.launch.py", 0, f"bag:={tmp_path / 'bag'}")
    assert process.wait() != 0
    assert "Choose one with imu:=/imu/data or imu:=/imu/data_raw." in robot.log()


def test_ros_reads_our_transforms_clouds_and_quaternions(robot, drive, messages, built):
    transformations = pytest.importorskip("tf_transformations")
    buffer = tf2_ros.Buffer()
    listener = tf2_ros.TransformListener(buffer, robot.node)
    robot.start_nodes(COMPOSED)
    poses, sweeps = (
        robot.collect(PoseWithCovarianceStamped, "/lingbot/pose"),
        robot.collect(PointCloud2, "/lingbot/sweep"),
    )
    robot.connect()
    robot.play(messages)
    robot.wait(lambda: len(poses) == drive.sweep_count and sweeps and sweeps[-1].header.stamp == poses[-1].header.stamp)
    stamp, T_map_base = Time.from_msg(poses[-1].header.stamp), saved_poses(built)[1][-1]
    robot.wait(lambda: buffer.can_transform("map", "velodyne", Time()))
    robot.wait(lambda: buffer.can_transform("odom", "velodyne", stamp))
    T_map_odom = matrix_of(buffer.lookup_transform_core("map", "odom", Time()).transform)
    T_odom_lidar = matrix_of(buffer.lookup_transform("odom", "velodyne", stamp).transform)
    assert_allclose(T_map_odom @ T_odom_lidar, T_map_base @ drive.T_base_lidar, atol=0.05)  # tf runs ahead on the IMU
    listener.unregister()

    q = poses[-1].pose.pose.orientation
    assert_allclose(transformations.quaternion_matrix([q.x, q.y, q.z, q.w])[:3, :3], T_map_base[:3, :3], atol=1e-4)

    recorded = deserialize_message(next(each for each in messages if each.msgtype == CLOUD).serialized(), PointCloud2)
    for cloud in (recorded, sweeps[-1]):
        theirs, ours = point_cloud2.read_points(cloud, skip_nans=True), CloudDecoder().decode(cloud)
        assert_array_equal(ours.points, np.column_stack([theirs[axis] for axis in "xyz"]))
        assert_array_equal(ours.intensity, theirs["intensity"])
