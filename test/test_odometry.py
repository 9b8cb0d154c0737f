"""Odometry on simulated drives, from the easy to the hopeless."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from tracking import covered, during, route, track, wave, without_imu

from lingbot_map.errors import InputError
from lingbot_map.export.findings import believed, findings, lost_at, verdict
from lingbot_map.geometry.se3 import pose, transform
from lingbot_map.odometry.degeneracy import guarded
from lingbot_map.odometry.equations import Equations
from lingbot_map.odometry.local_map import LocalMap
from lingbot_map.odometry.moving_sweep import MOTIONS
from lingbot_map.odometry.start import TRIAL_SWEEPS, Start
from lingbot_map.preprocess.stage import Preprocess
from lingbot_map.records.status import DOUBT
from lingbot_map.settings import PreprocessSettings
from lingbot_map.simulation.devices import Imu, Vlp16
from lingbot_map.simulation.drive import Drive
from lingbot_map.simulation.routes import Loop
from lingbot_map.simulation.world import block, room

GROUND = (-300.0, -300.0, -1.0, 300.0, 300.0, 0.0)
SWUNG = route(lambda t: t - 3, -3.5, wave(0.05, 1.7, 0.8), wave(0.2, 0.9), wave(0.2, 0.7), wave(0.6, 0.8))


def scattered(count, side_m, height_m, seed=0):
    """Things on both sides of a road along x."""
    rng = np.random.default_rng(seed)
    places = zip(rng.uniform(-30, 90, count), rng.choice([-1, 1], count) * rng.uniform(5, 18, count), strict=True)
    return [GROUND, *(block(x, y, side_m, side_m, height_m) for x, y in places)]


@pytest.fixture(scope="module")
def lap():
    drive = Drive(duration_s=10.0)
    return drive, list(drive.captures())


@pytest.fixture(scope="module")
def swung():
    drive = Drive(duration_s=6.0, route=SWUNG)
    return drive, list(drive.captures())


@pytest.mark.parametrize("points", ["dense", "features"])
def test_a_drive_from_rest_is_tracked_to_a_centimetre(lap, points):
    run = track(*lap, points=points)
    assert len(run.results) == len(lap[1])
    assert run.errors_m.max() < 0.01
    assert run.tilt_deg < 0.2
    assert verdict(run.log).startswith("Good")
    assert_allclose(run.estimates[-1].gyro_bias_rad_s, Imu().gyro_bias_rad_s, atol=1e-3)
    assert (run.results[-1].matches.edges > 0) == (points == "features")
    assert np.nanmedian(run.results[-1].matches.residuals_m) < 0.01
    assert run.health("cost_after").sum() < run.health("cost_before").sum()


def test_the_twist_is_the_bases_own_and_the_covariances_cover_the_errors(lap):
    run = track(*lap)
    stamps_ns = np.array([each.stamp_ns for each in run.estimates])
    change = np.linalg.inv(lap[0].T_world_base(stamps_ns - 10**6)) @ lap[0].T_world_base(stamps_ns + 10**6)
    twists = np.hstack([change[:, :3, 3], Rotation.from_matrix(change[:, :3, :3]).as_rotvec()]) / 2e-3
    errors = [each.twist_base for each in run.estimates] - twists
    sigmas = np.sqrt([each.twist_covariance.diagonal() for each in run.estimates])
    assert np.abs(errors).max() < 0.04
    assert np.mean(np.abs(errors) < 3 * sigmas) > 0.9


def test_the_registered_sweep_is_sharp_even_when_swung(swung):
    run = track(*swung)
    for result, T_world_base in list(zip(run.results, run.T_world_base, strict=True))[::7]:
        points = transform(T_world_base @ result.T_base_lidar, result.sweep.points)
        assert np.percentile(np.abs(points[points[:, 0] > 9.7, 0] - 10.0), 90) < 0.03


@pytest.mark.parametrize(
    ("drive", "most_m"),
    [
        (Drive(3.0, scattered(40, 3.0, 4.0), route(lambda t: 15 * t + t * t)), 0.03),
        (Drive(3.0, route=Loop(speed_m_s=4.0, rest_s=None)), 0.02),
        (Drive(3.0, route=SWUNG), 0.02),
        (Drive(3.0, route=Loop(speed_m_s=2.0, rest_s=None), imu=Imu(rate_hz=10.0)), 0.02),
    ],
    ids=["at 15 m/s", "in a turn", "swung by hand", "with a 10 Hz IMU"],
)
def test_a_start_in_motion_is_tracked_and_level(drive, most_m):
    run = track(drive)
    assert run.health("tracking").all()
    assert len(run.results) == drive.sweep_count
    assert run.errors_m.max() < most_m
    assert run.tilt_deg < 0.7
    assert np.degrees(np.arccos(run.estimates[-1].T_map_odom[2, 2])) < 2.0


@pytest.mark.parametrize(("points", "most_m"), [("dense", 0.04), ("features", 0.15)])
def test_poles_alone_fix_the_pose(points, most_m):
    drive = Drive(5.0, scattered(60, 0.15, 5.0), route(lambda t: 2 * t, wave(0.5, 0.2), yaw=wave(0.3, 0.2)))
    run = track(drive, points=points)
    assert run.errors_m.max() < most_m
    assert np.median(run.health("degeneracy")) < 0.5


def test_a_room_of_three_metres():
    world = [*room(-1.5, -1.5, 1.5, 1.5, 2.4), block(1.2, 1.2, 0.6, 0.6, 1.0)]
    drive = Drive(6.0, world, Loop(radii_m=(0.4, 0.4), speed_m_s=0.3), lidar=Vlp16(range_limits_m=(0.2, 100.0)))
    run = track(drive)
    assert run.errors_m.max() < 0.08  # nearly all in height: the rings reach neither floor nor ceiling
    assert run.health("tracking").all()


def test_a_robot_that_is_parked_in_a_small_room_does_not_tilt():
    run = track(Drive(5.0, room(-1.9, -1.4, 1.9, 1.4, 2.4), route(), T_base_lidar=pose(np.eye(3), (0, 0, 0.4)), seed=1))
    assert run.errors_m.max() < 0.005
    assert run.tilt_deg < 0.4
    assert not verdict(run.log).startswith("Poor")


def test_walls_whose_normals_lean_by_noise_say_nothing_of_the_height():
    rows = np.random.default_rng(0).normal(size=(500, MOTIONS))
    rows[:, 2] = 0.02 * rows[:, 0]
    equations, degeneracy = guarded(Equations(rows.T @ rows, rows.T @ rows[:, 0], (1.0, 1.0)), 0.0)
    assert degeneracy == 1
    assert_allclose([*equations.information[2], equations.gradient[2]], 0, atol=1e-9)


def test_a_bare_corridor_is_left_to_the_imu_and_reported():
    creep = route(lambda t: 0.1 * np.maximum(t - 1.5, 0) ** 3)
    run = track(Drive(4.0, room(-300.0, -1.5, 300.0, 1.5), creep))
    assert run.errors_m.max() < 0.15
    variances = run.estimates[-1].pose_covariance.diagonal()
    assert variances[0] > 100 * variances[1]
    assert "left a direction free" in " ".join(findings(run.log))


def test_a_lidar_on_its_side_that_cannot_see_the_way_starts_at_rest():
    on_its_side = pose(Rotation.from_euler("y", 90, degrees=True).as_matrix(), (0.0, 0.0, 1.0))
    run = track(Drive(1.5, room(-20.0, -3.0, 20.0, 9.0), route(), T_base_lidar=on_its_side))
    assert np.median(run.health("degeneracy")) == 1
    assert run.errors_m.max() < 0.02


def test_a_start_in_motion_in_a_bare_corridor_is_level_and_keeps_its_speed():
    run = track(Drive(2.0, room(-300.0, -1.5, 300.0, 1.5), route(lambda t: t, pitch=wave(0.005, 2.3)), seed=0))
    assert run.tilt_deg < 1.0
    assert abs(run.estimates[-1].twist_base[0] - run.estimates[8].twist_base[0]) < 0.2


def test_rain_raises_the_gates(lap):
    run = track(replace(lap[0], duration_s=5.0, lidar=Vlp16(range_noise_m=0.06, dropout_share=0.3)))
    assert run.errors_m.max() < 0.03
    assert verdict(run.log).startswith("Good")


def test_without_an_imu(lap):
    run = track(lap[0], during(lap[1], 0, 999, without_imu))
    assert run.errors_m.max() < 0.04
    assert "IMU was missing" in findings(run.log)[0]


def test_an_imu_that_stops_for_seconds_and_returns(swung):
    run = track(swung[0], during(swung[1], 20, 45, without_imu))
    assert run.errors_m.max() < 0.1
    assert run.errors_m[-5:].max() < 0.02
    assert np.flatnonzero(~run.health("imu_used")).tolist() == list(range(20, 45))


def test_the_covariance_stays_exactly_symmetric(lap):
    """Else the difference grows with each prediction, and after 40 minutes the robot is lost."""
    prepared = list(map(Preprocess(PreprocessSettings()).add, lap[1][:30]))
    start = Start([LocalMap(150.0)])
    for each in prepared[:TRIAL_SWEEPS]:
        start.add(each)
    tracker = start.tracker()
    covariance = [tracker.track(each) for each in prepared][-1].belief.covariance
    assert (covariance == covariance.T).all()


def test_a_gyro_that_saturates(swung):
    def clipped(capture):
        return replace(capture, imu=replace(capture.imu, gyro_rad_s=capture.imu.gyro_rad_s.clip(-1.8, 1.8)))

    run = track(swung[0], during(swung[1], 0, 999, clipped))
    assert run.errors_m.max() < 0.05
    assert "IMU saturated" in " ".join(findings(run.log))
    assert not track(*swung).health("imu_saturated").any()


def test_an_imu_that_freezes_is_overruled(swung):
    def frozen(capture, last=swung[1][14].imu):
        readings = {
            name: getattr(capture.imu, name) * 0 + getattr(last, name)[-1] for name in ("gyro_rad_s", "accel_m_s2")
        }
        return replace(capture, imu=replace(capture.imu, **readings))

    run = track(swung[0], during(swung[1][:35], 15, 25, frozen))
    assert run.health("tracking")[-8:].all()
    assert run.errors_m[-8:].max() < 0.05
    assert "belied the IMU" in " ".join(run.warnings)


def test_a_covered_lidar_coasts_and_locks_on_again(lap):
    run = track(lap[0], during(lap[1], 40, 70, covered))
    assert np.flatnonzero(~run.health("tracking")).tolist() == list(range(40, 70))
    assert run.errors_m.max() < 0.2
    assert run.errors_m[70:].max() < 0.01
    assert believed(run.log.rows).all()
    assert verdict(run.log).startswith("Usable")


def test_a_gap_in_both_sensors(lap):
    run = track(lap[0], lap[1][:40] + lap[1][55:])
    assert run.health("tracking")[-30:].all()
    assert run.errors_m[-30:].max() < 0.02


def test_a_parked_robot_is_found_again_after_its_clock_has_stepped_by_years():
    drive = Drive(3.0, route=Loop(speed_m_s=0.0))
    captures = list(drive.captures())

    def years_later(capture, delay_ns=10**18):
        sweep = replace(capture.sweep, stamp_ns=capture.sweep.stamp_ns + delay_ns)
        return replace(capture, sweep=sweep, imu=replace(capture.imu, stamps_ns=capture.imu.stamps_ns + delay_ns))

    run = track(drive, during(captures, 15, 999, years_later))
    assert run.health("tracking")[-10:].all()
    assert run.errors_m[-10:].max() < 0.01


@pytest.mark.parametrize(
    "elsewhere",
    [
        {"world": room(-6.0, -5.0, 7.0, 5.0), "route": route(z=0.3, roll=0.3)},
        {"route": route(6.0, 1.0, yaw=2.0)},
        {"route": lambda t: Loop()(t + 8)},
    ],
)
def test_a_robot_carried_off_is_lost_and_says_so(lap, elsewhere):
    run = track(lap[0], lap[1][:50] + list(replace(lap[0], **elsewhere).captures())[50:])
    assert lost_at(run.log.rows) == believed(run.log.rows).sum() == 50
    assert verdict(run.log).startswith("Incomplete: tracking was lost 4.9 s into the drive")


@pytest.mark.parametrize("roll_deg", [40, 90, 180])
def test_a_wrong_extrinsic_never_passes_for_good(swung, roll_deg):
    def remounted(capture):
        turn = pose(Rotation.from_euler("x", roll_deg, degrees=True).as_matrix())
        return replace(capture, rig=replace(capture.rig, T_base_imu=capture.rig.T_base_imu @ turn))

    run = track(swung[0], during(swung[1], 0, 999, remounted))
    assert verdict(run.log).startswith(("Poor", "Incomplete")) or any(DOUBT in each for each in run.warnings)


def test_a_slightly_wrong_extrinsic_is_refined(swung):
    def remounted(capture):
        slip = pose(Rotation.from_rotvec([0.01, -0.015, 0.01]).as_matrix(), (0.02, -0.02, 0.0))
        return replace(capture, rig=replace(capture.rig, T_base_imu=capture.rig.T_base_imu @ slip))

    run = track(swung[0], during(swung[1], 0, 999, remounted))
    assert run.errors_m[-20:].max() < 0.02
    assert run.health("step_m")[-20:].mean() < 2 * track(*swung).health("step_m")[-20:].mean()


def test_a_lidar_that_is_always_covered_is_an_error(lap):
    with pytest.raises(InputError, match="None of the 10 sweeps shows enough"):
        track(lap[0], during(lap[1][:10], 0, 10, covered))


@pytest.mark.parametrize("sweeps", [1, 2, 5, 7])
def test_every_sweep_of_a_very_short_drive_gets_a_pose(lap, sweeps):
    run = track(lap[0], lap[1][:sweeps])
    assert len(run.results) == sweeps
    assert verdict(run.log).startswith("Incomplete" if sweeps < 5 else "Good")


def test_a_prediction_that_the_next_lock_belies_is_left_out():
    drive = Drive(6.0, route=Loop(speed_m_s=0.0))

    def kicked(capture):
        return replace(covered(capture), imu=replace(capture.imu, accel_m_s2=capture.imu.accel_m_s2 + 5.0))

    run = track(drive, during(list(drive.captures()), 20, 35, kicked))
    assert run.errors_m.max() > 5
    assert run.errors_m[believed(run.log.rows)].max() < 0.01
    assert run.health("tracking")[-15:].all()


def test_an_accelerometer_of_the_other_sign_never_passes_for_good(lap):
    def negated(capture):
        return replace(capture, imu=replace(capture.imu, accel_m_s2=-capture.imu.accel_m_s2))

    assert "mirrored" in verdict(track(lap[0], during(lap[1][:20], 0, 20, negated)).log)
