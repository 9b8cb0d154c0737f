"""Which transforms the nodes publish beside those of others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lingbot_map.geometry.se3 import pose, pose_from_quat
from lingbot_map.records.tracking import Estimate
from lingbot_map.sensors.links import Links
from lingbot_map.settings import LiveSettings
from lingbot_map.simulation.messages import static_transforms_message

T_ODOM_BASE = pose_from_quat((0.0, 0.0, 0.6, 0.8), (1.0, 2.0, 0.0))
T_MAP_ODOM = pose(np.eye(3), (0.0, 0.5, 0.0))
ESTIMATE = Estimate(10_250_000_000, "base_link", T_ODOM_BASE, T_MAP_ODOM, *[None] * 6)


def links_beside(static=(), moving=(), seconds=(10, 11), **settings):
    """Each of the others' links is a shift along x: by 1 m if it is static, else by a metre a second."""
    links = Links(LiveSettings(**settings))
    for (parent, child), second in [*((each, 1) for each in static), *((each, s) for s in seconds for each in moving)]:
        (stamped,) = static_transforms_message(parent, {child: pose(np.eye(3), (second, 0, 0))}).transforms
        stamped.header.stamp.sec = second
        links.add(stamped, is_static=(parent, child) in static)
    return [*filter(None, [links.map_link(ESTIMATE), links.odom_link(T_ODOM_BASE)])], links.problem


@pytest.mark.parametrize(
    ("static", "moving", "published", "others_m"),
    [
        ([], [("base_link", "wheel")], [("map", "odom"), ("odom", "base_link")], 0),
        ([("footprint", "base_link")], [], [("map", "odom"), ("odom", "footprint")], 1),
        ([], [("odom", "base_link")], [("map", "odom")], 10.25),
        ([("footprint", "base_link")], [("/odom", "footprint")], [("map", "odom")], 11.25),
        ([], [("wheel_odom", "base_link")], [("map", "wheel_odom")], 10.25),
    ],
)
def test_the_chain_from_the_map_to_the_base_is_whole_and_has_no_link_twice(static, moving, published, others_m):
    links, problem = links_beside(static, moving)
    assert ([link[:2] for link in links], problem) == (published, "")
    chain = np.linalg.multi_dot([*(link.T_parent_child for link in links), pose(np.eye(3), (others_m, 0, 0))])
    assert_allclose(chain, T_MAP_ODOM @ T_ODOM_BASE, atol=1e-12)


def test_another_nodes_map_frame_is_left_to_it():
    links, problem = links_beside(moving=[("map", "odom")])
    assert ([link[:2] for link in links], "Another node" in problem) == ([("odom", "base_link")], True)
    assert links_beside(moving=[("map", "odom"), ("odom", "base_link")], map_tf=False) == ([], "")


@pytest.mark.parametrize("others", [{"moving": [("odom", "base_link")], "seconds": (50, 51)}, {"odom_tf": False}])
def test_odometry_that_does_not_cover_the_sweep_is_named(others):
    links, problem = links_beside(**others)
    assert (links, "own odometry gives no transform" in problem) == ([], True)
