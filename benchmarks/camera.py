"""The figures of docs/camera.md.

tunnel: the error along a simulated bare tunnel, with and without the camera.
faults: the same with a camera that is wrong.
cpu: what a simulated 640 x 480 image costs.
kitti: the real drive kitti_0005_16ring.
"""

import shutil
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np
from runs import bag_of, build, header, parser_of, report_of, row, run_parts, score

from lingbot_map.geometry import so3
from lingbot_map.geometry.se3 import inverse, pose, pose_from_quat
from lingbot_map.sensors.messages import CAMERA_INFO, IMAGE, TF, stamp_ns_of
from lingbot_map.simulation.camera import FRAME, TUNNEL, FilmedDrive, Pinhole, Straight
from lingbot_map.simulation.messages import static_transforms_message, write_bag

IN_TUNNEL = FilmedDrive(20.0, TUNNEL, Straight(), camera=Pinhole(320, 240))
VAN = 3.5, -1.1, 0.3, 8.0, 1.1, 2.6
CASES = {
    "From rest": {},
    "From 3 m/s": {"route": Straight(3.0, rest_s=None)},
    "Behind a van": {"van": VAN},
    "No IMU": {"imu": None},
}
WITHOUT = "camera.use=false"


def recorded(folder, messages):
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    write_bag(folder, messages)
    return folder


def error_along_m(drive, bag, folder, *settings):
    """The root mean square, with the first pose laid on the truth."""
    build(bag, folder, *settings)
    rows = np.loadtxt(folder / "trajectory.tum")
    ours = np.array([pose_from_quat(each[4:], each[1:4]) for each in rows])
    truth = drive.T_world_base(np.rint(rows[:, 0] * 1e9).astype(np.int64))
    return float(np.sqrt(np.mean((truth[0] @ inverse(ours[0]) @ ours - truth)[:, 0, 3] ** 2)))


def tunnel(options):
    header("Drive", "Seed", "Without (m)", "With (m)", "Ratio")
    for name, changes in CASES.items():
        for seed in options.seeds:
            drive = replace(IN_TUNNEL, seed=seed, **changes)
            bag = recorded(options.work / "bag", drive.messages())
            blind, seeing = (error_along_m(drive, bag, options.work / "map", *each) for each in ([WITHOUT], []))
            row(name, seed, blind, seeing, blind / seeing)


def turned(degrees, each):
    if each.msgtype != TF or each.message.transforms[0].child_frame_id != FRAME:
        return each
    T_base_camera = IN_TUNNEL.T_base_camera @ pose(so3.exp(np.radians([0.0, degrees, 0.0])))
    return each._replace(message=static_transforms_message("base_link", {FRAME: T_base_camera}))


def late(seconds, each):
    if each.msgtype != IMAGE:
        return each
    sec, nanosec = divmod(stamp_ns_of(each.message) + round(seconds * 1e9), 10**9)
    stamped = replace(each.message.header, stamp=replace(each.message.header.stamp, sec=sec, nanosec=nanosec))
    return each._replace(message=replace(each.message, header=stamped))


def zoomed(factor, each):
    if each.msgtype != CAMERA_INFO:
        return each
    return each._replace(message=replace(each.message, k=each.message.k * [factor, 1, 1, 1, factor, 1, 1, 1, 1]))


FAULTS = {
    **{f"Mount turned by {each}°": partial(turned, each) for each in (2, 10, 90)},
    **{f"Stamps {each} s late": partial(late, each) for each in (0.04, 1)},
    **{f"Focal length times {each}": partial(zoomed, each) for each in (1.03, 1.1, 0.7)},
}


def faults(options):
    messages, folder = list(IN_TUNNEL.messages()), options.work / "map"
    header("Fault", "Error (m)", "Camera used")
    row("No camera", error_along_m(IN_TUNNEL, recorded(options.work / "bag", messages), folder, WITHOUT), "")
    for name, spoil in FAULTS.items():
        error_m = error_along_m(IN_TUNNEL, recorded(options.work / "bag", map(spoil, messages)), folder)
        row(name, error_m, report_of(folder)["visual_residuals_per_sweep"] > 0)


def stage_times_ms(bag, folder, *settings):
    """The medians of three runs."""
    runs = [build(bag, folder, *settings) and report_of(folder)["cpu_ms_per_sweep"] for _ in range(3)]
    return {stage: median(each[stage] for each in runs) for stage in runs[0]}


def cpu(options):
    """With one image to a sweep. Reading the raw images from the bag is counted too."""
    bag, folder = options.work / "hall", options.work / "map"
    if not bag.exists():
        recorded(bag, FilmedDrive(12.0).messages())
    blind, seeing = stage_times_ms(bag, folder, WITHOUT), stage_times_ms(bag, folder)
    header("Features and colours (ms)", "Fusion (ms)", "All stages together (ms)")
    row(seeing["camera"], seeing["odometry"] - blind["odometry"], sum(seeing.values()) - sum(blind.values()))


def kitti(options):
    bag = bag_of(options, "kitti_0005_16ring")
    header("Camera", "ATE (m)", "Visual residuals a sweep", "Camera stage (ms)")
    for name, settings in ("without", [WITHOUT]), ("with", []):
        build(bag, folder := options.work / f"kitti_{name}", *settings)
        report = report_of(folder)
        camera_ms = report["cpu_ms_per_sweep"].get("camera", 0.0)
        row(name, score(options, bag, folder)["ate_rmse_m"], report["visual_residuals_per_sweep"], camera_ms)


if __name__ == "__main__":
    run_parts(parser_of(__doc__, "out/camera", [], [1, 2]), [tunnel, faults, cpu, kitti])
