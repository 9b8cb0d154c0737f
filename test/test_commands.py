"""The commands from end to end, on simulated drives."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from PIL import Image
from typer.testing import CliRunner

from lingbot_map import __version__
from lingbot_map.cli.commands import app, export
from lingbot_map.errors import InputError
from lingbot_map.formats.settings_file import read_settings
from lingbot_map.geometry.se3 import inverse, pose_from_quat, transform
from lingbot_map.result_folder import check_replaceable, earlier_results, save_once
from lingbot_map.sensors.messages import CLOUD
from lingbot_map.simulation.drive import Drive
from lingbot_map.simulation.messages import static_transforms_message, write_bag
from lingbot_map.simulation.routes import Loop

MAP_FILES = {"map.pgm", "map.yaml", "map.json", "map.pcd", "project.db"}
OTHER_FILES = {"trajectory.tum", "settings.yaml", "report.json", "report.html"}


def names_in(folder):
    return {file.name for file in folder.iterdir()}


def report_of(folder):
    return json.loads((folder / "report.json").read_text())


def assert_one_error(result, *words):
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    assert all(word in line for word in words), line


def test_the_demo_finds_the_route_and_draws_the_hall(lingbot_map, tmp_path):
    result = lingbot_map("demo", "-o", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert names_in(tmp_path) == MAP_FILES | OTHER_FILES

    rows = np.loadtxt(tmp_path / "trajectory.tum")
    truth = Drive().T_world_base(np.round(rows[:, 0] * 1e9).astype(np.int64))
    T_map_world = pose_from_quat(rows[0, 4:], rows[0, 1:4]) @ inverse(truth[0])
    assert len(rows) == Drive().sweep_count
    assert_allclose(rows[:, 1:4], transform(T_map_world, truth[:, :3, 3]), atol=0.05)

    meta = yaml.safe_load((tmp_path / "map.yaml").read_text())
    greys = np.array(Image.open(tmp_path / meta["image"]))[::-1]

    def greys_near(x_m, y_m):
        xy = transform(T_map_world, (x_m, y_m, 0.0))[:2]
        column, row = ((xy - meta["origin"][:2]) // meta["resolution"]).astype(int)
        return set(greys[row - 1 : row + 2, column - 1 : column + 2].ravel().tolist())

    assert all(0 in greys_near(*wall) for wall in [(10, 4), (-8, 1), (-3, 7), (0, -6), (0, 1), (7.25, 4.5)])
    assert all(greys_near(*floor) == {254} for floor in [(5, 0), (-4, -3), (3, 4)])
    assert greys_near(0, 0) == {205}  # inside the core


def test_the_report_accounts_for_every_sweep_and_stage(built, drive):
    report = report_of(built)
    assert (report["sweeps"], report["sweeps_used"]) == (drive.sweep_count, drive.sweep_count)
    assert (report["warnings"], report["loop_closures"]) == ([], 0)
    assert list(report["cpu_ms_per_sweep"]) == ["adapter", "preprocess", "odometry", "graph", "occupancy", "export"]


def test_a_result_is_replaced_only_by_force_and_then_wholly(lingbot_map, bag, built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "out")
    (folder / "notes.txt").write_text("mine")
    assert_one_error(lingbot_map("odometry", bag, "-o", folder), "--force")
    assert names_in(folder) == MAP_FILES | OTHER_FILES | {"notes.txt"}

    assert lingbot_map("odometry", bag, "-o", folder, "--force", "--set", "occupancy.max_range_m=9").returncode == 0
    assert names_in(folder) == OTHER_FILES | {"notes.txt"}
    assert (folder / "trajectory.tum").read_text() == (built / "trajectory.tum").read_text()
    assert read_settings(folder / "settings.yaml").occupancy.max_range_m == 9


@pytest.mark.parametrize(
    ("comes_meanwhile", "had_failed", "fails", "is_kept"),
    [(False, False, False, False), (False, True, True, False), (False, False, True, True), (True, False, False, True)],
)
def test_a_result_is_kept_if_it_came_during_the_run_or_is_the_better(
    tmp_path, comes_meanwhile, had_failed, fails, is_kept
):
    def save(folder, name="new", failed=fails):
        (folder / "trajectory.tum").write_text(name)
        (folder / "report.json").write_text(json.dumps({"failed": failed}))

    replaceable = check_replaceable(tmp_path, force=False)
    save(tmp_path, "old", had_failed)
    if not comes_meanwhile:
        replaceable = check_replaceable(tmp_path, force=True)
    assert save_once(save, tmp_path, replaceable) == {"failed": fails}
    assert (tmp_path / "trajectory.tum").read_text() == "new"
    assert [(each / "trajectory.tum").read_text() for each in earlier_results(tmp_path)] == ["old"] * is_kept


@pytest.mark.parametrize(
    ("name", "words"), [("none", "does not exist"), ("map.yaml", "is a file"), ("loop", "Cannot read")]
)
def test_a_wrong_path_to_a_saved_map_is_named(tmp_path, name, words):
    (tmp_path / "map.yaml").touch()
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match=words):
        export(tmp_path / name, tmp_path / "out")


def test_a_fault_midway_keeps_what_came_before(lingbot_map, drive, tmp_path):
    stream = list(replace(drive, duration_s=3.0).messages())
    again = [each._replace(arrival_ns=each.arrival_ns + 4_000_000_000) for each in stream]
    write_bag(tmp_path / "bag", stream + again)
    result = lingbot_map("build", tmp_path / "bag", "-o", tmp_path / "out")
    assert result.returncode == 1
    assert "went back" in result.stderr.splitlines()[-1]
    assert names_in(tmp_path / "out") == MAP_FILES | OTHER_FILES
    assert report_of(tmp_path / "out")["sweeps_used"] == 29


def test_frame_names_stay_text_in_the_report(lingbot_map, drive, tmp_path):
    name = "<script>&'\""
    tf, *sensors = replace(drive, duration_s=2.0).messages()
    mounts = static_transforms_message(name, {"velodyne": drive.T_base_lidar, "imu_link": drive.T_base_imu})
    write_bag(tmp_path / "bag", [tf._replace(message=mounts), *sensors])
    assert lingbot_map("build", tmp_path / "bag", "-o", tmp_path / "out").returncode == 0
    texts, tags, parser = [], [], HTMLParser()
    parser.handle_data, parser.handle_starttag = texts.append, lambda tag, _: tags.append(tag)
    parser.feed((tmp_path / "out/report.html").read_text(encoding="utf-8"))
    assert name in texts
    assert "script" not in tags
    assert {"image", "polyline"} <= set(tags)
    assert [text for text in texts if text.strip()][-1] == report_of(tmp_path / "out")["verdict"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["{tmp}/none", "-o", "{tmp}/out"], ["does not exist"]),
        (["{tmp}", "-o", "{tmp}/out"], ["holds no recording"]),
        (["{bag}", "-o", "{bag}/metadata.yaml/out"], ["Cannot write", "another output folder"]),
        (["{bag}", "-o", "{tmp}/out", "--set", "ocupancy.resolution=1"], ["occupancy.resolution_m?"]),
        (["{bag}", "-o", "{tmp}/out", "--config", "{tmp}/none.yaml"], ["none.yaml", "No such file"]),
        (["{bag}", "-o", "{tmp}/out", "--set", "adapter.quat_imu_lidar_xyzw=0,0,0,0"], ["unit quaternion"]),
    ],
)
def test_bad_arguments_get_one_line_and_leave_nothing(lingbot_map, bag, tmp_path, arguments, words):
    assert_one_error(lingbot_map("build", *(each.format(tmp=tmp_path, bag=bag) for each in arguments)), *words)
    assert names_in(tmp_path) == set()


def test_a_bag_without_clouds_says_what_it_has(lingbot_map, tmp_path):
    write_bag(tmp_path / "bag", (each for each in Drive(0.5).messages() if each.msgtype != CLOUD))
    assert_one_error(lingbot_map("build", tmp_path / "bag", "-o", tmp_path / "out"), "no PointCloud2", "/imu/data")


def test_a_bag_without_a_valid_point_says_so(lingbot_map, tmp_path):
    write_bag(tmp_path / "bag", Drive(0.5, world=[]).messages())
    assert_one_error(lingbot_map("build", tmp_path / "bag", "-o", tmp_path / "out"), "valid point")


@pytest.mark.parametrize(
    ("module", "unwanted"), [("cli.commands", {"numpy", "numba"}), ("cli.jobs", {"rclpy", "sensor_msgs"})]
)
def test_help_needs_no_numpy_and_mapping_needs_no_ros(module, unwanted):
    script = f"import sys, lingbot_map.{module}; print(*sys.modules)"
    assert not unwanted & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_package_and_its_manifest_have_one_version():
    assert CliRunner().invoke(app, ["--version"]).output == f"lingbot-map {__version__}\n"
    assert ElementTree.parse(Path(__file__).parent.parent / "package.xml").findtext("version") == __version__


def test_dump_writes_each_stages_records_and_never_replaces_them(lingbot_map, bag, tmp_path):
    stages = [word for stage in ("adapter", "preprocess", "odometry", "occupancy") for word in ("--dump", stage)]
    assert lingbot_map("build", bag, "-o", tmp_path, *stages).returncode == 0
    poses = np.loadtxt(tmp_path / "trajectory.tum")
    for pattern in ("adapter/*_sweep.pcd", "preprocess/*_samples.pcd", "odometry/*_matches.pcd", "odometry/*.npz"):
        assert len(list((tmp_path / "dump").glob(pattern))) == len(poses)
    with np.load(tmp_path / "dump/odometry/000010.npz") as record:
        assert record["estimate.stamp_ns"] * 1e-9 == pytest.approx(poses[10, 0], abs=1e-5)
    with np.load(tmp_path / "dump/occupancy/000000.npz") as record:
        assert record["marks"].any()
    again = lingbot_map("build", bag, "-o", tmp_path, "--force", *stages)
    assert again.returncode == 1
    assert "remove that dump" in again.stderr


def test_a_robot_that_stands_still_is_told_why_its_map_is_bare(lingbot_map, tmp_path):
    write_bag(tmp_path / "bag", Drive(1.5, route=Loop(speed_m_s=0.0)).messages())
    result = lingbot_map("build", tmp_path / "bag", "-o", tmp_path / "out")
    assert result.returncode == 0
    assert "hardly moved" in result.stderr
