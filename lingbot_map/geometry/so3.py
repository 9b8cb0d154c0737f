"""Rotation matrices and rotation vectors. SciPy's Rotation does the same, at 20 times the cost of a call."""

from math import atan2, sin, sqrt

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.vectors import Vector, cross, dot, eigenvector, plus, row, scaled, set_row
from lingbot_map.jit import kernel, step


@step
def turn_by(R: Floats, rotvec: Vector, out: Floats) -> None:
    """out = R exp(rotvec), by Rodrigues' formula on each row."""
    angle = sqrt(dot(rotvec, rotvec)) + 1e-100
    first, second = sin(angle) / angle, 2 * (sin(angle / 2) / angle) ** 2
    for i in range(3):
        across = cross(row(R, i), rotvec)
        set_row(out, i, plus(plus(row(R, i), across, first), cross(across, rotvec), second))


@step
def rotvec_of(R: Floats) -> Vector:
    sine_axis = scaled((R[2, 1] - R[1, 2], R[0, 2] - R[2, 0], R[1, 0] - R[0, 1]), 0.5)
    sine, cosine = sqrt(dot(sine_axis, sine_axis)) + 1e-100, (R[0, 0] + R[1, 1] + R[2, 2] - 1) / 2
    if cosine > -0.9:
        return scaled(sine_axis, atan2(sine, cosine) / sine)
    # Near a half turn the sine vanishes, and the axis is the direction that R + R^T keeps.
    both = (2 * R[0, 0], R[0, 1] + R[1, 0], R[0, 2] + R[2, 0], 2 * R[1, 1], R[1, 2] + R[2, 1], 2 * R[2, 2])
    axis = eigenvector(both, 2.0)
    return scaled(axis, atan2(sine, cosine) * (1.0 if dot(axis, sine_axis) >= 0 else -1.0))


@kernel
def _exp_into(rotvec: Floats, identity: Floats, out: Floats) -> None:
    turn_by(identity, (rotvec[0], rotvec[1], rotvec[2]), out)


IDENTITY = np.eye(3)


def exp(rotvec: Floats) -> Floats:
    R = np.empty((3, 3))
    _exp_into(np.ascontiguousarray(rotvec), IDENTITY, R)
    return R


def log(R: Floats) -> Floats:
    return np.array(rotvec_of(np.ascontiguousarray(R)))


def skew(a: Floats) -> Floats:
    """The matrix of the cross product: skew(a) @ b is a × b."""
    x, y, z = a.tolist()
    return np.array([0.0, -z, y, z, 0.0, -x, -y, x, 0.0]).reshape(3, 3)


def rotvec_between(a: Floats, b: Floats) -> Floats:
    """The smallest turn that takes the direction of a to that of b."""
    axis, cosine = skew(a) @ b, a @ b
    sine = sqrt(axis @ axis)
    if sine < 1e-9 * -cosine:  # opposite: any axis across them serves
        axis = skew(a)[:, np.argmin(np.abs(a))]
    return axis * (atan2(sine, cosine) / (sqrt(axis @ axis) + 1e-100))
