"""Run simulated drives through preprocess and odometry, with faults if need be."""

from dataclasses import dataclass, replace

import numpy as np

from lingbot_map.export.logbook import Logbook
from lingbot_map.geometry.se3 import inverse
from lingbot_map.odometry.stage import Odometry
from lingbot_map.preprocess.stage import Preprocess
from lingbot_map.records.sensing import NO_IMU
from lingbot_map.settings import OdometrySettings, PreprocessSettings
from lingbot_map.simulation.routes import poses


@dataclass
class Run:
    results: list
    T_world_base: np.ndarray  # the truth
    warnings: list

    @property
    def estimates(self):
        return [each.estimate for each in self.results]

    @property
    def log(self):
        return Logbook(self.estimates)

    def health(self, name):
        return np.array([getattr(each.health, name) for each in self.estimates])

    @property
    def errors_m(self):
        """Of each position, after the best rigid alignment of the tracked poses and their axes."""
        ours, tracked = np.array([each.T_odom_base for each in self.estimates]), self.health("tracking")
        T = np.mean(self.T_world_base[tracked] @ np.linalg.inv(ours[tracked]), axis=0)
        return np.linalg.norm((T @ ours - self.T_world_base)[:, :3, 3], axis=1)

    @property
    def tilt_deg(self):
        """Of the map frame."""
        last = self.estimates[-1]
        return np.degrees(
            np.arccos(min(1.0, (last.T_map_odom @ last.T_odom_base @ inverse(self.T_world_base[-1]))[2, 2]))
        )


def track(drive, captures=None, **settings):
    settings = OdometrySettings(**settings)
    preprocess, odometry = Preprocess(PreprocessSettings(), settings.points), Odometry(settings)
    results = [each for capture in captures or drive.captures() for each in odometry.add(preprocess.add(capture))]
    results += odometry.flush()
    return Run(results, drive.T_world_base([each.estimate.stamp_ns for each in results]), odometry.warnings())


def during(captures, first, stop, fault):
    return [*captures[:first], *map(fault, captures[first:stop]), *captures[stop:]]


def without_imu(capture):
    return replace(capture, imu=NO_IMU)


def covered(capture):
    return replace(capture, sweep=capture.sweep.with_points(capture.sweep.points * np.float32(1e-3)))


def route(x=0.0, y=0.0, z=0.0, roll=0.0, pitch=0.0, yaw=0.0):
    """Each coordinate is a number or a function of time."""

    def at(t):
        columns = np.column_stack([each(t) if callable(each) else each + 0 * t for each in (x, y, z, roll, pitch, yaw)])
        return poses(columns[:, :3], columns[:, 3:])

    return at


def wave(amplitude, hz, middle=0.0):
    return lambda t: middle + amplitude * np.sin(2 * np.pi * hz * t)
