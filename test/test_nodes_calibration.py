import signal

import faults as f
import pytest
from live_robot import COMPOSED, report_of
from test_calibration import weave

from lingbot_map.sensors.messages import CLOUD
from lingbot_map.simulation.devices import Imu
from lingbot_map.simulation.drive import Drive

pytest.importorskip("rclpy")


def test_a_gyro_in_degrees_is_found_out_live_and_the_map_begins_again(robot):
    stream = f.readings(gyro=57.29578)(list(Drive(12.0, route=weave, imu=Imu(rate_hz=100)).messages()))
    robot.start_nodes(COMPOSED)
    robot.connect()
    clouds = [at for at, each in enumerate(stream) if each.msgtype == CLOUD]
    for start, end in zip([0, *clouds[2::3]], clouds[2::3], strict=False):
        robot.publish(stream[start:end])
        robot.deliver()
        robot.call("lingbot/resume")  # answered only between two sweeps, which paces the robot
    robot.wait_for_complaint("adapter", "degrees per second")
    robot.stop(signal.SIGINT)
    report = report_of(robot.output)
    assert (report["failed"], report["sweeps_used"] > 10) == (False, True)
    assert "degrees per second" in " ".join(report["warnings"])
    assert list(robot.output.glob("earlier-*/trajectory.tum"))
