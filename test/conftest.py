"""Fixtures for the tests that run the whole product."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["PYTHONPATH"] = os.pathsep.join(
    [str(Path(__file__).parent.parent), *filter(None, [os.getenv("PYTHONPATH")])]
)

# Node tests stay on this machine, and out of the way of a robot or another test run on it.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.getenv("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_DOMAIN_ID"] = str(50 + os.getpid() % 50)
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(Path(__file__).parent.parent / "config/fastdds.xml")
pytest.register_assert_rewrite("live_robot")


@pytest.fixture(scope="session")
def lingbot_map():
    """Runs the command in a process of its own."""

    def run(*arguments):
        command = [sys.executable, "-m", "lingbot_map", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


@pytest.fixture(scope="session")
def drive():
    from lingbot_map.simulation.drive import Drive

    return Drive(duration_s=6.0)


@pytest.fixture(scope="session")
def later_drive():
    """Begins 3 m further on, and faces the other way."""
    import numpy as np

    from lingbot_map.simulation.drive import Drive
    from lingbot_map.simulation.routes import Loop

    mirror = np.diag([-1.0, 1.0, 1.0, 1.0])
    forwards, T_base_turned = Loop(), np.diag([-1.0, -1.0, 1.0, 1.0])
    shift = np.eye(4)
    shift[0, 3] = 3.0
    return Drive(4.0, route=lambda times_s: shift @ mirror @ forwards(times_s) @ mirror @ T_base_turned, seed=1)


@pytest.fixture(scope="session")
def bag(drive, tmp_path_factory):
    from lingbot_map.simulation.messages import write_bag

    folder = tmp_path_factory.mktemp("recordings") / "drive"
    write_bag(folder, drive.messages())
    return folder


@pytest.fixture(scope="session")
def built(lingbot_map, bag, tmp_path_factory):
    """The result of `build` on that bag."""
    folder = tmp_path_factory.mktemp("built")
    result = lingbot_map("build", bag, "-o", folder, "--force")
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="session")
def messages(drive):
    return list(drive.messages())


@pytest.fixture
def robot(tmp_path, monkeypatch):
    from live_robot import Robot, rclpy

    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "log"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    rclpy.init()
    robot = Robot(tmp_path)
    yield robot
    robot.close()
    rclpy.shutdown()
