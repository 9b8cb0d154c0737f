import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from lingbot_map.odometry.tree.kdtree import KdTree
from lingbot_map.odometry.tree.storage import IDS, LEAF, ROOT, SLOTS

VOXEL_M = 0.25


def depth(tree):
    level, nodes, levels = np.array([ROOT]), tree.arrays.nodes, 0
    while len(level := level[nodes["axis"][level] != LEAF]):
        level, levels = np.r_[nodes["low"][level], nodes["high"][level]], levels + 1
    return levels


class Checked:
    """A tree beside a dictionary of what it should hold."""

    def __init__(self):
        self.tree, self.stored = KdTree(VOXEL_M, buckets=64), {}

    def insert(self, points):
        points = points.astype(np.float32)
        ids, fresh = self.tree.insert(points)
        for voxel, point, point_id, is_fresh in zip(
            np.floor(points / VOXEL_M).tolist(), points, ids, fresh, strict=True
        ):
            assert is_fresh == (tuple(voxel) not in self.stored)
            assert self.stored.setdefault(tuple(voxel), (point_id, point))[0] == point_id

    def delete_box(self, low, high):
        self.tree.delete_box(low, high)
        points = np.reshape([point for _, point in self.stored.values()], (-1, 3))
        outside = ~((points >= low) & (points < high)).all(axis=1)
        self.stored = dict(item for item, keep in zip(self.stored.items(), outside, strict=True) if keep)

    def check(self, queries, k, radius_m):
        by_id = dict(self.stored.values())
        assert len(self.tree) == len(by_id) == len(self.stored)
        expected = np.sort(cdist(queries, np.reshape(list(by_id.values()), (-1, 3))))[:, :k]
        for query, ids, distances in zip(queries, self.tree.nearest(queries, k, radius_m), expected, strict=True):
            found = [np.linalg.norm(by_id[i] - query) for i in ids if i >= 0]
            assert_allclose(found, distances[distances < radius_m], rtol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_random_operations_agree_with_brute_force(seed):
    rng, checked, centre = np.random.default_rng(seed), Checked(), np.zeros(3)
    for _ in range(60):
        centre += rng.normal((2, 0, 0), 2)
        spread = rng.choice([0.0, 1.0, 6.0], 3)  # blobs, sheets, lines and single points
        checked.insert(rng.normal(centre, spread, (rng.integers(1, 1500), 3)))
        if rng.random() < 0.3:
            middle = centre + rng.normal(0, 10, 3)
            checked.delete_box(middle - rng.choice([3, 20, np.inf], 3), middle + rng.choice([3, 20, np.inf], 3))
        queries = rng.normal(centre, 15, (20, 3)).astype(np.float32)
        checked.check(queries, rng.choice([1, 5, 40]), rng.choice([2.0, 1e3]))


def test_deleted_points_are_gone_and_their_voxels_free_again():
    tree, points = KdTree(VOXEL_M), np.float32([[0.1, 0.1, 0.1], [-3.1, 0, 0], [5, 5, 5]])
    ids, _ = tree.insert(points)
    tree.delete_box([0, 0, 0], [VOXEL_M] * 3)
    assert tree.nearest(points[:1], 3).tolist() == [[ids[1], ids[2], -1]]
    assert tree.insert(points)[1].tolist() == [True, False, False]


def test_a_long_straight_drive_keeps_the_tree_shallow_and_its_memory_level():
    rng, tree, used = np.random.default_rng(0), KdTree(VOXEL_M), []
    for x in range(3000):
        tree.insert(rng.uniform((x, -20, 0), (x + 1, 20, 0), (400, 3)).astype(np.float32))
        tree.delete_box([-np.inf] * 3, [x - 300, np.inf, np.inf])
        used.append(tree.arrays.pools[IDS, 0])
        if x % 100 == 99:
            assert depth(tree) < 2.5 * np.log2(len(tree) / (SLOTS / 2))
    assert used[-1] < 1.2 * used[1000] < 2.4 * len(tree)
