"""What one sweep saw through: its beams as a range image, which voxels are tested against.

Asking each voxel costs far less than walking each beam, and works for any pattern of beams.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats, Floats32, Ints32
from lingbot_map.jit import kernel, step
from lingbot_map.occupancy.rules import Rules
from lingbot_map.occupancy.voxels import LEAST, MISS_FAR, MISS_NEAR, NEAR_M, Voxels

BEARINGS, ELEVATIONS = 720, 256  # pixels of about half a degree
BEAM_RADIUS_M = 0.08  # a beam clears only if its neighbours this far to each side got through too
BEAM_PIXELS = 2  # and those this many pixels above and below
BEYOND_M = 0.25  # how far behind a voxel they must all have ended
CLOSE_M = 0.05  # how near in height the beam must pass to the voxel's mean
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
    pixel: Ints32


def _new_batch() -> Batch:
    x, y, z, range_m, sine = np.empty((5, BATCH), np.float32)
    return Batch(x, y, z, range_m, sine, np.empty(BATCH, np.int32))


def view_of(offsets: Floats32, origin: Floats) -> View:
    """`offsets` (3, N) lead from the origin to each return."""
    view = View(origin, np.zeros(BEARINGS * ELEVATIONS, PIXEL))
    _keep_nearest(view.pixels, offsets, _new_batch())
    return view


def clear(voxels: Voxels, view: View, corner: Floats) -> None:
    """Lower the log-odds of each voxel that the view saw through."""
    _clear(voxels, view.pixels, (view.origin - corner).astype(np.float32), _new_batch(), np.empty(BATCH, np.int32))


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


@kernel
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
def _passes(pixel: np.void, sine: float, range_m: float) -> bool:
    """Whether a pixel's beam went through a spot and on.

    A falling beam must pass just under it and a rising one just over it, so that no beam clears a level surface that
    it only skims.
    """
    past_m = (abs(pixel["sine"]) - abs(sine)) * range_m
    return (pixel["range_m"] > range_m + np.float32(BEYOND_M)) & (past_m >= 0) & (past_m < np.float32(CLOSE_M))


@step
def _neighbours_pass(pixels: Pixels, pixel: int, range_m: float) -> bool:
    """Whether no beam near this pixel was stopped, as one would be by a thin pole or a wall that is grazed."""
    bearing, middle = pixel // ELEVATIONS, pixel % ELEVATIONS
    spread = min(1 + int(BEAM_RADIUS_M / range_m * (BEARINGS / 6)), BEARINGS // 16)
    for beside in range(bearing - spread, bearing + spread + 1):
        for elevation in range(max(middle - BEAM_PIXELS, 0), min(middle + BEAM_PIXELS + 1, ELEVATIONS)):
            if 0 < pixels[beside % BEARINGS * ELEVATIONS + elevation]["range_m"] < range_m + BEYOND_M:
                return False
    return True


@kernel
def _clear(voxels: Voxels, pixels: Pixels, origin: Floats32, batch: Batch, passed: Ints32) -> None:
    origin_x, origin_y, origin_z = origin[0], origin[1], origin[2]
    for first in range(0, len(voxels), BATCH):
        some = voxels[first : first + BATCH]
        for i in range(len(some)):
            batch.x[i], batch.y[i] = some[i]["x"] - origin_x, some[i]["y"] - origin_y
            batch.z[i] = some[i]["z"] - origin_z
        _project(batch, len(some))
        count = 0
        for i in range(len(some)):  # nearly all fail, at random, so this loop does without branches
            pixel, sine, range_m = np.uint32(batch.pixel[i]), batch.sine[i], batch.range_m[i]
            steeper = np.uint32(min(max(pixel + (1 if sine > 0 else -1), 0), len(pixels) - 1))
            passed[np.uint32(count)] = i
            count += _passes(pixels[pixel], sine, range_m) | _passes(pixels[steeper], sine, range_m)
        for i in passed[:count]:
            voxel, range_m = some[i], batch.range_m[i]
            if voxel["log_odds"] > LEAST and _neighbours_pass(pixels, batch.pixel[i], range_m):
                voxel["log_odds"] = max(voxel["log_odds"] + (MISS_NEAR if range_m < NEAR_M else MISS_FAR), LEAST)


@kernel
def note_lowest_beams(lowest_beam: Floats32, view: View, corner: Floats, rules: Rules) -> None:
    """Keep, for each patch, the least height at which a beam has crossed it."""
    origin_x, origin_y = (view.origin[0] - corner[0]) / rules.patch_m, (view.origin[1] - corner[1]) / rules.patch_m
    origin_z = view.origin[2]
    for bearing in range(0, BEARINGS):
        along_x, along_y = _direction(bearing)
        walked = 1  # patches; the steeper beams have covered these
        for elevation in range(ELEVATIONS // 2 + BEAM_PIXELS):
            pixel = view.pixels[bearing * ELEVATIONS + elevation]
            if pixel["range_m"] <= walked * rules.patch_m:
                continue
            cosine = sqrt(max(1 - pixel["sine"] ** 2, 1e-6))
            reach = int(min(pixel["range_m"] * cosine, rules.range_m) / rules.patch_m)
            rise = rules.patch_m * pixel["sine"] / cosine
            for steps in range(walked, reach):
                patch = np.uint32(origin_y + steps * along_y), np.uint32(origin_x + steps * along_x)
                lowest_beam[patch] = min(lowest_beam[patch], np.float32(origin_z + steps * rise))
            walked = max(walked, reach)
