"""Covariances of points, and their principal axes, for kernels."""

from math import acos, cos, pi, sqrt
from typing import Any, NamedTuple

from numpy.typing import NDArray

from lingbot_map.geometry.vectors import Matrix, Vector, cross, unit
from lingbot_map.jit import step, with_operators


@with_operators
class Scatter(NamedTuple):
    """A symmetric 3x3 matrix."""

    xx: float
    xy: float
    xz: float
    yy: float
    yz: float
    zz: float

    def __add__(self, other: "Scatter") -> "Scatter":  # type: ignore[override]
        a, b = self, other
        return Scatter(a.xx + b.xx, a.xy + b.xy, a.xz + b.xz, a.yy + b.yy, a.yz + b.yz, a.zz + b.zz)

    def __mul__(self, k: float) -> "Scatter":  # type: ignore[override]
        return Scatter(self.xx * k, self.xy * k, self.xz * k, self.yy * k, self.yz * k, self.zz * k)

    def __matmul__(self, a: Vector) -> Vector:
        return _rows(self, 0.0) @ a


@step
def scatter(values: NDArray[Any]) -> Scatter:
    return Scatter(1.0 * values[0], 1.0 * values[1], 1.0 * values[2], 1.0 * values[3], 1.0 * values[4], 1.0 * values[5])


@step
def set_scatter(values: NDArray[Any], S: Scatter) -> None:
    values[0], values[1], values[2], values[3], values[4], values[5] = S


@step
def outer(a: Vector) -> Scatter:
    return Scatter(a.x * a.x, a.x * a.y, a.x * a.z, a.y * a.y, a.y * a.z, a.z * a.z)


@step
def rotated(R: Matrix, S: Scatter) -> Scatter:
    """R S R^T"""
    x, y = R @ (S @ R.x), S @ R.y
    return Scatter(x.x, x.y, x.z, R.y @ y, R.z @ y, R.z @ (S @ R.z))


@step
def eigenvalues(S: Scatter) -> Vector:
    """In rising order, from the trigonometric solution of the characteristic cubic."""
    mean = (S.xx + S.yy + S.zz) / 3
    x, y, z = _rows(S, mean)
    spread = sqrt((x @ x + y @ y + z @ z) / 6) + 1e-30
    angle = acos(min(1.0, max(-1.0, x @ cross(y, z) / (2 * spread * spread * spread)))) / 3
    least, greatest = mean + 2 * spread * cos(angle + 2 * pi / 3), mean + 2 * spread * cos(angle)
    return Vector(least, 3 * mean - least - greatest, greatest)


@step
def eigenvector(S: Scatter, eigenvalue: float) -> Vector:
    """The unit eigenvector of an eigenvalue that differs from the other two."""
    x, y, z = _rows(S, eigenvalue)
    best = cross(x, y)
    for other in (cross(y, z), cross(z, x)):
        if other @ other > best @ best:
            best = other
    return unit(best)


@step
def _rows(S: Scatter, less: float) -> Matrix:
    """S - less I"""
    return Matrix(Vector(S.xx - less, S.xy, S.xz), Vector(S.xy, S.yy - less, S.yz), Vector(S.xz, S.yz, S.zz - less))
