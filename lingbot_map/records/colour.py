"""A coloured cloud has a fifth column: 65536 red + 256 green + blue, or 0 for a point that no picture showed."""

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats32

COLOUR = 4  # the column
UNSEEN = 0x808080  # the grey of a point without a colour, in files and on topics


def packed(rgb: np.ndarray) -> Floats32:
    """Of (N, 3) levels from 0 to 255, which are NaN for no colour."""
    return np.nan_to_num(np.maximum(np.rint(rgb) @ np.array([65536, 256, 1], np.float32), 1))


def has_colours(points: Floats32) -> bool:
    return bool(points[:, COLOUR:].any())


def widened(points: Floats32) -> Floats32:
    """With the column, if they lack it."""
    return points if points.shape[1] > COLOUR else np.pad(points, ((0, 0), (0, 1)))


def joined(parts: list[Floats32]) -> Floats32:
    """One cloud, coloured if any part is."""
    is_coloured = any(map(has_colours, parts))
    return np.concatenate([widened(part) if is_coloured else part[:, :COLOUR] for part in parts])


def rgb_words(points: Floats32) -> NDArray[np.uint32]:
    """0x00RRGGBB, as PCL and RViz2 have it in the bytes of a float."""
    words = widened(points)[:, COLOUR].astype(np.uint32)
    words[words == 0] = UNSEEN
    return words


def rgb_of(points: Floats32) -> NDArray[np.uint8]:
    """(N, 3)"""
    return rgb_words(points).view(np.uint8).reshape(-1, 4)[:, 2::-1]


def with_rgb_field(points: Floats32) -> Floats32:
    return np.column_stack([points[:, :COLOUR], rgb_words(points).view(np.float32)])
