"""A grid as one JSON file that says how to read it."""

import json
import zlib
from base64 import b64encode
from pathlib import Path

from lingbot_map.formats.atomic import atomic_write
from lingbot_map.records.mapping import FREE, OCCUPIED, UNKNOWN, Grid

VERSION = 1


def write_map_json(path: Path, grid: Grid, ground_height_m: float) -> None:
    height, width = grid.cells.shape
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    document = {
        "format": "lingbot-map occupancy grid",
        "version": VERSION,
        "frame": "map",
        "resolution_m": grid.resolution_m,
        "width": width,
        "height": height,
        "origin_xy_m": list(grid.origin_xy_m),
        "ground_height_m": round(ground_height_m, 3),
        "values": {"unknown": UNKNOWN, "free": FREE, "occupied": OCCUPIED},
        "layout": "Cell (x, y) is at index y * width + x. The origin is the outer corner of cell (0, 0).",
        "encoding": "base64 of zlib of one signed byte for each cell",
        "data": b64encode(packer.compress(grid.cells.tobytes()) + packer.flush()).decode(),
    }
    with atomic_write(path) as file:
        file.write(json.dumps(document, indent=2).encode() + b"\n")
