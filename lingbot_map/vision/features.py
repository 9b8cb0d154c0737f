"""Follow corners from image to image."""

from math import sqrt
from typing import Any

import cv2
import numpy as np

from lingbot_map.arrays import Bools, Floats, Floats32, Ints
from lingbot_map.records.vision import Pixels
from lingbot_map.vision.lens import Lens

CELLS = 120  # of the grid, each of which gets a feature
MOST_IN_A_CELL = 2
MARGIN_PX = 8
WEAKEST_CORNER = 3e-4  # the lesser eigenvalue of its gradients, as OpenCV scales it; a sensor's noise stays below
FLOW: dict[str, Any] = {
    "winSize": (16, 16),  # whole vector registers: a third faster than 15
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 0.02),
    "flags": cv2.OPTFLOW_USE_INITIAL_FLOW,
}
LEVELS, LEVELS_BACK = 4, 1
ROUND_TRIP_PX, EPIPOLAR_PX = 0.7, 1.5
ALIKE = 0.6  # the least correlation of a feature's two patches. Flow finds a way there and back in pure noise too
PATCH_PX = np.arange(-6, 7, 2)
FEWEST_FOR_RANSAC = 15


class Features:
    def __init__(self) -> None:
        self._next_id = 0
        self.forget()

    def forget(self) -> None:
        self._grey: Pixels | None = None
        self.ids: Ints = np.zeros(0, np.int64)
        self.pixels: Floats32 = np.zeros((0, 2), np.float32)
        self._flow = self.pixels
        self.xy: Floats = np.zeros((0, 2))
        self.pixel_size: Floats = np.zeros(0)

    def follow(self, grey: Pixels, lens: Lens) -> None:
        """Find the features again, and drop those that are in doubt."""
        before, self._grey = self._grey, grey
        if before is None or not len(self.ids):
            return
        flow: Any = cv2.calcOpticalFlowPyrLK
        ahead, found, _ = flow(before, grey, self.pixels, self.pixels + self._flow, maxLevel=LEVELS, **FLOW)
        back, found_back, _ = flow(grey, before, ahead, self.pixels.copy(), maxLevel=LEVELS_BACK, **FLOW)
        is_kept = (found & found_back).ravel().astype(bool) & (np.hypot(*(back - self.pixels).T) < ROUND_TRIP_PX)
        is_kept &= _is_inside(ahead, grey)
        is_kept[is_kept] = _correlations(_patches(before, self.pixels[is_kept]), _patches(grey, ahead[is_kept])) > ALIKE
        xy_before, self._flow, self.pixels = self.xy[is_kept], ahead - self.pixels, ahead
        self._keep(is_kept)
        self.xy, self.pixel_size = lens.rays(self.pixels)
        is_kept = np.isfinite(self.xy[:, 0])
        is_kept[is_kept] = _share_a_motion(xy_before[is_kept], self.xy[is_kept], self.pixel_size[is_kept])
        self._keep(is_kept)

    def refill(self, half: Pixels, lens: Lens) -> None:
        """Give each empty cell its strongest corner, found in the image at half its size. Thin out crowded cells."""
        side = max(round(sqrt(half.size / CELLS)), 8)
        rows, columns = half.shape[0] // side, half.shape[1] // side
        first = np.array([half.shape[1] % side, half.shape[0] % side]) // 2
        column, row = np.clip((self.pixels / 2 - first) // side, 0, (columns - 1, rows - 1)).astype(np.int64).T
        cells = row * columns + column
        self._keep(np.tril(cells[:, None] == cells).sum(axis=1) <= MOST_IN_A_CELL)  # the oldest stay

        strength = np.asarray(cv2.cornerMinEigenVal(half, 3))
        edge, near = MARGIN_PX // 2 + 1, side // 3
        strength[:edge] = strength[-edge:] = strength[:, :edge] = strength[:, -edge:] = 0.0
        for x, y in (self.pixels / 2).astype(np.int64).tolist():
            strength[max(y - near, 0) : y + near, max(x - near, 0) : x + near] = 0.0
        grid = strength[first[1] :, first[0] :][: rows * side, : columns * side].reshape(rows, side, columns, side)
        row, column = np.divmod(np.setdiff1d(np.arange(rows * columns), cells), columns)
        empty = grid[row, :, column].reshape(len(row), side * side)
        y, x = np.divmod(empty.argmax(axis=1), side)
        corners = 2 * (np.column_stack([column * side + x, row * side + y]) + first)
        self._add(corners[empty.max(axis=1) > WEAKEST_CORNER].astype(np.float32), lens)

    def _add(self, pixels: Floats32, lens: Lens) -> None:
        """A new feature is expected to move as the nearest old one did."""
        flow = np.zeros_like(pixels)
        if len(self.ids):
            flow = self._flow[np.abs(pixels[:, None] - self.pixels).sum(axis=2).argmin(axis=1)]
        xy, pixel_size = lens.rays(pixels)
        self.ids = np.concatenate([self.ids, self._next_id + np.arange(len(pixels))])
        self.pixels, self._flow = np.concatenate([self.pixels, pixels]), np.concatenate([self._flow, flow])
        self.xy, self.pixel_size = np.concatenate([self.xy, xy]), np.concatenate([self.pixel_size, pixel_size])
        self._next_id += len(pixels)
        self._keep(np.isfinite(self.xy[:, 0]))

    def _keep(self, chosen: Bools) -> None:
        self.ids, self.pixels, self._flow = self.ids[chosen], self.pixels[chosen], self._flow[chosen]
        self.xy, self.pixel_size = self.xy[chosen], self.pixel_size[chosen]


def _is_inside(pixels: Floats32, grey: Pixels) -> Bools:
    return np.minimum(pixels, np.subtract(grey.shape[::-1], pixels)).min(axis=1) > MARGIN_PX


def _patches(grey: Pixels, pixels: Floats32) -> Floats:
    """A row of the grey levels round each pixel, less their mean."""
    x, y = np.rint(pixels).astype(np.int64).T
    levels = grey.take((y * grey.shape[1] + x)[:, None] + (PATCH_PX[:, None] * grey.shape[1] + PATCH_PX).ravel())
    return levels - levels.mean(axis=1, keepdims=True)


def _correlations(a: Floats, b: Floats) -> Floats:
    return (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1) + 1e-9)


def _share_a_motion(before: Floats, after: Floats, pixel_size: Floats) -> Bools:
    """Which pairs fit the fundamental matrix that most do. All pass if there is no telling."""
    inliers = None
    if len(before) >= FEWEST_FOR_RANSAC:
        scale = 1 / np.median(pixel_size)
        inliers = cv2.findFundamentalMat(before * scale, after * scale, cv2.FM_RANSAC, EPIPOLAR_PX, 0.99, 100)[1]
    return np.ones(len(before), bool) if inliers is None or not inliers.any() else inliers.ravel() == 1
