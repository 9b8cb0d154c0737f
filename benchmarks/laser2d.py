"""The 2D laser's accuracy and speed, by the real command.

A bag's folder may hold relations.txt, with rows of t1 t2 x y z roll pitch yaw (Kümmerle et al. 2009). With no bag,
23,000 scans of the demo's floor are simulated into OUT/bag, and the map's walls are measured.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

from lingbot_map.formats.nav2_map import read_nav2_map
from lingbot_map.geometry.level import steps_between
from lingbot_map.records.mapping import FREE, OCCUPIED
from lingbot_map.simulation.laser_drive import LaserDrive
from lingbot_map.simulation.messages import write_bag

LONG_DRIVE = LaserDrive(2300.0)


def build(bag, folder):
    """CPU time is the whole process's: starting, reading the bag and saving too."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "lingbot_map", "build", bag, "-o", folder, "--force"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after, report = resource.getrusage(resource.RUSAGE_CHILDREN), json.loads((folder / "report.json").read_text())
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{bag.name}: {report['sweeps']} scans, {report['loop_closures']} loops, {report['verdict']}")
    print(f"  {cpu_s:.1f} s of CPU, {1e3 * cpu_s / report['sweeps']:.2f} ms a scan; {report['cpu_ms_per_sweep']}")
    rows = np.loadtxt(folder / "trajectory.tum")
    rows = rows[rows[:, 0].argsort()]
    return rows[:, 0], np.column_stack([rows[:, 1:4], 2 * np.arctan2(rows[:, 6], rows[:, 7])])


def score(stamps_s, poses, relations):
    """A relation is covered if both of its stamps have a pose within 0.1 ms."""
    ends = stamps_s.searchsorted(relations[:, :2] - 1e-4).clip(max=len(stamps_s) - 1)
    covered = (np.abs(stamps_s[ends] - relations[:, :2]) <= 1e-4).all(axis=1)
    off = steps_between(relations[:, [2, 3, 4, 7]], steps_between(poses[ends[:, 0]], poses[ends[:, 1]]))[covered]
    metres, degrees = np.hypot(off[:, 0], off[:, 1]).mean(), np.degrees(np.abs(off[:, 3])).mean()
    print(f"  {covered.mean():.1%} of the relations covered; mean errors {metres:.4f} m and {degrees:.3f}°")


def measure_walls(folder):
    """Across the floor's eight long walls, from 20 cm before each to 20 cm behind it."""
    grid = read_nav2_map(folder / "map.yaml")
    start = LONG_DRIVE.route(np.zeros(1))[0, :2, 3]
    (x, y), across, cuts = np.array(LONG_DRIVE.world[:5])[:, [[0, 3], [1, 4]]].transpose(1, 0, 2), np.arange(-4, 5), []
    for wall, along in [(x[0, 1], y[4]), (x[1, 0], y[4]), (x[4, 0], y[4]), (x[4, 1], y[4])]:
        cuts.append(_cut(grid.cells, np.array([wall, *along]) - (start + grid.origin_xy_m)[[0, 1, 1]], across))
    for wall, along in [(y[2, 1], x[4]), (y[3, 0], x[4]), (y[4, 0], x[4]), (y[4, 1], x[4])]:
        cuts.append(_cut(grid.cells.T, np.array([wall, *along]) - (start + grid.origin_xy_m)[[1, 0, 0]], across))
    cells = np.concatenate(cuts)
    cells = cells[(cells[:, 0] == FREE) | (cells[:, -1] == FREE)]  # not behind a box, nor along a partition
    shares = np.bincount((cells == OCCUPIED).sum(axis=1).clip(max=3), minlength=4) / len(cells)
    rooms = np.bincount(ndimage.label(grid.cells == FREE)[0].ravel())[1:]
    print(f"  {grid.cells.shape[1]} x {grid.cells.shape[0]} cells; {rooms.sum() - rooms.max()} free ones behind walls")
    print("  walls 0, 1, 2 and more cells thick:", ", ".join(f"{share:.1%}" for share in shares))


def _cut(cells, wall_first_last_m, across):
    wall, first, last = (wall_first_last_m / 0.05).astype(int)
    return cells[first + 4 : last - 4].take(wall + across, axis=1, mode="clip")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("bags", nargs="*", type=Path)
    out, bags = vars(parser.parse_args()).values()
    for bag in bags:
        stamps_s, poses = build(bag, out / bag.name)
        if (bag / "relations.txt").is_file():
            score(stamps_s, poses, np.loadtxt(bag / "relations.txt"))
    if not bags:
        if not (out / "bag").exists():
            write_bag(out / "bag", LONG_DRIVE.messages())
        stamps_s, poses = build(out / "bag", out / "floor")
        truth = LONG_DRIVE.T_world_base(np.rint(stamps_s * 1e9).astype(np.int64))[:, :2, 3]
        print(f"  worst position {100 * np.linalg.norm(poses[:, :2] - truth + truth[0], axis=1).max():.1f} cm off")
        measure_walls(out / "floor")
