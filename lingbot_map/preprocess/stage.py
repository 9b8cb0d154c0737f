"""The preprocess stage."""

import numpy as np

from lingbot_map.geometry.deskew import deskew
from lingbot_map.geometry.inertial import STEPS_PER_SWEEP, integrate, mean_readings
from lingbot_map.preprocess.cleaning import crop, drop_outliers
from lingbot_map.preprocess.sampling import Sampler
from lingbot_map.records.blank import NO_SAMPLES, blank_capture
from lingbot_map.records.sensing import Capture
from lingbot_map.records.tracking import Prepared, SweepMotion
from lingbot_map.settings import PreprocessSettings


class Preprocess:
    def __init__(self, settings: PreprocessSettings) -> None:
        self._settings = settings
        self._sampler = Sampler()
        self._emptied = 0

    def add(self, capture: Capture) -> Prepared:
        """Crop, clean, deskew and sample a sweep. If nothing is left of it, odometry still wants its IMU samples."""
        settings = self._settings
        sweep = crop(capture.sweep, settings.min_range_m, settings.body_box_m, capture.rig.T_base_lidar)
        sweep = drop_outliers(sweep, settings.outlier_radius_m)
        self._emptied += not len(sweep.points)
        turn = gyro_motion(capture)
        sweep = sweep.with_points(deskew(sweep.points, sweep.times_s, turn.poses, turn.duration_s))
        samples, edges = self._sampler.sample(sweep.points, sweep.times_s), NO_SAMPLES
        return Prepared(Capture(sweep, capture.imu, capture.rig), turn, samples, edges)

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
    duration_s = -float(sweep.times_s.min(initial=0))
    R_imu_lidar = rig.T_base_imu[:3, :3].T @ rig.T_base_lidar[:3, :3]
    rates = mean_readings(imu.stamps_ns, imu.gyro_rad_s, sweep.stamp_ns, duration_s, STEPS_PER_SWEEP)
    backwards = rates[::-1] @ R_imu_lidar
    poses = np.zeros((len(rates) + 1, 4, 4))
    poses[::-1, :3, :3], poses[:, 3, 3] = integrate(backwards, np.zeros(rates.shape), -duration_s).rotations, 1.0
    return SweepMotion(duration_s, poses)


def warm_up() -> None:
    """Compile or load the kernels."""
    Preprocess(PreprocessSettings(min_range_m=1.5)).add(blank_capture(0))
