"""A floorplan in colours, for the browser view's tiles and for the picture of a route."""

from io import BytesIO
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps

from lingbot_map.arrays import Bools, Floats
from lingbot_map.planning.floorplan import Floorplan

Shades = NDArray[np.uint8]  # of cells, with row 0 the lowest y; where several share a pixel, the highest shows
UNSEEN, CLEAR, REACHABLE, FAINT, MIDDLING, KEEP_OUT, WALL = range(7)
PALETTE = bytes.fromhex("d5dae1 ffffff d3f2df e3d9c6 b5a88f f3a6ae 1c2430")
SHADE_OF_CELL = [CLEAR, *[FAINT] * 49, *[MIDDLING] * 50, WALL, *[UNSEEN] * 155]  # a cell as a byte
ROUTE, START, GOAL = "#2563eb", "#15803d", "#dc2626"
SIDE_PX = 1000  # a picture is about this large, or up to twice that


def shades_of(floorplan: Floorplan, reachable: Bools | None = None) -> Shades:
    shades = np.array(Image.fromarray(floorplan.grid.cells.view(np.uint8)).point(SHADE_OF_CELL))
    if reachable is not None:
        np.putmask(shades, reachable, REACHABLE)
    if floorplan.keep_out is not None:
        np.maximum(shades, floorplan.keep_out * np.uint8(KEEP_OUT), out=shades)
    return shades


def halved(shades: Shades) -> Shades:
    """Half as fine, with no wall lost."""
    rows = shades[::2].copy()
    np.maximum(rows[: len(shades) // 2], shades[1::2], out=rows[: len(shades) // 2])
    both, pairs = rows[:, ::2].copy(), shades.shape[1] // 2
    np.maximum(both[:, :pairs], rows[:, 1::2], out=both[:, :pairs])
    return both


def image_of(shades: Shades) -> Image.Image:
    image = Image.fromarray(shades)
    image.putpalette(PALETTE)
    return image


def png_of(image: Image.Image) -> bytes:
    image.save(file := BytesIO(), "PNG", compress_level=3)
    return file.getvalue()


def route_picture(floorplan: Floorplan, reachable: Bools, route_m: Floats) -> bytes:
    """A PNG that lies as the map's own image does."""
    shades, scale = shades_of(floorplan, reachable), 1.0
    while max(shades.shape) > 2 * SIDE_PX:
        shades, scale = halved(shades), scale / 2
    zoom = ceil(SIDE_PX / max(shades.shape))
    image = image_of(shades.repeat(zoom, axis=0).repeat(zoom, axis=1)).convert("RGB")
    pixels, pen = floorplan.in_cells(route_m) * scale * zoom, ImageDraw.Draw(image)
    pen.line(pixels.ravel().tolist(), ROUTE, width=4, joint="curve")
    for centre, colour in ((pixels[0], START), (pixels[-1], GOAL)):
        pen.ellipse([*(centre - 9), *(centre + 9)], colour, "white", width=2)
    return png_of(ImageOps.flip(image))
