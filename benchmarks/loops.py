"""Print the figures of docs/loops.md. Run it from the repository's root, with the package installed.

    python benchmarks/loops.py [PART ...] [--shared ../shared] [--work build/loops]

It needs the yardstick's requirements. Missing bags are recorded first. Each result stays in the work folder.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in the commands

import sys
from dataclasses import replace
from time import thread_time

import numpy as np
from runs import bag_of, header, parser_of, report_of, row, run_parts, score

from lingbot_map.errors import InputError
from lingbot_map.export.stage import Export
from lingbot_map.formats.project import read_project
from lingbot_map.geometry.se3 import inverse, pose_from_quat
from lingbot_map.graph.stage import Graph
from lingbot_map.pipeline import Localisation, Pipeline, Recording
from lingbot_map.records.blank import blank_capture
from lingbot_map.sensors.bag import open_bag
from lingbot_map.sensors.messages import CLOUD, TF
from lingbot_map.settings import GraphSettings, Settings
from lingbot_map.simulation.drift import drifting

SCENES = ("office", "campus", "warehouse", "tunnel", "handheld")
DRIFT_RAD_PER_M = 2e-4
STARTS, START_S = 20, 3.3
MAP_SCORES = ("ate_rmse_m", "obstacle_recall", "occupied_precision", "floor_recall", "occupied_offset_m")


class DriftingPipeline(Pipeline):
    def _place(self, attempt):
        return drifting(super()._place(attempt), DRIFT_RAD_PER_M)


class CollectingPipeline(Pipeline):
    def _map(self, attempt):
        blank = blank_capture(0).sweep
        self.sweeps = [replace(each, sweep=blank) for each in self._place(attempt)]


def odometry_of(bag):
    """The registered sweeps, with only their samples."""
    pipeline = CollectingPipeline(Settings())
    with open_bag(bag, Settings().adapter) as opened:
        pipeline.run(Recording(opened.messages()))
    return pipeline.sweeps


def true_poses(bag, stamps_ns, frame):
    truth, times_s = np.loadtxt(bag / f"groundtruth_{frame}.tum"), np.asarray(stamps_ns) * 1e-9
    xyz = np.column_stack([np.interp(times_s, truth[:, 0], axis) for axis in truth[:, 1:4].T])
    quats = truth[np.searchsorted(truth[:, 0], times_s), 4:]
    return np.array([pose_from_quat(*each) for each in zip(quats, xyz, strict=True)])


def loop_errors_m(bag, sweeps, graph):
    """How far each loop's step is from the true one."""
    T_level_base = {each.estimate.stamp_ns: graph.T_level_odom[0] @ each.estimate.T_odom_base for each in sweeps}
    T_world_base, T_world_lidar = (true_poses(bag, graph.stamps_ns, frame) for frame in ("base", "lidar"))
    for (older, newer), step in zip(graph.loop_ends, graph.loop_steps, strict=True):
        R_level_world = (T_level_base[graph.stamps_ns[older]] @ inverse(T_world_base[older]))[:3, :3]
        yield np.linalg.norm(R_level_world @ (T_world_lidar[newer] - T_world_lidar[older])[:3, 3] - step[:3])


def closed(options, bag, sweeps, close_loops):
    """The ATE, the graph, and its CPU milliseconds per sweep."""
    stage, export, start_s = Graph(GraphSettings(close_loops)), Export(Settings()), thread_time()
    last = [*filter(None, [*map(stage.add, sweeps), stage.flush()])][-1]
    cpu_ms = 1e3 * (thread_time() - start_s) / len(sweeps)
    for each in sweeps:
        export.add_estimate(each.estimate)
    export.add_graph(last)
    export.save(options.work / "trajectory", [])
    return score(options, bag, options.work / "trajectory")["ate_rmse_m"], last.graph, cpu_ms


def closures(options):
    header("Scene", "Seed", "Drift", "ATE open, m", "ATE closed, m", "Loops", "Worst loop's error, m", "Graph, ms")
    for scene in options.scenes:
        for seed in options.seeds:
            bag = bag_of(options, scene, seed)
            exact = odometry_of(bag)
            for drift in (0.0, DRIFT_RAD_PER_M):
                sweeps = list(drifting(exact, drift))
                (open_m, _, _), (closed_m, graph, ms) = (closed(options, bag, sweeps, on) for on in (False, True))
                worst_m = max(loop_errors_m(bag, sweeps, graph), default=0.0)
                row(scene, seed, drift, open_m, closed_m, len(graph.loop_ends), worst_m, ms)


def walls(options):
    """The whole map, from odometry that drifts."""
    header("Scene", "Loops", *MAP_SCORES)
    for scene in options.scenes:
        for close_loops in (False, True):
            bag, folder = bag_of(options, scene), options.work / f"{scene}_{'closed' if close_loops else 'open'}"
            pipeline = DriftingPipeline(Settings(graph=GraphSettings(close_loops)))
            with open_bag(bag, Settings().adapter) as opened:
                pipeline.run(Recording(opened.messages()))
            pipeline.save(folder)
            found = score(options, bag, folder)
            row(scene, report_of(folder)["loop_closures"], *(found[name] for name in MAP_SCORES))


def cut(messages, first, end):
    """The static transforms, and what was recorded from one cloud up to another."""
    clouds = 0
    for msgtype, message in messages:
        clouds += msgtype == CLOUD
        if clouds >= end:
            return
        if clouds >= first or msgtype == TF:
            yield msgtype, message


def halves(options):
    """A drive as a whole, and cut in two with the second half resumed from the saved first."""
    header("Scene", "Drives", "time_covered", *MAP_SCORES)
    for scene in options.scenes:
        bag, folder = bag_of(options, scene), options.work / f"{scene}_halves"
        with open_bag(bag, Settings().adapter) as opened:
            middle = opened.cloud_count // 2
            for parts in ([(0, np.inf)], [(0, middle), (middle, np.inf)]):
                for first, end in parts:
                    pipeline = Pipeline(Settings(), project=read_project(folder) if first else None)
                    pipeline.run(Recording(cut(opened.messages(), first, end)))
                    pipeline.save(folder)
                found = score(options, bag, folder)
                row(scene, len(parts), *(found[name] for name in ("time_covered", *MAP_SCORES)))


def starts(options):
    """Short drives from rest, at random spots of the route and either way round, in the map of the whole drive."""
    sys.path.insert(0, str(options.shared / "yardstick"))
    from record import record
    from scenes import SCENES as MAKERS
    from score import align

    header("Scene", "Starts", "Found in 3 s, to 0.05 m", "Wrong", "Slowest, s", "Worst error, m")
    for name in options.scenes:
        seed, rng = options.seeds[0], np.random.default_rng(options.seeds[0])
        scene, bag = MAKERS[name](np.random.default_rng(seed)), bag_of(options, name, seed)
        sweeps, export, graph = odometry_of(bag), Export(Settings()), Graph(GraphSettings())
        for each in sweeps:
            export.add_estimate(each.estimate)
        for update in filter(None, [*map(graph.add, sweeps), graph.flush()]):
            export.add_graph(update)
        stamps_ns, T_map_base = map(np.array, zip(*export.path(1000), strict=True))
        T_world_base, results = true_poses(bag, stamps_ns, "base"), []
        turn, shift = align(T_map_base[:, :3, 3], T_world_base[:, :3, 3])
        for start in range(STARTS):
            short = options.work / "starts" / f"{name}_{seed}_{start}"
            at, way = rng.integers(100, len(stamps_ns) - 100), (-1) ** start
            if not short.exists():
                short.parent.mkdir(parents=True, exist_ok=True)
                route = replace(scene.route, waypoints=T_world_base[at : at + way * 91 : way * 30, :2, 3], rest=0.1)
                record(replace(scene, route=route), short, np.random.default_rng([seed, start]), START_S)
            results.append(localised(short, export.project(), turn, shift))
        delays_s, errors_m = np.array(results).T
        found = np.count_nonzero((delays_s <= 3) & (errors_m < 0.05))
        row(name, STARTS, found, np.count_nonzero(errors_m > 0.5), max(delays_s[delays_s < np.inf]), errors_m.max())


def localised(bag, project, turn, shift):
    """The time from the bag's start to the first pose, and the worst error of any."""
    pipeline, folder = Localisation(Settings(), project), bag.with_name("result")
    try:
        with open_bag(bag, Settings().adapter) as opened:
            pipeline.run(Recording(opened.messages()))
    except InputError:
        return np.inf, 0.0
    pipeline.save(folder)
    rows = np.loadtxt(folder / "trajectory.tum", ndmin=2)
    errors = rows[:, 1:4] @ turn.T + shift - true_poses(bag, rows[:, 0] * 1e9, "base")[:, :3, 3]
    return rows[0, 0] - np.loadtxt(bag / "groundtruth_base.tum")[0, 0], np.linalg.norm(errors, axis=1).max()


if __name__ == "__main__":
    run_parts(parser_of(__doc__, "build/loops", SCENES, (0, 1, 2, 3, 5)), (closures, walls, halves, starts))
