"""Files are checked by readers written here from each format's definition."""

import json
import zlib
from base64 import b64decode

import numpy as np
import pytest
import yaml
from map_scenes import turned
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from lingbot_map.errors import InputError
from lingbot_map.formats.atomic import atomic_write
from lingbot_map.formats.cloud import write_cloud
from lingbot_map.formats.map_json import write_map_json
from lingbot_map.formats.nav2_map import read_nav2_map, write_nav2_map
from lingbot_map.formats.trajectory import write_kitti, write_tum
from lingbot_map.records.mapping import Grid

GRID = Grid(np.random.default_rng(0).choice(np.int8([-1, 0, 100]), (7, 12)), 0.05, (-123.45, 6.7))
YAML = "image: map.png\nresolution: 0.05\norigin: [-1.5, 2, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
GREYS = [0, 50, 89, 90, 100, 101, 205, 206, 255]


def read(folder, text=YAML, pixels=(GREYS,), encoding="utf-8", dtype=np.uint8):
    Image.fromarray(np.array(pixels, dtype)).save(folder / "map.png")
    (folder / "map.yaml").write_bytes(text.encode(encoding))
    return read_nav2_map(folder / "map.yaml")


@pytest.mark.parametrize("image_name", ["map.pgm", "map.png", "no: #1 é.pgm"])
def test_nav2_finds_each_cell_in_its_place(tmp_path, image_name):
    write_nav2_map(tmp_path / "map.yaml", tmp_path / image_name, GRID)
    description = yaml.safe_load((tmp_path / "map.yaml").read_bytes())
    grey = np.asarray(Image.open(tmp_path / description["image"]))
    assert set(grey.flat) == {0, 205, 254}
    assert (description["origin"], description["resolution"], description["negate"]) == ([-123.45, 6.7, 0], 0.05, 0)
    for (y, x), cell in np.ndenumerate(GRID.cells):
        occupancy = 1 - grey[len(grey) - 1 - y, x] / 255
        loaded = (
            100 if occupancy > description["occupied_thresh"] else 0 if occupancy < description["free_thresh"] else -1
        )
        assert loaded == cell
    assert_array_equal(read_nav2_map(tmp_path / "map.yaml").cells, GRID.cells)


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        (YAML, [100, 100, 100, -1, -1, -1, -1, 0, 0]),
        (YAML.replace("0.196", "0.25"), [100, 100, 100, -1, -1, -1, 0, 0, 0]),
        (YAML.replace("negate: 0", "negate: 1"), [0, -1, -1, -1, -1, -1, 100, 100, 100]),
        (YAML.replace("negate: 0", "negate: True"), [0, -1, -1, -1, -1, -1, 100, 100, 100]),
        (YAML + "mode: scale", [100, 100, 100, 99, 91, 90, 0, 0, 0]),
        (YAML + "mode: Raw", [0, 50, 89, 90, 100, -1, -1, -1, -1]),
        (YAML.replace("negate: 0", "negate: 1") + "mode: raw", [0, 50, 89, 90, 100, -1, -1, -1, -1]),
    ],
)
def test_greys_are_read_as_map_server_reads_them(tmp_path, text, cells):
    assert read(tmp_path, text).cells.tolist() == [cells]


@pytest.mark.parametrize(("mode", "cells"), [("trinary", [100, -1]), ("scale", [100, -1]), ("raw", [0, 0])])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_pixel_that_is_not_opaque_is_unknown(tmp_path, mode, cells, channels):
    pixels = [[[0] * channels + [255], [0] * channels + [254]]]
    assert read(tmp_path, f"{YAML}mode: {mode}", pixels).cells.tolist() == [cells]


def test_sixteen_bit_greys_are_scaled(tmp_path):
    assert read(tmp_path, pixels=[[0, 205 * 257, 65535]], dtype=np.uint16).cells.tolist() == [[100, -1, 0]]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (YAML.replace("\n", "\r\n"), "utf-8-sig"),
        (YAML, "utf-16"),
        (YAML.replace("0.05", "5e-2").replace("map.png", '"./map.png"  # edited'), "utf-8"),
        (YAML.replace("[-1.5, 2, 0]", "\n- -1.5\n- 2.\n- 0"), "utf-8"),
        (YAML.replace("map.png", "/home/elsewhere/map.png"), "utf-8"),
    ],
)
def test_the_yaml_may_be_saved_in_many_ways(tmp_path, text, encoding):
    grid = read(tmp_path, text, encoding=encoding)
    assert (grid.resolution_m, grid.origin_xy_m) == (0.05, (-1.5, 2.0))
    assert_array_equal(grid.cells, read(tmp_path).cells)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "does not describe a map"),
        ("image: [", "not YAML"),
        (YAML.replace("negate: 0\n", ""), "no `negate`"),
        (YAML.replace("0.05", "0,05"), "`resolution` cannot be '0,05'"),
        (YAML.replace("0.05", "-1"), "`resolution`"),
        (YAML.replace("2, 0]", "2]"), "`origin`"),
        (YAML + "mode: binary", "trinary, scale or raw"),
        (YAML.replace("map.png", "gone.png"), "gone.png: No such file"),
        (YAML.replace("map.png", "map.yaml"), "not an image"),
    ],
)
def test_a_bad_map_is_explained(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_map_json_holds_the_grid(tmp_path):
    write_map_json(tmp_path / "map.json", GRID, 1.5)
    document = json.loads((tmp_path / "map.json").read_bytes())
    cells = np.frombuffer(zlib.decompress(b64decode(document["data"])), np.int8)
    assert_array_equal(cells.reshape(document["height"], document["width"]), GRID.cells)
    assert (document["version"], document["origin_xy_m"], document["ground_height_m"]) == (1, [-123.45, 6.7], 1.5)


@pytest.mark.parametrize(
    ("name", "count", "last_line"),
    [("a.pcd", b"POINTS 5\n", b"DATA binary\n"), ("a.ply", b"vertex 5\n", b"end_header\n")],
)
def test_a_cloud_is_its_header_and_packed_floats(tmp_path, name, count, last_line):
    points = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)
    write_cloud(tmp_path / name, [points[:2], points[2:]])
    header, _, body = (tmp_path / name).read_bytes().partition(last_line)
    assert count in header
    assert_array_equal(np.frombuffer(body, "<f4").reshape(-1, 4), points)


def test_trajectories_keep_their_order_of_fields(tmp_path):
    poses = np.array([turned(yaw=90, xyz=(1, 2, 3))])
    write_tum(tmp_path / "a.tum", [1_700_000_000_123_456_789], poses)
    stamp, *values = (tmp_path / "a.tum").read_text().removesuffix("\n").split(" ")
    assert stamp == "1700000000.123456789"
    assert_allclose(np.array(values, float), [1, 2, 3, 0, 0, 0.5**0.5, 0.5**0.5])
    write_kitti(tmp_path / "a.kitti", poses)
    assert_allclose(np.loadtxt(tmp_path / "a.kitti"), [0, -1, 0, 1, 1, 0, 0, 2, 0, 0, 1, 3], atol=1e-12)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "map").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "map") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("map", b"old")]


def test_an_unwritable_path_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"), atomic_write(tmp_path / "file" / "map"):
        pass
