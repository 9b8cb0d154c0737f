"""Nothing is lost: signals, crashes, a full disk, time that goes back, and nodes that die or fall behind."""

import os
import resource
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
from live_robot import COMPOSED, FORKED, assert_same_result, halves, report_of, saved_poses
from numpy.testing import assert_allclose

from lingbot_map.formats.nav2_map import read_nav2_map
from lingbot_map.nodes import STAGES


def assert_follows_the_drive(folder, drive):
    """The saved poses are the true ones, seen from the first."""
    stamps_s, T_map_base = saved_poses(folder)
    true = drive.T_world_base(np.round(stamps_s * 1e9))
    assert_allclose(
        (np.linalg.inv(T_map_base[0]) @ T_map_base)[:, :3], (np.linalg.inv(true[0]) @ true)[:, :3], atol=0.05
    )
    assert (read_nav2_map(folder / "map.yaml").cells == 0).any()


def test_ctrl_c_twice_and_sigterm_in_mid_flow_lose_no_sweep_and_no_earlier_result(robot, messages, built):
    robot.output.mkdir()
    (robot.output / "map.yaml").write_text("earlier")
    robot.start_nodes(FORKED)
    robot.connect()
    robot.play(messages[:-40])
    robot.wait_for_sweeps("adapter")
    robot.publish(messages[-40:])
    robot.deliver()
    robot.stop(signal.SIGINT, signal.SIGINT, signal.SIGTERM)
    assert_same_result(robot.output, built)
    assert [file.read_text() for file in robot.output.glob("earlier-*/map.yaml")] == ["earlier"]


def test_if_one_forked_node_is_killed_the_others_save_and_end(robot, drive, messages):
    (parent,) = robot.start_nodes(FORKED)
    children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
    assert len(children) == len(STAGES)
    robot.connect()
    robot.play(messages)
    robot.wait(lambda: robot.figure("export", "sweeps"))
    robot.processes.remove(parent)
    os.kill(int(children[STAGES.index("preprocess")]), signal.SIGKILL)
    robot.wait(parent.poll)
    assert "The preprocess node was ended by SIGKILL" in robot.log()
    assert not any(Path(f"/proc/{child}").exists() for child in children)
    assert_follows_the_drive(robot.output, drive)


def test_the_autosave_outlives_kill_9(robot, drive, messages, built):
    (process,) = robot.start_nodes(COMPOSED, "-p", "live.autosave_s:=1")
    robot.connect()
    robot.play(messages)
    trajectory = robot.output / "trajectory.tum"
    robot.wait(lambda: trajectory.exists() and trajectory.read_bytes() == (built / "trajectory.tum").read_bytes())
    robot.wait(lambda: not list(robot.output.glob(".saving-*")))
    robot.kill(process)
    assert_same_result(robot.output, built)
    assert not list(robot.output.glob("earlier-*"))


def test_a_save_before_any_data_or_onto_a_full_disk_is_refused_and_mapping_goes_on(robot, messages, built):
    (process,) = robot.start_nodes(COMPOSED, "-p", "live.autosave_s:=3600")
    early = robot.call("/lingbot/save")
    assert (early.success, "nothing to save" in early.message, robot.output.exists()) == (False, True, False)
    begun, rest = halves(messages, 4.0)
    robot.connect()
    robot.play(begun)
    robot.wait(lambda: robot.figure("export", "sweeps"))
    assert robot.call("/lingbot/save").success
    good = {file.name: file.read_bytes() for file in robot.output.iterdir()}

    limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (50_000, limits[1]))  # room for the trajectory, not the map
    robot.play(rest)
    full = robot.call("/lingbot/save")
    assert (full.success, "Cannot write" in full.message) == (False, True)
    assert {file.name: file.read_bytes() for file in robot.output.iterdir()} == good
    robot.wait_for_complaint("export", "The map is not being saved")

    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
    robot.stop(signal.SIGTERM)
    assert_same_result(robot.output, built)


def test_a_map_whose_folder_fails_at_the_end_is_saved_elsewhere(robot, messages, built, tmp_path):
    robot.start_nodes(COMPOSED)
    robot.output.write_text("a file is in the way")
    robot.connect()
    robot.play(messages)
    robot.deliver()
    robot.stop(signal.SIGINT)
    (rescued,) = tmp_path.glob("lingbot_map_rescued_*")
    assert str(rescued) in robot.log()
    assert_same_result(rescued, built)


def test_time_going_back_saves_the_map_and_begins_another(robot, messages, built):
    robot.start_nodes(COMPOSED)
    robot.connect()
    robot.play(messages)
    robot.wait_for_sweeps("adapter")
    begun, rest = halves(messages[1:], 1.0)  # a looping player need not repeat the static transforms
    robot.count_from_zero()
    robot.publish(begun)
    robot.wait_for_complaint("adapter", "Time has gone back")
    robot.wait(lambda: robot.figure("occupancy", "sweeps") < 20)
    robot.play(rest)
    robot.deliver()
    robot.stop(signal.SIGINT)
    (earlier,) = robot.output.glob("earlier-*")
    assert_same_result(earlier, built)
    assert_same_result(robot.output, built)


def test_pause_holds_the_map_and_reset_saves_it_and_begins_another(robot, drive, messages):
    robot.start_nodes(COMPOSED)
    robot.connect()
    first, others = halves(messages, 2.5)
    paused, last = halves(others, 1.0)
    robot.play(first)
    robot.wait_for_sweeps("adapter")
    robot.wait(lambda: robot.figure("export", "sweeps") == robot.figure("adapter", "sweeps"))
    drawn = robot.figure("export", "sweeps")
    assert robot.call("/lingbot/pause").success
    robot.publish(paused)
    robot.wait_for_complaint("occupancy", "Mapping is paused")
    robot.wait(lambda: robot.figure("export", "sweeps") == drawn + 10)
    assert robot.figure("occupancy", "sweeps") == drawn
    assert robot.call("/lingbot/resume").success

    assert robot.call("/lingbot/reset").success
    robot.wait(lambda: f"Saved {drawn + 10:.0f} sweeps" in robot.log())
    robot.publish(last)
    robot.deliver()
    robot.stop(signal.SIGINT)
    (earlier,) = robot.output.glob("earlier-*")
    assert report_of(earlier)["sweeps_used"] + report_of(robot.output)["sweeps_used"] == drive.sweep_count
    assert_follows_the_drive(earlier, drive)
    assert_follows_the_drive(robot.output, drive)


def test_a_node_that_stalls_drops_sweeps_counts_them_and_keeps_track(robot, drive):
    drive = replace(drive, duration_s=8.0)
    _, odometry = robot.start_nodes([STAGES[:2], STAGES[2:]])
    robot.connect()
    begun, rest = halves(list(drive.messages()), 3.5)
    robot.play(begun)
    robot.wait_for_sweeps("odometry")
    odometry.send_signal(signal.SIGSTOP)
    try:
        robot.play(rest, pace="preprocess")
        robot.wait_for_sweeps("preprocess")
    finally:
        odometry.send_signal(signal.SIGCONT)
    robot.wait_for_complaint("odometry", "Messages dropped")
    robot.wait(lambda: robot.figure("odometry", "sweeps") + robot.figure("odometry", "dropped") == drive.sweep_count)
    dropped = robot.figure("odometry", "dropped")
    robot.stop(signal.SIGINT)
    report = report_of(robot.output)
    assert (report["sweeps"], report["sweeps_used"]) == (drive.sweep_count, drive.sweep_count - dropped)
    assert report["warnings"] == [
        f"Messages dropped because the odometry node started late or fell behind: {dropped:.0f}."
    ]
    assert_follows_the_drive(robot.output, drive)


def test_odometry_that_dies_and_starts_again_begins_a_new_map(robot, drive):
    drive = replace(drive, duration_s=7.0)
    _, odometry, _ = robot.start_nodes([STAGES[:2], ["odometry"], STAGES[3:]])
    robot.connect()
    begun, rest = halves(list(drive.messages()), 5.0)
    robot.play(begun)
    robot.wait_for_sweeps("occupancy")
    robot.kill(odometry)
    robot.publish(rest)
    robot.start_nodes([["odometry"]])
    robot.wait(lambda: "Saved" in robot.log())
    robot.stop(signal.SIGINT)
    (earlier,) = robot.output.glob("earlier-*")
    assert_follows_the_drive(earlier, drive)
    assert_follows_the_drive(robot.output, drive)
