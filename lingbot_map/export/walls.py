"""The direction that a map's walls run in."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.records.mapping import OCCUPIED, Grid

SAMPLES = 20_000
STEPS = 90


def wall_angle_rad(grid: Grid) -> float:
    """The angle from the x axis, within 45 degrees, along and across which the obstacles line up best."""
    cells = np.argwhere(grid.cells == OCCUPIED)[:, ::-1]
    if len(cells) < 2:
        return 0.0
    rng = np.random.default_rng(0)
    cells = rng.permutation(cells)[:SAMPLES]
    points = cells + rng.uniform(-0.5, 0.5, cells.shape)  # or the grid's own rows would line up best
    best, span = 0.0, np.pi / 2
    for _ in range(2):
        step = span / STEPS
        width = max(1.0, step * max(grid.cells.shape) / 2)
        angles = best + step * (np.arange(STEPS) - STEPS // 2)
        best, span = max(angles, key=lambda angle: _sharpness(points / width, angle)), 3 * step
    return float(best)


def _sharpness(points: Floats, angle_rad: float) -> float:
    """How strongly the points bunch into lines of unit width along and across this direction."""
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    offsets = np.array([[cos, sin], [-sin, cos]]) @ points.T
    return float(sum((np.bincount((each - each.min()).astype(np.int64)) ** 2).sum() for each in offsets))
