"""Made-up records, on which stages warm their kernels up."""

import numpy as np

from lingbot_map.geometry.inertial import STEPS_PER_SWEEP
from lingbot_map.records.sensing import Capture, ImuSamples, Rig, Sweep
from lingbot_map.records.tracking import Prepared, Samples, SweepMotion

NO_SAMPLES = Samples(*(np.empty(shape, np.float32) for shape in ((0, 3), 0, 0, (0, 6))))


def blank_capture(stamp_ns: int) -> Capture:
    """A patch of floor, and an IMU at rest."""
    points = np.mgrid[1:3:0.25, -1:1:0.25, -1:0].reshape(3, -1).T.astype(np.float32, order="C")
    zeros = np.zeros(len(points), np.float32)
    stamps_ns = stamp_ns + np.arange(-10, 1) * 10_000_000
    still, unknown = np.zeros((len(stamps_ns), 3)), np.zeros(len(stamps_ns))
    return Capture(
        Sweep(stamp_ns, "lidar", points, zeros, zeros, zeros.astype(np.uint8)),
        ImuSamples(stamps_ns, still, still + np.array([0.0, 0.0, 9.81]), unknown, unknown),
        Rig("lidar", np.eye(4), np.eye(4)),
    )


def blank_prepared(stamp_ns: int) -> Prepared:
    capture = blank_capture(stamp_ns)
    points, times_s = capture.sweep.points, capture.sweep.times_s
    samples = Samples(points, times_s, np.ones_like(times_s), np.zeros((len(points), 6), np.float32))
    return Prepared(capture, SweepMotion(0.0, np.eye(4)[None].repeat(STEPS_PER_SWEEP + 1, axis=0)), samples, NO_SAMPLES)
