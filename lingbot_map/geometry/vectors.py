"""Three-vectors and symmetric 3x3 matrices as tuples, which cost a kernel nothing."""

from math import acos, cos, pi, sqrt
from typing import Any

from numpy.typing import NDArray

from lingbot_map.jit import step

Vector = tuple[float, float, float]
Symmetric = tuple[float, float, float, float, float, float]  # xx, xy, xz, yy, yz, zz


@step
def vector(values: NDArray[Any]) -> Vector:
    return 1.0 * values[0], 1.0 * values[1], 1.0 * values[2]


@step
def row(table: NDArray[Any], i: int) -> Vector:
    return 1.0 * table[i, 0], 1.0 * table[i, 1], 1.0 * table[i, 2]


@step
def set_row(table: NDArray[Any], i: int, a: Vector) -> None:
    table[i, 0], table[i, 1], table[i, 2] = a


@step
def plus(a: Vector, b: Vector, scale: float) -> Vector:
    """a + scale b"""
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@step
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@step
def scaled(a: Vector, scale: float) -> Vector:
    return scale * a[0], scale * a[1], scale * a[2]


@step
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@step
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@step
def rotated(T: NDArray[Any], a: Vector) -> Vector:
    """By a rotation matrix, or by the rotation in a transform."""
    return dot(row(T, 0), a), dot(row(T, 1), a), dot(row(T, 2), a)


@step
def rotated_back(T: NDArray[Any], a: Vector) -> Vector:
    return plus(plus(scaled(row(T, 0), a[0]), row(T, 1), a[1]), row(T, 2), a[2])


@step
def position(T: NDArray[Any]) -> Vector:
    return T[0, 3], T[1, 3], T[2, 3]


@step
def transformed(T: NDArray[Any], a: Vector) -> Vector:
    return plus(rotated(T, a), position(T), 1.0)


@step
def symmetric(values: NDArray[Any]) -> Symmetric:
    return 1.0 * values[0], 1.0 * values[1], 1.0 * values[2], 1.0 * values[3], 1.0 * values[4], 1.0 * values[5]


@step
def outer(a: Vector) -> Symmetric:
    return a[0] * a[0], a[0] * a[1], a[0] * a[2], a[1] * a[1], a[1] * a[2], a[2] * a[2]


@step
def blend(S: Symmetric, s: float, U: Symmetric, u: float) -> Symmetric:
    """s S + u U"""
    return (
        s * S[0] + u * U[0],
        s * S[1] + u * U[1],
        s * S[2] + u * U[2],
        s * S[3] + u * U[3],
        s * S[4] + u * U[4],
        s * S[5] + u * U[5],
    )


@step
def times(S: Symmetric, a: Vector) -> Vector:
    return dot((S[0], S[1], S[2]), a), dot((S[1], S[3], S[4]), a), dot((S[2], S[4], S[5]), a)


@step
def rotated_symmetric(T: NDArray[Any], S: Symmetric) -> Symmetric:
    """R S R^T"""
    x, y, z = row(T, 0), row(T, 1), row(T, 2)
    Sx, Sy = times(S, x), times(S, y)
    return dot(x, Sx), dot(y, Sx), dot(z, Sx), dot(y, Sy), dot(z, Sy), dot(z, times(S, z))


@step
def eigenvalues(S: Symmetric) -> Vector:
    """In rising order, from the trigonometric solution of the characteristic cubic."""
    mean = (S[0] + S[3] + S[5]) / 3
    x, y, z = (S[0] - mean, S[1], S[2]), (S[1], S[3] - mean, S[4]), (S[2], S[4], S[5] - mean)
    spread = sqrt((dot(x, x) + dot(y, y) + dot(z, z)) / 6) + 1e-30
    angle = acos(min(1.0, max(-1.0, dot(x, cross(y, z)) / (2 * spread * spread * spread)))) / 3
    least, greatest = mean + 2 * spread * cos(angle + 2 * pi / 3), mean + 2 * spread * cos(angle)
    return least, 3 * mean - least - greatest, greatest


@step
def eigenvector(S: Symmetric, eigenvalue: float) -> Vector:
    """The unit eigenvector of an eigenvalue that differs from the other two."""
    x, y, z = (S[0] - eigenvalue, S[1], S[2]), (S[1], S[3] - eigenvalue, S[4]), (S[2], S[4], S[5] - eigenvalue)
    best = cross(x, y)
    for other in (cross(y, z), cross(z, x)):
        if dot(other, other) > dot(best, best):
            best = other
    return scaled(best, 1 / sqrt(dot(best, best) + 1e-300))
