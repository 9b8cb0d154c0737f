"""Painting on a map, and saving the result as a copy."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from itertools import count
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from PIL import Image, ImageDraw

from lingbot_map.errors import InputError
from lingbot_map.planning.floorplan import Floorplan, write_floorplan
from lingbot_map.records.mapping import FREE, OCCUPIED

INKS = {"free": 1, "wall": 2, "keepout": 3}


class Stroke(NamedTuple):
    """In metres, so that it stays in its place while a live map grows."""

    ink: int
    width_m: float
    xy_m: tuple[tuple[float, float], ...]


def painted(floorplan: Floorplan, strokes: Sequence[Stroke]) -> Floorplan:
    """Free and wall replace what a cell was. Keep-out leaves the map as it is, and is lifted by either of those."""
    if not strokes:
        return floorplan
    grid = floorplan.grid
    cells = Image.fromarray(grid.cells.view(np.uint8)).copy()
    mask = Image.new("1", cells.size) if floorplan.keep_out is None else Image.fromarray(floorplan.keep_out).copy()
    for stroke in strokes:
        centres, width = np.floor(floorplan.in_cells(stroke.xy_m)), max(round(stroke.width_m / grid.resolution_m), 1)
        _draw(mask, centres, width, int(stroke.ink == INKS["keepout"]))
        if stroke.ink != INKS["keepout"]:
            _draw(cells, centres, width, OCCUPIED if stroke.ink == INKS["wall"] else FREE)
    keep_out = np.asarray(mask.convert("L")) > 0
    return replace(floorplan, grid=replace(grid, cells=np.array(cells).view(np.int8)), keep_out=keep_out)


def _draw(image: Image.Image, centres: np.ndarray, width: int, value: int) -> None:
    pen = ImageDraw.Draw(image)
    pen.point(centres.ravel().tolist(), value)
    pen.line(centres.ravel().tolist(), value, width)
    for x, y in (centres - (width - 1) // 2).tolist() if width > 1 else ():
        pen.ellipse([x, y, x + width - 1, y + width - 1], value)


def save_copy(floorplan: Floorplan, parent: Path) -> Path:
    """Into a folder that did not exist before, so that no file can be replaced."""
    folder = _new_folder(parent)
    try:
        write_floorplan(folder, floorplan)
    except InputError:
        rmtree(folder, ignore_errors=True)
        raise
    return folder


def _new_folder(parent: Path) -> Path:
    names = (parent / f"touched-up-{number}" for number in count(1))
    try:
        parent.mkdir(parents=True, exist_ok=True)
        while True:
            with suppress(FileExistsError):  # which also settles it between two pages that save at once
                (folder := next(names)).mkdir()
                return folder
    except OSError as error:
        raise InputError(f"Cannot write to {parent}: {error.strerror}. Download the map instead.") from error


def zipped(floorplan: Floorplan) -> bytes:
    with TemporaryDirectory() as folder, ZipFile(file := BytesIO(), "w", ZIP_DEFLATED, compresslevel=3) as archive:
        write_floorplan(Path(folder), floorplan)
        for each in sorted(Path(folder).iterdir()):
            archive.write(each, each.name)
    return file.getvalue()
