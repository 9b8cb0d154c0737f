"""What one sweep saw through: its beams as a range image, which voxels are tested against.

Asking each voxel costs far less than walking each beam, and works for any pattern of beams.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats, Floats32, Ints, Ints32
from lingbot_map.jit import lean_kernel, step
from lingbot_map.occupancy.rules import Rules
from lingbot_map.occupancy.voxels import FLAT, LEAST, MISS_FAR, MISS_NEAR, NEAR_M, THIN, Voxels

BEARINGS, ELEVATIONS = 720, 256  # pixels of about half a degree
BEAM_RADIUS_M = 0.08  # a beam clears only if its neighbours this far to each side got through too
BEAM_PIXELS = 2  # and those this many pixels above and below
BEYOND_M = 0.25  # how far behind a voxel they must all have ended
CLOSE_M, THROUGH_M = 0.06, 0.02  # how near in height the beam must pass to an upright and a flat voxel's mean
BATCH = 1024  # spots projected at once: few enough to stay in the fastest cache

PIXEL = np.dtype([("range_m", np.float32), ("sine", np.float32)])  # of the nearest return; range 0 if there is none
Pixels = np.ndarray


class View(NamedTuple):
    """The nearest return in each direction, with level axes."""

    origin: Floats  # (3,) in the odom frame
    pixels: Pixels  # (BEARINGS * ELEVATIONS,) bearing after bearing, each from straight down to straight up


class Batch(NamedTuple):
    """Spots as seen from a view's origin, one array to a coordinate so that the arithmetic vectorises."""

    x: Floats32
    y: Floats32
    z: Floats32
    range_m: Floats32
    sine: Floats32  # of the elevation
    within_m: Floats32  # how near a beam must pass to clear it
    pixel: Ints32


def _new_batch() -> Batch:
    x, y, z, range_m, sine, within_m = np.empty((6, BATCH), np.float32)
    return Batch(x, y, z, range_m, sine, within_m, np.empty(BATCH, np.int32))


def view_of(offsets: Floats32, origin: Floats, spent: View | None) -> View:
    """`offsets` (3, N) lead from the origin to each return. A spent view's memory is used again, which is faster."""
    view = View(origin, spent.pixels if spent else np.empty(BEARINGS * ELEVATIONS, PIXEL))
    view.pixels.view(np.uint8).fill(0)
    _keep_nearest(view.pixels, offsets, _new_batch())
    return view


def clear(voxels: Voxels, chosen: Ints, view: View, corner: Floats) -> None:
    """Lower the log-odds of each chosen voxel that the view saw through."""
    origin = (view.origin - corner).astype(np.float32)
    _clear(voxels, chosen, view.pixels, origin, _new_batch(), np.empty(BATCH, np.int32))


@step
def _project(batch: Batch, count: int) -> None:
    """Bearings step evenly round a diamond, not a circle, which needs no arctangent."""
    one, tiny = np.float32(1), np.float32(1e-6)
    for i in range(count):
        x, y, z = batch.x[i], batch.y[i], batch.z[i]
        range_m = np.sqrt(x * x + y * y + z * z) + tiny
        across = x / (abs(x) + abs(y) + tiny)
        turn = one - across if y >= 0 else np.float32(3) + across
        bearing = np.int32(turn * np.float32(BEARINGS / 4 - 0.001))
        elevation = np.int32((z / range_m + one) * np.float32(ELEVATIONS / 2 - 0.001))
        batch.range_m[i], batch.sine[i], batch.pixel[i] = range_m, z / range_m, bearing * ELEVATIONS + elevation


@step
def _direction(bearing: int) -> tuple[float, float]:
    """The unit vector through the middle of a bearing's pixels."""
    turn = (bearing + 0.5) * (4 / BEARINGS)
    x = 1 - turn if turn < 2 else turn - 3
    y = (1 - abs(x)) * (1 if turn < 2 else -1)
    return x / sqrt(x * x + y * y), y / sqrt(x * x + y * y)


@lean_kernel
def _keep_nearest(pixels: Pixels, offsets: Floats32, batch: Batch) -> None:
    for first in range(0, offsets.shape[1], BATCH):
        count = min(BATCH, offsets.shape[1] - first)
        for i in range(count):
            batch.x[i], batch.y[i], batch.z[i] = offsets[0, first + i], offsets[1, first + i], offsets[2, first + i]
        _project(batch, count)
        for i in range(count):
            pixel = pixels[np.uint32(batch.pixel[i])]
            nearer = (pixel["range_m"] == 0) | (batch.range_m[i] < pixel["range_m"])
            pixel["range_m"] = batch.range_m[i] if nearer else pixel["range_m"]
            pixel["sine"] = batch.sine[i] if nearer else pixel["sine"]


@step
def _passes(pixel: np.void, sine: float, range_m: float, within_m: float) -> bool:
    """Whether a pixel's beam went through a spot and on.

    A falling beam must pass just under it and a rising one just over it, so that no beam clears a level surface that
    it only skims.
    """
    past_m = (abs(pixel["sine"]) - abs(sine)) * range_m
    return (pixel["range_m"] > range_m + np.float32(BEYOND_M)) & (past_m >= 0) & (past_m < within_m)


@step
def _neighbours_pass(pixels: Pixels, pixel: int, range_m: float) -> bool:
    """Whether no beam near this pixel was stopped, as one would be by a thin pole or a wall that is grazed."""
    bearing, middle = pixel // ELEVATIONS, pixel % ELEVATIONS
    spread = min(1 + int(BEAM_RADIUS_M / range_m * (BEARINGS / 6)), BEARINGS // 16)
    lowest = min(max(middle - BEAM_PIXELS, 0), ELEVATIONS - 2 * BEAM_PIXELS - 1)
    for beside in range(bearing - spread, bearing + spread + 1):
        first, stopped = beside % BEARINGS * ELEVATIONS + lowest, False
        for above in range(2 * BEAM_PIXELS + 1):
            ended_m = pixels[np.uint32(first + above)]["range_m"]
            stopped |= (ended_m > 0) & (ended_m < range_m + BEYOND_M)
        if stopped:
            return False
    return True


@lean_kernel
def _clear(voxels: Voxels, chosen: Ints, pixels: Pixels, origin: Floats32, batch: Batch, passed: Ints32) -> None:
    origin_x, origin_y, origin_z = origin[0], origin[1], origin[2]
    for first in range(0, len(chosen), BATCH):
        size = min(BATCH, len(chosen) - first)
        for i in range(size):
            voxel = voxels[np.uint64(chosen[first + i])]
            batch.x[i], batch.y[i], batch.z[i] = voxel["x"] - origin_x, voxel["y"] - origin_y, voxel["z"] - origin_z
            batch.within_m[i] = THROUGH_M if voxel["kind"] == FLAT else CLOSE_M
        _project(batch, size)
        count = 0
        for i in range(size):  # nearly all fail, at random, so this loop does without branches
            pixel, spot = batch.pixel[i], (batch.sine[i], batch.range_m[i], batch.within_m[i])
            steeper = min(max(pixel + (1 if batch.sine[i] > 0 else -1), 0), len(pixels) - 1)
            passed[np.uint32(count)] = i
            count += _passes(pixels[np.uint32(pixel)], *spot) | _passes(pixels[np.uint32(steeper)], *spot)
        for j in range(count):
            i = passed[j]
            voxel, range_m = voxels[chosen[first + i]], batch.range_m[i]
            too_far = voxel["kind"] == THIN and range_m > voxel["nearest_m"] + 1
            if not too_far and _neighbours_pass(pixels, batch.pixel[i], range_m):
                voxel["log_odds"] = max(voxel["log_odds"] + (MISS_NEAR if range_m < NEAR_M else MISS_FAR), LEAST)


@lean_kernel
def note_lowest_beams(lowest_beam: Floats32, pixels: Pixels, origin: Floats, sweep: int, rules: Rules) -> None:
    """Keep, for each patch, the least height at which a beam has crossed it. Sweeps take the bearings in turn."""
    origin_x, origin_y, origin_z = origin[0] / rules.patch_m, origin[1] / rules.patch_m, origin[2]
    for bearing in range(sweep % 2, BEARINGS, 2):
        along_x, along_y = _direction(bearing)
        walked = 1  # patches; the steeper beams have covered these
        for elevation in range(ELEVATIONS // 2 + BEAM_PIXELS):
            pixel = pixels[np.uint32(bearing * ELEVATIONS + elevation)]
            if pixel["range_m"] <= walked * rules.patch_m:
                continue
            cosine = sqrt(max(1 - pixel["sine"] ** 2, 1e-6))
            reach = int(min(pixel["range_m"] * cosine, rules.range_m) / rules.patch_m)
            rise = rules.patch_m * pixel["sine"] / cosine
            for steps in range(walked, reach):
                patch = np.uint32(origin_y + steps * along_y), np.uint32(origin_x + steps * along_x)
                lowest_beam[patch] = min(lowest_beam[patch], np.float32(origin_z + steps * rise))
            walked = max(walked, reach)
