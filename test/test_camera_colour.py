"""Colours: where they are taken from, and that they stay with their points."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from camera_scenes import IN_HALL, SMALL, hall_bag, has_own_hue
from loop_scenes import SETTINGS, closed_map, lap, resumed
from map_scenes import Scene, path, turned
from numpy.testing import assert_allclose, assert_array_equal

from lingbot_map.cli.jobs import Job
from lingbot_map.errors import InputError
from lingbot_map.export.stage import Export
from lingbot_map.formats.cloud_reader import read_cloud
from lingbot_map.formats.project import read_project
from lingbot_map.geometry.se3 import pose, transform
from lingbot_map.occupancy.stage import Occupancy
from lingbot_map.records.colour import COLOUR, packed, rgb_of
from lingbot_map.records.vision import Picture, Shot
from lingbot_map.sensors.messages import IMAGE, TF
from lingbot_map.settings import CameraSettings, Settings
from lingbot_map.simulation.camera import FRAME, R_BASE_OPTICAL, SKY
from lingbot_map.simulation.drift import drifting
from lingbot_map.simulation.messages import static_transforms_message
from lingbot_map.simulation.world import block
from lingbot_map.vision.painter import Painter

# The ground, a wall under the sky, a crate and a pole before it.
YARD = [
    (-30, -30, -0.2, 30, 30, 0),
    block(7.5, 0, 0.3, 14, 1.6),
    block(4.5, 1.5, 1, 1, 1.2),
    block(5, -1, 0.2, 0.2, 1.5),
]
T_BASE_CAMERA = pose(R_BASE_OPTICAL, (0.1, 0.0, 0.9))
RNG = np.random.default_rng(0)


def painted(sweeps, image_at, T_base_stated=T_BASE_CAMERA):
    """The coloured points of a map whose every third sweep comes with a picture."""
    occupancy, painter, export = Occupancy(SETTINGS.occupancy), Painter(), Export(SETTINGS)
    for number, registered in enumerate(sweeps):
        if number % 3 == 0:
            T_odom_base = registered.estimate.T_odom_base
            picture = Picture(image_at(number, T_odom_base @ T_BASE_CAMERA), SMALL.K[0, 0], tuple(SMALL.K[:2, 2]))
            painter.add(replace(registered, shots=(Shot(picture, T_odom_base @ T_base_stated),)))
        if update := occupancy.add(registered):
            export.add_map(painter.painted(update))
        export.add_estimate(registered.estimate)
    export.add_map(painter.painted(occupancy.flush()))
    cloud = export.cloud()
    return cloud[cloud[:, COLOUR] > 0]


@cache
def through_yard():
    return list(Scene(YARD).sweeps(path((0, 0), (2.5, 0), step_m=0.1)))


def test_points_take_their_own_colour_and_none_of_the_sky_or_of_what_hides_them():
    askew = T_BASE_CAMERA @ turned(roll=0.3, pitch=0.3)  # as no calibration is perfect
    cloud = painted(through_yard(), lambda _, T: SMALL.image(np.array(YARD, float), T, RNG), askew)
    is_right, is_wall = has_own_hue(cloud[:, :3], rgb_of(cloud), YARD), (cloud[:, 0] > 7.3) & (cloud[:, 2] > 0.15)
    assert len(cloud) > 1500 and is_right.mean() > 0.98
    assert is_wall.sum() > 300 and is_right[is_wall].mean() > 0.995
    assert np.mean(np.abs(rgb_of(cloud) - np.array(SKY)).max(axis=1) < 60) < 0.001


def test_what_passes_by_leaves_no_colour_on_what_is_behind_it():
    poses = path((0, 0), (2.5, 0), step_m=0.1)
    worlds = [[*YARD, block(4.0, 3.5 - 0.3 * number, 0.5, 0.5, 1.8)] for number in range(len(poses))]
    sweeps = [
        replace(plain, sweep=replace(next(iter(Scene(world).sweeps([T]))).sweep, stamp_ns=plain.sweep.stamp_ns))
        for plain, world, T in zip(through_yard(), worlds, poses, strict=True)
    ]
    cloud = painted(sweeps, lambda number, T: SMALL.image(np.array(worlds[number], float), T, RNG))
    wall = cloud[(cloud[:, 0] > 7.3) & (cloud[:, 2] > 0.15)]
    assert len(wall) > 300 and has_own_hue(wall[:, :3], rgb_of(wall), YARD).mean() > 0.99


def test_a_colour_is_the_mean_over_the_views():
    cloud = painted(through_yard(), lambda number, _: np.full((180, 240, 3), (50, 150)[number // 6 % 2], np.uint8))
    assert abs(np.median(rgb_of(cloud)[cloud[:, 0] > 7.3]) - 100) < 20


class Labelling(Export):
    """Paints what is high red and the rest blue."""

    def add_map(self, update):
        colours = packed(np.where(update.points[:, 2:3] > 1.0, [255, 0, 0], [0, 0, 255]))
        super().add_map(replace(update, points=np.column_stack([update.points, colours.astype(np.float32)])))


def test_colours_move_with_a_loop_closure_and_outlast_a_drive_without_a_camera():
    sweeps = list(drifting(lap(), 4e-4))
    export = closed_map(sweeps, export=Labelling(SETTINGS))
    assert len(export.project().head.graph.loop_ends)
    for cloud in export.cloud(), resumed(export.project(), lap()[:40]).cloud():
        seen = cloud[(cloud[:, COLOUR] > 0) & (np.abs(cloud[:, 2] - 1.0) > 0.15)]
        assert_array_equal(rgb_of(seen)[:, 0] == 255, seen[:, 2] > 1.0)
        assert np.mean(cloud[np.hypot(cloud[:, 0] - 6, cloud[:, 1]) < 5, COLOUR] > 0) > 0.8


def build(bag, folder, settings=None):
    Job(settings or Settings(), folder, {}).map_bags([bag])
    return json.loads((folder / "report.json").read_text())


@pytest.fixture(scope="module")
def coloured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coloured")
    build(hall_bag(folder / "bag"), folder / "map")
    return folder / "map"


def test_build_colours_the_map_and_export_keeps_the_colours(coloured, tmp_path):
    report, ply, pcd = json.loads((coloured / "report.json").read_text()), *map(read_cloud, coloured.glob("map.p[cl]?"))
    assert report["visual_residuals_per_sweep"] > 30 and not report["warnings"]
    assert_array_equal(ply.colours(), pcd.colours())
    is_seen, first_s = (ply.colours() != 128).any(axis=1), np.loadtxt(coloured / "trajectory.tum")[0, 0]
    points = transform(IN_HALL.T_world_base(round(first_s * 1e9)), ply.xyz_m()[is_seen])
    assert is_seen.mean() > 0.2 and has_own_hue(points, ply.colours()[is_seen], IN_HALL.world).mean() > 0.97
    Job(Settings(), tmp_path, {}).export(coloured)
    assert (tmp_path / "map.ply").read_bytes() == (coloured / "map.ply").read_bytes()
    assert any(tile.points.shape[1] > COLOUR for tile in read_project(coloured).tiles)


def turned_round(each):
    if each.msgtype != TF or len(each.message.transforms) > 1:
        return each
    return each._replace(message=static_transforms_message("base_link", {FRAME: np.eye(4)}))


def dark(each):
    return each._replace(message=replace(each.message, data=each.message.data // 30)) if each.msgtype == IMAGE else each


@pytest.mark.parametrize(("alter", "words"), [(turned_round, "the optical one"), (dark, "too dark")])
def test_a_wrong_or_dark_camera_changes_nothing_but_a_warning(tmp_path, alter, words):
    bag = hall_bag(tmp_path / "bag", alter)
    (warning,) = build(bag, tmp_path / "with")["warnings"]
    build(bag, tmp_path / "without", Settings(camera=CameraSettings(use=False)))
    assert words in warning and not (tmp_path / "with" / "map.ply").exists()
    for name in "trajectory.tum", "map.pgm", "map.pcd":
        assert (tmp_path / "with" / name).read_bytes() == (tmp_path / "without" / name).read_bytes()


def test_without_a_camera_none_of_its_code_is_imported():
    code = "import sys, lingbot_map.cli.jobs; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not [
        name for name in modules if name.startswith(("cv2", "open3d", "lingbot_map.vision")) or "visual" in name
    ]


def test_a_mesh_without_open3d_is_refused_with_the_cure(coloured, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(InputError, match=r"pip install '.\[mesh\]'"):
        Job(Settings(), tmp_path, {}).export(coloured, with_mesh=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("has_colours", [True, False])
def test_the_mesh_lies_on_the_walls(coloured, tmp_path, has_colours):
    open3d = pytest.importorskip("open3d")
    if not has_colours:
        build(coloured.parent / "bag", coloured := tmp_path / "plain", Settings(camera=CameraSettings(use=False)))
    Job(Settings(), tmp_path / "out", {}).export(coloured, with_mesh=True)
    mesh = open3d.io.read_triangle_mesh(str(tmp_path / "out" / "mesh.ply"))
    T_world_map = IN_HALL.T_world_base(round(np.loadtxt(coloured / "trajectory.tum")[0, 0] * 1e9))
    xyz, boxes = transform(T_world_map, np.asarray(mesh.vertices))[:, None], np.array(IN_HALL.world)
    off_m = np.abs(np.maximum(boxes[:, :3] - xyz, xyz - boxes[:, 3:]).max(axis=2)).min(axis=1)
    assert len(mesh.triangles) > 5000 and np.median(off_m) < 0.03 and mesh.has_vertex_colors() == has_colours
    for name in ("map.ply", "map.pcd") if has_colours else ():  # an independent reader of our files
        theirs = np.asarray(open3d.io.read_point_cloud(str(coloured / name)).colors)
        assert_allclose(255 * theirs, read_cloud(coloured / name).colours(), atol=1e-6)
