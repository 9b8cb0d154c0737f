"""Point clouds as binary PCD or PLY, with x, y, z and intensity as 32-bit floats."""

from collections.abc import Iterable
from pathlib import Path

from lingbot_map.arrays import Floats32
from lingbot_map.formats.atomic import atomic_write

HEADERS = {
    ".pcd": """\
# .PCD v0.7 - Point Cloud Data file format{padding}
VERSION 0.7
FIELDS x y z intensity
SIZE 4 4 4 4
TYPE F F F F
COUNT 1 1 1 1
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
end_header
""",
}


def write_cloud(path: Path, parts: Iterable[Floats32]) -> None:
    """The points come as (N, 4) parts, so that a large cloud is never in memory whole."""
    header = HEADERS[path.suffix]
    longest, count = len(header.format(count=10**12, padding="")), 0
    with atomic_write(path) as file:
        file.seek(longest)  # the header comes last, as it holds the count
        for part in parts:
            file.write(part.astype("<f4", copy=False).tobytes())
            count += len(part)
        file.seek(0)
        padding = " " * (longest - len(header.format(count=count, padding="")))
        file.write(header.format(count=count, padding=padding).encode())
