import numpy as np
import pytest
from numpy.testing import assert_allclose

from lingbot_map.geometry.frames import FrameTree
from lingbot_map.geometry.se3 import pose, pose_from_quat, transform


@pytest.fixture
def tree():
    tree = FrameTree()
    tree.add("mast", "lidar", pose(np.eye(3), (1, 0, 0)))
    tree.add("base", "mast", pose_from_quat((0, 0, 1, 1), (0, 0, 2)))  # turned left by 90 degrees
    tree.add("base", "imu", pose(np.eye(3), (5, 0, 0)))
    return tree


def test_lookup_goes_up_one_branch_and_down_another(tree):
    assert_allclose(transform(tree.lookup("imu", "lidar"), [1, 0, 0]), [-5, 2, 2], atol=1e-12)
    assert_allclose(tree.lookup("imu", "lidar") @ tree.lookup("lidar", "imu"), np.eye(4), atol=1e-12)


def test_unlinked_frames_have_no_transform(tree):
    assert tree.lookup("lidar", "camera") is None
    assert (tree.root("lidar"), tree.root("camera")) == ("base", "camera")


def test_the_newest_parent_wins(tree):
    tree.add("imu", "lidar", np.eye(4))
    assert tree.lineage("lidar") == ["lidar", "imu", "base"]


@pytest.mark.parametrize("parent", ["lidar", "base"])
def test_a_ring_is_refused(tree, parent):
    with pytest.raises(ValueError, match="ancestor"):
        tree.add(parent, "base", np.eye(4))
