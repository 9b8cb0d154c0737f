"""Carry the state and its covariance forward, and trace the motion within a sweep."""

from math import ceil
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.inertial import STEPS_PER_SWEEP, Increments, integrate, mean_readings
from lingbot_map.geometry.so3 import IDENTITY, skew
from lingbot_map.odometry.state import (
    ACCEL_BIAS,
    GRAVITY,
    GYRO_BIAS,
    POSITION,
    RATE_ERROR,
    ROTATION,
    SIZE,
    VELOCITY,
    Belief,
    State,
    gravity_axes,
)
from lingbot_map.records.sensing import ImuSamples

GYRO_WALK = 1e-4  # rad/s per root second
ACCEL_WALK = 1e-3  # m/s² per root second
LONGEST_LEG_NS = 150_000_000  # a longer gap is crossed in legs, since the noise is linearised once for each
_SHARE_LEFT = np.linspace(1, 0, STEPS_PER_SWEEP + 1)[:, None]  # of a span of time, at each of its steps


class Inputs(NamedTuple):
    """What moves the state from one sweep to the next, and how far to trust it."""

    imu: ImuSamples
    inertial: bool  # False: there is no IMU, and `imu` holds one made-up reading, which keeps the twist as it was
    rate_variance: float  # of the mean angular rate over a sweep
    force_variance: float  # of the mean specific force


class Readings:
    """The inputs over a span of time, at even steps."""

    def __init__(self, inputs: Inputs, end_ns: int, duration_s: float) -> None:
        imu, self.inertial, self.duration_s = inputs.imu, inputs.inertial, duration_s
        self._rates = mean_readings(imu.stamps_ns, imu.gyro_rad_s, end_ns, duration_s, STEPS_PER_SWEEP)
        self._forces = mean_readings(imu.stamps_ns, imu.accel_m_s2, end_ns, duration_s, STEPS_PER_SWEEP)

    def rates(self, state: State) -> Floats:
        return self._rates + (state.rate_error - state.gyro_bias * self.inertial)

    def increments(self, state: State) -> Increments:
        return integrate(self.rates(state), self._forces - state.accel_bias * self.inertial, self.duration_s)

    def trace_back(self, state: State) -> Floats:
        """The IMU's pose at each step, given the state at the end: in the odom frame's axes, from its last position."""
        steps = self.increments(state)
        R_start, ago_s = state.R_odom_imu @ steps.rotations[-1].T, _SHARE_LEFT * self.duration_s
        poses = np.zeros((len(ago_s), 4, 4))
        poses[:, :3, :3], poses[:, 3, 3] = R_start @ steps.rotations, 1.0
        poses[:, :3, 3] = (steps.positions - steps.positions[-1]) @ R_start.T + ago_s * (
            R_start @ steps.velocities[-1] - state.velocity + ago_s * (state.gravity * (self.inertial / 2))
        )
        return poses


def propagate(belief: Belief, inputs: Inputs, stamp_ns: int) -> Belief:
    legs = ceil((stamp_ns - belief.stamp_ns) / LONGEST_LEG_NS)
    for legs_left in range(legs, 0, -1):
        belief = _propagate_leg(belief, inputs, belief.stamp_ns + (stamp_ns - belief.stamp_ns) // legs_left)
    return belief


def _propagate_leg(belief: Belief, inputs: Inputs, stamp_ns: int) -> Belief:
    duration_s = (stamp_ns - belief.stamp_ns) * 1e-9
    before, covariance = belief.state._replace(rate_error=np.zeros(3)), belief.covariance.copy()
    covariance[RATE_ERROR] = covariance[:, RATE_ERROR] = 0.0
    covariance[RATE_ERROR, RATE_ERROR] = inputs.rate_variance * IDENTITY
    readings = Readings(inputs, stamp_ns, duration_s)
    after, transition = advance(before, readings)
    covariance = transition @ covariance @ transition.T
    push = inputs.force_variance * duration_s**2 * IDENTITY  # white noise in the force, integrated once and twice
    covariance[VELOCITY, VELOCITY] += push
    covariance[POSITION, VELOCITY] += push * (duration_s / 2)
    covariance[VELOCITY, POSITION] += push * (duration_s / 2)
    covariance[POSITION, POSITION] += push * (duration_s**2 / 3)
    covariance[GYRO_BIAS, GYRO_BIAS] += GYRO_WALK**2 * duration_s * IDENTITY
    covariance[ACCEL_BIAS, ACCEL_BIAS] += ACCEL_WALK**2 * duration_s * IDENTITY
    return Belief(stamp_ns, after, covariance, readings.rates(after)[-1])


def advance(state: State, readings: Readings) -> tuple[State, Floats]:
    """The state at the readings' end from that at their start, and the matrix that carries errors along."""
    steps, duration_s = readings.increments(state), readings.duration_s
    R, gravity = state.R_odom_imu, state.gravity * readings.inertial
    gained, travelled = R @ steps.velocities[-1], R @ steps.positions[-1]
    after = state._replace(
        position=state.position + (state.velocity + gravity * (duration_s / 2)) * duration_s + travelled,
        R_odom_imu=R @ steps.rotations[-1],
        velocity=state.velocity + gravity * duration_s + gained,
    )
    swept = R @ steps.rotations[STEPS_PER_SWEEP // 2] * duration_s  # the integral of R over the time
    F = np.eye(SIZE)
    F[POSITION, VELOCITY] = duration_s * IDENTITY
    F[POSITION, ROTATION], F[VELOCITY, ROTATION] = skew(-travelled), skew(-gained)
    F[ROTATION, RATE_ERROR] = swept
    F[POSITION, RATE_ERROR], F[VELOCITY, RATE_ERROR] = (
        F[POSITION, ROTATION] @ swept / 3,
        F[VELOCITY, ROTATION] @ swept / 2,
    )
    if readings.inertial:
        F[: VELOCITY.stop, GYRO_BIAS] = -F[: VELOCITY.stop, RATE_ERROR]
        F[VELOCITY, ACCEL_BIAS], F[VELOCITY, GRAVITY] = -swept, skew(-duration_s * gravity) @ gravity_axes(gravity)
        F[POSITION, ACCEL_BIAS.start : GRAVITY.stop] = F[VELOCITY, ACCEL_BIAS.start : GRAVITY.stop] * (duration_s / 2)
    return after, F
