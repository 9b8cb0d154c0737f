"""A place seen from above, and how two such pictures are laid on each other without a guess.

The size of a picture's spectrum stays the same when the picture shifts, and turns when it turns. So spectra tell which
places look alike and by what angle, and one correlation then gives the shift.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from lingbot_map.arrays import Bools, Floats, Floats32

CELL_M, SIDE = 0.5, 128
SLICE_M, SLICES = 0.25, 48
RISES = (-3, -2, 2, 3)  # a point is on something upright if its cell has another this many slices away
ANGLES = 90  # over half a turn, after which a spectrum repeats itself
RINGS = np.arange(6, 54, 2)
_ANGLES_RAD = np.arange(ANGLES) * np.pi / ANGLES
_RING_ROWS, _RING_COLUMNS = (np.rint(np.outer(RINGS, f(_ANGLES_RAD))).astype(np.int64) for f in (np.cos, np.sin))
_NEARLY_UNSHIFTED = np.arange(-4, 5)

Spectra = NDArray[np.complex64]


class Outline(NamedTuple):
    xy: Floats32  # (N, 2) a point in each cell that holds something upright
    signature: Spectra  # (rings, harmonics) of the spectrum's size round each ring


def are_upright(points: Floats32) -> Bools:
    """Which points lie on walls, poles and the like. Floors and ceilings look the same everywhere."""
    reach = max(RISES)
    slices = np.clip(points[:, 2] / SLICE_M + SLICES // 3, reach, SLICES - reach - 1).astype(np.int64)
    voxels = _cells_of(points) * SLICES + slices
    filled = np.zeros(SIDE * SIDE * SLICES, np.bool_)
    filled[voxels] = True
    return np.any([filled.take(voxels + rise) for rise in RISES], axis=0)


def outline_of(upright: Floats32) -> Outline:
    near = upright.compress(np.hypot(upright[:, 0], upright[:, 1]) < SIDE * CELL_M / 2, axis=0)
    owners = np.full(SIDE * SIDE, -1)
    owners[_cells_of(near)] = np.arange(len(near))
    xy = near[owners[owners >= 0], :2]
    rings = np.sqrt(np.abs(spectrum_of(xy)[_RING_ROWS, _RING_COLUMNS]))
    rings -= rings.mean(axis=1, keepdims=True)
    return Outline(xy, fft.rfft(rings / (np.linalg.norm(rings) + 1e-9)))


def spectrum_of(xy: Floats32) -> Spectra:
    picture = np.zeros(SIDE * SIDE, np.float32)
    picture[_cells_of(xy)] = 1.0
    return fft.rfft2(picture.reshape(SIDE, SIDE))


def likeness(signatures: Spectra, outline: Outline) -> Floats32:
    """(places, angles): how much the outline is like each place when turned by each angle, from -1 to 1."""
    return fft.irfft(np.einsum("prh,rh->ph", signatures, outline.signature.conj()), ANGLES)


def likely_yaws_rad(by_angle: Floats32, most: int) -> list[float]:
    """The best peaks in one row of a likeness, each both ways round."""
    before, after = np.roll(by_angle, 1), np.roll(by_angle, -1)
    peaks = np.flatnonzero((by_angle > before) & (by_angle >= after))
    peaks = peaks[np.argsort(-by_angle[peaks])[:most]]
    offsets = (after - before)[peaks] / (2 * (2 * by_angle - before - after)[peaks])  # of a parabola's top
    return [angle * np.pi / ANGLES + half for angle in (peaks + offsets).tolist() for half in (0.0, -np.pi)]


def best_shift(spectrum: Spectra, outline: Outline, yaw_rad: float) -> tuple[float, Floats]:
    """The share of the turned outline that can be laid on a picture, and the level motion that does it."""
    cosine, sine = np.cos(yaw_rad), np.sin(yaw_rad)
    turned = outline.xy @ np.array([[cosine, sine], [-sine, cosine]], np.float32)
    overlaps = fft.irfft2(spectrum * spectrum_of(turned).conj())
    best = int(overlaps.argmax())
    x, y = ((cells + SIDE // 2) % SIDE - SIDE // 2 for cells in divmod(best, SIDE))
    return float(overlaps.flat[best]) / max(len(turned), 1), np.array([x * CELL_M, y * CELL_M, 0.0, yaw_rad])


def sameness(outline: Outline) -> float:
    """The share of an outline that can be laid on itself again some metres away: high for long walls and for rows."""
    overlaps = fft.irfft2(np.abs(spectrum_of(outline.xy)) ** 2)
    overlaps[np.ix_(_NEARLY_UNSHIFTED, _NEARLY_UNSHIFTED)] = 0
    return float(overlaps.max()) / max(len(outline.xy), 1)


def _cells_of(points: Floats32) -> NDArray[np.int64]:
    """The picture wraps round, as its spectrum takes it to."""
    row, column = (np.floor(points[:, axis] / CELL_M).astype(np.int64) & (SIDE - 1) for axis in (0, 1))
    return row * SIDE + column
