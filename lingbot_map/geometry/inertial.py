"""From IMU readings to motion, at even steps of time."""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats, Ints
from lingbot_map.geometry.so3 import turn_by
from lingbot_map.geometry.vectors import minus, plus, rotated, row, scaled, set_row
from lingbot_map.jit import kernel

STEPS_PER_SWEEP = 32


class Increments(NamedTuple):
    """The motion since the first of K + 1 instants, in the frame at that instant, leaving out gravity and velocity."""

    rotations: Floats  # (K + 1, 3, 3)
    velocities: Floats  # (K + 1, 3)
    positions: Floats  # (K + 1, 3)


def mean_readings(stamps_ns: Ints, values: Floats, end_ns: int, duration_s: float, steps: int) -> Floats:
    """The mean of a signal over each step. It is linear between its samples, level beyond them, and 0 with none."""
    means = np.zeros((steps, 3))
    if len(stamps_ns):
        _average((stamps_ns - end_ns) * 1e-9, values, max(duration_s, 1e-6), means)
    return means


def integrate(rates: Floats, forces: Floats, duration_s: float) -> Increments:
    """Chain each step's mean angular rate and specific force."""
    count = len(rates) + 1
    increments = Increments(np.zeros((count, 3, 3)), np.zeros((count, 3)), np.zeros((count, 3)))
    _chain(rates, forces, duration_s / len(rates), *increments)
    return increments


@kernel
def _average(times_s: Floats, values: Floats, duration_s: float, means: Floats) -> None:
    step_s, later = duration_s / len(means), 0
    for k in range(len(means)):
        start = k * step_s - duration_s
        stop, total = start + step_s, (0.0, 0.0, 0.0)
        while start < stop:
            while later < len(times_s) and times_s[later] <= start:
                later += 1
            a, b = max(later - 1, 0), min(later, len(times_s) - 1)
            until = min(stop, times_s[later]) if later < len(times_s) else stop
            share = ((start + until) / 2 - times_s[a]) / (times_s[b] - times_s[a]) if b > a else 0.0
            total = plus(total, plus(row(values, a), minus(row(values, b), row(values, a)), share), until - start)
            start = until
        set_row(means, k, scaled(total, 1 / step_s))


@kernel
def _chain(
    rates: Floats, forces: Floats, step_s: float, rotations: Floats, velocities: Floats, positions: Floats
) -> None:
    for i in range(3):
        rotations[0, i, i] = 1.0
    for k in range(len(rates)):
        turn_by(rotations[k], scaled(row(rates, k), step_s), rotations[k + 1])
        twice_force = plus(rotated(rotations[k], row(forces, k)), rotated(rotations[k + 1], row(forces, k)), 1.0)
        set_row(velocities, k + 1, plus(row(velocities, k), twice_force, step_s / 2))
        twice_velocity = plus(row(velocities, k), row(velocities, k + 1), 1.0)
        set_row(positions, k + 1, plus(row(positions, k), twice_velocity, step_s / 2))
