"""Reading the binary PCD and PLY files of a result folder, without loading them whole."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats
from lingbot_map.errors import InputError

PLY_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
PLY_TYPES |= {"float": "f4", "double": "f8"}
LONGEST_HEADER = 4096
RGB = ("red", "green", "blue")


class Cloud(NamedTuple):
    rows: np.ndarray  # with named fields, among them x, y and z

    @property
    def is_coloured(self) -> bool:
        names = set(self.rows.dtype.names or ())
        return "rgb" in names or names >= set(RGB)

    def xyz_m(self) -> Floats:
        return np.column_stack([self.rows[axis] for axis in "xyz"]).astype(np.float64)

    def colours(self) -> NDArray[np.uint8] | None:
        if not self.is_coloured:
            return None
        if "rgb" in (self.rows.dtype.names or ()):  # as PCL packs them: the bytes are blue, green, red and a spare
            return np.ascontiguousarray(self.rows["rgb"]).view(np.uint8).reshape(-1, 4)[:, 2::-1]
        return np.column_stack([self.rows[name] for name in RGB]).astype(np.uint8)


def read_cloud(path: Path) -> Cloud:
    try:
        with path.open("rb") as file:
            start = file.read(LONGEST_HEADER).decode("latin-1")
        fields, count, offset = _ply_layout(start) if path.suffix == ".ply" else _pcd_layout(start)
        if not {"x", "y", "z"} <= {name for name, _ in fields}:
            raise ValueError
        return Cloud(np.memmap(path, fields, "r", offset, count) if count else np.zeros(0, fields))
    except (OSError, KeyError, IndexError, TypeError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is cut short, or is no uncompressed binary cloud"
        raise InputError(f"Cannot read {path.name}: {reason}. Write it again with `lingbot-map export`.") from error


def _pcd_layout(start: str) -> tuple[list[tuple[str, str]], int, int]:
    end = start.index("DATA binary\n") + len("DATA binary\n")
    header = {key: values for key, *values in map(str.split, start[:end].splitlines())}
    columns = zip(header["FIELDS"], header["TYPE"], header["SIZE"], strict=True)
    if set(header["COUNT"]) != {"1"}:
        raise ValueError
    return [(name, f"<{kind.lower()}{size}") for name, kind, size in columns], int(header["POINTS"][0]), end


def _ply_layout(start: str) -> tuple[list[tuple[str, str]], int, int]:
    end = start.index("end_header\n", start.index("format binary_little_endian")) + len("end_header\n")
    vertices = start[:end].split("\nelement ")[1]
    fields = [(name, f"<{PLY_TYPES[kind]}") for kind, name in re.findall(r"property (\w+) (\w+)", vertices)]
    return fields, int(vertices.removeprefix("vertex").split()[0]), end
