"""The nodes on a real rclpy give what the offline run gives, however they are spread over processes."""

import signal
import subprocess

import numpy as np
import pytest
import yaml
from live_robot import APART, COMPOSED, GIVE_UP_S, LATCHED, NODE, assert_same_result, halves, matrix_of, saved_poses
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from lingbot_map.nodes import STAGES
from lingbot_map.records.mapping import Grid
from lingbot_map.sensors.cloud import CloudDecoder

pytest.importorskip("rclpy")

from geometry_msgs.msg import PoseWithCovarianceStamped
from map_msgs.msg import OccupancyGridUpdate
from nav_msgs.msg import OccupancyGrid, Path
from rcl_interfaces.srv import DescribeParameters, GetParameters
from sensor_msgs.msg import LaserScan, PointCloud2

from lingbot_map.nodes.map_topics import GridTopics


def saved_grid(folder):
    """The cells, and a function from points to their rows and columns."""
    greys, meta = np.array(Image.open(folder / "map.pgm"))[::-1], yaml.safe_load((folder / "map.yaml").read_text())

    def cell_of(points):
        return tuple(((points[:, :2] - meta["origin"][:2]) // meta["resolution"]).astype(int).T[::-1])

    return np.select([greys == 0, greys == 254], [100, 0], -1), meta["origin"][:2], cell_of


def test_six_processes_publish_and_save_what_the_offline_run_does(robot, drive, messages, built):
    robot.start_nodes(APART)
    poses = robot.collect(PoseWithCovarianceStamped, "/lingbot/pose")
    robot.connect()
    robot.play(messages)
    robot.wait(lambda: len(poses) == drive.sweep_count)
    assert_allclose(matrix_of(poses[-1].pose.pose), saved_poses(built)[1][-1], atol=1e-4)

    cells, origin, _ = saved_grid(built)
    maps = robot.collect(OccupancyGrid, "/map", LATCHED)
    robot.wait(lambda: maps and np.array_equal(maps[-1].data, cells.ravel()))
    info = maps[-1].info
    assert_array_equal((info.height, info.width), cells.shape)
    assert_allclose([info.origin.position.x, info.origin.position.y], origin, atol=1e-6)
    assert (info.origin.orientation.w, maps[-1].header.frame_id) == (1.0, "map")

    robot.stop(signal.SIGINT)
    assert_same_result(robot.output, built)


def test_stages_split_over_two_hosts_give_the_same_map_in_a_namespace_though_one_starts_late(robot, messages, built):
    (on_robot,) = robot.start_nodes([STAGES[:3]], "-r", "__ns:=/rover")
    robot.connect("/rover")
    begun, rest = halves(messages, 2.5)
    robot.play(begun)
    robot.start_nodes([STAGES[3:]], "-r", "__ns:=/rover")
    robot.play(rest)
    robot.wait_for_sweeps("adapter")
    assert (robot.node.count_publishers("/rover/map"), robot.node.count_publishers("/map")) == (1, 0)
    robot.stop(signal.SIGINT, processes=[on_robot])
    robot.wait(lambda: "Saved 59 sweeps" in robot.log())  # with no signal to the workstation
    assert_same_result(robot.output, built)


def test_the_views_show_the_saved_map(robot, drive, messages, built):
    robot.start_nodes(COMPOSED)
    scans, sweeps = robot.collect(LaserScan, "/lingbot/scan"), robot.collect(PointCloud2, "/lingbot/sweep", 1)
    features, matches = (robot.collect(PointCloud2, f"/lingbot/{name}") for name in ("features", "matches"))
    robot.connect()
    robot.play(messages)
    paths, clouds = robot.collect(Path, "/lingbot/path", LATCHED), robot.collect(PointCloud2, "/lingbot/cloud", LATCHED)
    saved_points = np.frombuffer((built / "map.pcd").read_bytes().partition(b"DATA binary\n")[2], "<f4").reshape(-1, 4)
    robot.wait(lambda: clouds and clouds[-1].data.tobytes() == saved_points.tobytes())
    robot.wait(lambda: paths and len(paths[-1].poses) == drive.sweep_count)
    T_map_base = saved_poses(built)[1]
    assert_allclose([matrix_of(each.pose) for each in paths[-1].poses], T_map_base, atol=1e-4)

    cells, _, cell_of = saved_grid(built)
    near_obstacle = np.any([np.roll(cells == 100, shift, (0, 1)) for shift in np.mgrid[-2:3, -2:3].reshape(2, -1).T], 0)
    last = paths[-1].header.stamp
    robot.wait(lambda: scans and sweeps and scans[-1].header.stamp == sweeps[-1].header.stamp == last)
    ranges_m = np.array(scans[-1].ranges)
    angles = scans[-1].angle_min + scans[-1].angle_increment * np.arange(len(ranges_m))
    hits = (ranges_m * [np.cos(angles), np.sin(angles)]).T[np.isfinite(ranges_m)] @ T_map_base[-1, :2, :2].T
    assert (scans[-1].header.frame_id, len(hits) > 0.95 * len(ranges_m)) == ("base_link", True)
    assert near_obstacle[cell_of(hits + T_map_base[-1, :2, 3])].mean() > 0.97
    points = CloudDecoder().decode(sweeps[-1]).points
    assert near_obstacle[cell_of(points[np.abs(points[:, 2] - 0.8) < 0.5])].mean() > 0.97

    robot.wait(lambda: features and matches and features[-1].header.stamp == matches[-1].header.stamp == last)
    used, matched = (np.frombuffer(each[-1].data, "<f4").reshape(-1, 4) for each in (features, matches))
    assert (matches[-1].fields[3].name, len(matched) > len(used) / 2) == ("residual", True)
    assert set(map(tuple, matched[:, :3])) <= set(map(tuple, used[:, :3]))
    assert np.median(matched[:, 3]) < 0.02
    assert near_obstacle[cell_of(used[np.abs(used[:, 2] - 0.8) < 0.5])].mean() > 0.9


def test_patches_bring_a_map_of_the_same_size_up_to_date(robot):
    topics, cells = GridTopics(robot.node, "map"), np.full((6, 8), -1, np.int8)
    maps, patches = robot.collect(OccupancyGrid, "/map", LATCHED), robot.collect(OccupancyGridUpdate, "/map_updates")

    def show(cells, stamp_ns):
        topics.publish_change(Grid(cells.copy(), 0.05, (-1.0, 2.0)), stamp_ns)

    show(cells, 1)
    cells[2, 3], cells[4, 6] = 100, 0
    show(cells, 2)
    show(cells, 3)
    show(cells[1:], 4)
    robot.wait(lambda: patches and maps and maps[-1].info.height == 5)
    (patch,) = patches
    assert (patch.x, patch.y, patch.width, patch.height, patch.header.frame_id) == (3, 2, 4, 3, "map")
    assert_array_equal(patch.data, cells[2:5, 3:7].ravel())


@pytest.mark.parametrize(
    ("stage", "parameter", "complaint"),
    [
        ("occupancy", "occupancy.resolution:=0.1", "Did you mean occupancy.resolution_m?"),
        ("--apart adapter occupancy", "occupancy.resolution_m:=7", "from 0.01 to 1"),
        ("adapter", "adapter.imu_topic:=my imu", "no topic name"),
        ("export", f"output:={__file__}/out", "Cannot write"),
        ("grid", "output:=out", "no list of stages"),
    ],
)
def test_a_bad_parameter_is_refused_at_the_start(stage, parameter, complaint):
    command = [*NODE, *stage.split(), "--ros-args", "-p", parameter]
    result = subprocess.run(command, capture_output=True, text=True, timeout=GIVE_UP_S, check=False)
    assert result.returncode == 1
    assert complaint in result.stderr.splitlines()[-1]
    assert result.stderr.count(complaint) == 1
    assert "Traceback" not in result.stderr


def test_saved_settings_load_as_described_parameters_and_1_passes_for_a_float(robot, built):
    robot.start_nodes([["adapter"]], "--params-file", built / "settings.yaml", "-p", "odometry.window_m:=99")

    def ask(kind, service):
        client = robot.node.create_client(kind, f"/lingbot_adapter/{service}")
        robot.wait(client.service_is_ready)
        answer = client.call_async(kind.Request(names=["odometry.window_m", "occupancy.resolution_m"]))
        robot.wait(answer.done)
        return answer.result()

    assert [value.double_value for value in ask(GetParameters, "get_parameters").values] == [99.0, 0.05]
    resolution = ask(DescribeParameters, "describe_parameters").descriptors[1]
    assert (resolution.read_only, resolution.description) == (True, "The side of a grid cell.")
    assert "from 0.01 to 1" in resolution.additional_constraints
