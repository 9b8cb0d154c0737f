"""Print the figures of docs/loops.md. Run it from the repository's root, with the package installed.

    python benchmarks/loops.py [PART ...] [--shared ../shared] [--work build/loops]

It needs the yardstick's requirements. Missing bags are recorded first. Each result stays in the work folder.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in the commands

from dataclasses import replace
from time import thread_time

import numpy as np
from runs import bag_of, header, parser_of, report_of, row, run_parts, score

from lingbot_map.export.stage import Export
from lingbot_map.geometry.se3 import inverse, pose_from_quat
from lingbot_map.graph.stage import Graph
from lingbot_map.pipeline import Pipeline
from lingbot_map.records.blank import blank_capture
from lingbot_map.sensors.bag import open_bag
from lingbot_map.settings import GraphSettings, Settings
from lingbot_map.simulation.drift import drifting

SCENES = ("office", "campus", "warehouse", "tunnel", "handheld")
DRIFT_RAD_PER_M = 2e-4
MAP_SCORES = ("ate_rmse_m", "obstacle_recall", "occupied_precision", "floor_recall", "occupied_offset_m")


class DriftingPipeline(Pipeline):
    def _track(self, sweeps):
        return drifting(super()._track(sweeps), DRIFT_RAD_PER_M)


def odometry_of(bag):
    """The registered sweeps, with only their samples."""
    pipeline, blank = Pipeline(Settings()), blank_capture(0).sweep
    with open_bag(bag, Settings().adapter) as opened:
        sweeps = pipeline._track(pipeline._preprocess(pipeline._adapt(opened.messages())))
        return [replace(each, sweep=blank) for each in sweeps]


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
                pipeline.run(opened.messages())
            pipeline.save(folder)
            found = score(options, bag, folder)
            row(scene, report_of(folder)["loop_closures"], *(found[name] for name in MAP_SCORES))


if __name__ == "__main__":
    run_parts(parser_of(__doc__, "build/loops", SCENES, (0, 1, 2, 3, 5)), (closures, walls))
