"""What preprocess hands to odometry, and what odometry makes of it."""

from dataclasses import dataclass, field

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.records.sensing import Capture, Sweep
from lingbot_map.records.vision import Shot, View


@dataclass(frozen=True)
class SweepMotion:
    """The LiDAR's turn at even steps of time over a sweep, as poses in its frame at the sweep's stamp."""

    duration_s: float  # the first pose is this long before the stamp; the last is at the stamp
    poses: Floats  # (K, 4, 4)


@dataclass(frozen=True)
class Samples:
    """The few points that stand for a sweep in registration, each the mean of some returns."""

    points: Floats32  # (M, 3) in the sweep's frame
    times_s: Floats32  # (M,)
    counts: Floats32  # (M,) returns in each mean
    scatter: Floats32  # (M, 6) their covariance: xx, xy, xz, yy, yz, zz


@dataclass(frozen=True)
class Prepared:
    """A capture whose sweep is cropped, cleaned and deskewed by the gyro: the output of preprocess."""

    capture: Capture
    applied: SweepMotion  # the deskew so far, which odometry replaces by its own
    samples: Samples  # of surfaces
    edges: Samples  # of corners and poles; none unless odometry.points is features
    views: tuple[View, ...] = ()  # of a camera, since the sweep before


@dataclass(frozen=True)
class Health:
    """The evidence behind an estimate."""

    tracking: bool  # False while the pose is only a prediction; such a sweep is not mapped
    imu_used: bool
    inlier_share: float  # of the samples that met the map, those that lie on it
    residual_m: float  # typical distance of a matched sample from its surface
    cost_before: float  # mean robust cost of a match at the predicted pose
    cost_after: float
    iterations: int
    step_m: float  # how far the update moved the predicted pose
    degeneracy: float  # 0 if the scene fixes every direction, 1 if it leaves one free
    imu_saturated: bool = False
    step_rad: float = 0.0  # how far the update turned the predicted pose
    visual_residuals: int = 0  # reprojections of a camera's features that updated the filter
    camera_holds: bool = False  # such an update was lately made, so a free direction does not slide


@dataclass(frozen=True)
class Estimate:
    """The robot's state at a sweep's stamp.

    Odometry knows of no loops, so its `T_map_odom` leads only to the level frame. The graph's correction goes on top.
    """

    stamp_ns: int
    base_frame: str
    T_odom_base: Floats
    T_map_odom: Floats  # a small turn that puts z against gravity; the newest is the best, for earlier poses too
    twist_base: Floats  # (6,) linear, then angular velocity, in the base frame
    pose_covariance: Floats  # (6, 6) x, y, z, then rotations about the odom frame's axes
    twist_covariance: Floats  # (6, 6)
    gyro_bias_rad_s: Floats  # (3,)
    accel_bias_m_s2: Floats  # (3,)
    health: Health
    is_planar: bool = False  # of a 2D laser, which has no IMU and whose sweeps lie in a level plane
    is_given: bool = False  # the pose is the user's own, and nothing was matched
    lidar_frame: str = ""
    T_base_lidar: Floats = field(default_factory=lambda: np.eye(4))  # the mount that the pose rests on


@dataclass(frozen=True)
class Matches:
    """A sweep's samples, then its edges, and how they fit the map."""

    points: Floats32  # (M, 3) deskewed as the registered sweep is
    edges: int  # how many at the end are edges
    residuals_m: Floats32  # (M,) distance from the matched plane or line; NaN without a match


@dataclass(frozen=True)
class Registered:
    """A sweep in its place: the output of odometry."""

    estimate: Estimate
    sweep: Sweep  # fully deskewed into the LiDAR's frame at the stamp
    T_base_lidar: Floats
    velocity_lidar: Floats  # (3,) in that same frame: a point's beam began at its time times this
    matches: Matches = field(default_factory=lambda: Matches(np.empty((0, 3), np.float32), 0, np.empty(0, np.float32)))
    shots: tuple[Shot, ...] = ()  # a camera's pictures since the sweep before
