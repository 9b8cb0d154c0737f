"""Print the figures of docs/benchmarks.md. Run it from the repository's root, with the package installed.

    python benchmarks/odometry.py [PART ...] [--shared ../shared] [--work build/odometry]

It needs the yardstick's requirements, rko-lio, kiss-icp and se3-lio. Missing bags are recorded first (about 18 GB).
The peers' trajectories are kept in the work folder and used again; times never are.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in the commands

import subprocess
import sys
from itertools import islice
from time import process_time

import numpy as np
import odometry_stress
from odometry_stress import Ours
from peers import RkoLio, read_frames
from runs import ROOT, bag_of, header, parser_of, row, run, run_parts, score

from lingbot_map.sensors.adapter import Adapter
from lingbot_map.sensors.bag import open_bag
from lingbot_map.settings import AdapterSettings

SCENES = ("office", "warehouse", "campus", "tunnel", "handheld", "kitti_0005_16ring", "kitti_odo01_16ring")
PEERS = ("rko-lio", "se3-lio", "kiss-icp")
LOST_M, NEGLIGIBLE_M, LEAST_COVERED = 3.0, 0.01, 0.95
TURN = 100  # sweeps that each system does before the other's turn, so that both meet the same noise on the machine


def ate_of(options, bag, folder, frame):
    if not (folder / "trajectory.tum").exists():
        return np.inf
    found = score(options, bag, folder, frame)
    return found["ate_rmse_m"] if found["ate_rmse_m"] < LOST_M and found["time_covered"] > LEAST_COVERED else np.inf


def our_ate(options, bag, points):
    folder = options.work / points / bag.name
    run("-m", "lingbot_map", "odometry", bag, "-o", folder, "--force", "--set", f"odometry.points={points}")
    return ate_of(options, bag, folder, "base")


def peer_ate(options, bag, peer):
    folder = options.work / peer / bag.name
    if not folder.exists():
        command = [sys.executable, ROOT / "benchmarks" / "peers.py", peer, bag, "-o", folder]
        subprocess.run(command, capture_output=True, check=False)  # one that crashes has no poses, and counts as lost
        folder.mkdir(parents=True, exist_ok=True)
    return ate_of(options, bag, folder, "lidar")


def accuracy(options):
    """ATE in metres. On later seeds the two better peers run, and only where our error is over a centimetre."""
    header("Scene", "Seed", "Ours", "Ours, features", "RKO-LIO", "SE3-LIO", "KISS-ICP", "Ours / best peer")
    for seed in options.seeds:
        is_first, ratios = seed == options.seeds[0], []
        for scene in (scene for scene in options.scenes if is_first or not scene.startswith("kitti")):
            bag = bag_of(options, scene, seed)
            ours = [our_ate(options, bag, "dense"), our_ate(options, bag, "features") if is_first else np.nan]
            wanted = PEERS if is_first else PEERS[:2] if ours[0] > NEGLIGIBLE_M else ()
            theirs = [peer_ate(options, bag, peer) if peer in wanted else np.nan for peer in PEERS]
            ratio = ours[0] / np.nanmin([*theirs, np.inf])
            ratios += [ratio] if ratio and not scene.startswith("kitti") else []
            cells = ("lost" if ate == np.inf else "" if np.isnan(ate) else ate for ate in (*ours, *theirs))
            row(scene, seed, *cells, round(ratio, 2) if ratio else "")
        if is_first and ratios:
            row("Geometric mean, simulated", seed, *[""] * 5, round(np.exp(np.log(ratios).mean()), 2))


def captures_of(bag):
    with open_bag(bag, AdapterSettings()) as opened:
        yield from Adapter(AdapterSettings(), opened.has_imu).captures(opened.messages())


def milliseconds(work, inputs):
    """CPU time of all threads. Each input is touched first, as it would be if it had just been decoded."""
    for each in inputs:
        getattr(each, "sweep", each).points.sum()
        start_s = process_time()
        work(each)
        yield 1e3 * (process_time() - start_s)


def speed(options):
    """From decoded points to the updated local map and the deskewed sweep."""
    rows = []
    for scene in options.scenes:
        bag = bag_of(options, scene)
        systems, costs_ms = ((Ours(), captures_of(bag)), (RkoLio(), read_frames(bag))), ([], [])
        while any(turns := [list(islice(inputs, TURN)) for _, inputs in systems]):
            for (system, _), turn, costs in zip(systems, turns, costs_ms, strict=True):
                costs += milliseconds(system.add, turn)
        (ours, theirs), slowest = map(np.mean, costs_ms), np.percentile(costs_ms[0], 99)
        rows.append((scene, *np.round([ours, theirs, ours / theirs, slowest, slowest / ours], 2)))
    header("Scene", "Ours, ms", "RKO-LIO, ms", "Ratio", "Our 99th percentile, ms", "Over our mean")
    for cells in rows:  # after all that RKO-LIO has logged
        row(*cells)


def command(options):
    header("Scene", "`lingbot-map odometry`, s", "Reading the bag into RKO-LIO, s", "Ratio")
    for scene in ("warehouse", "campus"):
        bag = bag_of(options, scene)
        ours = run("-m", "lingbot_map", "odometry", bag, "-o", options.work / "command", "--force").cpu_s
        theirs = run(ROOT / "benchmarks" / "peers.py", "rko-lio", bag).cpu_s
        row(scene, *np.round([ours, theirs, ours / theirs], 2))


if __name__ == "__main__":
    parts = (accuracy, speed, command, odometry_stress.tree, odometry_stress.long_drive, odometry_stress.many_rings)
    run_parts(parser_of(__doc__, "build/odometry", SCENES, seeds=(0, 1, 2, 3)), parts)
