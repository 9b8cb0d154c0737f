"""One short weaving drive, simulated, with each fault that users report, mapped with no options."""

import json
import sys
from dataclasses import replace

import numpy as np
from runs import ROOT, header, parser_of, row, run_parts

from lingbot_map.pipeline import Pipeline
from lingbot_map.sensors.bag import open_bag
from lingbot_map.sensors.messages import CLOUD, IMU
from lingbot_map.settings import Settings
from lingbot_map.simulation.messages import Recorded

sys.path.append(str(ROOT / "test"))
import faults as f

WEAVE = [(22 + 2.0 * k, 3 + 0.9 * (-1) ** k) for k in range(9)]  # along an aisle of the warehouse
FAULTS = {
    "none": list,
    "acceleration in g": f.readings(accel=1 / 9.80665),
    "gyro in degrees": f.readings(gyro=180 / np.pi),
    "both units, no tf": f.together(f.readings(180 / np.pi, 1 / 9.80665), f.without_tf),
    "no tf": f.without_tf,
    "IMU upside down": f.turned_imu(f.turn("x", 180)),
    "IMU turned by 90°": f.turned_imu(f.turn("z", 90)),
    "IMU tilted by 10°": f.turned_imu(f.turn("y", 10)),
    "cloud turned by 180°": f.turned_clouds(f.turn("z", 180)),
    "cloud upside down": f.turned_clouds(f.turn("x", 180)),
    "IMU 10 ms late": f.shifted(IMU, 0.01),
    "IMU 50 ms late": f.shifted(IMU, 0.05),
    "IMU 0.2 s early": f.shifted(IMU, -0.2),
    "IMU 3 s late": f.shifted(IMU, 3),
    "IMU years ahead": f.shifted(IMU, 2.7e8),
    "IMU years behind": f.shifted(IMU, -2.7e8),
    "IMU stamps jitter by 5 ms": f.jittered(IMU, 0.005),
    "IMU stamps repeat for 40 ms": f.restamped(IMU, lambda ns: ns // 40_000_000 * 40_000_000),
    "IMU stamps bunch for 40 ms": f.restamped(
        IMU, lambda ns: (ns // 40_000_000 + 1) * 40_000_000 + ns % 40_000_000 // 999
    ),
    "cloud stamps jitter by 3 ms": f.jittered(CLOUD, 0.003),
    "IMU absent for 4 s": f.left_out(IMU, 6, 10),
    "clouds absent for 2 s": f.left_out(CLOUD, 6, 8),
    "IMU left-handed": f.turned_imu(np.diag([1, -1, 1])),
    "acceleration negated": f.readings(accel=-1),
    "gyro negated": f.readings(gyro=-1),
    "gyro at half scale": f.readings(gyro=0.5),
    "no point times": f.without_point_times,
    "no point times, stamped at the end": f.together(f.without_point_times, f.shifted(CLOUD, 0.0987)),
}


def weaving_bag(options, seed):
    bag = (options.bags or options.work) / f"weave_{seed}"
    if not bag.exists():
        sys.path.append(str(options.shared / "yardstick"))
        from record import record
        from scenes import SCENES

        rng = np.random.default_rng(seed)
        scene = SCENES["warehouse"](rng)
        record(replace(scene, route=replace(scene.route, waypoints=WEAVE, speed=1.0)), bag, rng, 16.0)
    return bag


def stream_of(bag):
    with open_bag(bag, Settings().adapter) as opened:
        return [Recorded(each.topic.name, each.arrival_ns, each.message) for each in opened.read(opened.topics)]


def error_m(folder, truth_file):
    """The RMS distance after a rigid alignment."""
    ours, truth = np.loadtxt(folder / "trajectory.tum"), np.loadtxt(truth_file)
    theirs = np.column_stack([np.interp(ours[:, 0], truth[:, 0], axis) for axis in truth[:, 1:4].T])
    a, b = ours[:, 1:4] - ours[:, 1:4].mean(axis=0), theirs - theirs.mean(axis=0)
    U, _, Vt = np.linalg.svd(a.T @ b)
    return float(np.sqrt(np.mean(np.sum((a @ (U * [1, 1, np.linalg.det(U @ Vt)] @ Vt) - b) ** 2, axis=1))))


def faults(options):
    for seed in options.seeds:
        bag = weaving_bag(options, seed)
        stream, folder = stream_of(bag), options.work / "map"
        folder.mkdir(parents=True, exist_ok=True)
        header("Fault", "ATE, m", "From the clean run, m", "Verdict", "First warning")
        for name, fault in FAULTS.items():
            if name != "none" and options.only and not any(word in name for word in options.only):
                continue
            pipeline = Pipeline(Settings())
            pipeline.run([(each.msgtype, each.message) for each in fault(stream)])
            pipeline.save(folder)
            if name == "none":
                (options.work / "clean.tum").write_bytes((folder / "trajectory.tum").read_bytes())
            report = json.loads((folder / "report.json").read_bytes())
            has_base = "tf" not in name
            truth = bag / f"groundtruth_{'base' if has_base else 'lidar'}.tum"
            apart_m = error_m(folder, options.work / "clean.tum") if has_base else ""
            warning = " / ".join(each[:70] for each in report["warnings"][:3])
            row(name, error_m(folder, truth), apart_m, report["verdict"].split(":")[0], warning)


if __name__ == "__main__":
    parser = parser_of(__doc__, "out/faults", [], [0])
    parser.add_argument("--only", nargs="+", help="words in the names of the faults to try")
    run_parts(parser, [faults])
