"""The camera node beside the others."""

import signal

import numpy as np
from camera_scenes import hall_messages
from live_robot import COMPOSED, LATCHED, halves, report_of
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from lingbot_map.formats.cloud_reader import read_cloud
from lingbot_map.sensors.messages import CAMERA_INFO, IMAGE


def test_a_live_camera_is_fused_and_colours_the_cloud_and_mapping_outlasts_it(robot):
    *_, camera = robot.start_nodes([*COMPOSED, ["camera"]], "-p", "camera.image_topic:=/camera/image_raw")
    kinds = {CAMERA_INFO: (CameraInfo, "/camera/camera_info"), IMAGE: (Image, "/camera/image_raw")}
    publishers = {msgtype: robot.node.create_publisher(*kind, 50) for msgtype, kind in kinds.items()}
    clouds = robot.collect(PointCloud2, "/lingbot/cloud", LATCHED)
    robot.connect()
    robot.wait(lambda: all(each.get_subscription_count() for each in publishers.values()))
    filmed = [each for each in halves(hall_messages(), 1.8)[0] if each.msgtype in kinds]
    for start in 0, 18:  # as many as the node's queue holds
        for each in filmed[start : start + 18]:
            publishers[each.msgtype].publish(each.serialized())
        robot.wait(lambda start=start: robot.figure("camera", "sweeps") >= start // 2 + 8)
    robot.kill(camera)

    robot.play([each for each in hall_messages() if each.msgtype not in kinds])
    robot.wait_for_sweeps("odometry")
    robot.wait(lambda: clouds and clouds[-1].fields[-1].name == "rgb")
    robot.stop(signal.SIGINT)
    report = report_of(robot.output)
    assert report["sweeps_used"] >= 24 and report["visual_residuals_per_sweep"] > 20
    assert "camera" in report["cpu_ms_per_sweep"]
    words = np.frombuffer(clouds[-1].data, np.uint32).reshape(-1, 5)[:, 4]
    assert len(np.unique(words)) > 100 and read_cloud(robot.output / "map.ply").is_coloured
