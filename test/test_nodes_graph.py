"""The nodes round a loop, and in a saved map."""

import signal
from dataclasses import replace

import numpy as np
import pytest
from live_robot import APART, COMPOSED, LATCHED, matrix_of, report_of, saved_poses
from numpy.testing import assert_allclose

from lingbot_map.nodes import LOCALISING, READY
from lingbot_map.sensors.messages import CLOUD
from lingbot_map.simulation.drive import START_NS
from lingbot_map.simulation.messages import write_bag
from lingbot_map.simulation.routes import Loop

pytest.importorskip("rclpy")

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid
from tf2_msgs.msg import TFMessage


def assert_true_to_the_saved_map(poses, transforms, drive, later_drive):
    """Every pose in the map is right, and so is the last on tf."""
    T_map_world = np.linalg.inv(drive.route(np.zeros(1))[0])
    for pose in poses:
        T_map_base = T_map_world @ later_drive.T_world_base(pose.header.stamp.sec * 10**9 + pose.header.stamp.nanosec)
        assert_allclose(matrix_of(pose.pose.pose), T_map_base, atol=0.05)
    links = {each.header.frame_id: each for message in transforms for each in message.transforms}
    T_map_base = T_map_world @ later_drive.route(np.array([seconds_of(links["odom"])]))[0]
    assert_allclose(matrix_of(links["map"].transform) @ matrix_of(links["odom"].transform), T_map_base, atol=0.3)


def seconds_of(message):
    return message.header.stamp.sec - START_NS // 10**9 + message.header.stamp.nanosec * 1e-9


def play_in_step(robot, messages, stage):
    """The answer of the stage must have time to come back before the drive ends."""
    robot.play(messages[: len(messages) * 3 // 4], pace=stage)
    robot.wait(lambda: robot.figure(stage, "sweeps") >= 25)
    robot.play(messages[len(messages) * 3 // 4 :], pace=stage)
    robot.wait_for_sweeps(stage)


def test_a_live_drive_closes_its_loop(robot, drive):
    lap = replace(drive, duration_s=10.0, route=Loop(speed_m_s=3.5, rest_s=0.2))
    robot.start_nodes(COMPOSED)
    poses, transforms = robot.collect(PoseWithCovarianceStamped, "/lingbot/pose"), robot.collect(TFMessage, "/tf")
    robot.connect()
    robot.play(list(lap.messages()))
    robot.wait_for_sweeps("graph")
    robot.stop(signal.SIGINT)
    assert report_of(robot.output)["loop_closures"] >= 1
    assert_true_to_the_saved_map(poses, transforms, lap, lap)


def test_a_robot_that_was_carried_off_is_found_again(robot, built, drive, later_drive):
    def route(times_s):
        return np.where((times_s < 3)[:, None, None], later_drive.route(times_s * 0), drive.route(times_s * 0 + 3))

    carried, resting = replace(drive, duration_s=9.0, route=route), replace(drive, duration_s=9.0, route=Loop(rest_s=9))
    pairs = zip(carried.messages(), resting.messages(), strict=True)  # the IMU feels no jump
    robot.start_nodes([LOCALISING], "-p", f"map:={built}")
    poses, transforms = robot.collect(PoseWithCovarianceStamped, "/lingbot/pose"), robot.collect(TFMessage, "/tf")
    robot.connect()
    robot.play([seen if seen.msgtype == CLOUD else felt for seen, felt in pairs], pace="preprocess")
    robot.wait(lambda: poses and seconds_of(poses[-1]) > 8)
    robot.stop(signal.SIGINT)
    assert seconds_of(poses[0]) < 3 < 8 < seconds_of(poses[-1])
    noticed = [pose for pose in poses if not 3 < seconds_of(pose) < 4]
    assert_true_to_the_saved_map(noticed, transforms, drive, carried)


def test_a_live_drive_goes_on_with_a_map_as_the_command_does(robot, lingbot_map, built, drive, later_drive, tmp_path):
    robot.start_nodes(APART, "-p", f"resume:={built}", "-p", "live.autosave_s:=1")
    poses, transforms = robot.collect(PoseWithCovarianceStamped, "/lingbot/pose"), robot.collect(TFMessage, "/tf")
    robot.connect()
    play_in_step(robot, list(later_drive.messages()), "graph")
    robot.stop(signal.SIGINT)
    assert_true_to_the_saved_map(poses, transforms, drive, later_drive)

    write_bag(tmp_path / "bag", later_drive.messages())
    assert lingbot_map("build", tmp_path / "bag", "--resume", built, "-o", tmp_path / "offline").returncode == 0
    assert_allclose(saved_poses(robot.output)[1], saved_poses(tmp_path / "offline")[1], atol=1e-6)
    assert (robot.output / "map.pgm").read_bytes() == (tmp_path / "offline/map.pgm").read_bytes()
    assert not (robot.output / "unplaced").exists()


@pytest.mark.parametrize("is_launched", [False, True])
def test_the_robot_is_found_in_a_map_that_stays_as_it_is(robot, built, drive, later_drive, is_launched):
    before = {file.name: file.read_bytes() for file in built.iterdir()}
    if is_launched:
        pytest.importorskip("launch_ros")
        if "lingbot_map" not in pytest.importorskip("ament_index_python").get_packages_with_prefixes():
            pytest.skip("needs the package built with colcon and its workspace sourced")
        robot.start("ros2", "launch", "-n", "lingbot_map", "localization.launch.py", f"map:={built}/map.yaml")
        robot.wait(lambda: robot.log().count(READY))
    else:
        robot.start_nodes([LOCALISING], "-p", f"map:={built}")
        hint, publisher = (
            PoseWithCovarianceStamped(),
            robot.node.create_publisher(PoseWithCovarianceStamped, "/initialpose", 1),
        )
        hint.pose.pose.position.x, hint.pose.pose.orientation.z, hint.pose.pose.orientation.w = 3.5, 1.0, 0.1
        robot.wait(publisher.get_subscription_count)
        publisher.publish(hint)
    poses, transforms = robot.collect(PoseWithCovarianceStamped, "/lingbot/pose"), robot.collect(TFMessage, "/tf")
    maps = robot.collect(OccupancyGrid, "/map", LATCHED)
    robot.connect()
    play_in_step(robot, list(later_drive.messages()), "localiser")
    robot.wait(lambda: maps and poses)
    robot.stop(signal.SIGINT)
    assert_true_to_the_saved_map(poses, transforms, drive, later_drive)
    assert {file.name: file.read_bytes() for file in built.iterdir()} == before
