"""Three-vectors and 3x3 matrices as named tuples, which cost a kernel nothing. Scalars multiply from the right."""

from math import sqrt
from typing import Any, NamedTuple

from numpy.typing import NDArray

from lingbot_map.jit import step, with_operators


@with_operators
class Vector(NamedTuple):
    x: float
    y: float
    z: float

    def __add__(self, other: "Vector") -> "Vector":  # type: ignore[override]
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Vector") -> "Vector":
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, scale: float) -> "Vector":  # type: ignore[override]
        return Vector(self.x * scale, self.y * scale, self.z * scale)

    def __matmul__(self, other: "Vector") -> float:
        return self.x * other.x + self.y * other.y + self.z * other.z


@with_operators
class Matrix(NamedTuple):
    x: Vector  # the rows
    y: Vector
    z: Vector

    def __mul__(self, scale: float) -> "Matrix":  # type: ignore[override]
        return Matrix(self.x * scale, self.y * scale, self.z * scale)

    def __matmul__(self, a: Vector) -> Vector:
        return Vector(self.x @ a, self.y @ a, self.z @ a)


ZERO = Vector(0.0, 0.0, 0.0)


@step
def vector(values: NDArray[Any]) -> Vector:
    return Vector(1.0 * values[0], 1.0 * values[1], 1.0 * values[2])


@step
def set_vector(values: NDArray[Any], a: Vector) -> None:
    values[0], values[1], values[2] = a


@step
def matrix(table: NDArray[Any]) -> Matrix:
    """A rotation matrix, or the rotation in a transform."""
    return Matrix(vector(table[0]), vector(table[1]), vector(table[2]))


@step
def position(T: NDArray[Any]) -> Vector:
    return Vector(T[0, 3], T[1, 3], T[2, 3])


@step
def set_block(table: NDArray[Any], top: int, left: int, A: Matrix) -> None:
    for i in range(3):
        table[top + i, left], table[top + i, left + 1], table[top + i, left + 2] = A[i]


@step
def set_pose(T: NDArray[Any], R: Matrix, xyz: Vector) -> None:
    set_block(T, 0, 0, R)
    T[0, 3], T[1, 3], T[2, 3] = xyz
    T[3, 0], T[3, 1], T[3, 2], T[3, 3] = 0.0, 0.0, 0.0, 1.0


@step
def cross(a: Vector, b: Vector) -> Vector:
    return Vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@step
def unit(a: Vector) -> Vector:
    return a * (1 / sqrt(a @ a + 1e-300))


@step
def diagonal(value: float) -> Matrix:
    return Matrix(Vector(value, 0.0, 0.0), Vector(0.0, value, 0.0), Vector(0.0, 0.0, value))


@step
def crossing(a: Vector) -> Matrix:
    """The matrix of the cross product: crossing(a) @ b is a × b."""
    return Matrix(Vector(0.0, -a.z, a.y), Vector(a.z, 0.0, -a.x), Vector(-a.y, a.x, 0.0))


@step
def transposed(A: Matrix) -> Matrix:
    return Matrix(Vector(A.x.x, A.y.x, A.z.x), Vector(A.x.y, A.y.y, A.z.y), Vector(A.x.z, A.y.z, A.z.z))


@step
def product(A: Matrix, B: Matrix) -> Matrix:
    columns = transposed(B)
    return Matrix(columns @ A.x, columns @ A.y, columns @ A.z)
