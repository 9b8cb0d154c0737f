"""Times every feature through each interface, on a usual input and on one ten times as large.

    .venv-test/bin/python benchmarks/everything.py [PART...]

The inputs are simulated here, in a yard that nothing was tuned to; the first run takes ten minutes over that.
Each figure is the CPU time of one run with compiled kernels, from the start of its process.
The growth is the large input's over the usual one's: above 10 is a fault.
"""

import pickle
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
from runs import ROOT, header, parser_of, row, run, run_parts

from lingbot_map.simulation.camera import FilmedDrive
from lingbot_map.simulation.drive import Drive
from lingbot_map.simulation.laser_drive import LaserDrive
from lingbot_map.simulation.messages import write_bag
from lingbot_map.simulation.routes import poses
from lingbot_map.simulation.world import block

SIZES, USUAL_S = (1, 10), 12.0
PYTHON_API = """
import pickle, sys
from lingbot_map.api import map_arrays
sweeps, imu, T_imu_lidar = pickle.load(open(sys.argv[1], "rb"))
map_arrays(sweeps, sys.argv[2], imu, T_imu_lidar, force=True)
"""


def yard():
    rng = np.random.default_rng(7)
    places = [(x + rng.uniform(-1, 1), side * rng.uniform(4, 12)) for x in range(-12, 200, 5) for side in (-1, 1)]
    return [(-99, -99, -1, 300, 99, 0), *(block(x, y, *rng.uniform(0.5, 3.5, 3)) for x, y in places)]


def route(times_s):
    """From rest, weaving along x at 1.5 m/s."""
    going_s = np.clip(times_s - 1.5, 0, None)
    x = 1.5 * (going_s - np.tanh(going_s))
    zeros, slope = np.zeros_like(x), 0.6 * np.sin(0.75 * x)
    return poses(np.c_[x, 0.8 * (1 - np.cos(0.75 * x)), zeros], np.c_[zeros, zeros, np.arctan(slope)])


def drive_of(kind, size):
    if kind == "laser":
        return replace(LaserDrive(), duration_s=4 * USUAL_S * size)
    return {"lidar": Drive, "camera": FilmedDrive}[kind](USUAL_S * size / (2 if kind == "camera" else 1), yard(), route)


def made(path, write, *arguments):
    """Written by another process, since one that is started here would inherit this one's peak of memory."""
    if not path.exists():
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write, path, *arguments).result()
    return path


def write_drive(folder, kind, size):
    write_bag(folder, drive_of(kind, size).messages())


def write_arrays(file, size):
    captures = list(drive_of("lidar", size).captures())
    sweeps = [(c.sweep.stamp_ns * 1e-9, np.c_[c.sweep.points, c.sweep.times_s]) for c in captures]
    rows = [np.c_[c.imu.stamps_ns * 1e-9, c.imu.gyro_rad_s, c.imu.accel_m_s2] for c in captures]
    mount = np.linalg.inv(captures[0].rig.T_base_imu) @ captures[0].rig.T_base_lidar
    file.write_bytes(pickle.dumps((sweeps, np.unique(np.concatenate(rows), axis=0), mount)))


def bag(options, kind, size):
    return made(options.work / f"{kind}_{size}", write_drive, kind, size)


def measure(name, arguments_of, warms=True):
    if warms:
        run(*arguments_of(1))
    usual, large = (run(*arguments_of(size)) for size in SIZES)
    row(name, usual.cpu_s, large.cpu_s, large.cpu_s / usual.cpu_s, round(usual.peak_mb), round(large.peak_mb))


def table():
    header("Feature", "Usual, s", "Ten times, s", "Growth", "Usual, MB", "Ten times, MB")


def commands(options):
    def command(*words):
        return "-m", "lingbot_map", *words

    def saved(kind, size):
        return options.work / f"{kind}_{size}_map"

    def of_bag(kind, name, *more):
        return lambda size: command(
            name, bag(options, kind, size), *(saved(kind, size) if each is saved else each for each in more)
        )

    def plan(size):
        (x, y), (goal_x, goal_y) = np.loadtxt(saved("lidar", size) / "trajectory.tum")[[0, -1], 1:3]
        ends = "--start", x, y, "--goal", goal_x, goal_y
        return command("plan", saved("lidar", size) / "map.yaml", *ends, "-o", options.work / "route.csv", "--force")

    other = "-o", options.work / "other", "--force"
    table()
    for kind, name in ("lidar", "`build`"), ("laser", "`build`, 2D laser"), ("camera", "`build`, camera"):
        measure(name, of_bag(kind, "build", "-o", saved, "--force"))
    measure("`odometry`", of_bag("lidar", "odometry", *other), False)
    for kind, note in ("lidar", ""), ("laser", ", 2D laser"):
        measure(f"`build --resume`{note}", of_bag(kind, "build", "--resume", saved, *other), False)
        measure(f"`localize`{note}", of_bag(kind, "localize", "--map", saved, *other), False)
        measure(f"`check`{note}", of_bag(kind, "check"), False)
    measure("`calibrate`", of_bag("lidar", "calibrate"), False)
    measure("`export`", lambda size: command("export", saved("lidar", size), *other), False)
    measure("`plan`", plan)
    header("Command", "CPU, s")
    for words in ("--help",), ("demo", *other), ("demo", "--laser2d", *other):
        row(f"`{' '.join(words[:2] if '--laser2d' in words else words[:1])}`", run(*command(*words)).cpu_s)


def python(options):
    def arguments(size):
        file = made(options.work / f"arrays_{size}.pickle", write_arrays, size)
        return "-c", PYTHON_API, file, options.work / "other"

    table()
    measure("`map_arrays`", arguments)


def nodes(options):
    for size in SIZES:
        arguments = ROOT / "benchmarks/live.py", bag(options, "lidar", size), "--runs", "apart@3", "composed@3"
        print(f"\nThe nodes, for {USUAL_S * size:g} s of driving:", run(*arguments).output, sep="\n")


def browser(_):
    for part in "routes", "page":
        print(run(ROOT / "benchmarks/viewer.py", part).output)


if __name__ == "__main__":
    run_parts(parser_of(__doc__, "out/everything", [], []), [commands, python, nodes, browser])
