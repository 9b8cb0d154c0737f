"""The nodes with a 2D laser."""

import signal

import pytest
from laser_scenes import errors, hall_drive
from live_robot import LATCHED, matrix_of, report_of

from lingbot_map.nodes import LASER_LOCALISING, LASER_STAGES, READY
from lingbot_map.pipeline import Pipeline, Recording
from lingbot_map.sensors.messages import TF, stamp_ns_of
from lingbot_map.sensors.scan import SCAN
from lingbot_map.sensors.wheels import ODOMETRY
from lingbot_map.settings import Settings
from lingbot_map.simulation.messages import TYPESTORE

pytest.importorskip("rclpy")

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.duration import Duration
from sensor_msgs.msg import LaserScan
from tf2_msgs.msg import TFMessage

DRIVE = hall_drive(2.5, wheel_scale=1.1)  # shorter than the nodes' queues


def map_offline(folder):
    """From the messages' bytes, whose angles and times are rounded to single precision."""
    pipeline = Pipeline(Settings())
    pipeline.run(
        Recording(
            ((each.msgtype, TYPESTORE.deserialize_cdr(each.serialized(), each.msgtype)) for each in DRIVE.messages()),
            is_planar=True,
        )
    )
    folder.mkdir(exist_ok=True)
    pipeline.save(folder)


def start(robot, stages, is_launched, **given):
    if not is_launched:
        robot.start_nodes([stages], *(word for name, value in given.items() for word in ("-p", f"{name}:={value}")))
        return
    pytest.importorskip("launch_ros")
    if "lingbot_map" not in pytest.importorskip("ament_index_python").get_packages_with_prefixes():
        pytest.skip("needs the package built with colcon and its workspace sourced")
    arguments = (f"{name}:={value}" for name, value in {"output": robot.output, **given}.items())
    robot.start("ros2", "launch", "-n", "lingbot_map", "laser2d.launch.py", *arguments)
    robot.wait(lambda: READY in robot.log())


def play(robot, drive, pace=None):
    """All the odometry goes first, so that DDS cannot let a scan overtake it. A stage that sets the pace may answer."""
    publishers = {
        TF: robot.node.create_publisher(TFMessage, "/tf_static", LATCHED),
        ODOMETRY: robot.node.create_publisher(Odometry, "/odom", 1000),
        SCAN: robot.node.create_publisher(LaserScan, "/scan", 100),
    }
    robot.wait(lambda: all(each.get_subscription_count() for each in publishers.values()))
    for _ in range(2):  # by its second report, the node has found this robot too
        robot.statuses.pop("laser", None)
        robot.wait(lambda: "laser" in robot.statuses)
    messages = list(drive.messages())
    for msgtype, publisher in publishers.items():
        for count, each in enumerate(each for each in messages if each.msgtype == msgtype):
            if pace and msgtype == SCAN and count == drive.scan_count - 3:
                robot.wait(lambda count=count: robot.figure(pace, "sweeps") == count)
            publisher.publish(each.serialized())
        publisher.wait_for_all_acked(Duration(seconds=60))
    return messages


@pytest.mark.parametrize("is_launched", [False, True])
def test_a_live_map_is_the_offline_one_and_only_map_to_odom_is_published(robot, tmp_path, is_launched):
    start(robot, LASER_STAGES, is_launched)
    transforms = robot.collect(TFMessage, "/tf")
    messages = play(robot, DRIVE)
    robot.wait(lambda: len(transforms) == DRIVE.scan_count)
    robot.stop(signal.SIGINT)

    links = [each for message in transforms for each in message.transforms]
    assert {(each.header.frame_id, each.child_frame_id) for each in links} == {("map", "odom")}
    stamp_ns = stamp_ns_of([each for each in messages if each.msgtype == SCAN][-1].message)
    wheels = next(each.message for each in messages if each.msgtype == ODOMETRY and each.arrival_ns == stamp_ns)
    assert errors(DRIVE, stamp_ns, matrix_of(links[-1].transform) @ matrix_of(wheels.pose.pose))[0] < 0.02

    map_offline(tmp_path / "offline")
    for name in ("trajectory.tum", "map.pgm"):
        assert (robot.output / name).read_bytes() == (tmp_path / "offline" / name).read_bytes()
    assert list(report_of(robot.output)["cpu_ms_per_sweep"]) == ["adapter", "odometry", "graph", "occupancy", "export"]


@pytest.mark.parametrize("is_launched", [False, True])
def test_the_robot_is_found_live_in_a_saved_map(robot, tmp_path, is_launched):
    map_offline(tmp_path)
    start(robot, LASER_LOCALISING, is_launched, map=tmp_path)
    poses, later = robot.collect(PoseWithCovarianceStamped, "/lingbot/pose"), hall_drive(2.5, start_m=1.0, seed=1)
    play(robot, later, pace="localiser")
    robot.wait(lambda: poses)
    assert errors(later, stamp_ns_of(poses[-1]), matrix_of(poses[-1].pose.pose)[None], origin=DRIVE)[0] < 0.03
