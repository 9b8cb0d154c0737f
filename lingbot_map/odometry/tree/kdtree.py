"""The tree as Python sees it."""

import numpy as np
from numpy.typing import ArrayLike

from lingbot_map.arrays import Bools, Floats32, Ints32
from lingbot_map.odometry.tree import editing
from lingbot_map.odometry.tree.balance import rebalance
from lingbot_map.odometry.tree.search import nearest_to_each
from lingbot_map.odometry.tree.storage import FAR, ROOT, clear, doubled, empty_tree

BATCH = 2048  # points inserted between two rounds of rebalancing
ROUND = 1024  # points that a round may move in any case
UPKEEP = 32  # and for each new point: four times what sorted input, the worst case, needs


class KdTree:
    """Owns the arrays and lets them grow. Kernels take `arrays`, which any change may replace."""

    def __init__(self, voxel_m: float, buckets: int = 1 << 16) -> None:
        self.arrays = empty_tree(buckets, voxel_m)

    def __len__(self) -> int:
        return int(self.arrays.nodes["live"][ROOT])

    @property
    def id_limit(self) -> int:
        """All ids are below this."""
        return self.arrays.ids.size

    def clear(self) -> None:
        clear(self.arrays)

    def insert(self, points: Floats32) -> tuple[Ints32, Bools]:
        """The id of each point's voxel, and whether the point is the first in it, and so was stored."""
        ids, fresh = np.empty(len(points), np.int32), np.empty(len(points), np.bool_)
        for start in range(0, len(points), BATCH):
            batch, before = slice(start, start + BATCH), len(self)
            self._make_room()
            editing.insert(self.arrays, points[batch], ids[batch], fresh[batch])
            rebalance(self.arrays, ROUND + UPKEEP * (len(self) - before))
        return ids, fresh

    def delete_box(self, low: ArrayLike, high: ArrayLike) -> None:
        """Delete the points p with low <= p < high. Sides may be infinite."""
        self._make_room()
        editing.delete_box(self.arrays, np.array([low, high], float))
        rebalance(self.arrays, ROUND)

    def nearest(self, queries: Floats32, k: int, radius_m: float = FAR / 10) -> Ints32:
        """The ids of the k nearest points to each query, nearest first; -1 where the radius holds fewer."""
        ids = np.empty((len(queries), k), np.int32)
        nearest_to_each(self.arrays, queries, radius_m, ids, np.empty(k, np.int32))
        return ids

    def _make_room(self) -> None:
        """Enough for the worst that a batch and a round can do: a leaf for each point, then every leaf cut in two."""
        while 2 * (self.arrays.nodes["leaves"][ROOT] + BATCH + ROUND + UPKEEP * BATCH // 4) > len(self.arrays.ids):
            self.arrays = doubled(self.arrays)
