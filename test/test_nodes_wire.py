"""The hand-serialised messages against rclpy's own, the DDS profile's choice, and the kernels' lock."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from live_robot import matrix_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from lingbot_map.geometry.se3 import pose
from lingbot_map.nodes.cdr import odometry_bytes, pose_bytes, tf_bytes
from lingbot_map.nodes.dds import OWN_CHOICES, dds_environment
from lingbot_map.records.tracking import Estimate
from lingbot_map.sensors.imu_bytes import imu_from
from lingbot_map.sensors.links import Link
from lingbot_map.sensors.messages import IMU, stamp_ns_of
from lingbot_map.simulation.messages import TYPESTORE, imu_message

pytest.importorskip("rclpy")

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message
from tf2_msgs.msg import TFMessage

STAMP_NS = 1_700_000_000_999_999_999
FRAMES = ["é" + "x" * length for length in range(8)]  # every alignment


@pytest.mark.parametrize("frame", FRAMES)
def test_rclpy_reads_our_odometry_poses_and_transforms(frame):
    rng = np.random.default_rng(len(frame))
    T, child = pose(Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.normal(size=3)), frame * 2 + "y"
    twist, spreads = rng.normal(size=6), rng.normal(size=(2, 6, 6))
    estimate = Estimate(STAMP_NS, child, T, np.eye(4), twist, *spreads, np.zeros(3), np.zeros(3), None)

    odometry = deserialize_message(odometry_bytes(estimate, frame), Odometry)
    belief = deserialize_message(pose_bytes(estimate, frame), PoseWithCovarianceStamped)
    (stamped,) = deserialize_message(tf_bytes(Link(frame, child, T), STAMP_NS), TFMessage).transforms
    for message, placed in ((odometry, odometry.pose.pose), (belief, belief.pose.pose), (stamped, stamped.transform)):
        assert (stamp_ns_of(message), message.header.frame_id) == (STAMP_NS, frame)
        assert_allclose(matrix_of(placed), T, atol=1e-12)
    assert odometry.child_frame_id == stamped.child_frame_id == child
    assert_array_equal([belief.pose.covariance, odometry.twist.covariance], spreads.reshape(2, 36))
    halves = odometry.twist.twist.linear, odometry.twist.twist.angular
    assert_array_equal([getattr(half, axis) for half in halves for axis in "xyz"], twist)


@pytest.mark.parametrize("little_endian", [True, False])
@pytest.mark.parametrize("frame", ["", *FRAMES])
def test_an_imu_message_is_read_in_either_byte_order(frame, little_endian):
    message = imu_message(np.array([1.0, 2, 3]), np.array([4.0, 5, 6]), (0.5, 0.25), STAMP_NS, frame)
    data = bytes(TYPESTORE.serialize_cdr(message, IMU, little_endian=little_endian))
    imu = imu_from(data)
    assert (stamp_ns_of(imu), imu.header.frame_id) == (STAMP_NS, frame)
    assert (imu.angular_velocity, imu.linear_acceleration) == ((1, 2, 3), (4, 5, 6))
    assert_array_equal(imu.angular_velocity_covariance, message.angular_velocity_covariance)
    assert_array_equal(imu.linear_acceleration_covariance, message.linear_acceleration_covariance)
    assert [imu_from(data[:length]) for length in (0, 10, 100)] == [None] * 3


def test_a_dds_profile_of_the_users_own_is_never_overridden(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in OWN_CHOICES:
        monkeypatch.delenv(name, raising=False)
    assert dds_environment(Path("ours.xml")) == {"FASTRTPS_DEFAULT_PROFILES_FILE": "ours.xml"}
    for name in OWN_CHOICES:
        with monkeypatch.context() as patch:
            patch.setenv(name, "theirs")
            assert dds_environment(Path("ours.xml")) == {}
    Path("DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert dds_environment(Path("ours.xml")) == {}


def test_processes_that_start_together_compile_a_kernel_once_and_say_so(tmp_path):
    script = tmp_path / "start.py"
    script.write_text(
        "from lingbot_map.geometry import so3\n"
        "from lingbot_map.nodes.warming import load_kernels\n"
        "from numba.core import event\n"
        "import numpy as np\n"
        "with event.install_recorder('numba:run_pass') as passes:\n"
        "    load_kernels(lambda: so3.exp(np.zeros(3)), lambda: print('announced'))\n"
        "print('compiled' if passes.buffer else 'loaded')\n"
    )

    def start(count):
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, script]
        processes = [
            subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(count)
        ]
        return sorted(process.communicate()[0].split() for process in processes)

    first = start(3)
    assert first[0] == ["announced", "compiled"]
    assert [each[-1] for each in first[1:]] == ["loaded", "loaded"]
    assert start(1) == [["loaded"]]
