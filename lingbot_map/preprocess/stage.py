"""The preprocess stage."""

from dataclasses import replace

import numpy as np

from lingbot_map.geometry.deskew import deskew
from lingbot_map.geometry.inertial import STEPS_PER_SWEEP, integrate, mean_readings
from lingbot_map.preprocess.cleaning import crop, drop_outliers
from lingbot_map.preprocess.sampling import voxel_samples
from lingbot_map.records.blank import blank_capture
from lingbot_map.records.sensing import Capture
from lingbot_map.records.tracking import Prepared, SweepMotion
from lingbot_map.settings import PreprocessSettings

VOXEL_RANGE_M = (0.125, 0.5)
WANTED_SAMPLES = 1000


class Preprocess:
    def __init__(self, settings: PreprocessSettings) -> None:
        self._settings = settings
        self._voxel_m = VOXEL_RANGE_M[1]
        self._emptied = 0

    def add(self, capture: Capture) -> Prepared:
        """Crop, clean, deskew and sample a sweep. If nothing is left of it, odometry still wants its IMU samples."""
        settings = self._settings
        sweep = crop(capture.sweep, settings.min_range_m, settings.body_box_m, capture.rig.T_base_lidar)
        sweep = drop_outliers(sweep, settings.outlier_radius_m)
        self._emptied += not len(sweep.points)
        turn = gyro_motion(capture)
        sweep = replace(sweep, points=deskew(sweep.points, sweep.times_s, turn.poses, turn.duration_s))
        samples = voxel_samples(sweep.points, sweep.times_s, self._voxel_m)
        # Small rooms get small voxels. Surfaces are two-dimensional, hence the root; half a step damps it.
        self._voxel_m *= (len(samples.points) / WANTED_SAMPLES) ** 0.25
        self._voxel_m = min(max(self._voxel_m, VOXEL_RANGE_M[0]), VOXEL_RANGE_M[1])
        return Prepared(replace(capture, sweep=sweep), turn, samples)

    def warnings(self) -> list[str]:
        if not self._emptied:
            return []
        return [
            f"Sweeps with no point left after cropping: {self._emptied}. Was the LiDAR covered, "
            "or is preprocess.min_range_m or preprocess.body_box_m too large?"
        ]


def gyro_motion(capture: Capture) -> SweepMotion:
    """How the LiDAR turned during the sweep, by the gyro alone."""
    sweep, imu, rig = capture.sweep, capture.imu, capture.rig
    duration_s = -float(sweep.times_s.min())
    R_imu_lidar = rig.T_base_imu[:3, :3].T @ rig.T_base_lidar[:3, :3]
    rates = mean_readings(imu.stamps_ns, imu.gyro_rad_s, sweep.stamp_ns, duration_s, STEPS_PER_SWEEP) @ R_imu_lidar
    rotations = integrate(rates, np.zeros_like(rates), duration_s).rotations
    poses = np.zeros((len(rotations), 4, 4))
    poses[:, :3, :3], poses[:, 3, 3] = rotations[-1].T @ rotations, 1.0
    return SweepMotion(duration_s, poses)


def warm_up() -> None:
    """Compile or load the kernels."""
    Preprocess(PreprocessSettings(body_box_m=(0.0,) * 6)).add(blank_capture(0))
