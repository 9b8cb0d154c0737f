"""What one sweep saw through: its beams as a range image, which voxels are tested against.

Asking each voxel costs far less than walking each beam, and works for any pattern of beams.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.jit import kernel, step
from lingbot_map.occupancy.rules import Rules
from lingbot_map.occupancy.voxels import LEAST, MISS_FAR, MISS_NEAR, NEAR_M, Voxels

BEARINGS, ELEVATIONS = 720, 256  # pixels of about half a degree
BEAM_RADIUS_M = 0.08  # a beam clears only if its neighbours this far to each side got through too
BEAM_PIXELS = 2  # and those this many pixels above and below
BEYOND_M = 0.25  # how far behind a voxel they must all have ended
CLOSE_M = 0.05  # how near in height the beam must pass to the voxel's mean


class View(NamedTuple):
    """The nearest return in each direction, with level axes."""

    origin: Floats  # (3,) in the odom frame
    ranges: Floats32  # (BEARINGS, ELEVATIONS) 0 where no beam returned
    sines: Floats32  # (BEARINGS, ELEVATIONS) of that beam's exact elevation


def view_of(points: Floats32, T_odom_lidar: Floats, origin: Floats) -> View:
    view = View(origin, np.zeros((BEARINGS, ELEVATIONS), np.float32), np.empty((BEARINGS, ELEVATIONS), np.float32))
    _project(points, T_odom_lidar, view)
    return view


@step
def placed(T: Floats, points: Floats32, i: int) -> tuple[float, float, float]:
    x, y, z = points[i, 0], points[i, 1], points[i, 2]
    return (
        T[0, 0] * x + T[0, 1] * y + T[0, 2] * z + T[0, 3],
        T[1, 0] * x + T[1, 1] * y + T[1, 2] * z + T[1, 3],
        T[2, 0] * x + T[2, 1] * y + T[2, 2] * z + T[2, 3],
    )


@step
def _bearing_pixel(x: float, y: float) -> int:
    """Steps evenly round a diamond, not a circle, which needs no arctangent."""
    across = x / (abs(x) + abs(y) + 1e-9)
    return min(int((1 - across if y >= 0 else 3 + across) * (BEARINGS / 4)), BEARINGS - 1)


@step
def _direction(bearing: int) -> tuple[float, float]:
    """The unit vector through the middle of a bearing's pixel."""
    turn = (bearing + 0.5) * (4 / BEARINGS)
    x = 1 - turn if turn < 2 else turn - 3
    y = (1 - abs(x)) * (1 if turn < 2 else -1)
    return x / sqrt(x * x + y * y), y / sqrt(x * x + y * y)


@step
def _elevation_pixel(sine: float) -> int:
    return min(max(int((sine + 1) * (ELEVATIONS / 2)), 0), ELEVATIONS - 1)


@kernel
def _project(points: Floats32, T_odom_lidar: Floats, view: View) -> None:
    for i in range(len(points)):
        x, y, z = placed(T_odom_lidar, points, i)
        x, y, z = x - view.origin[0], y - view.origin[1], z - view.origin[2]
        range_m = sqrt(x * x + y * y + z * z) + 1e-6
        pixel = _bearing_pixel(x, y), _elevation_pixel(z / range_m)
        if view.ranges[pixel] == 0 or range_m < view.ranges[pixel]:
            view.ranges[pixel], view.sines[pixel] = range_m, z / range_m


@step
def _a_beam_passes(view: View, bearing: int, sine: float, range_m: float) -> bool:
    """Whether a beam went through this spot and on.

    A falling beam must pass just under it and a rising one just over it, so that no beam clears a level surface that
    it only skims.
    """
    steeper = sine + (CLOSE_M if sine > 0 else -CLOSE_M) / range_m
    low, high = min(sine, steeper), max(sine, steeper)
    for elevation in range(_elevation_pixel(low), _elevation_pixel(high) + 1):
        if view.ranges[bearing, elevation] > range_m + BEYOND_M and low <= view.sines[bearing, elevation] <= high:
            return True
    return False


@step
def _neighbours_pass(view: View, bearing: int, sine: float, range_m: float) -> bool:
    """Whether no beam near this direction was stopped, as one would be by a thin pole or a wall that is grazed."""
    spread = min(1 + int(BEAM_RADIUS_M / range_m * (BEARINGS / 6)), BEARINGS // 16)
    middle = _elevation_pixel(sine)
    for beside in range(bearing - spread, bearing + spread + 1):
        for elevation in range(max(middle - BEAM_PIXELS, 0), min(middle + BEAM_PIXELS + 1, ELEVATIONS)):
            if 0 < view.ranges[beside % BEARINGS, elevation] < range_m + BEYOND_M:
                return False
    return True


@kernel
def clear(voxels: Voxels, view: View, corner: Floats) -> None:
    """Lower the log-odds of each voxel that the view saw through."""
    origin_x, origin_y, origin_z = view.origin[0] - corner[0], view.origin[1] - corner[1], view.origin[2]
    for i in range(len(voxels)):
        voxel = voxels[i]
        x, y, z = voxel["x"] - origin_x, voxel["y"] - origin_y, voxel["z"] - origin_z
        range_m = sqrt(x * x + y * y + z * z) + 1e-6
        bearing, sine = _bearing_pixel(x, y), z / range_m
        if _a_beam_passes(view, bearing, sine, range_m) and _neighbours_pass(view, bearing, sine, range_m):
            voxel["log_odds"] = max(voxel["log_odds"] + (MISS_NEAR if range_m < NEAR_M else MISS_FAR), LEAST)


@kernel
def note_lowest_beams(lowest_beam: Floats32, view: View, corner: Floats, rules: Rules) -> None:
    """Keep, for each patch, the least height at which a beam has crossed it."""
    origin_x, origin_y = (view.origin[0] - corner[0]) / rules.patch_m, (view.origin[1] - corner[1]) / rules.patch_m
    for bearing in range(BEARINGS):
        along_x, along_y = _direction(bearing)
        walked = 1  # patches; the steeper beams have covered these
        for elevation in range(ELEVATIONS * 5 // 8):
            if view.ranges[bearing, elevation] == 0:
                continue
            sine = view.sines[bearing, elevation]
            cosine = sqrt(max(1 - sine * sine, 1e-6))
            reach = int(min(view.ranges[bearing, elevation] * cosine, rules.range_m) / rules.patch_m)
            rise = rules.patch_m * sine / cosine
            for steps in range(walked, reach):
                patch = int(origin_y + steps * along_y), int(origin_x + steps * along_x)
                lowest_beam[patch] = min(lowest_beam[patch], view.origin[2] + steps * rise)
            walked = max(walked, reach)
