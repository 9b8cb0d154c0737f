"""Where each feature was seen from each pose of the window."""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Bools, Floats, Ints
from lingbot_map.records.vision import View

SPAN = 6  # views between two uses of a track. The window has one pose more


class Batch(NamedTuple):
    """F tracks, each seen from at least two of the W poses."""

    xy: Floats  # (F, W, 2) 0 where it was not seen
    is_seen: Bools  # (F, W)
    pixel_size: Floats  # (F,)
    anchors: Ints  # (F,) the last pose that saw it


class Tracks:
    """A track is used when it ends, and before its first pose leaves the window. Turns are spread over the views."""

    def __init__(self) -> None:
        self._ids, self._xy, self._pixel_size = np.zeros(0, np.int64), np.zeros((0, 0, 2)), np.zeros(0)
        self._views = 0

    def add(self, view: View) -> Batch:
        """Take in the view from the window's newest pose, and give out the tracks that are due."""
        self._views += 1
        ids = np.union1d(self._ids, view.ids)
        old, new = ids.searchsorted(self._ids), ids.searchsorted(view.ids)
        xy, pixel_size = np.full((len(ids), self._xy.shape[1] + 1, 2), np.nan), np.empty(len(ids))
        xy[old, :-1], pixel_size[old] = self._xy, self._pixel_size
        xy[new, -1], pixel_size[new] = view.xy, view.pixel_size
        is_seen = np.isfinite(xy[:, :, 0])
        is_due = (~is_seen[:, -1] | ((ids + self._views) % SPAN == 0)) & (is_seen.sum(axis=1) >= 2)
        anchors = xy.shape[1] - 1 - is_seen[is_due, ::-1].argmax(axis=1)
        batch = Batch(np.nan_to_num(xy[is_due]), is_seen[is_due], pixel_size[is_due], anchors)
        xy[is_due, :-1] = np.nan
        self._ids, self._xy, self._pixel_size = view.ids, xy[new, -SPAN:], view.pixel_size
        return batch
