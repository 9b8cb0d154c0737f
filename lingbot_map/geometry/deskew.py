"""Undo the LiDAR's motion during a sweep, point by point."""

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.jit import lean_kernel, step


def deskew(points: Floats32, times_s: Floats32, poses: Floats, duration_s: float) -> Floats32:
    """Move each point by the pose at its own time.

    The poses are at even steps from -duration_s to 0. Between two, a point follows the chord of its arc, which at
    3 rad/s and 32 steps a sweep is within 0.012 mm of the arc for each metre of range.
    """
    moved = np.empty_like(points)
    _move(points.ravel(), times_s, poses.astype(np.float32), max(duration_s, 1e-9), moved.ravel())
    return moved


@lean_kernel
def _move(xyz: Floats32, times_s: Floats32, poses: Floats32, duration_s: float, moved: Floats32) -> None:
    """Points come in long runs that lie between the same two poses, and the loop over a run vectorises."""
    steps, start = len(poses) - 1, 0
    step_s = np.float32(duration_s / steps)
    while start < len(times_s):
        k = min(max(int(steps + times_s[start] / step_s), 0), steps - 1)
        first_s, times = np.float32((k - steps) * step_s), times_s[start:]
        last_s, count = first_s + step_s, 1
        while count < len(times) and first_s <= times[np.uint64(count)] <= last_s:
            count += 1
        _move_run(xyz[3 * start :], times[:count], first_s, step_s, poses[k], poses[k + 1], moved[3 * start :])
        start += count


@step
def _move_run(
    xyz: Floats32, times_s: Floats32, first_s: np.float32, step_s: np.float32, A: Floats32, B: Floats32, moved: Floats32
) -> None:
    for i in range(len(times_s)):
        x, y, z, share = xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2], (times_s[i] - first_s) / step_s
        for axis in range(3):
            before = A[axis, 0] * x + A[axis, 1] * y + A[axis, 2] * z + A[axis, 3]
            after = B[axis, 0] * x + B[axis, 1] * y + B[axis, 2] * z + B[axis, 3]
            moved[3 * i + axis] = before + share * (after - before)
