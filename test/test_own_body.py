"""What comes along with the LiDAR is no part of the map, in small simulated scenes."""

import numpy as np
import pytest
from map_scenes import Scene, area, mapped, share, spinning, turned

from lingbot_map.records.mapping import FREE, OCCUPIED
from lingbot_map.simulation.world import block, room

BODIES = {
    "a battery": [(-0.6, -0.3, 0, -0.42, 0.3, 0.7)],
    "four posts": [block(x, y, 0.04, 0.04, 1) for x in (-0.35, 0.35) for y in (-0.3, 0.3)],
    "a deck": [(-0.8, -0.35, 0, 0.2, 0.35, 0.45)],
    "an operator": [block(-1.1, 0, 0.3, 0.5, 1.8)],
}


def driven(*legs):
    """Poses from (-5, 0), along legs of so many sweeps, each with a step in metres and a turn in degrees."""
    poses = [turned(xyz=(-5, 0, 0))]
    for sweeps, step_m, turn_deg in legs:
        for _ in range(sweeps):
            poses.append(poses[-1] @ turned(yaw=turn_deg, xyz=(step_m, 0, 0)))
    return poses


@pytest.mark.parametrize("body", BODIES)
def test_the_body_leaves_no_trace_where_the_robot_rests_and_is_not_taken_for_the_floor(body):
    rest, turn = (20, 0, 0), (15, 0, 6)
    poses = driven(rest, (30, 0.12, 0), rest, (20, 0.12, 0), turn, (17, 0.12, 0), turn, (35, 0.12, 0), rest)
    grid = mapped(Scene(room(-7, -2, 3, 4), body=BODIES[body]).sweeps(poses)).grid()
    assert share(area(grid, -6.7, -1.7, 2.7, 3.7), OCCUPIED) == 0
    assert share(area(grid, -4, -1, 2, 3), FREE) > 0.98
    assert (area(grid, -6, -2.2, 2, -1.8) == OCCUPIED).any(axis=0).all()


def test_walls_that_stay_beside_the_robot_round_a_corner_are_not_its_body():
    floor, inner = (-30, -30, -1, 30, 30, 0), (-7, 0.35, 0, 2.65, 4, 2.5)
    outer = [(-7, -1, 0, 3.7, -0.35, 2.5), (3.35, -1, 0, 4, 5, 2.5)]
    poses = driven((20, 0, 0), (80, 0.1, 0), (15, 0, 6), (30, 0.1, 0), (20, 0, 0))
    grid = mapped(Scene([floor, inner, *outer], mount=(0, 0, 0, (0, 0, 0.3))).sweeps(poses)).grid()
    assert np.all((area(grid, -6, 0.2, 2.6, 0.5) == OCCUPIED).any(axis=0))
    assert np.all((area(grid, 2.5, 0.4, 2.8, 3.9) == OCCUPIED).any(axis=1))


def test_a_round_tank_that_the_robot_circles_is_not_its_body():
    staves = [(turned(yaw=12 * i, xyz=(-5, 2.2, 0)), (1.4, -0.17, 0, 1.5, 0.17, 2)) for i in range(30)]
    poses = driven((10, 0, 0), (35, 0.2, np.degrees(0.2 / 2.2)))
    grid = mapped(Scene(room(-12, -5, 2, 9), slabs=staves, beams=spinning(firings=360)).sweeps(poses)).grid()
    assert (area(grid, -5, 0.8, -3.3, 3.6) == OCCUPIED).any(axis=1).all()


@pytest.mark.parametrize("radius_m", [2, 8])
def test_a_low_wall_that_the_robot_follows_round_a_bend_is_not_its_body(radius_m):
    bend = (int(radius_m * np.pi / 2 / 0.3), 0.3, np.degrees(0.3 / radius_m))
    way = driven((12, 0.3, 0), bend, (12, 0.3, 0))
    wall = [(each, (-0.17, 0.7, 0, 0.17, 0.9, 0.4)) for each in way]
    floor, mount = (-30, -30, -1, 30, 30, 0), (0, 0, 0, (0, 0, 0.3))
    scene = Scene([floor], slabs=wall, mount=mount, beams=spinning(firings=240))
    grid = mapped(scene.sweeps([way[4]] * 10 + way[4:-5])).grid()
    assert (area(grid, -5, 0.6, -1.5, 0.9) == OCCUPIED).any(axis=0).all()
