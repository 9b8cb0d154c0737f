"""Paths in the plane: written as CSV, and read from CSV, TUM or KITTI text."""

import csv
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from math import isfinite
from pathlib import Path

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.errors import InputError
from lingbot_map.formats.atomic import atomic_write

XY_BY_WIDTH = {2: (0, 1), 8: (1, 2), 12: (3, 7)}  # without a header: plain, TUM and KITTI
AXIS_NAME = r"(.*(pos|position|pose|translation)[._ ]?|[tp])?{}([_ ]?[\[(]?m[\])]?)?"
COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")  # and not a spreadsheet's error
CURE = "Give a CSV file with columns named x and y, or a TUM trajectory."


def write_path(path: Path, xy_m: Floats) -> None:
    with atomic_write(path) as file:
        np.savetxt(file, xy_m.round(4) + 0.0, fmt="%.4f", delimiter=",", header="x,y", comments="")


def parse_path(data: bytes) -> Floats:
    """(N, 2). Whatever stands above the header or the first numbers is passed over."""
    text = data.decode("utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig", "replace")
    columns: tuple[int, int] | None = None
    points: list[list[float]] = []
    for number, line in enumerate(text.replace("\N{MINUS SIGN}", "-").splitlines(), 1):
        is_comment = COMMENT.match(line)
        fields = _fields(line.lstrip("# "))
        if not points and (named := _named_columns(fields)):
            columns = named
        elif any(fields) and not is_comment and (columns or all(isfinite(_number(each)) for each in fields)):
            if not (columns := columns or XY_BY_WIDTH.get(len(fields))):
                raise InputError(f"Line {number} has {len(fields)} numbers, and no header names them. {CURE}")
            points.append([_number(fields[column]) if column < len(fields) else np.nan for column in columns])
            if not all(map(isfinite, points[-1])):
                raise InputError(f"Line {number} has no numbers for x and y: {line[:60]!r}. Mend or remove it.")
    if not points:
        raise InputError(f"The file holds no positions. {CURE}")
    return np.array(points)


def _fields(line: str) -> list[str]:
    delimiter = next((each for each in ";\t|," if each in line), None)
    try:
        return [each.strip() for each in next(csv.reader([line], delimiter=delimiter))] if delimiter else line.split()
    except csv.Error:
        return []


def _named_columns(fields: list[str]) -> tuple[int, int] | None:
    xs, ys = (
        [i for i, name in enumerate(fields) if re.fullmatch(AXIS_NAME.format(axis), name[-60:].lower())]
        for axis in "xy"
    )
    return (xs[0], ys[0]) if xs and ys else None


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan
