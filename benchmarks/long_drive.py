"""Map a straight street of 10 km, all of it new ground, and print the time per sweep and the memory.

    python benchmarks/long_drive.py [KM] [FOLDER]

The street repeats itself, so one block is simulated and played again and again. Every stage runs, but no bag is read.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in the commands

import argparse
from itertools import cycle, islice
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from time import process_time

import numpy as np
from runs import header, report_of, row

from lingbot_map.pipeline import Pipeline, Recording
from lingbot_map.sensors.messages import CLOUD
from lingbot_map.settings import Settings
from lingbot_map.simulation.devices import SWEEP_NS
from lingbot_map.simulation.drive import Drive
from lingbot_map.simulation.routes import poses
from lingbot_map.simulation.world import block

SPEED_M_S, BLOCK_SWEEPS = 8.0, 125
BLOCK_M = SPEED_M_S * BLOCK_SWEEPS * SWEEP_NS * 1e-9


def street():
    rng = np.random.default_rng(0)
    houses = [(x, side * rng.uniform(12, 18), *rng.uniform(5, 11, 3)) for x in range(0, 96, 14) for side in (-1, 1)]
    cars = [(rng.uniform(0, BLOCK_M), side * 4.0, 4.2, 1.8, 1.5) for side in (-1, 1) * 4]
    boxes = [block(x + count * BLOCK_M, *rest) for x, *rest in houses + cars for count in (-1, 0, 1, 2)]
    return [(-500, -200, -1, 500, 200, 0), *boxes]


def route(times_s):
    return poses(np.outer(times_s, (SPEED_M_S, 0, 0)), np.zeros((len(times_s), 3)))


class Repeating(Drive):
    def _sweeps(self):
        return islice(cycle(list(islice(super()._sweeps(), BLOCK_SWEEPS))), self.sweep_count)


def messages(km):
    """Prints a row at each kilometre."""
    drive = Repeating(1000 * km / SPEED_M_S, street(), route, T_base_lidar=poses([(0, 0, 1.8)], [(0, 0, 0)])[0])
    stream = drive.messages()
    yield from islice(stream, 2)  # the mounts and an IMU sample: by then the block is simulated
    per_km, sweeps, since_s = drive.sweep_count // km, 0, process_time()
    for each in stream:
        yield each
        if each.msgtype == CLOUD and (sweeps := sweeps + 1) % per_km == 0:
            row(sweeps // per_km, 1e3 * (process_time() - since_s) / per_km, peak_mb())
            since_s = process_time()


def peak_mb():
    return getrusage(RUSAGE_SELF).ru_maxrss // 1024


def main(km, folder):
    header("Kilometre", "CPU ms a sweep", "Peak MB")
    pipeline = Pipeline(Settings())
    pipeline.run(Recording((each.msgtype, each.message) for each in messages(km)))
    start_s = process_time()
    pipeline.save(folder)
    report = report_of(folder)
    header("Path, m", "Loops", "Graph, ms a sweep", "Saving, s", "Peak MB")
    graph_ms = report["cpu_ms_per_sweep"]["graph"]
    row(round(report["path_length_m"]), report["loop_closures"], graph_ms, process_time() - start_s, peak_mb())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("km", nargs="?", type=int, default=10)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/long_drive"))
    main(**vars(parser.parse_args()))
