"""The five nodes as processes of their own, on a real rclpy."""

import json
import shutil
import signal
import subprocess
import sys
from time import monotonic

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from lingbot_map.geometry.se3 import pose_from_quat
from lingbot_map.nodes import STAGES
from lingbot_map.sensors.cloud import CloudDecoder
from lingbot_map.sensors.messages import CLOUD, IMU, TF, stamp_ns_of

rclpy = pytest.importorskip("rclpy")

from nav_msgs.msg import OccupancyGrid, Odometry
from rcl_interfaces.srv import GetParameters
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from sensor_msgs.msg import Imu, PointCloud2
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from lingbot_map.nodes.channels import CAPTURES, Channel, Inlet, Outlet, latched

GIVE_UP_S = 180  # only so that a hang ends; no test measures time
NODE = [sys.executable, "-m", "lingbot_map.nodes"]


class Robot:
    """Publishes a drive, listens to the results, and starts and stops the nodes."""

    def __init__(self, log_path):
        self.node = rclpy.create_node("robot")
        self.processes = []
        self._log_path = log_path
        self._publishers = {}
        self.captures = []
        Inlet(self.node, CAPTURES, self.captures.append)

    def start(self, *command):
        with self._log_path.open("a") as log:
            self.processes.append(subprocess.Popen([str(each) for each in command], stdout=log, stderr=log))

    def start_nodes(self, output, stages=STAGES):
        for stage in stages:
            self.start(*NODE, stage, "--ros-args", "-p", f"output:={output}")
        self.wait(lambda: self.log().count("Ready.") == len(stages))

    def log(self):
        return self._log_path.read_text()

    def wait(self, condition):
        deadline = monotonic() + GIVE_UP_S
        while not condition():
            assert monotonic() < deadline, self.log()
            assert not any(process.poll() for process in self.processes), self.log()
            rclpy.spin_once(self.node, timeout_sec=0.02)

    def collect(self, message_class, topic, qos):
        messages = []
        self.node.create_subscription(message_class, topic, messages.append, qos)
        self.wait(lambda: self.node.count_publishers(topic))
        return messages

    def connect(self, imu_reliability=ReliabilityPolicy.RELIABLE):
        self._publishers = {
            TF: self.node.create_publisher(TFMessage, "/tf_static", latched(1)),
            CLOUD: self.node.create_publisher(PointCloud2, "/velodyne_points", 100),
            IMU: self.node.create_publisher(Imu, "/imu/data", QoSProfile(depth=4000, reliability=imu_reliability)),
        }
        self.wait(lambda: all(each.get_subscription_count() for each in self._publishers.values()))

    def publish(self, recorded):
        self._publishers[recorded.msgtype].publish(recorded.serialized())

    def play(self, drive):
        """Publish no faster than the adapter works, so that a slow machine changes nothing."""
        clouds = 0
        for each in drive.messages():
            if each.msgtype == CLOUD:
                self.wait(lambda clouds=clouds: len(self.captures) >= clouds - 2)
                clouds += 1
            self.publish(each)
        self.wait(lambda: len(self.captures) == clouds)

    def save(self):
        client = self.node.create_client(Trigger, "/lingbot/save")
        self.wait(client.service_is_ready)
        answer = client.call_async(Trigger.Request())
        self.wait(answer.done)
        return answer.result()

    def stop(self, *signals):
        for number in signals:
            for process in self.processes:
                process.send_signal(number)
        self.wait(lambda: all(process.poll() == 0 for process in self.processes))
        assert "Traceback" not in self.log()


@pytest.fixture
def robot(tmp_path):
    rclpy.init()
    robot = Robot(tmp_path / "nodes.log")
    yield robot
    for process in robot.processes:
        process.terminate()
    for process in robot.processes:
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
    robot.node.destroy_node()
    rclpy.shutdown()


def assert_same_result(folder, expected):
    for name in ("trajectory.tum", "map.yaml", "map.pgm", "map.pcd"):
        assert (folder / name).read_bytes() == (expected / name).read_bytes(), name
    report, offline = (json.loads((each / "report.json").read_text()) for each in (folder, expected))
    assert all(report[key] == offline[key] for key in ("sweeps", "sweeps_used", "warnings", "verdict"))
    assert list(report["cpu_ms_per_sweep"]) == list(STAGES)


def matrix(quat, xyz):
    return pose_from_quat((quat.x, quat.y, quat.z, quat.w), (xyz.x, xyz.y, xyz.z))


def test_five_processes_publish_and_save_what_the_offline_run_does(robot, drive, built, tmp_path):
    output = tmp_path / "live"
    robot.start_nodes(output)
    odometry = robot.collect(Odometry, "/lingbot/odometry", 100)
    tf = robot.collect(TFMessage, "/tf", 100)
    early = robot.save()
    assert (early.success, output.exists()) == (False, False)

    robot.connect()
    robot.play(drive)
    robot.wait(lambda: len(odometry) == len(tf) == drive.sweep_count)

    last_row = np.loadtxt(built / "trajectory.tum")[-1]
    links = tf[-1].transforms
    assert [(each.header.frame_id, each.child_frame_id) for each in links] == [("map", "odom"), ("odom", "base_link")]
    T_map_odom, T_odom_base = (matrix(each.transform.rotation, each.transform.translation) for each in links)
    assert_allclose(T_map_odom @ T_odom_base, pose_from_quat(last_row[4:], last_row[1:4]), atol=1e-4)
    last = odometry[-1]
    assert_allclose(matrix(last.pose.pose.orientation, last.pose.pose.position), T_odom_base)
    before, after = drive.T_world_base(stamp_ns_of(last) + np.array([-500_000, 500_000]))[:, :3, 3]
    speed_m_s = np.linalg.norm(after - before) / 1e-3
    assert_allclose([last.twist.twist.linear.x, last.twist.twist.linear.y], [speed_m_s, 0.0], atol=0.1)

    greys = np.array(Image.open(built / "map.pgm"))[::-1]
    cells = np.select([greys == 0, greys == 254], [100, 0], -1)
    maps = robot.collect(OccupancyGrid, "/map", latched(1))
    robot.wait(lambda: maps and np.array_equal(maps[-1].data, cells.ravel()))
    info, meta = maps[-1].info, yaml.safe_load((built / "map.yaml").read_text())
    assert_array_equal((info.height, info.width), cells.shape)
    assert_allclose([info.origin.position.x, info.origin.position.y, 0.0], meta["origin"], atol=1e-6)
    assert (info.origin.orientation.w, maps[-1].header.frame_id) == (1.0, "map")

    assert robot.save().success
    assert (output / "map.pgm").read_bytes() == (built / "map.pgm").read_bytes()
    shutil.rmtree(output)
    robot.stop(signal.SIGINT)
    assert_same_result(output, built)


def test_a_stop_in_mid_flow_loses_no_sweep_and_no_earlier_result(robot, drive, built, tmp_path):
    output = tmp_path / "live"
    output.mkdir()
    (output / "map.yaml").write_text("earlier")
    robot.start_nodes(output)
    robot.connect()
    robot.play(drive)
    robot.stop(signal.SIGINT, signal.SIGINT, signal.SIGTERM)
    assert_same_result(output, built)
    assert [file.read_text() for file in output.glob("earlier-*/map.yaml")] == ["earlier"]


def test_the_adapter_hears_a_best_effort_driver_and_waits_out_a_missing_transform(robot, drive, tmp_path):
    robot.start_nodes(tmp_path, ["adapter"])
    robot.connect(imu_reliability=ReliabilityPolicy.BEST_EFFORT)
    tf, *sensors = drive.messages()
    for each in sensors:
        if each.arrival_ns < tf.arrival_ns + 3_000_000_000:
            robot.publish(each)
    robot.wait(lambda: "No static transform" in robot.log())
    robot.publish(tf)
    robot.wait(lambda: robot.captures)
    assert robot.captures[0].rig.base_frame == "base_link"
    robot.stop(signal.SIGTERM)


def test_a_reader_that_starts_too_late_counts_what_it_missed(robot):
    channel, numbers = Channel("numbers", int, depth=3), []
    outlet = Outlet(robot.node, channel)
    for number in range(10):
        outlet.send(number)
    outlet.close()
    inlet = Inlet(robot.node, channel, numbers.append)
    robot.wait(lambda: inlet.ended)
    assert (numbers, inlet.missed) == ([8, 9], 8)


@pytest.mark.parametrize(
    ("stage", "parameter", "complaint"),
    [
        ("occupancy", "occupancy.resolution:=0.1", "Did you mean occupancy.resolution_m?"),
        ("occupancy", "occupancy.resolution_m:=7", "from 0.01 to 1"),
        ("adapter", "adapter.imu_topic:=my imu", "no topic name"),
        ("export", f"output:={__file__}/out", "Cannot write"),
    ],
)
def test_a_bad_parameter_is_refused_at_the_start(stage, parameter, complaint):
    command = [*NODE, stage, "--ros-args", "-p", parameter]
    result = subprocess.run(command, capture_output=True, text=True, timeout=GIVE_UP_S, check=False)
    assert result.returncode == 1
    assert complaint in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_saved_settings_load_as_ros_parameters_and_1_passes_for_a_float(robot, built):
    robot.start(*NODE, "adapter", "--ros-args", "--params-file", built / "settings.yaml", "-p", "odometry.window_m:=99")
    client = robot.node.create_client(GetParameters, "/lingbot_adapter/get_parameters")
    robot.wait(client.service_is_ready)
    answer = client.call_async(GetParameters.Request(names=["odometry.window_m", "occupancy.resolution_m"]))
    robot.wait(answer.done)
    assert [value.double_value for value in answer.result().values] == [99.0, 0.05]


def test_the_launch_file_maps_a_drive(robot, drive, built, tmp_path):
    pytest.importorskip("launch_ros")
    from ament_index_python import get_packages_with_prefixes

    if "lingbot_map" not in get_packages_with_prefixes():
        pytest.skip("needs the package built with colcon and its workspace sourced")
    output = tmp_path / "live: 1"
    robot.start("ros2", "launch", "--noninteractive", "lingbot_map", "mapping.launch.py", f"output:={output}")
    robot.wait(lambda: robot.log().count("Ready.") == len(STAGES))
    robot.connect()
    robot.play(drive)
    robot.stop(signal.SIGINT)
    assert_same_result(output, built)


def test_sensor_msgs_py_reads_the_same_points(drive):
    point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2")
    cloud = deserialize_message(
        next(each for each in drive.messages() if each.msgtype == CLOUD).serialized(), PointCloud2
    )
    theirs, ours = point_cloud2.read_points(cloud, skip_nans=True), CloudDecoder().decode(cloud)
    assert_array_equal(ours.points, np.column_stack([theirs[axis] for axis in "xyz"]))
    assert_array_equal(ours.rings, theirs["ring"])


def test_tf2_chains_transforms_as_the_frame_tree_does(drive):
    buffer = pytest.importorskip("tf2_ros").Buffer()
    for link in deserialize_message(next(drive.messages()).serialized(), TFMessage).transforms:
        buffer.set_transform_static(link, "test")
    theirs = buffer.lookup_transform("imu_link", "velodyne", Time()).transform
    rig = next(drive.captures()).rig
    assert_allclose(rig.T_base_imu @ matrix(theirs.rotation, theirs.translation), rig.T_base_lidar, atol=1e-12)
