"""The classic tests: how thick the cloud is at rest, and whether walls hold still in a turn."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.calibration.comparison import SPAN_S, Comparison
from lingbot_map.calibration.fit import Evidence
from lingbot_map.calibration.witness import pace
from lingbot_map.diagnosis.finding import Finding
from lingbot_map.preprocess.sampling import voxel_samples
from lingbot_map.records.sensing import Sweep
from lingbot_map.records.tracking import Estimate
from lingbot_map.sensors.adapter import Adapter

RESTING_SWEEPS = 10  # laid over each other
STILL_M, STILL_RAD = 0.02, 0.01
CREEP_M_S, CREEP_RAD_S = 0.05, 0.035  # in a narrow corridor, the LiDAR alone feigns as much
STEADY = 0.7  # of its steps, the least share that a true motion adds up to
PATCH_M, NEAR_M, FEWEST_RETURNS = 0.5, 10.0, 30
THICK_M = 0.04
TURNING_RAD_S, FEWEST_TURNS = 0.2, 5
WALL_M, SWIMMING_M = 5.0, 0.04
OFF_CENTRE_M = 0.1


def start_finding(estimates: Sequence[Estimate]) -> Finding:
    first_second = estimates[:RESTING_SWEEPS]
    if len(first_second) < RESTING_SWEEPS:
        return Finding("start", f"Only {len(estimates)} sweeps can be tracked. Record for longer.", is_fault=True)
    speed_m_s, rate_rad_s = pace(first_second[0], first_second[-1])
    if is_at_rest(first_second):
        return Finding("start", "The robot starts at rest.")
    wobble_m_s, wobble_rad_s = np.mean(list(map(pace, first_second, first_second[1:])), axis=0) * STEADY
    if speed_m_s < max(CREEP_M_S, wobble_m_s) and rate_rad_s < max(CREEP_RAD_S, wobble_rad_s):
        return Finding("start", "The robot starts at rest, or only creeps.")
    return Finding("start", f"The robot starts in motion, at {speed_m_s:.2f} m/s and {np.degrees(rate_rad_s):.0f}°/s.")


def is_at_rest(estimates: Sequence[Estimate]) -> bool:
    """By position and heading. Between near walls, the LiDAR alone is unsure of its tilt."""
    T = np.array([each.T_odom_base for each in estimates])
    return bool(np.ptp(T[:, :2, 3], axis=0).max() < STILL_M and np.ptp(T[:, :2, 0], axis=0).max() < STILL_RAD)


class RestingSweeps:
    """Finds the first second of rest. A sweep's estimate comes some sweeps after it."""

    def __init__(self) -> None:
        self.waiting: deque[Sweep] = deque(maxlen=60)
        self.resting: list[Sweep] = []

    def look(self, estimates: Sequence[Estimate]) -> None:
        latest = estimates[-RESTING_SWEEPS:]
        if not self.resting and len(latest) == RESTING_SWEEPS and is_at_rest(latest):
            self.resting = [each for each in self.waiting if latest[0].stamp_ns <= each.stamp_ns <= latest[-1].stamp_ns]


def thickness_finding(resting: Sequence[Sweep]) -> Finding:
    thickness_m = _thickness_m(resting) if len(resting) >= RESTING_SWEEPS else None
    if thickness_m is None:
        return Finding("at rest", "Not tested: the robot does not stand still for a second near a surface.")
    text = f"Surfaces are {thickness_m * 100:.1f} cm thick (RMS, over {len(resting)} sweeps)."
    if thickness_m < THICK_M:
        return Finding("at rest", text)
    return Finding("at rest", f"{text} Tighten the LiDAR's mount, and check the driver's model and calibration.", True)


def _thickness_m(sweeps: Sequence[Sweep]) -> float | None:
    """The median over patches that are wide both ways, since a single ring is flat whatever its noise."""
    points = np.concatenate([sweep.points for sweep in sweeps])
    points = points[np.linalg.norm(points, axis=1) < NEAR_M]
    patches = voxel_samples(points, np.zeros(len(points), np.float32), PATCH_M)
    scatter = patches.scatter[patches.counts >= FEWEST_RETURNS][:, [[0, 1, 2], [1, 3, 4], [2, 4, 5]]]
    spreads_m = np.sqrt(np.abs(np.linalg.eigvalsh(scatter)))
    wide = spreads_m[spreads_m[:, 1] > PATCH_M / 5]
    return float(np.median(wide[:, 0])) if len(wide) else None


def turn_finding(evidence: Evidence | None, adapter: Adapter, imu_is_unfit: bool) -> Finding:
    """How far a wall moves between sweeps that the gyro lays over each other, by its mount and clock as given."""
    given = adapter.extrinsic()
    swim_m = _swim_m(evidence, given, adapter.imu.offset_ns, 1.0) if evidence and given is not None else None
    if evidence is None or swim_m is None:
        return Finding("in turns", "Not tested: it takes a turn, and an IMU with a mount and the LiDAR's clock.")
    text = f"Placed by the gyro as given, a wall at {WALL_M:g} m moves by {swim_m * 100:.1f} cm in {SPAN_S:g} s."
    if swim_m < SWIMMING_M:
        return Finding("in turns", f"Walls hold still. {text}")
    least_m = _swim_m(evidence, evidence.fit.T_imu_lidar, evidence.fit.offset_ns, evidence.fit.gyro_unit) or swim_m
    if not imu_is_unfit and swim_m < 2 * least_m:
        return Finding("in turns", f"No fault shows. {text} The LiDAR alone is no surer of the turns here.")
    return Finding("in turns", f"Walls swim. {text} Mend the IMU's mount, unit or clock.", is_fault=True)


def _swim_m(evidence: Evidence, T_imu_lidar: Floats, offset_ns: int, gyro_unit: float) -> float | None:
    comparison = Comparison(evidence.track, evidence.imu, -offset_ns, 0.0)
    seen = comparison.seen().turns_rad_s
    is_turning = np.linalg.norm(seen, axis=1) > TURNING_RAD_S
    if is_turning.sum() < FEWEST_TURNS:
        return None
    misses = comparison.felt(0.0, evidence.fit.gyro_bias_rad_s, gain=gyro_unit).turns_rad_s @ T_imu_lidar[:3, :3] - seen
    return float(np.percentile(np.linalg.norm(misses[is_turning], axis=1), 90)) * SPAN_S * WALL_M


def centre_findings(estimates: Sequence[Estimate]) -> list[Finding]:
    """In a turn on the spot, the base's own origin should stay where it is."""
    twists = np.reshape([each.twist_base for each in estimates if each.health.tracking], (-1, 6))
    twists = twists[np.abs(twists[:, 5]) > TURNING_RAD_S]
    centres_m: Floats = np.c_[-twists[:, 1], twists[:, 0]] / twists[:, 5:]
    centres_m = centres_m[np.linalg.norm(centres_m, axis=1) < 0.5]
    if len(centres_m) < 4 * FEWEST_TURNS or np.percentile(np.abs(centres_m - np.median(centres_m, axis=0)), 75) > 0.05:
        return []
    (x, y), frame = np.median(centres_m, axis=0), estimates[0].base_frame
    text = f"On the spot, the robot turns about x = {x:.2f} m, y = {y:.2f} m in {frame!r}."
    if np.hypot(x, y) < OFF_CENTRE_M or frame == estimates[0].lidar_frame:
        return [Finding("in turns", text)]
    return [Finding("in turns", f"{text} If its centre is the origin, move the LiDAR's transform back by that.", True)]
