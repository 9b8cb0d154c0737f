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
from lingbot_map.formats.nav2_map import FURTHEST_M

XY_BY_WIDTH = {2: (0, 1), 8: (1, 2), 12: (3, 7)}  # without a header: plain, TUM and KITTI
AXIS_NAME = r"(.*(pos|position|pose|translation)[._ ]?|[tp])?{}([_ ]?[\[(]?m[\])]?)?"
COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")  # and not a spreadsheet's error
LONGEST_PREAMBLE = 1000  # lines
CURE = "Give a CSV file with columns named x and y, or a TUM trajectory."


def write_path(path: Path, xy_m: Floats) -> None:
    with atomic_write(path) as file:
        np.savetxt(file, xy_m.round(4) + 0.0, fmt="%.4f", delimiter=",", header="x,y", comments="")


def parse_path(data: bytes) -> Floats:
    """(N, 2). Whatever stands above the header or the first numbers is passed over."""
    text = data.decode("utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig", "replace")
    lines = text.replace("\N{MINUS SIGN}", "-").splitlines()
    first, columns = _layout(lines)
    points = []
    for number, line in enumerate(lines[first:], first + 1):
        if not COMMENT.match(line) and any(fields := _fields(line)):
            points.append([_number(fields[column]) if column < len(fields) else np.nan for column in columns])
            if not all(abs(each) <= FURTHEST_M for each in points[-1]):
                raise InputError(f"Line {number} has no x and y in metres: {line[:60]!r}. Mend or remove it.")
    if not points:
        raise InputError(f"The file holds no positions. {CURE}")
    return np.array(points)


def _layout(lines: list[str]) -> tuple[int, tuple[int, ...]]:
    """The index of the line where positions begin, and the columns of x and y."""
    columns: tuple[int, ...] = ()
    above = []  # comments and titles
    for i, line in enumerate(lines[:LONGEST_PREAMBLE]):
        fields = _fields(line.lstrip("# "))
        if COMMENT.match(line) or not any(fields):
            above.append(fields)
        elif len(named := _named_columns(fields)) == 2:
            columns = named
        elif columns:
            return i, columns
        elif all(isfinite(_number(each)) for each in fields):
            return i, _implied_columns(above, len(fields), i + 1)
        else:
            above.append(fields)
    return len(lines), ()


def _implied_columns(above: list[list[str]], width: int, line_number: int) -> tuple[int, ...]:
    """A comment may just speak of x and y, so it counts as a header only if it has a word for each column."""
    headers = [_named_columns(words) for words in above if len(words) == width]
    columns = max(headers, key=len, default=()) or XY_BY_WIDTH.get(width, ())
    if len(columns) != 2:
        raise InputError(f"Line {line_number} has {width} numbers, and no header names x and y. {CURE}")
    return columns


def _fields(line: str) -> list[str]:
    delimiter = next((each for each in ";\t|," if each in line), None)
    try:
        return [each.strip() for each in next(csv.reader([line], delimiter=delimiter))] if delimiter else line.split()
    except csv.Error:
        return []


def _named_columns(fields: list[str]) -> tuple[int, ...]:
    """Of x and of y, as far as they are there."""
    xs, ys = (
        [i for i, name in enumerate(fields) if re.fullmatch(AXIS_NAME.format(axis), name[-60:].lower())]
        for axis in "xy"
    )
    return *xs[:1], *ys[:1]


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan
