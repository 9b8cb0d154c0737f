"""Faults of the IMU, put into simulated drives: what `build` makes of them, and how exact `calibrate` is."""

import sys
from dataclasses import replace
from itertools import product, takewhile

import numpy as np
from runs import ROOT, bag_of, header, parser_of, report_of, row, run_parts
from scipy.spatial.transform import Rotation

from lingbot_map.diagnosis.calibrate import WEAK_M, calibrate
from lingbot_map.pipeline import Pipeline, Recording
from lingbot_map.sensors.adapter import Adapter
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


def stream_of(bag, seconds=np.inf):
    with open_bag(bag, Settings().adapter) as opened:
        stream = (Recorded(each.topic.name, each.arrival_ns, each.message) for each in opened.read(opened.topics))
        first = next(stream)
        return [first, *takewhile(lambda each: each.arrival_ns - first.arrival_ns < seconds * 1e9, stream)]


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
        header("Fault", "ATE, m", "From the clean run, m", "Verdict", "First warning")
        for name, fault in FAULTS.items():
            if name != "none" and options.only and not any(word in name for word in options.only):
                continue
            report = mapped(fault(stream), folder)
            if name == "none":
                (options.work / "clean.tum").write_bytes((folder / "trajectory.tum").read_bytes())
            has_base = "tf" not in name
            truth = bag / f"groundtruth_{'base' if has_base else 'lidar'}.tum"
            apart_m = error_m(folder, options.work / "clean.tum") if has_base else ""
            warning = " / ".join(each[:70] for each in report["warnings"][:3])
            row(name, error_m(folder, truth), apart_m, report["verdict"].split(":")[0], warning)


def mountings(options):
    """`calibrate` with no transform, on a minute of a drive whose IMU is turned and shifted in time at random."""
    header("Scene", "Seed", "Mountings", "Worst rotation, °", "Worst offset, ms", "Worst position that shows, m")
    for scene, seed in product(options.scenes, options.seeds):
        stream = stream_of(weaving_bag(options, seed) if scene == "weave" else bag_of(options, scene, seed), 62.0)
        given, rng, errors = given_extrinsic(stream), np.random.default_rng(seed), []
        for _ in range(options.count):
            R, offset_s = Rotation.random(random_state=rng).as_matrix(), rng.uniform(-0.2, 0.2)
            spoilt = f.together(f.without_tf, f.turned_imu(R), f.shifted(IMU, -offset_s))(stream)
            found = calibrate([(each.msgtype, each.message) for each in spoilt], Settings())
            miss = R.T @ found.T_imu_lidar[:3]
            variances, axes = np.linalg.eigh(found.fit.covariance[3:6, 3:6])
            shown = (R @ (miss[:, 3] - given[:3, 3]) @ axes)[variances < WEAK_M**2]
            angle_deg = np.degrees(Rotation.from_matrix(miss[:, :3] @ given[:3, :3].T).magnitude())
            errors.append((angle_deg, abs(found.offset_s - offset_s) * 1e3, np.linalg.norm(shown)))
        row(scene, seed, options.count, *np.max(errors, axis=0).tolist())


def given_extrinsic(stream):
    adapter = Adapter(Settings().adapter)
    next(adapter.captures((each.msgtype, each.message) for each in stream))
    return adapter.extrinsic()


def drift(options):
    """The IMU's clock gains 60 ms over the office drive, as another's would in an hour."""
    header("Gain over the drive, ms", "ATE, m", "Warnings")
    bag = bag_of(options, "office", options.seeds[0])
    stream = stream_of(bag)
    start_ns, span_ns = stream[0].arrival_ns, stream[-1].arrival_ns - stream[0].arrival_ns
    for gain_ms in (0, 60):
        drifting = f.restamped(IMU, lambda ns, gain_ms=gain_ms: ns + (ns - start_ns) * gain_ms * 10**6 // span_ns)
        report = mapped(drifting(stream), options.work / "map")
        row(gain_ms, error_m(options.work / "map", bag / "groundtruth_base.tum"), report["warnings"])


def mapped(stream, folder):
    folder.mkdir(parents=True, exist_ok=True)
    pipeline = Pipeline(Settings())
    pipeline.run(Recording([(each.msgtype, each.message) for each in stream]))
    pipeline.save(folder)
    return report_of(folder)


if __name__ == "__main__":
    parser = parser_of(
        __doc__, "out/calibration", ["weave", "office", "warehouse", "campus", "kitti_odo01_16ring"], [0]
    )
    parser.add_argument("--count", type=int, default=20, help="of random mountings")
    parser.add_argument("--only", nargs="+", help="words in the names of the faults to try")
    run_parts(parser, [faults, mountings, drift])
