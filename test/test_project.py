"""The saved project: it opens as it was saved, or not at all, and can be written out again."""

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from loop_scenes import SETTINGS, closed_map, driven, lap
from map_scenes import area, moved, share, turned

from lingbot_map.errors import InputError
from lingbot_map.export.again import export_again
from lingbot_map.export.stage import Export
from lingbot_map.formats.nav2_map import read_nav2_map
from lingbot_map.formats.project import ProjectWriter, read_project
from lingbot_map.records.mapping import FREE, OCCUPIED
from lingbot_map.settings import ExportSettings
from lingbot_map.simulation.drift import drifting
from lingbot_map.simulation.world import block, room

RESULTS = ("map.pgm", "map.yaml", "map.pcd", "trajectory.tum")
SAVE_FOR_EVER = """
import sys
from dataclasses import replace
from pathlib import Path
from lingbot_map.formats.project import ProjectWriter, read_project

project, writer = read_project(Path(sys.argv[1])), ProjectWriter()
while True:
    writer.write(Path(sys.argv[1]), replace(project, tiles=tuple(map(replace, project.tiles))))
    print(flush=True)
"""


def assert_same_files(folder, other, names=RESULTS):
    for name in names:
        assert (folder / name).read_bytes() == (other / name).read_bytes(), name


def test_a_map_with_a_closed_loop_is_written_again_byte_for_byte(tmp_path):
    closed_map(drifting(lap(), 4e-4)).save(tmp_path / "first", [])
    export_again(read_project(tmp_path / "first"), SETTINGS, tmp_path / "again")
    assert_same_files(tmp_path / "first", tmp_path / "again")


def test_the_project_keeps_a_frame_that_was_turned_to_the_walls(tmp_path):
    aligned = replace(SETTINGS, export=ExportSettings(align_to_walls=True))
    closed_map([moved(each, turned(yaw=20)) for each in lap()[:60]], export=Export(aligned)).save(tmp_path / "a", [])
    export_again(read_project(tmp_path / "a"), SETTINGS, tmp_path / "b")
    first, again = (np.loadtxt(tmp_path / name / "trajectory.tum") for name in "ab")
    np.testing.assert_allclose(again, first, atol=1e-5)
    assert np.abs(again[:, 2]).max() < 0.1


def test_the_same_bag_gives_the_same_bytes_and_export_gives_a_coarser_map(lingbot_map, bag, built, tmp_path):
    assert lingbot_map("build", bag, "-o", tmp_path / "twice").returncode == 0
    assert_same_files(built, tmp_path / "twice", [*RESULTS, "project.db", "map.json", "settings.yaml"])
    assert lingbot_map("export", built, "-o", tmp_path, "--set", "occupancy.resolution_m=0.2").returncode == 0
    fine, coarse = (read_nav2_map(folder / "map.yaml") for folder in (built, tmp_path))
    assert coarse.resolution_m == 0.2
    assert 0.7 < 16 * np.sum(coarse.cells == FREE) / np.sum(fine.cells == FREE) <= 1
    assert "another output folder" in lingbot_map("export", built, "-o", built, "--force").stderr


def test_another_band_frees_the_floor_under_a_shelf_or_blocks_it_under_a_beam(tmp_path):
    shelf, beam = (1, 2, 0.9, 2, 3, 1.0), (-3, -3, 1.7, -2, -2, 1.9)
    project = closed_map(driven([*room(-9, -5, 9, 5), block(5, 2, 1, 1, 1), shelf, beam], (-8, 0), (8, 0))).project()

    def cells(height_m, box):
        settings = replace(SETTINGS, occupancy=replace(SETTINGS.occupancy, robot_height_m=height_m))
        export_again(project, settings, tmp_path)
        return area(read_nav2_map(tmp_path / "map.yaml"), box[0] - 0.1, box[1] - 0.1, box[3] + 0.1, box[4] + 0.1)

    assert OCCUPIED in cells(1.5, shelf)
    assert OCCUPIED not in cells(0.5, shelf)
    assert share(cells(0.5, shelf), FREE) > 0.7
    assert share(cells(1.5, beam), FREE) == 1
    assert share(cells(2.2, beam), OCCUPIED) > 0.2
    assert OCCUPIED in cells(0.5, block(5, 2, 1, 1, 1))
    assert FREE not in cells(0.5, block(5, 2, 0.5, 0.5, 1))


@pytest.mark.parametrize(("change", "cure"), [({"resolution_m": 0.08}, "such as 0.1"), ({"min_sweeps": 9}, "build")])
def test_what_only_the_bag_could_change_is_refused(built, tmp_path, change, cure):
    project = read_project(built)
    with pytest.raises(InputError, match=cure):
        export_again(project, replace(SETTINGS, occupancy=replace(project.head.drawn_with, **change)), tmp_path)


def in_sql(statement):
    def spoil(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(statement)

    return spoil


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[data.index(b'"marks"') + 300] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (in_sql("PRAGMA user_version = 2"), "Update lingbot-map"),
        (in_sql("DELETE FROM parts WHERE id = 5"), "damaged"),
        (flip_a_bit, "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:100_000]), "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_text("not a database " * 99), "damaged"),
    ],
)
def test_a_damaged_or_newer_project_is_refused_and_left_alone(built, tmp_path, spoil, complaint):
    path = tmp_path / "project.db"
    shutil.copy(built / "project.db", path)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=complaint):
        read_project(tmp_path)
    assert path.read_bytes() == before


def test_a_second_save_writes_only_what_is_new(built, tmp_path):
    project, writer = read_project(built), ProjectWriter()
    before = np.fromfile(writer.write(tmp_path, project), np.uint8)
    tiles = (*project.tiles[1:], replace(project.tiles[0], ground_m=7.0))
    after = np.fromfile(writer.write(tmp_path, replace(project, tiles=tiles)), np.uint8)
    assert np.mean(before != after[: len(before)]) < 0.05
    assert [tile.ground_m for tile in read_project(tmp_path).tiles] == [tile.ground_m for tile in tiles]


def test_killed_at_any_moment_of_a_save_the_project_opens(built, tmp_path):
    shutil.copy(built / "project.db", tmp_path)
    tiles = len(read_project(built).tiles)
    for delay_s in np.random.default_rng(0).uniform(0, 0.05, 12):
        with subprocess.Popen([sys.executable, "-c", SAVE_FOR_EVER, tmp_path], stdout=subprocess.PIPE) as saver:
            assert saver.stdout.readline()
            time.sleep(delay_s)
            saver.kill()
        assert len(read_project(tmp_path).tiles) == tiles
