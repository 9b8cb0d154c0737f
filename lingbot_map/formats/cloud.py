"""Point clouds as binary PCD or PLY, with x, y, z and intensity as 32-bit floats, and perhaps a colour."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from lingbot_map.arrays import Floats32
from lingbot_map.formats.atomic import atomic_write
from lingbot_map.records.colour import COLOUR, rgb_of, with_rgb_field

HEADERS = {
    ".pcd": """\
# .PCD v0.7 - Point Cloud Data file format{padding}
VERSION 0.7
FIELDS x y z intensity{0}
SIZE 4 4 4 4{1}
TYPE F F F F{2}
COUNT 1 1 1 1{3}
WIDTH {count}
HEIGHT 1
VIEWPOINT 0 0 0 1 0 0 0
POINTS {count}
DATA binary
""",
    ".ply": """\
ply
format binary_little_endian 1.0
comment lingbot-map{padding}
element vertex {count}
property float x
property float y
property float z
property float intensity
{0}end_header
""",
}
COLOUR_FIELDS = {
    ".pcd": (" rgb", " 4", " F", " 1"),
    ".ply": ("property uchar red\nproperty uchar green\nproperty uchar blue\n",),
}


def write_cloud(path: Path, parts: Iterable[Floats32], is_coloured: bool = False) -> None:
    """The points come in parts, so that a large cloud is never in memory whole."""
    header = partial(HEADERS[path.suffix].format, *(COLOUR_FIELDS[path.suffix] if is_coloured else [""] * 4))
    longest, count = len(header(count=10**12, padding="")), 0
    with atomic_write(path) as file:
        file.seek(longest)  # the header comes last, as it holds the count
        for part in parts:
            file.write(_rows(part, path.suffix, is_coloured).tobytes())
            count += len(part)
        file.seek(0)
        padding = " " * (longest - len(header(count=count, padding="")))
        file.write(header(count=count, padding=padding).encode())


def _rows(points: Floats32, suffix: str, is_coloured: bool) -> np.ndarray:
    if is_coloured and suffix == ".pcd":
        return with_rgb_field(points)
    plain = np.ascontiguousarray(points[:, :COLOUR], "<f4")
    return np.hstack([plain.view(np.uint8), rgb_of(points)]) if is_coloured else plain
