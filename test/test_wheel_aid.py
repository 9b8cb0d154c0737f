from dataclasses import replace

import numpy as np
import pytest
from tracking import route, track

from lingbot_map.geometry.se3 import inverse
from lingbot_map.simulation.drive import Drive
from lingbot_map.simulation.world import room


def with_wheels(drive, captures, scale, noise_m=0.002):
    """Wheels whose steps are too long by `scale`, a number or a function of the sweep's number."""
    rng, T = np.random.default_rng(0), drive.T_world_base([each.sweep.stamp_ns for each in captures])
    result = captures[:1]
    for k, capture in enumerate(captures[1:]):
        step = inverse(T[k]) @ T[k + 1]
        step[:2, 3] = step[:2, 3] * (scale(k) if callable(scale) else scale) + rng.normal(0, noise_m, 2)
        result.append(replace(capture, wheel_step=step))
    return result


@pytest.fixture(scope="module")
def tunnel():
    drive = Drive(5.0, room(-300, -2, 300, 2), route(x=lambda t: 1.5 * t))
    return drive, list(drive.captures())


def way_m(run):
    return np.linalg.norm((run.estimates[-1].T_odom_base - run.estimates[10].T_odom_base)[:3, 3])


@pytest.mark.parametrize("scale", [1.0, lambda sweep: 3.0 if 25 < sweep < 33 else 1.0], ids=["gripping", "slipping"])
def test_wheels_give_the_speed_that_a_bare_tunnel_hides(tunnel, scale):
    drive, captures = tunnel
    run = track(drive, with_wheels(drive, captures, scale))
    true_m = np.ptp(run.T_world_base[10:, 0, 3])
    assert way_m(run) == pytest.approx(true_m, rel=0.02)
    assert way_m(track(drive, captures)) < true_m / 2


def test_the_imu_finds_the_scale_of_wheels_that_the_lidar_never_checks():
    drive = Drive(6.0, room(-300, -2, 300, 2), route(x=lambda t: 2 * (np.clip(t - 1.5, 0, None) ** 3) / (1 + t)))
    run = track(drive, with_wheels(drive, list(drive.captures()), 1.04))
    assert way_m(run) == pytest.approx(np.ptp(run.T_world_base[10:, 0, 3]), rel=0.01)


def test_wheels_change_nothing_where_the_lidar_sees_enough():
    drive = Drive(2.5)
    captures = list(drive.captures())
    plain, aided = track(drive, captures), track(drive, with_wheels(drive, captures, -2.0))
    np.testing.assert_array_equal(aided.estimates[-1].T_odom_base, plain.estimates[-1].T_odom_base)
