"""The 2D laser on simulated drives that are spoilt as real ones are."""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "test"))

from laser_scenes import (
    altered,
    hall_drive,
    listed_backwards,
    pairs,
    restamped,
    with_a_load,
    with_ranges,
    with_wheels_off,
    without,
)

from lingbot_map.errors import InputError
from lingbot_map.geometry.se3 import pose_from_xyz_rpy
from lingbot_map.pipeline import Pipeline, Recording
from lingbot_map.sensors.scan import SCAN
from lingbot_map.sensors.wheels import ODOMETRY
from lingbot_map.settings import Settings
from lingbot_map.simulation.laser_drive import LaserDrive, Ring
from lingbot_map.simulation.world import block, room

RNG = np.random.default_rng(0)
WANDERING = RNG.normal(0, 0.02, (2000, 3)).cumsum(axis=0)
HALL = hall_drive(35.0)
FAST = replace(HALL, route=Ring((5.0, 3.5), radius_m=0.8, speed_m_s=2.0), duration_s=20.0)
FLOOR = LaserDrive(220.0, rays=240)
BARE = replace(
    FLOOR, duration_s=260.0, world=[*room(-26.2, -16.2, 26.2, 16.2), block(0.0, 0.0, 47.6, 27.6, 3.0)], range_m=8.0
)
PILLARS = [block(x, y, 0.4, 0.4, 3.0) for x in range(-28, 29, 4) for y in (-17, -13, 13, 17)]
ALIKE = replace(
    FLOOR, duration_s=260.0, world=[*room(-30.0, -20.0, 30.0, 20.0), block(0.0, 0.0, 44.0, 22.0, 3.0), *PILLARS]
)


def slipping(time_s):
    return np.clip(time_s - 8, 0, 2) * 0.8, 0.0, np.clip(time_s - 20, 0, 1) * 1.5


def passers_by(ranges_m, time_s):
    for start, range_m in ((int(time_s * 20), 0.6), (int(120 - time_s * 9), 1.2), (170, 0.9)):
        ranges_m[(start + np.arange(round(20 / range_m))) % len(ranges_m)] = range_m
    return ranges_m + RNG.normal(0, 0.01, len(ranges_m))


def dropouts(ranges_m, _):
    return np.where(RNG.random(len(ranges_m)) < 0.3, RNG.choice([np.inf, np.nan, 0.0], len(ranges_m)), ranges_m)


def covered(ranges_m, time_s):
    return ranges_m * np.nan if 10 < time_s < 12 else ranges_m


def narrowed(ranges_m, _):
    return np.where(np.abs(np.arange(len(ranges_m)) / len(ranges_m) - 0.5) < 0.125, ranges_m, np.inf)


def gap(messages):
    return altered(messages, SCAN, lambda scan, time_s: None if 9 < time_s < 11 else scan)


CLOCKWISE = replace(FAST, T_base_laser=pose_from_xyz_rpy([0.2, 0.0, 0.3, 180, 0, 0]))
CASES = {
    "clean": (HALL, iter),
    "upside down, backwards": (replace(HALL, T_base_laser=pose_from_xyz_rpy([-0.3, 0.1, 0.2, 180, 0, 170])), iter),
    "fast": (FAST, iter),
    "fast, rays listed backwards": (CLOCKWISE, lambda _: listed_backwards(CLOCKWISE)),
    "fast, no odometry": (FAST, lambda each: without(each, ODOMETRY)),
    "fast, odometry 0.1 s late": (
        FAST,
        lambda each: altered(each, ODOMETRY, lambda message, _: restamped(message, 0.1)),
    ),
    "fast, odometry 0.5 s late": (
        FAST,
        lambda each: altered(each, ODOMETRY, lambda message, _: restamped(message, 0.5)),
    ),
    "fast, no ray times": (FAST, lambda each: altered(each, SCAN, lambda scan, _: replace(scan, time_increment=0.0))),
    "slipping wheels": (HALL, lambda each: with_wheels_off(each, slipping)),
    "odometry jumps": (
        HALL,
        lambda each: with_wheels_off(each, lambda t: (7.0 * (t > 10) + 0.4 * (t > 15), 0.0, 2.0 * (20 < t < 20.5))),
    ),
    "odometry wanders": (HALL, lambda each: with_wheels_off(each, lambda t: WANDERING[round(50 * t)])),
    "wheels 30 % too large": (replace(HALL, wheel_scale=1.3), iter),
    "wheels dead": (replace(HALL, wheel_scale=0.0), iter),
    "noise of 4 cm": (replace(HALL, noise_m=0.04), iter),
    "range of 4 m": (replace(HALL, range_m=4.0), iter),
    "90° view": (HALL, lambda each: with_ranges(each, narrowed)),
    "1440 rays": (replace(HALL, rays=1440, noise_m=0.02), iter),
    "30 % dropouts": (HALL, lambda each: with_ranges(each, dropouts)),
    "passers-by": (HALL, lambda each: with_ranges(each, passers_by)),
    "covered for 2 s": (HALL, lambda each: with_ranges(each, covered)),
    "2 s lost, no odometry": (HALL, lambda each: without(gap(each), ODOMETRY)),
    "floor, no odometry": (FLOOR, lambda each: without(each, ODOMETRY)),
    "bare corridors": (BARE, iter),
    "bare corridors, noise of 3 cm": (replace(BARE, noise_m=0.03), iter),
    "bare corridors, range of 4 m, wheels 12 % too large": (replace(BARE, range_m=4.0, wheel_scale=1.12), iter),
    "bare corridors, a cart in view": (BARE, lambda each: with_a_load(each, 0.9, 50)),
    "bare corridors, odometry jumps": (BARE, lambda each: with_wheels_off(each, lambda t: (1.0 * (t > 10), 0.0, 0.0))),
    "bare corridors, no odometry": (BARE, lambda each: without(each, ODOMETRY)),
    "rows of pillars": (ALIKE, iter),
}


def outcome(drive, spoil):
    RNG.bit_generator.state = np.random.default_rng(0).bit_generator.state
    pipeline = Pipeline(Settings())
    with TemporaryDirectory() as name:
        pipeline.run(Recording(pairs(spoil(drive.messages())), is_planar=True))
        pipeline.save(Path(name))
        rows, report = np.loadtxt(f"{name}/trajectory.tum"), json.loads(Path(name, "report.json").read_text())
    truth = drive.T_world_base(np.rint(rows[:, 0] * 1e9).astype(np.int64))
    mapped, true = (xy @ (1, 1j) - (xy @ (1, 1j)).mean() for xy in (rows[:, 1:3], truth[:, :2, 3]))
    off_cm = 100 * np.abs(mapped * np.exp(1j * np.angle(np.vdot(mapped, true))) - true)  # once laid on each other
    verdict = report["verdict"].split(":")[0]
    return f"{off_cm.mean():.1f} | {off_cm.max():.1f} | {report['loop_closures']} | {verdict}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="in the names of the cases to try")
    words = parser.parse_args().words
    print("| Case | Mean error, cm | Worst, cm | Loops | Verdict |\n|---|---|---|---|---|")
    for case in [case for case in CASES if any(word in case for word in words)]:
        try:
            print(f"| {case} | {outcome(*CASES[case])} |", flush=True)
        except InputError as fault:
            print(f"| {case} | | | | {fault} |")
