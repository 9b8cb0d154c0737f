"""A simulated bare tunnel of 300 m, driven from rest at 3 m/s, with wheels whose scale is right or wrong."""

import argparse
import heapq

import numpy as np
from runs import header, row

from lingbot_map.pipeline import Pipeline, Recording
from lingbot_map.settings import Settings
from lingbot_map.simulation.drive import START_NS, Drive
from lingbot_map.simulation.laser_messages import odometry_message
from lingbot_map.simulation.messages import Recorded
from lingbot_map.simulation.routes import poses
from lingbot_map.simulation.world import room

WHEEL_HZ, NOISE_SHARE = 50, 0.05  # of each step


def route(times_s):
    going_s = np.clip(times_s - 1.5, 0, None)
    return poses(np.outer(3 * (going_s - np.tanh(going_s)), (1, 0, 0)), np.zeros((len(times_s), 3)))


def wheels(drive, scale):
    stamps_ns = START_NS + np.arange(drive.duration_s * WHEEL_HZ, dtype=np.int64) * (10**9 // WHEEL_HZ)
    steps_m = np.diff(drive.T_world_base(stamps_ns)[:, 0, 3], prepend=0.0)
    ways_m = np.cumsum(steps_m * np.random.default_rng(drive.seed).normal(scale, NOISE_SHARE, len(steps_m)))
    for stamp_ns, way_m in zip(stamps_ns.tolist(), ways_m.tolist(), strict=True):
        yield Recorded("/odom", stamp_ns, odometry_message(way_m, 0.0, 0.0, stamp_ns))


class Ending(Pipeline):
    def _map(self, attempt):
        self.estimates = [each.estimate for each in self._place(attempt)]


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    header("Seed", "Wheels' scale", "Length, m", "Greatest error, m", "Of the length, %")
    for seed in range(2):
        drive = Drive(103.0, room(-1000, -2, 1000, 2), route, seed=seed)
        stream = list(drive.messages())
        for scale in (None, 1.0, 1.03):
            merged = heapq.merge(stream, wheels(drive, scale) if scale else (), key=lambda each: each.arrival_ns)
            pipeline = Ending(Settings())
            pipeline.run(Recording([(each.msgtype, each.message) for each in merged]))
            truth = drive.T_world_base([each.stamp_ns for each in pipeline.estimates])[:, :3, 3]
            ours = np.array(
                [(pipeline.estimates[-1].T_map_odom @ each.T_odom_base)[:3, 3] for each in pipeline.estimates]
            )
            error_m, length_m = float(np.linalg.norm(ours - truth, axis=1).max()), float(truth[-1, 0])
            row(seed, scale or "no wheels", length_m, error_m, 100 * error_m / length_m)


if __name__ == "__main__":
    main()
