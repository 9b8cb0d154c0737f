"""Odometry on large inputs: the tree alone, a long drive, and a LiDAR with many rings. All are simulated."""

from dataclasses import replace
from pathlib import Path
from time import process_time

import numpy as np
from peers import Frame, RkoLio
from runs import header, row
from scipy.spatial import KDTree

from lingbot_map.geometry.se3 import inverse
from lingbot_map.odometry import stage as odometry
from lingbot_map.odometry.tree.kdtree import KdTree
from lingbot_map.preprocess import stage as preprocess
from lingbot_map.settings import Settings
from lingbot_map.simulation.drive import Drive
from lingbot_map.simulation.routes import poses
from lingbot_map.simulation.world import block

SWEEP_POINTS, NEIGHBOURS = 2000, 5
LONG_DRIVE_M, SPEED_M_S, STREET_M = 8200.0, 12.0, 120.0


class Ours:
    def __init__(self):
        preprocess.warm_up()
        odometry.warm_up()
        self._preprocess, self._odometry = (
            preprocess.Preprocess(Settings().preprocess),
            odometry.Odometry(Settings().odometry),
        )

    def add(self, capture):
        return self._odometry.add(self._preprocess.add(capture))


def timed_ms(work, *arguments):
    start_s = process_time()
    result = work(*arguments)
    return 1e3 * (process_time() - start_s), result


def tree(_):
    """A slab of points moves along x. Each sweep adds a slice ahead, searches near it, and deletes a slice behind."""
    header("Points", "Insert, ms", "Search, ms", "Delete, ms", "All, ms", "SciPy: rebuild and search, ms", "Ratio")
    for size in (10**4, 10**5, 10**6, 10**7):
        rng, side_m, ours = np.random.default_rng(0), np.sqrt(size / 4), KdTree(0.125)
        slice_m, points = (
            side_m * SWEEP_POINTS / size,
            rng.uniform(0, (side_m, side_m, 4), (size, 3)).astype(np.float32),
        )
        ours.nearest(points[:1], NEIGHBOURS)
        ours.insert(points[np.argsort(points[:, 0] // 5)])
        ours.delete_box([-np.inf] * 3, [0, np.inf, np.inf])
        costs_ms = []
        for front_m in side_m + slice_m * np.arange(50):
            fresh = rng.uniform((front_m, 0, 0), (front_m + slice_m, side_m, 4), (SWEEP_POINTS, 3)).astype(np.float32)
            behind = [-np.inf] * 3, [front_m + slice_m - side_m, np.inf, np.inf]
            steps = (
                (ours.insert, fresh),
                (ours.nearest, fresh - np.float32(0.3), NEIGHBOURS),
                (ours.delete_box, *behind),
            )
            costs_ms.append([timed_ms(*step)[0] for step in steps])
        build_ms, theirs = timed_ms(KDTree, points, 16, False, False, False)  # its fastest way to build
        theirs_ms = build_ms + timed_ms(theirs.query, fresh - (front_m + slice_m - side_m, 0, 0), NEIGHBOURS)[0]
        means_ms = np.mean(costs_ms, axis=0)
        row(
            f"{size:,}",
            *np.round([*means_ms, means_ms.sum(), theirs_ms], 2),
            float(f"{means_ms.sum() / theirs_ms:.2g}"),
        )


def street(first, count):
    """Ground, and some stretches of an endless street along x, of which no two are alike."""
    boxes = [(-1e5, -1e3, -1.0, 1e5, 1e3, 0.0)]
    for stretch in range(first, first + count):
        rng = np.random.default_rng(stretch + 10)
        for x, side in zip(STREET_M * (stretch + rng.random(8)), [-1, 1] * 4, strict=True):
            boxes.append(block(x, side * rng.uniform(12, 25), *rng.uniform(3, 12, 3)))
    return boxes


def weaving(t):
    return poses(np.c_[SPEED_M_S * t, 2 * np.sin(t / 3), 0 * t], np.c_[0 * t, 0 * t, 0.055 * np.cos(t / 3)])


class PassingStreet:
    """A LiDAR that meets only the stretches within its range, which keeps the simulation quick."""

    def sweep(self, _, route, start_s, rng):
        return Drive().lidar.sweep(np.array(street(int(SPEED_M_S * start_s // STREET_M) - 1, 3)), route, start_s, rng)


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def long_drive(_):
    """Ten times the length of `campus`, always into new ground."""
    drive, ours, costs_ms = Drive(LONG_DRIVE_M / SPEED_M_S, route=weaving, lidar=PassingStreet()), Ours(), []
    header("Driven, m", "Mean, ms", "99th percentile, ms", "Process, MB")
    for capture in drive.captures():
        cost_ms, results = timed_ms(ours.add, capture)
        costs_ms.append(cost_ms)
        if len(costs_ms) == drive.sweep_count // 5:
            driven_m = round(np.linalg.norm(results[-1].estimate.T_odom_base[:3, 3]))
            row(driven_m, *np.round([np.mean(costs_ms), np.percentile(costs_ms, 99)], 2), round(resident_mb()))
            costs_ms = []


def many_rings(_):
    """Eight VLP-16s in one place, each nodded by another quarter of a degree, make 128 rings."""
    drive = Drive(10.0, street(-1, 4), weaving)
    nods = [poses(np.zeros((1, 3)), np.radians([[0, 0.25 * k, 0]]))[0] for k in range(8)]
    parts = [replace(drive, T_base_lidar=drive.T_base_lidar @ nod, seed=k).captures() for k, nod in enumerate(nods)]
    ours, theirs, costs_ms, newest_ns = Ours(), RkoLio(), [], 0
    for captures in zip(*parts, strict=True):
        first, sweeps = captures[0], [capture.sweep for capture in captures]
        sweep = replace(
            first.sweep,
            points=np.vstack([each.points @ nod[:3, :3].T for each, nod in zip(sweeps, nods, strict=True)], dtype="f4"),
            times_s=np.hstack([each.times_s for each in sweeps]),
            intensity=np.hstack([each.intensity for each in sweeps]),
            rings=np.hstack([8 * each.rings + k for k, each in enumerate(sweeps)]),
        )
        imu = zip(first.imu.stamps_ns.tolist(), first.imu.accel_m_s2, first.imu.gyro_rad_s, strict=True)
        due, newest_ns = [sample for sample in imu if newest_ns < sample[0] <= sweep.stamp_ns], sweep.stamp_ns
        stamps_ns = sweep.stamp_ns + (sweep.times_s * 1e9).astype(np.int64)
        frame = Frame(sweep.points.astype(float), stamps_ns, due, inverse(drive.T_base_imu) @ drive.T_base_lidar)
        costs_ms.append([timed_ms(ours.add, replace(first, sweep=sweep))[0], timed_ms(theirs.add, frame)[0]])
    header("Points a sweep", "Ours, ms", "RKO-LIO, ms", "Ratio")
    ours_ms, theirs_ms = np.mean(costs_ms, axis=0)
    row(len(sweep.points), *np.round([ours_ms, theirs_ms, ours_ms / theirs_ms], 2))
