"""Rotation matrices and rotation vectors."""

from math import atan2, sin, sqrt

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.vectors import Matrix, Vector, cross, diagonal, set_block, vector
from lingbot_map.jit import lean_kernel, step


@step
def turned(R: Matrix, rotvec: Vector) -> Matrix:
    """R exp(rotvec)"""
    angle = sqrt(rotvec @ rotvec) + 1e-100
    first, second = sin(angle) / angle, 2 * (sin(angle / 2) / angle) ** 2
    return Matrix(
        _rodrigues(R.x, rotvec, first, second),
        _rodrigues(R.y, rotvec, first, second),
        _rodrigues(R.z, rotvec, first, second),
    )


@step
def _rodrigues(row: Vector, rotvec: Vector, first: float, second: float) -> Vector:
    across = cross(row, rotvec)
    return row + across * first + cross(across, rotvec) * second


@lean_kernel
def _exp_into(rotvec: Floats, R: Floats) -> None:
    set_block(R, 0, 0, turned(diagonal(1.0), vector(rotvec)))


def exp(rotvec: Floats) -> Floats:
    R = np.empty((3, 3))
    _exp_into(np.ascontiguousarray(rotvec), R)
    return R


def skew(a: Floats) -> Floats:
    """The matrix of the cross product: skew(a) @ b is a × b."""
    x, y, z = a.tolist()
    return np.array([0.0, -z, y, z, 0.0, -x, -y, x, 0.0]).reshape(3, 3)


def rotvec_between(a: Floats, b: Floats) -> Floats:
    """The smallest turn that takes the direction of a to that of b."""
    start, end = Vector(*a.tolist()), Vector(*b.tolist())
    axis, cosine = cross(start, end), start @ end
    sine = sqrt(axis @ axis)
    if sine < 1e-9 * -cosine:  # opposite: any axis across them serves
        axis = cross(start, diagonal(1.0)[int(np.argmin(np.abs(a)))])
    return np.array(axis * (atan2(sine, cosine) / (sqrt(axis @ axis) + 1e-100)))
