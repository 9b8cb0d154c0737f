"""Worlds of boxes, and the beams that meet them."""

from collections.abc import Sequence

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.jit import kernel

Box = tuple[float, float, float, float, float, float]  # least x, y, z, then greatest x, y, z, in metres
WALL_M = 0.2


def block(x_m: float, y_m: float, length_m: float, width_m: float, height_m: float) -> Box:
    """A box that stands on the floor, centred on (x, y)."""
    return x_m - length_m / 2, y_m - width_m / 2, 0.0, x_m + length_m / 2, y_m + width_m / 2, height_m


def room(x0: float, y0: float, x1: float, y1: float, height_m: float = 3.0) -> list[Box]:
    """The floor (at z = 0), ceiling and four walls round this empty space."""
    left, front, right, back = x0 - WALL_M, y0 - WALL_M, x1 + WALL_M, y1 + WALL_M
    return [
        (left, front, -WALL_M, right, back, 0.0),
        (left, front, height_m, right, back, height_m + WALL_M),
        (left, front, 0.0, x0, back, height_m),
        (x1, front, 0.0, right, back, height_m),
        (left, front, 0.0, right, y0, height_m),
        (left, y1, 0.0, right, back, height_m),
    ]


# A hall with a core to drive round, and furniture that makes no two corners alike.
HALL: Sequence[Box] = (
    *room(-8.0, -6.0, 10.0, 7.0),
    block(0.0, 0.0, 4.0, 2.0, 3.0),
    block(7.5, 4.5, 0.5, 0.5, 3.0),
    block(7.5, -3.5, 0.5, 0.5, 3.0),
    block(-6.5, 5.0, 3.0, 0.2, 3.0),
    block(2.0, 6.6, 5.0, 0.8, 2.0),
    block(-7.4, -3.0, 1.2, 2.0, 1.2),
    block(-2.0, -5.2, 1.0, 1.0, 0.8),
    block(3.5, -5.5, 2.0, 1.0, 1.6),
    block(9.5, 0.5, 1.0, 2.5, 1.0),
)


@kernel
def cast_beams(boxes: Floats, origins: Floats, directions: Floats) -> Floats:
    """How far each beam runs to the first box, or infinity. Beams (F, L, 3) share origins (F, 3) by firing."""
    ranges_m = np.full(directions.shape[:2], np.inf)
    for firing in range(directions.shape[0]):
        for laser in range(directions.shape[1]):
            for box in range(len(boxes)):
                enters, leaves = 0.0, ranges_m[firing, laser]
                for axis in range(3):
                    per_metre = 1.0 / directions[firing, laser, axis]
                    a = (boxes[box, axis] - origins[firing, axis]) * per_metre
                    b = (boxes[box, axis + 3] - origins[firing, axis]) * per_metre
                    enters, leaves = max(enters, min(a, b)), min(leaves, max(a, b))
                if enters < leaves:
                    ranges_m[firing, laser] = enters
    return ranges_m
