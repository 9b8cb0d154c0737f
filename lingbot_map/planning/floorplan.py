"""A map as routes and the browser view use it: a grid, its keep-out zones, and what is odd about it."""

from dataclasses import dataclass, replace
from math import degrees
from os.path import isdir, lexists
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from lingbot_map.arrays import Bools, Floats, Ints
from lingbot_map.errors import InputError
from lingbot_map.formats.nav2_map import FREE_THRESH, load_nav2_map, write_nav2_map
from lingbot_map.records.mapping import FREE, OCCUPIED, UNKNOWN, Cells, Grid

AFFINE = getattr(Image, "Transform", Image).AFFINE  # Pillow 9.0 has no Transform

Point = tuple[float, float]  # x and y
Cell = tuple[int, int]  # row and column


@dataclass(frozen=True, eq=False)
class Floorplan:
    grid: Grid
    keep_out: Bools | None = None
    warnings: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # that it was read from

    def in_cells(self, xy_m: ArrayLike) -> Floats:
        """Positions as column and row, counted from the grid's outer corner."""
        return (np.asarray(xy_m) - self.grid.origin_xy_m) @ self._R_map_grid() / self.grid.resolution_m

    def in_metres(self, column_row: ArrayLike) -> Floats:
        return np.asarray(column_row) * self.grid.resolution_m @ self._R_map_grid().T + self.grid.origin_xy_m

    def centres_m(self, cells: ArrayLike) -> Floats:
        """Of cells given as row and column."""
        return self.in_metres(np.asarray(cells)[..., ::-1] + 0.5)

    def cells_at(self, cells: Ints) -> Cells:
        """What lies off the map is unknown."""
        return looked_up(self.grid.cells, cells, outside=UNKNOWN)

    def _R_map_grid(self) -> Floats:
        cosine, sine = np.cos(self.grid.origin_yaw_rad), np.sin(self.grid.origin_yaw_rad)
        return np.array([[cosine, -sine], [sine, cosine]])


def looked_up(values: np.ndarray, cells: Ints, outside: int) -> np.ndarray:
    """The values at these rows and columns, which need not lie within the array."""
    inside = cells.clip(0, np.array(values.shape) - 1)
    return np.where((inside == cells).all(axis=-1), values[tuple(inside.T)], outside)


def find_map(path: Path) -> Path:
    """The YAML file of a result folder, or the file itself."""
    if not isdir(path):  # noqa: PTH112, as Path.is_dir raises for a name that is too long or forbidden
        return path
    if lexists(path / "map.yaml"):
        return path / "map.yaml"
    maps = sorted(
        each for each in path.glob("*.y*ml") if each.stem != "settings" and not each.stem.endswith("_keepout")
    )
    if len(maps) != 1:
        cure = (
            f"Name one of {', '.join(each.name for each in maps)}" if maps else "Give a result of `lingbot-map build`"
        )
        raise InputError(f"{path} holds no map.yaml. {cure}, or another map's YAML file.")
    return maps[0]


def read_floorplan(yaml_path: Path) -> Floorplan:
    """As nav2 loads it, but unseen space stays unknown. A keep-out mask beside the map is read too."""
    grid, image_path, unseen_as_free = load_nav2_map(yaml_path)
    warnings, files, keep_out = [], [yaml_path, image_path], None
    if unseen_as_free.any():
        grid.cells[unseen_as_free] = UNKNOWN
        warnings.append(
            f"nav2 loads {unseen_as_free.sum():,} cells of the grey for unknown space as free, and may drive there. "
            f"Here they stay unknown. Set free_thresh: {FREE_THRESH} and mode: trinary in {yaml_path.name}."
        )
    if partly := np.count_nonzero(_is_partly_occupied(grid)):
        warnings.append(
            f"{partly:,} cells are neither free nor occupied (1 to 99). Routes cross them, as nav2's costmap does by "
            "default. With mode: trinary, middling greys are unknown instead."
        )
    if grid.origin_yaw_rad:
        warnings.append(
            f"The map's origin is turned by {degrees(grid.origin_yaw_rad):.1f}°. Coordinates here follow that, as "
            "RViz does, but nav2's costmaps and AMCL ignore it. For nav2, turn the image and set the yaw to 0."
        )
    if lexists(mask_path := _mask_path(yaml_path)):
        mask, mask_image_path, _ = load_nav2_map(mask_path)
        keep_out, files = _zones(Floorplan(mask), Floorplan(grid)), [*files, mask_path, mask_image_path]
    return Floorplan(grid, keep_out, tuple(warnings), tuple(files))


def write_floorplan(folder: Path, floorplan: Floorplan) -> None:
    """As map.yaml and, if there are keep-out zones, a mask for nav2's KeepoutFilter."""
    grid, yaml_path = floorplan.grid, folder / "map.yaml"
    if floorplan.keep_out is not None and floorplan.keep_out.any():
        cells = np.where(floorplan.keep_out, np.int8(OCCUPIED), np.int8(FREE))
        mask, mask_path = replace(grid, cells=cells), _mask_path(yaml_path)
        write_nav2_map(mask_path, mask_path.with_suffix(".pgm"), mask)
    write_nav2_map(yaml_path, folder / "map.pgm", grid, "raw" if _is_partly_occupied(grid).any() else "trinary")


def _is_partly_occupied(grid: Grid) -> Bools:
    return (grid.cells > FREE) & (grid.cells < OCCUPIED)


def _mask_path(yaml_path: Path) -> Path:
    return yaml_path.with_name(f"{yaml_path.stem}_keepout.yaml")


def _zones(mask: Floorplan, floorplan: Floorplan) -> Bools:
    """A mask may have a size, resolution and origin of its own. As in nav2, a cell's centre decides."""
    corner, right, up = mask.in_cells(floorplan.in_metres([(0, 0), (1, 0), (0, 1)]))
    to_mask = np.column_stack([right - corner, up - corner, corner]).ravel().tolist()
    zones = Image.fromarray((mask.grid.cells == OCCUPIED).view(np.uint8))
    return np.asarray(zones.transform(floorplan.grid.cells.shape[::-1], AFFINE, to_mask)) > 0
