"""Maps as nav2's map_server loads them: an image and a YAML file."""

import reprlib
import warnings
from collections.abc import Callable
from functools import partial
from os.path import isfile
from pathlib import Path, PureWindowsPath
from typing import Any, Literal, NamedTuple

import numpy as np
import yaml
from PIL import Image, ImageOps

from lingbot_map.arrays import Bools
from lingbot_map.errors import InputError
from lingbot_map.formats.atomic import atomic_write
from lingbot_map.records.mapping import FREE, OCCUPIED, UNKNOWN, Cells, Grid

OCCUPIED_GREY, UNKNOWN_GREY, FREE_GREY = 0, 205, 254
UNSEEN_GREYS = (204, 205)  # the second is nav2's, which an image editor may round to the first
OCCUPIED_THRESH = 0.65
FREE_THRESH = 0.196  # grey 205 is 0.19608, so with the customary 0.25 unknown space would load as free
IMAGE_OPTIONS: dict[str, dict[str, Any]] = {".pgm": {"format": "PPM"}, ".png": {"format": "PNG", "compress_level": 1}}
LARGEST_YAML = 1 << 16  # bytes
FURTHEST_M = 1e8
FLAGS = {"true": True, "yes": True, "y": True, "on": True, "false": False, "no": False, "n": False, "off": False}


class Description(NamedTuple):
    """A map's YAML file."""

    image: str
    resolution: float
    origin: tuple[float, float, float]
    negate: bool
    occupied_thresh: float
    free_thresh: float
    mode: str


class LoadedMap(NamedTuple):
    grid: Grid
    image_path: Path
    unseen_as_free: Bools  # cells in the grey that savers use for unknown space, which nav2 would drive over


def write_nav2_map(yaml_path: Path, image_path: Path, grid: Grid, mode: Literal["trinary", "raw"] = "trinary") -> None:
    """The image is a .pgm or .png in the YAML file's folder. Only a raw map can hold cells between 0 and 100."""
    grey_of_cell = np.full(256, UNKNOWN_GREY, np.uint8)
    grey_of_cell[[FREE, OCCUPIED]] = FREE_GREY, OCCUPIED_GREY
    image = Image.fromarray(grid.cells.view(np.uint8)[::-1])
    if mode == "trinary":
        image = image.point(grey_of_cell.tolist())
    with atomic_write(image_path) as file:
        image.save(file, **IMAGE_OPTIONS[image_path.suffix])
    description = {
        "image": image_path.name,
        "mode": mode,
        "resolution": float(grid.resolution_m),
        "origin": [*map(float, grid.origin_xy_m), float(grid.origin_yaw_rad)],
        "negate": 0,
        "occupied_thresh": OCCUPIED_THRESH,
        "free_thresh": FREE_THRESH,
    }
    with atomic_write(yaml_path) as file:
        yaml.safe_dump(
            description, file, encoding="utf-8", allow_unicode=True, sort_keys=False, default_flow_style=None
        )


def read_nav2_map(yaml_path: Path) -> Grid:
    """The grid that map_server publishes for this file, as of Jazzy 1.3.7."""
    return load_nav2_map(yaml_path).grid


def load_nav2_map(yaml_path: Path) -> LoadedMap:
    description = _read_description(yaml_path)
    image_path = _find_image(yaml_path, description.image)
    grey, opaque = _read_image(image_path)
    cells = np.array(grey.point(_cell_of_grey(description).view(np.uint8).tolist())).view(np.int8)
    if description.mode != "raw" and opaque is not None:
        cells[~opaque] = UNKNOWN
    is_unseen = np.asarray(grey.point(_is_unseen_as_free(description).astype(int).tolist())).view(np.bool_)
    x, y, yaw = description.origin
    return LoadedMap(Grid(cells, description.resolution, (x, y), yaw), image_path, is_unseen & (cells != UNKNOWN))


def _cell_of_grey(description: Description) -> Cells:
    grey = np.arange(256)
    if description.mode == "raw":
        return np.where(grey <= OCCUPIED, grey, UNKNOWN).astype(np.int8)
    shade = grey.astype(np.float32) / np.float32(255)
    occupancy = shade if description.negate else 1 - shade
    free, occupied = np.float32(description.free_thresh), np.float32(description.occupied_thresh)
    cells = np.full(256, UNKNOWN, np.int8)
    if description.mode == "scale":
        between = (free < occupancy) & (occupancy < occupied)
        cells[between] = np.floor((occupancy[between] - free) / (occupied - free) * 100 + 0.5)
    cells[occupancy >= occupied] = OCCUPIED
    cells[occupancy <= free] = FREE
    return cells


def _is_unseen_as_free(description: Description) -> Bools:
    """For each grey. nav2's costmap takes all that is neither unknown nor fully occupied as free."""
    shade = np.arange(256)[:: -1 if description.negate else 1]
    is_passable = ~np.isin(_cell_of_grey(description), (UNKNOWN, OCCUPIED))
    return np.isin(shade, UNSEEN_GREYS) & is_passable & (description.mode != "raw")


def _read_description(path: Path) -> Description:
    try:
        with path.open("rb") as file:
            text = file.read(LARGEST_YAML + 1)
        document = len(text) <= LARGEST_YAML and yaml.load(text, yaml.BaseLoader)  # as text: each key knows its type
    except OSError as error:
        raise InputError(f"Cannot read the map {path}: {error.strerror}. Give the map's .yaml file.") from error
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}," if mark else path
        raise InputError(f"{where} is not YAML. Give the map's .yaml file, in UTF-8 and without tabs.") from error
    if not isinstance(document, dict) or not document.keys() & {"image", "resolution", "origin"}:
        raise InputError(f"{path} does not describe a map. Give the .yaml file that names the map's image.")
    values = {"mode": "trinary", **document}

    def value(key: str, convert: Callable[[Any], Any], wanted: str) -> Any:
        if key not in values:
            raise InputError(f"{path} has no `{key}`. Add it as {wanted}.")
        try:
            return convert(values[key])
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{path}: `{key}` cannot be {reprlib.repr(values[key])}. Give {wanted}.") from None

    description = Description(
        image=value("image", _file_name, "the image's file name"),
        resolution=value("resolution", partial(_number, low=1e-4, high=1e3), "a cell's side in metres, such as 0.05"),
        origin=value("origin", _origin, "[x, y, yaw]"),
        negate=value("negate", _flag, "0 or 1"),
        occupied_thresh=value("occupied_thresh", _share, f"a number from 0 to 1, such as {OCCUPIED_THRESH}"),
        free_thresh=value("free_thresh", _share, f"a number from 0 to 1, such as {FREE_THRESH}"),
        mode=value("mode", _mode, "trinary, scale or raw"),
    )
    if description.mode != "raw" and description.free_thresh > description.occupied_thresh:
        raise InputError(f"{path}: `free_thresh` is above `occupied_thresh`, so obstacles may load as free. Lower it.")
    return description


def _number(text: str, low: float = -FURTHEST_M, high: float = FURTHEST_M) -> float:
    if not low <= (number := float(text)) <= high:
        raise ValueError
    return number


def _share(text: str) -> float:
    return _number(text, 0.0, 1.0)


def _origin(items: list[str]) -> tuple[float, float, float]:
    if not isinstance(items, list):
        raise TypeError
    x, y, yaw = map(_number, items)
    return x, y, yaw


def _flag(text: str) -> bool:
    return FLAGS[text.lower()] if text.isalpha() else int(text) != 0


def _mode(text: str) -> str:
    if text.lower() not in ("trinary", "scale", "raw"):
        raise ValueError
    return text.lower()


def _file_name(text: str) -> str:
    if not text.strip():
        raise ValueError
    return text


def _find_image(yaml_path: Path, name: str) -> Path:
    """ROS 1's saver wrote absolute paths, which break when a map is copied: its image is then beside the YAML file."""
    named = yaml_path.parent / name
    beside = yaml_path.parent / PureWindowsPath(name).name
    return beside if not isfile(named) and isfile(beside) else named  # noqa: PTH113, as Path.is_file may raise


def _read_image(path: Path) -> tuple[Image.Image, Bools | None]:
    """The grey levels with the lowest y first, and which pixels are opaque, unless all must be."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's, about size and metadata
            with Image.open(path) as stored:
                image = ImageOps.flip(stored)
        if image.mode.startswith("I"):  # 16 bits, which Pillow would clip instead of scaling
            return Image.fromarray(np.round(np.asarray(image) / 257).astype(np.uint8)), None
        if image.mode == "L" and "transparency" not in image.info:
            return image, None
        grey, alpha = image.convert("RGBA").convert("LA").split()
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged, too large or not an image"
        raise InputError(f"Cannot read the map's image {path}: {reason}. Check `image` in the YAML file.") from error
    return grey, np.asarray(alpha) == 255
