"""Loops close where they should and nowhere else, and the map follows."""

from dataclasses import replace

import numpy as np
import pytest
from loop_scenes import CORNERS, SETTINGS, closed_map, driven, errors_m, lap, ring, updates_of
from map_scenes import area, share, turned, within
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from lingbot_map.export.moving import pieces_of
from lingbot_map.export.tile import drawn_tile
from lingbot_map.geometry.se3 import transform
from lingbot_map.graph.solver import map_poses, solved
from lingbot_map.graph.stage import Graph
from lingbot_map.records.mapping import FREE, OCCUPIED, UNKNOWN, Mark
from lingbot_map.settings import GraphSettings
from lingbot_map.simulation.drift import drifting
from lingbot_map.simulation.world import block, room


def walls_in(grid, x0, x1):
    """Across the first corridor, whose outer wall is at y = -3: which rows hold a wall."""
    return np.flatnonzero((area(grid, x0, -4.5, x1, -1.5) == OCCUPIED).mean(axis=1) > 0.3)


def test_a_closure_mends_the_trajectory_the_grid_and_the_cloud():
    sweeps = list(drifting(lap(), 4e-4))
    left_open, closed = closed_map(sweeps, Graph(GraphSettings(close_loops=False))), closed_map(sweeps)
    assert errors_m(left_open, lap()).max() > 0.8
    assert errors_m(closed, lap()).max() < 0.15

    exact = closed_map(lap())
    truth, found = (area(each.grid(), -4, -4, 40, 24) for each in (exact, closed))
    assert ndimage.binary_dilation(truth == OCCUPIED, iterations=3)[found == OCCUPIED].mean() > 0.99
    assert ndimage.binary_dilation(found == OCCUPIED, iterations=3)[truth == OCCUPIED].mean() > 0.99
    assert share(found[ndimage.binary_erosion(truth == FREE, iterations=3)], UNKNOWN) < 0.001  # no seams
    behind_the_wall = (-2, -5, 0.3, 12, -3.15, 2)
    assert len(within(closed.cloud(), behind_the_wall)) == 0 < len(within(left_open.cloud(), behind_the_wall))
    assert len(closed.cloud()) == pytest.approx(len(exact.cloud()), rel=0.15)


def test_odometry_that_is_right_is_left_alone():
    graph = updates_of(lap())[-1].graph
    assert len(graph.loop_ends) > 0
    assert_array_equal(graph.corrections, 0)


def test_the_clouds_that_are_kept_follow_the_area_and_not_the_laps():
    there_and_back = driven(ring(), (0, 0), (12, 0), (0, 0))
    span_ns = there_and_back[-1].estimate.stamp_ns - there_and_back[0].estimate.stamp_ns + 10**8
    sweeps = [
        replace(each, estimate=replace(each.estimate, stamp_ns=each.estimate.stamp_ns + number * span_ns))
        for number in range(6)
        for each in there_and_back
    ]
    kept = [len(update.points) > 0 for update in updates_of(sweeps)]
    assert all(kept[:6])
    assert not any(kept[-5:])


def test_a_place_is_known_from_the_other_side_after_metres_of_drift():
    there = driven(ring(), (12, 0), (0, 0), (0, 20), (36, 20), (36, 0), (20, 0))
    back = driven(ring(), (20, 0), (-0.5, 0.5), yaw_deg=180)
    later_ns = there[-1].estimate.stamp_ns - back[0].estimate.stamp_ns + 10**8
    back = [replace(each, estimate=replace(each.estimate, stamp_ns=each.estimate.stamp_ns + later_ns)) for each in back]
    sweeps = list(drifting(there + back, 5.5e-4))
    graph = updates_of(sweeps)[-1].graph
    true_xyz = {each.estimate.stamp_ns: (each.estimate.T_odom_base @ each.T_base_lidar)[:3, 3] for each in there + back}
    assert np.linalg.norm(graph.xyz_odom[-1] - true_xyz[graph.stamps_ns[-1]]) > 1.0
    assert_allclose(map_poses(graph)[:, :3], [true_xyz[stamp_ns] for stamp_ns in graph.stamps_ns], atol=0.15)


def test_a_bare_corridor_closes_no_loop():
    sweeps = driven(room(-90, -2, 130, 2), (0, 0), (40, 0), (0, 0))
    assert len(updates_of(drifting(sweeps, 4e-4))[-1].graph.loop_ends) == 0


def test_aisles_that_are_all_alike_are_not_taken_for_each_other():
    racks = [block(x, y, 2, 2, 3) for x in range(-15, 46, 3) for y in range(-9, 34, 6)]
    sweeps = driven(
        [*room(-60, -60, 90, 90), *racks], (1.5, 0), (31.5, 0), (31.5, 12), (1.5, 12), (1.5, 24), (31.5, 24)
    )
    assert np.abs(updates_of(sweeps)[-1].graph.corrections).max() < 0.05


def test_a_false_loop_among_true_ones_is_outvoted():
    graph = updates_of(drifting(lap(), 4e-4))[-1].graph
    twice = [0, *range(len(graph.loop_ends))] * 2
    loops = {name: getattr(graph, name)[twice] for name in ("loop_ends", "loop_steps", "loop_information")}
    loops["loop_steps"][0, 0] += 2.7
    mended, chi2 = solved(replace(graph, **loops))
    assert chi2.argmax() == 0
    assert_allclose(map_poses(mended), map_poses(graph), atol=0.03)


@pytest.mark.parametrize("T", [turned(xyz=(0.01, 0, 0.3)), turned(yaw=45, xyz=(7, -3, 0)), turned(0.3, 0, -100)])
def test_a_moved_tile_keeps_every_point_and_pole(T):
    marks = np.full((64, 64), Mark.SURELY_FREE, np.uint8)
    marks[::9, ::7] = Mark.SURELY_OCCUPIED
    xy = (np.argwhere(marks == Mark.SURELY_OCCUPIED)[:, ::-1] + 0.5 + (128, -64)) * 0.05
    points = np.column_stack([xy, np.zeros((len(xy), 2))]).astype(np.float32)
    pieces = {each.place: each for each in pieces_of(drawn_tile((2, -1), 0.05, 0, (0, 1), 0.0, marks, points), T)}
    assert sum(len(piece.points()) for piece in pieces.values()) == len(points)
    for cell in (transform(T, points[:, :3])[:, :2] // 0.05).astype(int):
        assert pieces[tuple(cell // 64)].marks[tuple(cell[::-1] % 64)] == Mark.SURELY_OCCUPIED


def test_lap_after_lap_of_drift_leaves_one_map():
    one = driven(ring(), *CORNERS, (0, 0))
    stamps_ns = one[0].estimate.stamp_ns + 10**8 * np.arange(4 * len(one))
    laps = [
        replace(each, estimate=replace(each.estimate, stamp_ns=int(ns)))
        for each, ns in zip(one * 4, stamps_ns, strict=True)
    ]
    export = closed_map(drifting(laps, 3e-4), Graph(SETTINGS.graph))
    assert errors_m(export, laps).max() < 0.1
    assert 1 <= np.ptp(walls_in(export.grid(), 0, 30)) + 1 <= 4
