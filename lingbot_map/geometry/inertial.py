"""From IMU readings to motion, at even steps of time."""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats, Ints
from lingbot_map.geometry.so3 import turned
from lingbot_map.geometry.vectors import ZERO, Matrix, Vector, diagonal, set_block, set_vector, vector
from lingbot_map.jit import lean_kernel, step

STEPS_PER_SWEEP = 32


class Body(NamedTuple):
    R: Matrix
    velocity: Vector
    position: Vector


class Increments(NamedTuple):
    """The motion since the first of K + 1 instants, in the frame at that instant, leaving out gravity and velocity."""

    rotations: Floats  # (K + 1, 3, 3)
    velocities: Floats  # (K + 1, 3)
    positions: Floats  # (K + 1, 3)


@step
def moved(body: Body, rate: Vector, force: Vector, gravity: Vector, step_s: float) -> Body:
    """The body after one step with this mean angular rate and specific force. A negative step undoes it exactly."""
    R = turned(body.R, rate * step_s)
    velocity = body.velocity + ((body.R @ force + R @ force) * 0.5 + gravity) * step_s
    return Body(R, velocity, body.position + (body.velocity + velocity) * (step_s / 2))


def mean_readings(stamps_ns: Ints, values: Floats, end_ns: int, duration_s: float, steps: int) -> Floats:
    """The mean of a signal over each step. It is linear between its samples, level beyond them, and 0 with none."""
    means = np.zeros((steps, 3))
    if len(stamps_ns):
        _average(stamps_ns, values, end_ns, max(duration_s, 1e-6), means)
    return means


def integrate(rates: Floats, forces: Floats, duration_s: float) -> Increments:
    """Chain each step's mean angular rate and specific force."""
    count = len(rates) + 1
    increments = Increments(np.empty((count, 3, 3)), np.empty((count, 3)), np.empty((count, 3)))
    _chain(rates, forces, duration_s / len(rates), increments)
    return increments


@lean_kernel
def _average(stamps_ns: Ints, values: Floats, end_ns: int, duration_s: float, means: Floats) -> None:
    step_ns, later, count = duration_s * 1e9 / len(means), 0, len(stamps_ns)
    for k in range(len(means)):
        start = (k - len(means)) * step_ns  # like all times here, from the end
        stop, total = start + step_ns, ZERO
        while start < stop:
            while later < count and stamps_ns[later] - end_ns <= start:
                later += 1
            a, b = max(later - 1, 0), min(later, count - 1)
            time_a, time_b = stamps_ns[a] - end_ns, stamps_ns[b] - end_ns
            until = min(stop, time_b) if later < count else stop
            share = ((start + until) / 2 - time_a) / (time_b - time_a) if b > a else 0.0
            total += (vector(values[a]) * (1 - share) + vector(values[b]) * share) * (until - start)
            start = until
        set_vector(means[k], total * (1 / step_ns))


@lean_kernel
def _chain(rates: Floats, forces: Floats, step_s: float, increments: Increments) -> None:
    body = Body(diagonal(1.0), ZERO, ZERO)
    for k in range(len(rates) + 1):
        set_block(increments.rotations[k], 0, 0, body.R)
        set_vector(increments.velocities[k], body.velocity)
        set_vector(increments.positions[k], body.position)
        if k < len(rates):
            body = moved(body, vector(rates[k]), vector(forces[k]), ZERO, step_s)
