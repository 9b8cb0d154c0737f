"""The preprocess stage."""

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.geometry.deskew import deskew
from lingbot_map.geometry.inertial import STEPS_PER_SWEEP, integrate, mean_readings
from lingbot_map.preprocess.cleaning import crop, drop_outliers
from lingbot_map.preprocess.sampling import VOXEL_RANGE_M, Sampler, voxel_samples
from lingbot_map.records.blank import NO_SAMPLES, blank_capture
from lingbot_map.records.sensing import Capture, Sweep
from lingbot_map.records.tracking import Prepared, Samples, SweepMotion
from lingbot_map.settings import PreprocessSettings


class Preprocess:
    def __init__(self, settings: PreprocessSettings, points: str = "dense") -> None:
        """`points` is odometry's setting of that name."""
        self._settings, self._wants_features = settings, points == "features"
        self._sampler = Sampler()
        self._emptied = self._ringless = 0

    def add(self, capture: Capture) -> Prepared:
        """Crop, clean, deskew and sample a sweep. If nothing is left of it, odometry still wants its IMU samples."""
        settings = self._settings
        sweep = crop(capture.sweep, settings.min_range_m, settings.body_box_m, capture.rig.T_base_lidar)
        sweep = drop_outliers(sweep, settings.outlier_radius_m)
        self._emptied += not len(sweep.points)
        turn = gyro_motion(capture)
        points = deskew(sweep.points, sweep.times_s, turn.poses, turn.duration_s)
        if self._wants_features and sweep.rings.any():
            samples, edges = self._features(sweep, points, up=capture.rig.T_base_lidar[2, :3])
        else:
            samples, edges = self._sampler.sample(points, sweep.times_s), NO_SAMPLES
            self._ringless += self._wants_features and len(points) > 0
        return Prepared(
            Capture(sweep.with_points(points), capture.imu, capture.rig, capture.wheel_step), turn, samples, edges
        )

    def _features(self, sweep: Sweep, deskewed: Floats32, up: Floats) -> tuple[Samples, Samples]:
        from lingbot_map.preprocess.features import features_of  # spares other runs the import of scipy.ndimage

        flat, edges = features_of(sweep, up)
        return (
            self._sampler.sample(deskewed[flat], sweep.times_s[flat]),
            voxel_samples(deskewed[edges], sweep.times_s[edges], VOXEL_RANGE_M[0]),
        )

    def warnings(self) -> list[str]:
        counted = [
            (
                self._emptied,
                "Sweeps with no point left after cropping (was the LiDAR covered, "
                "or is preprocess.min_range_m or preprocess.body_box_m too large?)",
            ),
            (self._ringless, "Sweeps sampled densely because features need a ring field"),
        ]
        return [f"{text}: {count}." for count, text in counted if count]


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
    Preprocess(PreprocessSettings(min_range_m=1.5), "dense").add(blank_capture(0))
