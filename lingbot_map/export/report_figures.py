"""The report's figures as inline SVG. Importing a plotting library would take longer than mapping a short bag."""

from base64 import b64encode
from collections.abc import Mapping
from html import escape
from io import BytesIO

import numpy as np
from PIL import Image

from lingbot_map.arrays import Floats
from lingbot_map.records.mapping import FREE, OCCUPIED, Cells, Grid

BLUE, ORANGE, GREEN, FAINT = "#0072b2", "#d55e00", "#009e73", "#c9ced6"
AXIS_COLOURS = {"x": ORANGE, "y": GREEN, "z": BLUE}
WIDTH, HEIGHT = 320, 140  # of a chart
LEFT, TOP, RIGHT, BOTTOM = 62, 8, 316, 120  # of its plotting area
LONGEST_IMAGE_SIDE = 2000
MOST_PATH_POINTS = 4000


def line_chart(title: str, times_s: Floats, values: Floats) -> str:
    """One value over time, or the x, y and z of a vector."""
    columns = values.reshape(len(times_s), -1).T
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    if low == high:
        low, high = min(low, 0.0), max(high, 1.0)
    is_vector = len(columns) == len(AXIS_COLOURS)
    parts = [
        f'<path d="M{LEFT} {TOP}H{RIGHT}V{BOTTOM}H{LEFT}Z" fill="none" stroke="{FAINT}"/>',
        _label(f"{high:.3g}", LEFT - 5, TOP + 8, "end"),
        _label(f"{low:.3g}", LEFT - 5, BOTTOM, "end"),
        _label("0 s", LEFT, HEIGHT - 6),
        _label(f"{times_s[-1]:.1f} s", RIGHT, HEIGHT - 6, "end"),
    ]
    for column, colour in zip(columns, AXIS_COLOURS.values() if is_vector else [BLUE] * len(columns), strict=True):
        shown = np.isfinite(column)
        x, y = _envelope(times_s[shown], column[shown])
        x, y = np.interp(x, (0.0, times_s[-1]), (LEFT, RIGHT)), np.interp(y, (low, high), (BOTTOM, TOP))
        parts.append(_polyline(np.column_stack([x, y]), colour, 1))
    legend = "".join(f' <b style="color:{colour}">{axis}</b>' for axis, colour in AXIS_COLOURS.items())
    return _figure(escape(title) + (legend if is_vector else ""), f"0 0 {WIDTH} {HEIGHT}", parts)


def bar_chart(title: str, values: Mapping[str, float]) -> str:
    row_height, start, full_length = 22, 72, 200
    largest = max(values.values(), default=0.0) or 1.0
    parts = []
    for row, (name, value) in enumerate(values.items()):
        y, length = row * row_height + 6, full_length * value / largest
        parts += [
            _label(name, start - 6, y + 12, "end"),
            f'<rect x="{start}" y="{y}" width="{length:.1f}" height="16" fill="{BLUE}"/>',
            _label(f"{value:.2f}", start + length + 4, y + 12),
        ]
    return _figure(escape(title), f"0 0 {WIDTH} {len(values) * row_height + 6}", parts)


def map_figure(grid: Grid | None, path_xy_m: Floats) -> str:
    """The path from above, over the grid if there is one. The figure's unit is the metre, with y flipped."""
    corners, parts = [path_xy_m.min(axis=0) - 1.0, path_xy_m.max(axis=0) + 1.0], []
    if grid is not None:
        cells, factor = _shrunk(grid.cells)
        x, y = grid.origin_xy_m
        height, width = np.array(cells.shape) * factor * grid.resolution_m
        corners += [(x, y), (x + width, y + height)]
        place = f'x="{x:.3f}" y="{-y - height:.3f}" width="{width:.3f}" height="{height:.3f}"'
        parts.append(f'<image {place} href="data:image/png;base64,{b64encode(_png(cells)).decode()}"/>')
    (left, bottom), (right, top) = np.min(corners, axis=0), np.max(corners, axis=0)
    path = path_xy_m[:: len(path_xy_m) // MOST_PATH_POINTS + 1] * (1, -1)
    radius = max(right - left, top - bottom) / 150
    parts += [
        _polyline(path, BLUE, 2),
        f'<circle cx="{path[0, 0]:.2f}" cy="{path[0, 1]:.2f}" r="{radius:.3f}" fill="{ORANGE}"/>',
    ]
    caption = f"x from {left:.1f} to {right:.1f} m, y from {bottom:.1f} to {top:.1f} m. The path starts at the dot."
    view = f"{left:.3f} {-top:.3f} {right - left:.3f} {top - bottom:.3f}"
    return f'<div class="map">{_figure(caption, view, parts)}</div>'


def _envelope(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A long series cut to its least and greatest value in each pixel, so that no spike is lost."""
    if len(x) <= 2 * WIDTH:
        return x, y
    starts = np.linspace(0, len(x), WIDTH, endpoint=False).astype(np.int64)
    extremes = np.column_stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)])
    return np.repeat(x[starts], 2), extremes.ravel()


def _shrunk(cells: Cells) -> tuple[Cells, int]:
    """The cells in blocks that fit the image, and a block's side. Occupied beats free, and free beats unknown."""
    factor = -(-max(cells.shape) // LONGEST_IMAGE_SIDE)
    blocks = cells[::factor, ::factor].copy()
    for row, column in np.ndindex(factor, factor):
        part = cells[row::factor, column::factor]
        covered = blocks[: part.shape[0], : part.shape[1]]
        np.maximum(covered, part, out=covered)
    return blocks, factor


def _png(cells: Cells) -> bytes:
    greys = np.full(cells.shape, 205, np.uint8)
    greys[cells == FREE], greys[cells == OCCUPIED] = 255, 0
    file = BytesIO()
    Image.fromarray(greys[::-1]).save(file, "PNG", compress_level=3)
    return file.getvalue()


def _polyline(points: Floats, colour: str, width_px: int) -> str:
    pairs = " ".join(f"{x:.2f},{y:.2f}" for x, y in points.tolist())
    pen = f'stroke="{colour}" stroke-width="{width_px}" stroke-linejoin="round" vector-effect="non-scaling-stroke"'
    return f'<polyline points="{pairs}" fill="none" {pen}/>'


def _label(text: str, x: float, y: float, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _figure(caption_html: str, view_box: str, parts: list[str]) -> str:
    return f'<figure><figcaption>{caption_html}</figcaption><svg viewBox="{view_box}">{"".join(parts)}</svg></figure>\n'
