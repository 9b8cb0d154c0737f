import json
import shlex
from dataclasses import replace
from types import SimpleNamespace

import faults as f
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from tracking import route, wave

from lingbot_map.calibration.comparison import Track
from lingbot_map.calibration.fit import Evidence, best_fit
from lingbot_map.calibration.flaws import MIRRORS, mirroring, misfit
from lingbot_map.calibration.judgement import with_clock, with_right_mount
from lingbot_map.cli.diagnosing import print_calibration, print_check
from lingbot_map.diagnosis.stillness import start_finding
from lingbot_map.errors import InputError
from lingbot_map.formats.settings_file import read_settings
from lingbot_map.geometry.se3 import inverse, pose
from lingbot_map.pipeline import Pipeline, Recording
from lingbot_map.records.calibration import Correction
from lingbot_map.records.sensing import ImuSamples, Rig
from lingbot_map.sensors.adapter import Adapter
from lingbot_map.sensors.imu import ImuBuffer
from lingbot_map.sensors.messages import CLOUD, IMU
from lingbot_map.settings import Settings
from lingbot_map.simulation.devices import LAST_PACKET_NS, Imu, Vlp16
from lingbot_map.simulation.drive import START_NS, Drive
from lingbot_map.simulation.laser_messages import odometry_message
from lingbot_map.simulation.messages import Recorded, write_bag


def weave(times_s):
    """From rest at 1.2 s, along the hall's south side."""
    going = np.clip(times_s - 1.2, 0.0, None)
    way = going - 0.6 * np.tanh(going / 0.6)
    swerve = np.tanh(way) * 0.35 * np.sin(2 * way)
    return route(lambda _: way - 3, lambda _: swerve - 3, 0, 0, 0, lambda _: 0.6 * np.tanh(way) * np.cos(2 * way))(way)


DRIVE = Drive(6.5, route=weave, imu=Imu(rate_hz=100))
T_IMU_LIDAR = inverse(DRIVE.T_base_imu) @ DRIVE.T_base_lidar


@pytest.fixture(scope="module")
def stream():
    return list(DRIVE.messages())


def mapped(stream, folder, settings=None):
    """The report, and the error of each position and of the last pose's z axis."""
    pipeline = Pipeline(settings or Settings(), draws_map=False)
    pipeline.run(Recording([(each.msgtype, each.message) for each in stream]))
    pipeline.save(folder)
    report, rows = json.loads((folder / "report.json").read_bytes()), np.loadtxt(folder / "trajectory.tum")
    truth = DRIVE.T_world_base(np.rint(rows[:, 0] * 1e9).astype(np.int64))
    truth = truth @ DRIVE.T_base_lidar if report["base_frame"] == "velodyne" else truth
    ours, theirs = (each - each.mean(axis=0) for each in (rows[:, 1:4], truth[:, :3, 3]))
    errors_m = np.linalg.norm(Rotation.align_vectors(theirs, ours)[0].apply(ours) - theirs, axis=1)
    return report, errors_m, 1 - Rotation.from_quat(rows[-1, 4:]).as_matrix()[2, 2]


def degrees_between(R, other):
    return np.degrees(Rotation.from_matrix(R[:3, :3] @ other[:3, :3].T).magnitude())


@pytest.mark.parametrize("seed", range(5))
def test_the_fit_finds_any_mount_offset_and_unit_from_true_poses(seed):
    rng = np.random.default_rng(seed)
    T_lidar_imu = pose(Rotation.random(random_state=seed).as_matrix(), rng.uniform(-0.4, 0.4, 3))
    offset_ns, unit = round(rng.uniform(-0.4, 0.4) * 1e9), [1.0, np.pi / 180][seed % 2]
    moving = route(wave(2, 0.2), wave(1, 0.31), 0, wave(0.1, 0.7), wave(0.1, 0.53), wave(1, 0.23))
    stamps_ns = np.arange(2000) * 10**7
    gyro, accel = Imu().readings(lambda t: moving(t) @ T_lidar_imu, stamps_ns * 1e-9, rng)
    imu = ImuSamples(stamps_ns - offset_ns, gyro / unit, accel, np.zeros(2000), np.zeros(2000))
    fit = best_fit(Track(stamps_ns[::10], moving(stamps_ns[::10] * 1e-9), np.ones(200, bool)), imu, [0], np.zeros(3))
    assert degrees_between(fit.T_imu_lidar, inverse(T_lidar_imu)) < 0.1
    assert_allclose(fit.T_imu_lidar[:3, 3], inverse(T_lidar_imu)[:3, 3], atol=0.01)
    assert (fit.offset_ns, fit.gyro_unit) == (pytest.approx(offset_ns, abs=5e5), unit)


def evidence_of(moving, gyro_sign=1, accel_sign=1, gyro_bias=0.0):
    """Of true poses, and an IMU at the LiDAR."""
    stamps_ns = np.arange(800) * 10**7
    gyro, accel = Imu().readings(moving, stamps_ns * 1e-9, np.random.default_rng(0))
    imu = ImuSamples(stamps_ns, gyro * gyro_sign + gyro_bias, accel * accel_sign, np.zeros(800), np.zeros(800))
    track = Track(stamps_ns[::10], moving(stamps_ns[::10] * 1e-9), np.ones(80, bool))
    return Evidence(best_fit(track, imu, [0], np.zeros(3)), track, imu)


ROCKING = route(wave(2, 0.2), 0, 0, wave(0.005, 0.9), wave(0.005, 0.7), wave(0.005, 0.4))


@pytest.mark.parametrize("signs", [(1, 1), *MIRRORS])
def test_a_mirrored_imu_is_told_from_a_turned_one(signs):
    moving = route(wave(2, 0.2), wave(1, 0.31), 0, wave(0.005, 0.9), wave(0.005, 0.7), wave(1, 0.23))
    assert mirroring(evidence_of(moving, *signs), [0], is_reliable=True) == MIRRORS.get(signs)


def test_an_unreliable_track_needs_more_to_blame_the_imu():
    fit, track, imu = evidence_of(route(wave(2, 0.2), wave(1, 0.31), 0, 0, 0, wave(1, 0.23)), accel_sign=-1)
    rival = best_fit(track, replace(imu, accel_m_s2=-imu.accel_m_s2), [0], np.zeros(3))
    close = Evidence(replace(fit, cost=rival.cost + 2), track, imu)
    assert [bool(mirroring(close, [0], is_reliable)) for is_reliable in (True, False)] == [True, False]


def test_a_large_gyro_bias_on_a_straight_course_is_no_fault():
    fit = evidence_of(ROCKING, gyro_bias=np.array([0.05, -0.06, 0.08])).fit
    assert (fit.is_unfit, fit.gyro_unit) == (False, 1.0)
    assert degrees_between(fit.T_imu_lidar, np.eye(3)) < 2


def test_a_gap_in_the_imu_is_not_held_against_it():
    _, track, imu = evidence_of(route(wave(2, 0.2), wave(1, 0.31), 0, wave(0.01, 3.1), 0, wave(0.03, 2.3)))
    fit = best_fit(track, imu.part(imu.stamps_ns % 10**9 > 2 * 10**8), [0], np.zeros(3))
    assert fit is None or not fit.is_unfit


@pytest.mark.parametrize(("missed_share", "is_corrected"), [(0.1, True), (0.5, False)])
def test_a_fit_that_misses_much_of_the_motion_corrects_nothing_small(missed_share, is_corrected):
    fit, track, imu = evidence_of(ROCKING)
    sure = {"covariance": np.eye(7) * 1e-8, "misses": fit.motion * missed_share}
    evidence = Evidence(replace(fit, T_imu_lidar=pose(f.turn("z", 3)), **sure), track, imu)
    correction = with_right_mount(Correction(), evidence, Rig("base_link", np.eye(4), np.eye(4)), None)
    correction = with_clock(correction, replace(evidence.fit, offset_ns=6_000_000), 0, 0)
    assert len(correction.notes) == 2 * is_corrected


@pytest.mark.parametrize("is_flipped", [False, True])
def test_the_floor_shows_a_lidar_that_is_upside_down_before_any_turn(stream, tmp_path, is_flipped):
    report, _, _ = mapped(f.turned_clouds(f.turn("x", 180 * is_flipped))(stream[:100]), tmp_path)
    assert ("seems to be upside down" in " ".join(report["warnings"])) == is_flipped
    assert report["verdict"].startswith("Good") != is_flipped


@pytest.mark.parametrize(("wobble_rad", "is_blamed"), [(0.02, False), (0.2, True)])
def test_a_still_gyro_is_blamed_for_turns_but_not_for_the_lidars_wobble(wobble_rad, is_blamed):
    _, track, imu = evidence_of(route())
    track = track._replace(T_odom_lidar=route(roll=wave(wobble_rad, 0.7))(track.stamps_ns * 1e-9))
    fit = best_fit(track, imu, [0], np.zeros(3))
    assert (fit.is_unfit, misfit(fit) is not None) == (True, is_blamed)


@pytest.mark.parametrize(("rates", "skipped"), [((0.01, 0.02, 0.3), True), ((0.0, 0.0, 0.3), False)])
def test_a_reading_that_stands_still_is_skipped_unless_it_may_be_a_simulators(stream, rates, skipped):
    imus = [each.message for each in stream if each.msgtype == IMU][:60]
    stuck = {
        "angular_velocity": type(imus[0].angular_velocity)(*rates),
        "linear_acceleration": imus[0].linear_acceleration,
    }
    buffer = ImuBuffer()
    for k, imu in enumerate(imus):
        buffer.add(replace(imu, **stuck) if 10 <= k < 50 else imu)
    assert buffer.frozen == 27 * skipped


def test_a_course_without_turns_shows_none():
    assert not evidence_of(route(wave(2, 0.2), 0, 0, 0, 0, 0)).fit.shows_turns


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (
            f.together(f.readings(180 / np.pi, 1 / 9.81), f.without_tf),
            ["degrees per second", "No transform", "gives g"],
        ),
        (f.turned_clouds(f.turn("x", 180)), ["LiDAR's mount is off by 180°"]),
        (
            f.together(f.turned_imu(f.turn("z", 90)), f.shifted(IMU, 0.05)),
            ["IMU's mount is off by", "mapping adds -0.0"],
        ),
        (f.turned_clouds(f.turn("y", 15)), ["LiDAR's mount is off by 15°"]),
        (f.shifted(IMU, 2.7e8 + 0.5), ["adds -270000000."]),
        (f.readings(gyro=0.5), ["IMU is left out", "makes its gyro agree"]),
        (f.readings(accel=-1), ["IMU is left out"]),
    ],
    ids=["units, no tf", "cloud flipped", "IMU turned, late", "cloud tilted", "years apart", "scale", "sign"],
)
def test_a_wrong_imu_is_corrected_or_left_out_and_named(stream, tmp_path, fault, words):
    report, errors_m, tilt = mapped(fault(stream), tmp_path)
    assert all(word in " ".join(report["warnings"]) for word in words), report["warnings"]
    assert (report["failed"], report["sweeps"]) == (False, DRIVE.sweep_count)
    assert errors_m.max() < 0.03
    assert tilt < 1e-3


@pytest.mark.parametrize(
    ("R", "words"),
    [(f.turn("x", 180), "left out, because it has base_link overturned"), (f.turn("x", 10), "leans by 10°")],
)
def test_a_mount_that_no_motion_tests_is_not_believed_in_silence(stream, tmp_path, R, words):
    resting = stream[:100]
    again = (f.together(f.shifted(IMU, 0.9 * k), f.shifted(CLOUD, 0.9 * k))(resting[1:]) for k in range(1, 4))
    report, _, tilt = mapped(f.turned_imu(R)(sum(again, resting)), tmp_path)
    assert words in " ".join(report["warnings"])
    assert tilt < 0.02


def test_a_clock_that_is_set_keeps_its_imu(stream, tmp_path):
    set_back = f.restamped(IMU, lambda ns: ns - 3 * 10**9 * (ns > START_NS + 12 * 10**8))
    report, errors_m, _ = mapped(set_back(stream), tmp_path)
    assert "was set by 3.0 s" in report["warnings"][0]
    assert errors_m.max() < 0.03


def test_a_queue_of_clouds_is_no_clock_that_was_set(stream):
    late = [
        each._replace(arrival_ns=2 * each.arrival_ns - START_NS) if each.msgtype == CLOUD else each for each in stream
    ]
    adapter = Adapter(Settings().adapter)
    captures = adapter.captures((each.msgtype, each.message) for each in sorted(late, key=lambda each: each.arrival_ns))
    assert {adapter.leads.step_ns for _ in captures} == {0}


def test_a_sound_imu_is_not_even_tried(stream, tmp_path, monkeypatch):
    monkeypatch.delattr("lingbot_map.calibration.trial.Trial")
    report, errors_m, _ = mapped(stream, tmp_path)
    assert report["warnings"] == []
    assert errors_m.max() < 0.03


class Rendered(Vlp16):
    def sweep(self, boxes, route_of_lidar, start_s, rng):
        return super().sweep(boxes, lambda t: route_of_lidar(0 * t + start_s + LAST_PACKET_NS * 1e-9), start_s, rng)


@pytest.mark.parametrize("is_snapshot", [False, True])
def test_the_motion_tells_a_snapshot_from_a_sweep_without_times(stream, tmp_path, is_snapshot):
    stream = list(replace(DRIVE, lidar=Rendered()).messages()) if is_snapshot else stream
    report, errors_m, _ = mapped(f.without_point_times(stream), tmp_path)
    assert ("to be a snapshot" in " ".join(report["warnings"])) == is_snapshot
    assert errors_m.max() < 0.03


def printed(command, stream, folder, capsys, as_json=True):
    write_bag(folder, stream)
    command(folder, Settings(), as_json)
    return json.loads(capsys.readouterr().out) if as_json else capsys.readouterr().out


def pasted(text, folder):
    (folder / "pasted.yaml").write_text(text[text.index("/**") : text.index("Or the mount")])
    return read_settings(folder / "pasted.yaml", ())


def test_pasted_settings_mend_a_lidar_that_is_upside_down(stream, tmp_path, capsys):
    spoilt = f.together(f.turned_clouds(f.turn("xz", 180, 30)), f.shifted(IMU, 2.7e8))(stream)
    text = printed(print_calibration, spoilt, tmp_path / "bag", capsys, as_json=False)
    report, errors_m, tilt = mapped(spoilt, tmp_path, pasted(text, tmp_path))
    assert (report["warnings"], errors_m.max() < 0.03, tilt < 1e-3) == ([], True, True)


def test_calibrate_prints_settings_that_load_and_says_what_was_hidden(stream, tmp_path, capsys):
    R = f.turn("xyz", 170, 40, -100)
    spoilt = f.together(f.without_tf, f.turned_imu(R), f.shifted(IMU, 0.13))(stream)
    text = printed(print_calibration, spoilt, tmp_path / "bag", capsys, as_json=False)
    found = pasted(text, tmp_path).adapter
    assert degrees_between(Rotation.from_quat(found.quat_imu_lidar_xyzw).as_matrix(), R @ T_IMU_LIDAR[:3, :3]) < 0.5
    assert found.imu_time_offset_s == pytest.approx(-0.13, abs=0.002)
    assert_allclose((found.xyz_imu_lidar_m @ R)[:2], T_IMU_LIDAR[:2, 3], atol=0.03)
    assert "does not show, and is left at 0" in text
    assert shlex.split(text.splitlines()[-1])[-4:] == ["--frame-id", "imu_link", "--child-frame-id", "velodyne"]


def test_calibrate_refuses_a_robot_that_stands_still(stream, tmp_path, capsys):
    with pytest.raises(InputError, match="hardly moves"):
        printed(print_calibration, f.left_out(IMU, 1.2)(stream[:140]), tmp_path / "bag", capsys)


def test_check_finds_no_fault_in_a_sound_bag_but_measures_the_wheels(stream, tmp_path, capsys):
    stamps_ns = START_NS + np.arange(330) * 20_000_000
    rolled = DRIVE.T_world_base(stamps_ns) * np.array([1, 1, 1, 1.015])
    wheels = [
        Recorded("/odom", ns, odometry_message(*T[:2, 3], np.arctan2(T[1, 0], T[0, 0]), ns))
        for ns, T in zip(stamps_ns.tolist(), rolled, strict=True)
    ]
    result = printed(print_check, sorted(stream + wheels, key=lambda each: each.arrival_ns), tmp_path / "bag", capsys)
    said = " ".join(each["text"] for each in result["findings"])
    assert result["faults"] == []
    assert {each["name"]: each["rate_hz"] for each in result["topics"]}["/imu/data"] == 100
    assert all(words in said for words in ("starts at rest", "Walls hold still", "cm thick", "scale error of +1."))


@pytest.mark.parametrize(("speed_m_s", "words"), [(0.0, "at rest."), (0.03, "only creeps"), (0.2, "at 0.20 m/s")])
def test_check_takes_no_jitter_for_a_moving_start(speed_m_s, words):
    poses = [np.eye(4) + np.eye(4, k=3) * speed_m_s * sweep / 10 for sweep in range(10)]
    estimates = [SimpleNamespace(stamp_ns=sweep * 10**8, T_odom_base=T) for sweep, T in enumerate(poses)]
    assert words in start_finding(estimates).text


def test_check_names_each_fault(stream, tmp_path, capsys):
    spoilt = f.together(f.readings(accel=1 / 9.81), f.shifted(IMU, 0.1), f.left_out(IMU, 0.3, 0.7))(stream)
    faults = " ".join(printed(print_check, spoilt, tmp_path / "bag", capsys)["faults"])
    assert all(words in faults for words in ("gives g", "mapping adds -0.", "Walls swim", "/imu/data has gaps: 1")), (
        faults
    )
