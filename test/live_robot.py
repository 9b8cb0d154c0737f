"""A robot for the live tests: it publishes simulated sensors over DDS to nodes in processes of their own."""

import json
import subprocess
import sys
from pathlib import Path
from time import monotonic

import numpy as np
import pytest

from lingbot_map.geometry.se3 import pose_from_quat
from lingbot_map.nodes import READY, STAGES
from lingbot_map.sensors.messages import CLOUD, IMU, TF

rclpy = pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Imu, PointCloud2
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

GIVE_UP_S = 240  # only so that a hang ends; no test measures time
NODE = [sys.executable, "-m", "lingbot_map.nodes"]
APART, FORKED, COMPOSED = [[stage] for stage in STAGES], [["--apart", *STAGES]], [STAGES]
LEAD = 26  # sweeps by which the robot may be ahead of the nodes: more than odometry holds back, less than a queue
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Robot:
    def __init__(self, folder):
        self.output = folder / "live"
        self.node = rclpy.create_node("robot")
        self.processes = []
        self.statuses = {}  # the latest on /diagnostics, by stage
        self.complaints = []  # every (stage, message) that was not OK
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._log_path = folder / "nodes.log"
        self._log_path.touch()
        self._publishers = {}
        self._clouds = 0
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)

    def close(self):
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
        self._executor.shutdown()
        self.node.destroy_node()

    def start(self, *command):
        with self._log_path.open("a") as log:
            self.processes.append(subprocess.Popen([str(each) for each in command], stdout=log, stderr=log))
        return self.processes[-1]

    def start_nodes(self, groups, *arguments):
        """Start a process for each group of stages, and return them when they are ready."""
        ready = self.log().count(READY) + len(groups)
        started = [
            self.start(*NODE, *each, "--ros-args", "-p", f"output:={self.output}", *arguments) for each in groups
        ]
        self.wait(lambda: self.log().count(READY) == ready)
        return started

    def stop(self, *signals, processes=None):
        processes = processes or self.processes
        for number in signals:
            for process in processes:
                process.send_signal(number)
        self.wait(lambda: all(process.poll() == 0 for process in processes))
        assert "Traceback" not in self.log()

    def kill(self, process):
        process.kill()
        process.wait()
        self.processes.remove(process)

    def log(self):
        return self._log_path.read_text()

    def wait(self, condition):
        deadline = monotonic() + GIVE_UP_S
        while not condition():
            assert monotonic() < deadline, self.log()
            assert not any(process.poll() for process in self.processes), self.log()
            self._executor.spin_once(timeout_sec=0.02)

    def wait_for_complaint(self, stage, words):
        """Until it is both on /diagnostics and in the log."""
        self.wait(lambda: any(who == stage and words in text for who, text in self.complaints) and words in self.log())

    def figure(self, stage, key):
        return next((float(each.value) for each in self.statuses.get(stage, ()) if each.key == key), 0)

    def collect(self, kind, topic, qos=1000):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        self.wait(lambda: self.node.count_publishers(topic))
        return messages

    def call(self, service):
        client = self.node.create_client(Trigger, service)
        self.wait(client.service_is_ready)
        answer = client.call_async(Trigger.Request())
        self.wait(answer.done)
        return answer.result()

    def connect(self, namespace="", reliability=ReliabilityPolicy.RELIABLE, static_qos=LATCHED):
        def sensor(kind, topic, depth):
            return self.node.create_publisher(kind, namespace + topic, QoSProfile(depth=depth, reliability=reliability))

        self._publishers = {
            TF: self.node.create_publisher(TFMessage, "/tf_static", static_qos),
            CLOUD: sensor(PointCloud2, "/velodyne_points", 100),
            IMU: sensor(Imu, "/imu/data", 4000),
        }
        self.wait(lambda: all(each.get_subscription_count() for each in self._publishers.values()))
        # A node's second report from now shows that it has had time to find this robot, and to listen to its tf.
        for _ in range(2):
            self.statuses.pop("adapter", None)
            self.wait(lambda: "adapter" in self.statuses)

    def publish(self, messages):
        """The clouds go last: in a burst, DDS might else let them overtake the IMU by more than the adapter waits."""
        clouds = [each for each in messages if each.msgtype == CLOUD]
        for each in messages:
            if each.msgtype != CLOUD:
                self._publishers[each.msgtype].publish(each.serialized())
        if len(clouds) > 1:
            self.deliver()
        for each in clouds:
            self._publishers[CLOUD].publish(each.serialized())
        self._clouds += len(clouds)

    def publish_garbage(self):
        """Bytes that end in mid-message, on each of its topics and on /tf."""
        for publisher in (*self._publishers.values(), self.node.create_publisher(TFMessage, "/tf", 1)):
            self.wait(publisher.get_subscription_count)
            publisher.publish(b"\0\1\0\0\1\0\0\0half")

    def play(self, messages, pace="occupancy"):
        """Publish no faster than that stage works, so that a slow machine changes nothing."""

        def room():
            return int(self.figure(pace, "sweeps") + self.figure(pace, "dropped")) + LEAD - self._clouds

        while messages:
            self.wait(lambda: room() > 0)
            later = [i for i, each in enumerate(messages) if each.msgtype == CLOUD][room() :]
            cut = later[0] if later else len(messages)
            self.publish(messages[:cut])
            messages = messages[cut:]

    def wait_for_sweeps(self, stage):
        """Until the stage has had all that were published."""
        self.wait(lambda: self.figure(stage, "sweeps") == self._clouds)

    def count_from_zero(self):
        """The nodes are about to begin a new map."""
        self._clouds = 0

    def deliver(self):
        """Until all that was published is in the nodes' queues."""
        for publisher in self._publishers.values():
            assert publisher.wait_for_all_acked(Duration(seconds=GIVE_UP_S))

    def _on_diagnostics(self, message):
        for status in message.status:
            stage = status.name.rpartition("lingbot_")[2]
            self.statuses[stage] = status.values
            if status.level != status.OK:
                self.complaints.append((stage, status.message))


def halves(messages, seconds):
    """The messages before this time of the drive, and the others."""
    cut_ns = messages[0].arrival_ns + seconds * 1e9
    return [each for each in messages if each.arrival_ns < cut_ns], [
        each for each in messages if each.arrival_ns >= cut_ns
    ]


def report_of(folder: Path):
    return json.loads((folder / "report.json").read_text())


def assert_same_result(folder, expected):
    for name in ("trajectory.tum", "map.yaml", "map.pgm", "map.pcd"):
        assert (folder / name).read_bytes() == (expected / name).read_bytes(), name
    report, offline = report_of(folder), report_of(expected)
    for key in ("sweeps", "sweeps_used", "warnings", "verdict"):
        assert report[key] == offline[key]
    assert list(report["cpu_ms_per_sweep"]) == list(STAGES)


def matrix(quat, xyz):
    return pose_from_quat((quat.x, quat.y, quat.z, quat.w), (xyz.x, xyz.y, xyz.z))


def matrix_of(pose):
    """Of a geometry_msgs/Pose or Transform."""
    return (
        matrix(pose.rotation, pose.translation)
        if hasattr(pose, "rotation")
        else matrix(pose.orientation, pose.position)
    )


def saved_poses(folder):
    """Stamps in seconds, and matrices."""
    rows = np.loadtxt(folder / "trajectory.tum")
    return rows[:, 0], np.array([pose_from_quat(row[4:], row[1:4]) for row in rows])
