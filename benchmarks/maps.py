"""Print the figures of docs/maps.md. Run it from the repository's root, with the package installed.

    python benchmarks/maps.py [PART ...] [--shared ../shared] [--work build/maps]

It needs the yardstick's requirements, rko-lio for `speed` and Open3D for `clouds`. Missing bags are recorded first
(about 8 GB). Each result stays in the work folder, to be looked at.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import map_stress
import numpy as np
from runs import ROOT, bag_of, build, header, parser_of, report_of, row, run, run_parts, score
from scipy.spatial import KDTree

from lingbot_map.formats.cloud_reader import read_cloud
from lingbot_map.formats.nav2_map import read_nav2_map
from lingbot_map.records.mapping import FREE, OCCUPIED, UNKNOWN

SCENES = ("office", "warehouse", "tunnel", "handheld", "campus")
STREET = "kitti_0005_16ring"
SCORES = (
    *("obstacle_recall", "occupied_precision", "floor_recall", "free_precision", "solid_not_free", "pole_recall"),
    *("path_free", "occupied_offset_m", "tilt_deg"),
)
LANE_M = 1.0  # to each side of the path
READ_WITH_OPEN3D = """
import sys, numpy, open3d
cloud = open3d.t.io.read_point_cloud(sys.argv[1]).point
sys.stdout.buffer.write(numpy.hstack([cloud.positions.numpy(), cloud.intensity.numpy()]).tobytes())
"""


def scores(options):
    header("Scene", "Seed", *SCORES)
    for scene in options.scenes:
        for seed in options.seeds:
            bag, folder = bag_of(options, scene, seed), options.work / f"{scene}_{seed}"
            build(bag, folder)
            found = score(options, bag, folder)
            row(scene, seed, *(found.get(name, "none") for name in SCORES))


def street(options):
    """The car follows the van and the cyclist, so a trail of theirs would lie in its lane."""
    folder = options.work / STREET
    build(bag_of(options, STREET), folder)
    grid, path = read_nav2_map(folder / "map.yaml"), np.loadtxt(folder / "trajectory.tum")[:, 1:4]
    centres = (np.indices(grid.cells.shape)[::-1].reshape(2, -1).T + 0.5) * grid.resolution_m + grid.origin_xy_m
    tree, cloud = KDTree(path[:, :2]), points_in(folder / "map.pcd")
    lane = grid.cells.ravel()[np.isfinite(tree.query(centres, distance_upper_bound=LANE_M)[0])]
    aside_m, nearest = tree.query(cloud[:, :2])
    above_base_m = (cloud[:, 2] - path[nearest, 2])[aside_m < LANE_M]  # the base is 0.9 m above the road
    header("Cells in the lane", "Free", "Occupied", "Unknown", "Points in the lane", "Of them 0.3 to 3 m up")
    counts = (np.count_nonzero(lane == cell) for cell in (FREE, OCCUPIED, UNKNOWN))
    row(len(lane), *counts, len(above_base_m), np.count_nonzero((above_base_m > -0.6) & (above_base_m < 2.1)))


def speed(options):
    """Both run at once on one core, so that they meet the same machine, and no thread spins while it waits."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    build(bag_of(options, STREET), options.work / STREET)  # compiles
    header("Scene", "Grid, ms", "RKO-LIO, ms", "Ratio", "`build`, s", "RKO-LIO's script, s", "Ratio", "Peak MB")
    for scene in options.scenes:
        bag, folder = bag_of(options, scene), options.work / f"{scene}_0"
        with ThreadPoolExecutor() as pool:
            peer = pool.submit(run, ROOT / "benchmarks" / "peers.py", "rko-lio", bag)
            ours, theirs = build(bag, folder), peer.result()
        grid_ms = report_of(folder)["cpu_ms_per_sweep"]["occupancy"]
        peer_ms = json.loads(re.search(r"^{.*}$", theirs.output, re.MULTILINE)[0])["cpu_ms_per_sweep"]
        whole = ours.cpu_s, theirs.cpu_s, ours.cpu_s / theirs.cpu_s
        row(scene, grid_ms, peer_ms, grid_ms / peer_ms, *whole, ours.peak_mb)


def points_in(path):
    rows = read_cloud(path).rows
    return np.column_stack([rows[name] for name in ("x", "y", "z", "intensity")])


def clouds(options):
    header("File", "Points", "Open3D reads the same x, y, z and intensity")
    for kind in ("pcd", "ply"):
        path = options.work / kind / f"map.{kind}"
        build(bag_of(options, STREET), path.parent, f"export.cloud_format={kind}")
        read = subprocess.check_output([options.open3d_python, "-c", READ_WITH_OPEN3D, path])
        row(path.name, len(points_in(path)), read == points_in(path).tobytes())


def main():
    parts = (scores, street, map_stress.stairwell, speed, map_stress.laps, map_stress.export, clouds)
    parser = parser_of(__doc__, "build/maps", SCENES, seeds=(0, 1))
    parser.add_argument("--open3d-python", default=sys.executable, help="a Python that has Open3D")
    run_parts(parser, parts)


if __name__ == "__main__":
    main()
