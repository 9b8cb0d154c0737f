"""The drivers' own message types, live. These run where the drivers' packages, or those in ros/, are built."""

import signal

import pytest
from dialects import DIALECTS, cdr, rewritten
from live_robot import halves

from lingbot_map.sensors.messages import CLOUD

pytest.importorskip("rclpy")


@pytest.mark.parametrize(
    ("dialect", "package", "kind"),
    [("livox CustomMsg", "livox_ros_driver2", "CustomMsg"), ("VelodyneScan", "velodyne_msgs", "VelodyneScan")],
)
def test_the_adapter_reads_the_type_that_is_published(robot, messages, dialect, package, kind):
    publisher = robot.node.create_publisher(getattr(pytest.importorskip(f"{package}.msg"), kind), "/lidar", 10)
    robot.start_nodes([["adapter"]], "-p", "adapter.points_topic:=/lidar")
    robot.wait(lambda: f"{package}/msg/{kind}" in robot.log() and publisher.get_subscription_count())
    sent = rewritten([each for each in halves(messages, 0.35)[0] if each.msgtype == CLOUD], DIALECTS[dialect])
    for _ in range(2):  # by its second report from now, the node has found this publisher too
        robot.statuses.pop("adapter", None)
        robot.wait(lambda: "adapter" in robot.statuses)
    for each in sent:
        publisher.publish(cdr(each))
    robot.wait(lambda: robot.figure("adapter", "sweeps") == len(sent))
    robot.stop(signal.SIGINT)
    assert "skipped" not in robot.log()
    assert "leaked" not in robot.log()
