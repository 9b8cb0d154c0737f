"""Carry the state and its covariance forward."""

from math import ceil
from typing import NamedTuple, TypeVar

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.inertial import STEPS_PER_SWEEP, Body, mean_readings, moved
from lingbot_map.geometry.vectors import ZERO, crossing, diagonal, matrix, product, set_block, set_vector, vector
from lingbot_map.jit import lean_kernel, step
from lingbot_map.odometry.state import (
    ACCEL_BIAS,
    GRAVITY,
    GYRO_BIAS,
    POSITION,
    RATE_ERROR,
    RATE_SLOPE,
    ROTATION,
    SIZE,
    VELOCITY,
    Belief,
    State,
    couple,
    gravity_axes,
)
from lingbot_map.records.sensing import ImuSamples

GYRO_WALK = 1e-4  # rad/s per root second
ACCEL_WALK = 1e-3  # m/s² per root second
WOBBLE = 0.2  # of the rate's variance, the share that a rate error which is constant over a sweep cannot explain
SLOPE = 3.0  # how much the rate error changes over a sweep, in standard deviations of its mean
LONGEST_COAST_NS = 20_000_000_000  # by then nothing is known anyway, and a clock may step by years
LONGEST_LEG_NS = 150_000_000  # a longer gap is crossed in legs, since the noise is linearised once for each

_IDENTITY, _ZEROS = np.eye(SIZE), np.zeros(3)

Link = TypeVar("Link", Floats, None)


class Inputs(NamedTuple):
    """What moves the state from one sweep to the next, and how far to trust it."""

    imu: ImuSamples
    inertial: bool  # False: there is no IMU, and `imu` holds one made-up reading, which keeps the twist as it was
    rate_variances: Floats  # of the mean angular rate over a sweep, about each axis
    force_variance: float  # of the mean specific force
    saturated: bool = False


class Readings(NamedTuple):
    """The inputs over a span of time, at even steps."""

    rates: Floats
    forces: Floats
    inertial: bool
    duration_s: float

    def last_rate(self, state: State) -> Floats:
        return self.rates[-1] + (state.rate_error - state.gyro_bias if self.inertial else state.rate_error)


def readings_of(inputs: Inputs, end_ns: int, duration_s: float) -> Readings:
    imu = inputs.imu
    rates = mean_readings(imu.stamps_ns, imu.gyro_rad_s, end_ns, duration_s, STEPS_PER_SWEEP)
    forces = mean_readings(imu.stamps_ns, imu.accel_m_s2, end_ns, duration_s, STEPS_PER_SWEEP)
    return Readings(rates, forces, inputs.inertial, duration_s)


@step
def moved_by(body: Body, state: State, readings: Readings, k: int, sense: float) -> Body:
    """The body after step k of the readings, or with a sense of -1, before it."""
    step_s = readings.duration_s / len(readings.rates)
    rate_error = vector(state.rate_error) + vector(state.rate_slope) * ((k + 0.5) * step_s - readings.duration_s)
    rate, force, gravity = vector(readings.rates[k]) + rate_error, vector(readings.forces[k]), ZERO
    if readings.inertial:
        rate, force, gravity = rate - vector(state.gyro_bias), force - vector(state.accel_bias), vector(state.gravity)
    return moved(body, rate, force, gravity, sense * step_s)


def propagate(belief: Belief, inputs: Inputs, stamp_ns: int) -> Belief:
    return propagate_linked(belief, inputs, stamp_ns, None)[0]


def propagate_linked(belief: Belief, inputs: Inputs, stamp_ns: int, link: Link) -> tuple[Belief, Link]:
    """Also carry along the (N, SIZE) covariance of the errors of something that stays as it is with the state's."""
    if stamp_ns - belief.stamp_ns > LONGEST_COAST_NS:
        belief = belief._replace(stamp_ns=stamp_ns - LONGEST_COAST_NS)
    legs = ceil((stamp_ns - belief.stamp_ns) / LONGEST_LEG_NS)
    for legs_left in range(legs, 0, -1):
        leg_ns = (stamp_ns - belief.stamp_ns) // legs_left
        belief, transition = _propagate_leg(belief, inputs, belief.stamp_ns + leg_ns)
        if link is not None:  # the rate error is drawn afresh
            link = link[:, : RATE_ERROR.start] @ transition[:, : RATE_ERROR.start].T
    return belief, link


def _propagate_leg(belief: Belief, inputs: Inputs, stamp_ns: int) -> tuple[Belief, Floats]:
    readings = readings_of(inputs, stamp_ns, (stamp_ns - belief.stamp_ns) * 1e-9)
    state, transition = advance(belief.state._replace(rate_error=_ZEROS, rate_slope=_ZEROS), readings)
    covariance = belief.covariance.copy()
    _draw_rate_error(covariance, inputs.rate_variances, readings.duration_s)
    covariance = transition @ covariance @ transition.T
    _add_noise(covariance, state.R_odom_imu, inputs.rate_variances, inputs.force_variance, readings.duration_s)
    return Belief(stamp_ns, state, covariance, readings.last_rate(state)), transition


def advance(state: State, readings: Readings) -> tuple[State, Floats]:
    """The state at the readings' end from that at their start, and the matrix that carries errors along."""
    after = state._replace(position=np.empty(3), R_odom_imu=np.empty((3, 3)), velocity=np.empty(3))
    transition = _IDENTITY.copy()
    _advance(state, readings, after, transition)
    return after, transition


@lean_kernel
def _advance(state: State, readings: Readings, after: State, F: Floats) -> None:
    body = start = Body(matrix(state.R_odom_imu), vector(state.velocity), ZERO)
    span_s, swept = readings.duration_s, start.R  # the integral of R over the time
    for k in range(len(readings.rates)):
        if 2 * k == len(readings.rates):
            swept = body.R * span_s
        body = moved_by(body, state, readings, k, 1.0)
    set_vector(after.position, vector(state.position) + body.position)
    set_block(after.R_odom_imu, 0, 0, body.R)
    set_vector(after.velocity, body.velocity)

    fall = vector(state.gravity) * (span_s * readings.inertial)
    gained = crossing(start.velocity + fall - body.velocity)  # what a turn does to the felt part of the motion
    travelled = crossing((start.velocity + fall * 0.5) * span_s - body.position)
    couple(F, POSITION, VELOCITY, diagonal(span_s))
    couple(F, POSITION, ROTATION, travelled)
    couple(F, VELOCITY, ROTATION, gained)
    for rate, sign in ((RATE_ERROR, 1.0), (GYRO_BIAS, -1.0 * readings.inertial)):
        couple(F, ROTATION, rate, swept * sign)
        couple(F, VELOCITY, rate, product(gained, swept) * (sign / 2))
        couple(F, POSITION, rate, product(travelled, swept) * (sign / 3))
    couple(F, ROTATION, RATE_SLOPE, swept * (-span_s / 2))
    couple(F, VELOCITY, RATE_SLOPE, product(gained, swept) * (-span_s / 3))
    couple(F, POSITION, RATE_SLOPE, product(travelled, swept) * (-span_s / 4))
    for part, scale in ((VELOCITY, -1.0 * readings.inertial), (POSITION, -span_s / 2 * readings.inertial)):
        couple(F, part, ACCEL_BIAS, swept * scale)
        couple(F, part, GRAVITY, product(crossing(fall), gravity_axes(vector(state.gravity))) * scale)


@lean_kernel
def _draw_rate_error(covariance: Floats, variances: Floats, span_s: float) -> None:
    """Its mean over the span, which has these variances, and its slope are independent."""
    for i in range(RATE_ERROR.start, RATE_SLOPE.stop):
        for j in range(SIZE):
            covariance[i, j] = covariance[j, i] = 0.0
    for axis in range(3):
        error, slope = RATE_ERROR.start + axis, RATE_SLOPE.start + axis
        covariance[error, error] = variances[axis] * (1 + SLOPE**2 / 4)
        covariance[error, slope] = covariance[slope, error] = variances[axis] * SLOPE**2 / (2 * span_s)
        covariance[slope, slope] = variances[axis] * (SLOPE / span_s) ** 2


@lean_kernel
def _add_noise(covariance: Floats, R: Floats, rate_variances: Floats, force_variance: float, span_s: float) -> None:
    push = force_variance * span_s**2  # white noise in the force, integrated once and twice
    for i in range(3):
        p, v = POSITION.start + i, VELOCITY.start + i
        covariance[v, v] += push
        covariance[p, v] += push * span_s / 2
        covariance[v, p] += push * span_s / 2
        covariance[p, p] += push * span_s**2 / 3
        covariance[GYRO_BIAS.start + i, GYRO_BIAS.start + i] += GYRO_WALK**2 * span_s
        covariance[ACCEL_BIAS.start + i, ACCEL_BIAS.start + i] += ACCEL_WALK**2 * span_s
        for j in range(3):
            for axis in range(3):
                wobble = WOBBLE * rate_variances[axis] * span_s**2
                covariance[ROTATION.start + i, ROTATION.start + j] += R[i, axis] * wobble * R[j, axis]
