"""The mount, the clock offset and the biases with which the IMU best explains the LiDAR's motion."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Bools, Floats
from lingbot_map.calibration.comparison import Comparison, Track
from lingbot_map.calibration.guess import BIAS_RAD_S, REACH_S, Guess, guesses
from lingbot_map.geometry import so3
from lingbot_map.geometry.se3 import pose
from lingbot_map.records.sensing import ImuSamples

ROTATION, POSITION, OFFSET = slice(0, 3), slice(3, 6), 6
GYRO_BIAS, ACCEL_BIAS, GRAVITY = slice(7, 10), slice(10, 13), slice(13, 16)
PRIOR = np.repeat([1.0, 0.5, REACH_S, BIAS_RAD_S, 0.15, 10.0], [3, 3, 1, 3, 3, 3])  # standard deviations
GRAVITY_M_S2, GRAVITY_SPREAD_M_S2 = 9.807, 0.02  # over the Earth
QUIETEST = np.repeat([3e-4, 5e-3], 3)  # of a turn and a bend
LARGE_MISSES, LARGE_SHARES = np.array([0.05, 1.0]), np.array([0.3, 0.7])  # likewise
FEWEST_TRIPLES = 15
MOST_ITERATIONS = 12
NUDGE = 1e-5


@dataclass(frozen=True)
class Fit:
    T_imu_lidar: Floats
    offset_ns: int  # what to add to the IMU's stamps
    xyz_given_m: Floats  # the position that it began with
    gyro_unit: float  # in rad/s
    gyro_bias_rad_s: Floats
    gravity: Floats  # in the track's odom frame
    covariance: Floats  # (7, 7) of the rotation and the position, both in the IMU's frame, and of the offset
    cost: float  # the sum, over the axes of the turns and the bends, of the logarithm of what is left
    misses: Floats  # (2,) the size of what is left of a turn and of a bend, at the 90th percentile
    motion: Floats  # (2,) likewise of the LiDAR's turns and bends themselves

    @property
    def unfit_sensors(self) -> Bools:
        """For the gyro and for the accelerometer, whether it misses much of the motion."""
        return self.misses > np.maximum(LARGE_MISSES, LARGE_SHARES * self.motion)

    @property
    def is_unfit(self) -> bool:
        return bool(self.unfit_sensors.any())

    @property
    def shows_turns(self) -> bool:
        """If not, it may be a fit of one sensor's noise to the other's."""
        return bool(self.motion[0] > 2 * self.misses[0])

    @property
    def missed_share(self) -> float:
        """Of the motion, by the sensor that misses more."""
        return min(float(np.max(self.misses / (self.motion + 1e-9))), 1.0)

    @property
    def clear_sigmas(self) -> float:
        """Standard deviations that put a difference beyond doubt. What is left of a motion is not all random."""
        return 4.0 + 8.0 * self.missed_share

    @property
    def rotation_sigma_rad(self) -> float:
        """About the axis that is known least."""
        return float(np.sqrt(np.linalg.eigvalsh(self.covariance[ROTATION, ROTATION])[-1]))

    @property
    def offset_sigma_s(self) -> float:
        return float(np.sqrt(self.covariance[OFFSET, OFFSET]))


class Evidence(NamedTuple):
    fit: Fit
    track: Track
    imu: ImuSamples


def best_fit(track: Track, imu: ImuSamples, leads_ns: list[int], xyz_imu_lidar_m: Floats) -> Fit | None:
    """The IMU's clock is ahead by about one of the leads. Where the motion hides the position, it stays as given."""
    fits = []
    for lead_ns in leads_ns if len(track.stamps_ns) > FEWEST_TRIPLES else ():
        wide = Comparison(track, imu, lead_ns, REACH_S)
        for guess in guesses(wide) if len(wide) >= FEWEST_TRIPLES else ():
            found_ns = lead_ns - round(guess.offset_s * 1e9)
            fits.append(_refined(Comparison(track, imu, found_ns, REACH_S / 10), guess, found_ns, xyz_imu_lidar_m))
    return min(fits, key=lambda fit: fit.cost, default=None)


def _refined(comparison: Comparison, guess: Guess, lead_ns: int, xyz_imu_lidar_m: Floats) -> Fit:
    """Gauss-Newton under a Cauchy cost, with the noise of each axis taken from what is left."""

    def mount(x: Floats) -> Floats:
        return pose(so3.exp(x[ROTATION]) @ guess.R_imu_lidar, xyz_imu_lidar_m + x[POSITION])

    def misses(x: Floats) -> Floats:
        R, xyz = mount(x)[:3, :3], mount(x)[:3, 3]
        seen, felt = comparison.seen(-xyz @ R), comparison.felt(x[OFFSET], x[GYRO_BIAS], x[ACCEL_BIAS], guess.gyro_unit)
        forces = seen.bends_m_s2 - (guess.gravity + x[GRAVITY]) @ comparison.R_odom_lidar
        return np.hstack([felt.turns_rad_s @ R - seen.turns_rad_s, felt.bends_m_s2 @ R - forces])

    x, trust = np.zeros(len(PRIOR)), np.ones((len(comparison), 6)) / comparison.overlap
    x[GYRO_BIAS] = guess.gyro_bias_rad_s
    trust[~comparison.is_fixed, 3:] *= 1e-4
    for _ in range(MOST_ITERATIONS):
        left = misses(x)
        noise = np.maximum(1.48 * np.median(np.abs(left), axis=0), QUIETEST)
        weights = (trust / (noise**2 + (left / 3) ** 2)).ravel()
        J = np.array([(misses(x + nudge) - left).ravel() / NUDGE for nudge in NUDGE * np.eye(len(x))])
        information, gradient = J * weights @ J.T + np.diag(PRIOR**-2), J @ (weights * left.ravel()) + x / PRIOR**2
        strength = np.linalg.norm(guess.gravity + x[GRAVITY]) + 1e-9
        pull = (guess.gravity + x[GRAVITY]) / (strength * GRAVITY_SPREAD_M_S2)
        information[GRAVITY, GRAVITY] += np.outer(pull, pull)
        gradient[GRAVITY] += pull * (strength - GRAVITY_M_S2) / GRAVITY_SPREAD_M_S2
        covariance = np.linalg.inv(information)
        x -= covariance @ gradient
        if gradient @ covariance @ gradient < 0.02:
            break
    counts = np.c_[np.ones(len(comparison)), comparison.is_fixed]
    return Fit(
        T_imu_lidar=mount(x),
        offset_ns=round(x[OFFSET] * 1e9) - lead_ns,
        xyz_given_m=xyz_imu_lidar_m,
        gyro_unit=guess.gyro_unit,
        gyro_bias_rad_s=x[GYRO_BIAS],
        gravity=guess.gravity + x[GRAVITY],
        covariance=covariance[: OFFSET + 1, : OFFSET + 1],
        cost=float(np.log(noise).sum()),
        misses=np.percentile(np.linalg.norm(left.reshape(-1, 2, 3), axis=2) * counts, 90, axis=0),
        motion=np.percentile(np.linalg.norm(comparison.seen(), axis=2).T * counts, 90, axis=0),
    )
