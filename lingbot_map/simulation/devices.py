"""What a VLP-16 and an IMU measure along a route."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from lingbot_map.arrays import Floats
from lingbot_map.simulation.routes import Route
from lingbot_map.simulation.world import cast_beams

GRAVITY_M_S2 = 9.81

# A VLP-16 at 600 rpm, cut into sweeps of 76 packets as the ROS 2 driver does.
TURN_S = 0.1
FIRING_NS, LASER_NS = 55_296, 2_304
FIRINGS_PER_PACKET = 24
FIRINGS = 76 * FIRINGS_PER_PACKET
SWEEP_NS = FIRINGS * FIRING_NS
LAST_PACKET_NS = SWEEP_NS - FIRINGS_PER_PACKET * FIRING_NS  # the header's stamp, from the sweep's start
RINGS = np.arange(16)
ELEVATIONS_RAD = np.radians(-15.0 + 2.0 * RINGS)
FIRING_ORDER = 2 * (RINGS % 8) + RINGS // 8  # of each ring: -15, 1, -13, 3 ... degrees
VELODYNE_POINT = np.dtype(
    [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("intensity", "<f4"), ("ring", "<u2"), ("time", "<f4")]
)


@dataclass(frozen=True)
class Vlp16:
    range_noise_m: float = 0.01
    dropout_share: float = 0.01
    range_limits_m: tuple[float, float] = (0.4, 100.0)

    def sweep(self, boxes: Floats, route_of_lidar: Route, start_s: float, rng: np.random.Generator) -> NDArray[np.void]:
        """An organised cloud of (firings, rings) points, with NaN for a miss and times from the last packet."""
        firings_s = np.arange(FIRINGS) * FIRING_NS * 1e-9
        offsets_s = firings_s[:, None] + FIRING_ORDER * LASER_NS * 1e-9
        yaw = -2 * np.pi * (start_s + offsets_s) / TURN_S  # clockwise from above
        level, rise = np.cos(ELEVATIONS_RAD), np.broadcast_to(np.sin(ELEVATIONS_RAD), yaw.shape)
        beams = np.stack([level * np.cos(yaw), level * np.sin(yaw), rise], axis=-1)

        T_world_lidar = route_of_lidar(start_s + offsets_s.mean(axis=1))
        beams_world = beams @ T_world_lidar[:, :3, :3].transpose(0, 2, 1)
        ranges_m = cast_beams(boxes, T_world_lidar[:, :3, 3].copy(), beams_world)
        ranges_m += rng.normal(0.0, self.range_noise_m, ranges_m.shape)
        nearest_m, farthest_m = self.range_limits_m
        missed = (ranges_m < nearest_m) | (ranges_m > farthest_m) | (rng.random(ranges_m.shape) < self.dropout_share)
        ranges_m[missed] = np.nan

        cloud = np.empty(ranges_m.shape, VELODYNE_POINT)
        cloud["x"], cloud["y"], cloud["z"] = np.moveaxis(beams, -1, 0) * ranges_m
        cloud["intensity"] = np.round(100.0 / (1.0 + 0.1 * ranges_m))
        cloud["ring"], cloud["time"] = RINGS, offsets_s - LAST_PACKET_NS * 1e-9
        return cloud


@dataclass(frozen=True)
class Imu:
    rate_hz: float = 200.0
    gyro_noise_rad_s: float = 0.002  # of one reading
    accel_noise_m_s2: float = 0.02
    gyro_bias_rad_s: tuple[float, float, float] = (0.003, -0.002, 0.004)
    accel_bias_m_s2: tuple[float, float, float] = (0.03, -0.02, 0.04)

    def readings(self, route_of_imu: Route, times_s: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Angular velocity and specific force in the IMU's frame, by central differences of the route."""
        step_s = 1e-3
        before, now, after = (route_of_imu(times_s + shift_s) for shift_s in (-step_s, 0.0, step_s))
        turn = Rotation.from_matrix(before[:, :3, :3].transpose(0, 2, 1) @ after[:, :3, :3])
        gyro = turn.as_rotvec() / (2 * step_s)
        force_world = (before - 2 * now + after)[:, :3, 3] / step_s**2 + (0.0, 0.0, GRAVITY_M_S2)
        accel = np.einsum("nji,nj->ni", now[:, :3, :3], force_world)
        return (
            gyro + rng.normal(self.gyro_bias_rad_s, self.gyro_noise_rad_s, gyro.shape),
            accel + rng.normal(self.accel_bias_m_s2, self.accel_noise_m_s2, accel.shape),
        )
