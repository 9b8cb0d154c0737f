"""A map as routes and the browser view use it: a grid, its keep-out zones, and what is odd about it."""

from dataclasses import dataclass
from math import degrees
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lingbot_map.arrays import Bools, Floats
from lingbot_map.errors import InputError
from lingbot_map.formats.nav2_map import FREE_THRESH, load_nav2_map, write_nav2_map
from lingbot_map.records.mapping import FREE, OCCUPIED, UNKNOWN, Grid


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

    def _R_map_grid(self) -> Floats:
        cosine, sine = np.cos(self.grid.origin_yaw_rad), np.sin(self.grid.origin_yaw_rad)
        return np.array([[cosine, -sine], [sine, cosine]])


def find_map(path: Path) -> Path:
    """The YAML file of a result folder, or the file itself."""
    if not path.is_dir():
        return path
    if (path / "map.yaml").exists():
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
    if (mask_path := _mask_path(yaml_path)).exists():
        mask, mask_image_path, _ = load_nav2_map(mask_path)
        if _layout(mask) == _layout(grid):
            keep_out, files = mask.cells == OCCUPIED, [*files, mask_path, mask_image_path]
        else:
            warnings.append(f"{mask_path.name} is ignored: give it the map's size, resolution and origin.")
    return Floorplan(grid, keep_out, tuple(warnings), tuple(files))


def write_floorplan(folder: Path, floorplan: Floorplan) -> None:
    """As map.yaml and, if there are keep-out zones, a mask for nav2's KeepoutFilter."""
    grid, yaml_path = floorplan.grid, folder / "map.yaml"
    if floorplan.keep_out is not None and floorplan.keep_out.any():
        cells = np.where(floorplan.keep_out, np.int8(OCCUPIED), np.int8(FREE))
        mask, mask_path = Grid(cells, *_layout(grid)[1:]), _mask_path(yaml_path)
        write_nav2_map(mask_path, mask_path.with_suffix(".pgm"), mask)
    write_nav2_map(yaml_path, folder / "map.pgm", grid, "raw" if _is_partly_occupied(grid).any() else "trinary")


def _is_partly_occupied(grid: Grid) -> Bools:
    return (grid.cells > FREE) & (grid.cells < OCCUPIED)


def _mask_path(yaml_path: Path) -> Path:
    return yaml_path.with_name(f"{yaml_path.stem}_keepout.yaml")


def _layout(grid: Grid) -> tuple[tuple[int, ...], float, tuple[float, float], float]:
    return grid.cells.shape, grid.resolution_m, grid.origin_xy_m, grid.origin_yaw_rad
