"""The evidence of a 2D laser: log-odds in the cells of one submap."""

from math import ceil, cos, sin, sqrt

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Floats32, Ints
from lingbot_map.jit import lean_kernel, step
from lingbot_map.occupancy.drawing import is_tail
from lingbot_map.occupancy.rules import Rules
from lingbot_map.occupancy.window import paint_track
from lingbot_map.planar.poses import Pose
from lingbot_map.records.mapping import TILE_CELLS, Mark, Marks

Evidence = NDArray[np.int8]  # (rows, columns, 4)
Returns = NDArray[np.uint16]
LOG_ODDS, SCANS, LAST_SCAN, CROSSED = range(4)  # SCANS counts those that hit the cell
SKIMMED, PASSED, PASSED_NEAR = 1, 2, 3  # how beams have crossed it
HIT, MISS_DENSE, MISS_NEAR, MISS_FAR = 6, -5, -2, -1
LEAST, CLEAR, ESTABLISHED, MOST = -12, -6, 24, 60
NEAR_M, DENSE_M = 6.0, 0.03  # a table leg may slip between beams, but hardly where they are so near each other
SKIM_CELLS, LEAST_SINE = 1.5, 0.05  # a beam this near to the wall that it ends on says nothing against that wall
BRIDGED_M, STRAIGHT_M = 0.25, 0.04
PARTED_CELLS, FIXED = 0.7, 2.0**32
CLEARING_RAYS = 400  # of a scan with several times as many, the rays take turns to clear the floor
SPARSE_RAYS = 240  # a wall's direction is taken between rays as far apart as in such a scan
UNSEEN, LIKELY_FREE, LIKELY_OCCUPIED, SURELY_FREE, SURELY_OCCUPIED, DRIVEN = map(int, Mark)


class Plane:
    def __init__(self, rules: Rules, middle: Pose, leeway_m: float) -> None:
        """The laser may stray from the middle by the leeway."""
        half = ceil((rules.range_m + rules.radius_m + leeway_m) / rules.tile_m) + 1
        side = (2 * half + 1) * TILE_CELLS
        self._rules, self.scans = rules, 0
        self._first_tile = np.floor(np.divide(middle[:2], rules.tile_m)).astype(np.int64) - half
        self._corner = np.append(self._first_tile * rules.tile_m, 0.0)
        self._evidence, self._returns = np.zeros((side, side, 4), np.int8), np.zeros((side, side), np.uint16)
        self._intensity, self._driven = np.zeros((side, side), np.float32), np.zeros((side, side), np.bool_)
        self.changed = np.zeros((2 * half + 1,) * 2, np.bool_)  # by tile

    def drive(self, start: Pose, end: Pose) -> None:
        """Note the ground that the base has just covered."""
        paint_track(self._driven, start - self._corner, end - self._corner, self._rules)

    def add(self, points: Floats32, intensity: Floats32, pose: Pose) -> None:
        """Weigh a scan's hits, and then its misses in the cells that it has not hit."""
        self.scans += 1
        x, y = self._corner[:2].tolist()
        origin = (pose[0] - x) / self._rules.cell_m, (pose[1] - y) / self._rules.cell_m
        number = self.scans % 127 + 1  # it must fit a byte, in which 0 is no scan
        sizes, rays = (self._rules.cell_m, self._rules.range_m), np.empty((len(points), 2), np.float32)
        layers = self._evidence, self._returns, self._intensity, self.changed
        _hit(*layers, rays, points, intensity, origin, pose[2], sizes, number)
        turns = max(len(rays) // CLEARING_RAYS, 1)
        _miss(self._evidence, self.changed, rays[self.scans % turns :: turns].copy(), origin, sizes, number)

    def tiles(self, height_m: float) -> tuple[Ints, Marks, Ints, Floats32]:
        """Of those that have changed: places, marks, and how many of the points, one to an obstacle, each has."""
        tiles = np.argwhere(self.changed).copy()
        marks = np.empty((len(tiles), TILE_CELLS, TILE_CELLS), np.uint8)
        _mark(marks, tiles, self._evidence, self._returns, self._driven, self._rules.min_sweeps)
        blocked = np.flatnonzero((marks == LIKELY_OCCUPIED) | (marks == SURELY_OCCUPIED))
        owners, rows, cols = np.unravel_index(blocked, marks.shape)
        rows, cols = rows + TILE_CELLS * tiles[owners, 0], cols + TILE_CELLS * tiles[owners, 1]
        points = np.empty((len(owners), 4), np.float32)
        points[:, :2] = (np.column_stack([cols, rows]) + 0.5) * self._rules.cell_m + self._corner[:2]
        points[:, 2], points[:, 3] = height_m, self._intensity[rows, cols]
        return tiles[:, ::-1] + self._first_tile, marks, np.bincount(owners, minlength=len(tiles)), points


@lean_kernel
def _hit(
    evidence: Evidence,
    returns: Returns,
    brightness: Floats32,
    changed: Bools,
    rays: Floats32,
    points: Floats32,
    intensity: Floats32,
    origin: tuple[float, float],
    yaw_rad: float,
    sizes_m: tuple[float, float],
    number: int,
) -> None:
    """Also fills in the rays, in cells along the map's axes. The sizes are a cell's and the range."""
    (cell_m, range_m), cosine, sine = sizes_m, cos(yaw_rad), sin(yaw_rad)
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        rays[i, 0], rays[i, 1] = (cosine * x - sine * y) / cell_m, (sine * x + cosine * y) / cell_m
        if x * x + y * y < range_m**2:
            row, col = int(origin[1] + rays[i, 1]), int(origin[0] + rays[i, 0])
            brightness[row, col], changed[row // TILE_CELLS, col // TILE_CELLS] = intensity[i], True
            _count_hit(evidence, returns, row, col, number)
    for i in range(1, len(rays) - 2):  # a wall goes on between sparse returns that lie on it
        x, y, u, v = rays[i, 0], rays[i, 1], rays[i + 1, 0] - rays[i, 0], rays[i + 1, 1] - rays[i, 1]
        gap = sqrt(u * u + v * v)
        if 1 < gap < BRIDGED_M / cell_m and x * x + y * y < (range_m / cell_m) ** 2:
            before = abs((rays[i - 1, 0] - x) * v - (rays[i - 1, 1] - y) * u)
            behind = abs((rays[i + 2, 0] - x) * v - (rays[i + 2, 1] - y) * u)
            if max(before, behind) < min(STRAIGHT_M / cell_m, gap / 2) * gap and _sine_to(rays, i, i + 1) > LEAST_SINE:
                for part in range(1, int(gap) + 1):
                    share = part / (int(gap) + 1)
                    row, col = int(origin[1] + y + share * v), int(origin[0] + x + share * u)
                    _count_hit(evidence, returns, row, col, number)


@step
def _count_hit(evidence: Evidence, returns: Returns, row: int, col: int, number: int) -> None:
    returns[row, col] = min(returns[row, col] + 1, 20_000)
    if evidence[row, col, LAST_SCAN] != number:
        evidence[row, col, LAST_SCAN] = number
        evidence[row, col, SCANS] = min(evidence[row, col, SCANS] + 1, 127)
        evidence[row, col, LOG_ODDS] = min(evidence[row, col, LOG_ODDS] + HIT, MOST)


@step
def _sine_to(rays: Floats32, i: int, j: int) -> float:
    """Of the angle between a ray and the line from its end to another's."""
    x, y, u, v = rays[i, 0], rays[i, 1], rays[j, 0] - rays[i, 0], rays[j, 1] - rays[i, 1]
    return abs(x * v - y * u) / sqrt((x * x + y * y) * (u * u + v * v) + 1e-9)


@step
def _cross(
    evidence: Evidence, line: tuple[float, ...], first: int, end: int, crossed: int, miss: int, number: int
) -> None:
    """Some steps along a line, which is its origin and one step."""
    x, y, by_x, by_y = int(line[0] * FIXED), int(line[1] * FIXED), int(line[2] * FIXED), int(line[3] * FIXED)
    for count in range(first, end):
        row, col = np.uint32((y + by_y * count) >> 32), np.uint32((x + by_x * count) >> 32)
        log_odds, before = evidence[row, col, LOG_ODDS], evidence[row, col, CROSSED]
        evidence[row, col, CROSSED] = max(before, crossed)
        if miss:
            evidence[row, col, LOG_ODDS] = max(log_odds + miss * (evidence[row, col, LAST_SCAN] != number), LEAST)
            evidence[row, col, LAST_SCAN] = number


@lean_kernel
def _miss(
    evidence: Evidence,
    changed: Bools,
    rays: Floats32,
    origin: tuple[float, float],
    sizes_m: tuple[float, float],
    number: int,
) -> None:
    """Along a ray, in steps: it is dense until `dense`, near until `near`, and skims its wall from `passing` on."""
    (cell_m, range_m), stride = sizes_m, len(rays) // SPARSE_RAYS + 1
    for i in range(len(rays)):
        x, y = rays[i, 0], rays[i, 1]
        length, steps = sqrt(x * x + y * y), max(abs(x), abs(y), 1e-6)
        per_cell, reach = steps / max(length, 1e-6), range_m / cell_m
        sine = max(_sine_to(rays, i, max(i - stride, 0)), _sine_to(rays, i, min(i + stride, len(rays) - 1)), LEAST_SINE)
        end = int(min(length - 0.5 / sine, reach) * per_cell) + 1
        passing = min(int((length - SKIM_CELLS / sine) * per_cell), end)
        near = max(min(int(NEAR_M / cell_m * per_cell), passing), 0)
        line = origin[0], origin[1], x / steps, y / steps
        beside = i - 1 if i else min(1, len(rays) - 1)
        u, v = rays[beside, 0], rays[beside, 1]
        spread = abs(x * v - y * u) / sqrt((x * x + y * y) * (u * u + v * v) + 1e-9)
        dense = int(min(DENSE_M / cell_m / (spread + 1e-9) * per_cell, near))
        # Near the laser, many rays cross the same cells. So most begin only where they part from every 2nd or 4th.
        first = int(min(PARTED_CELLS / (spread * (2 if i % 2 else 4) + 1e-9) * per_cell, near)) * (i % 4 > 0)
        _cross(evidence, line, first, dense, PASSED_NEAR, MISS_DENSE, number)
        _cross(evidence, line, max(first, dense), near, PASSED_NEAR, MISS_NEAR, number)
        _cross(evidence, line, near, passing, PASSED, MISS_FAR, number)
        _cross(evidence, line, max(passing, 0), end, SKIMMED, 0, number)
        for count in range(0, end, TILE_CELLS // 8):
            changed[int(line[1] + line[3] * count) // TILE_CELLS, int(line[0] + line[2] * count) // TILE_CELLS] = True


@lean_kernel
def _mark(marks: Marks, tiles: Ints, evidence: Evidence, returns: Returns, driven: Bools, min_sweeps: int) -> None:
    """Most cells were never hit or skimmed, and the first loop over a row does those with no branch."""
    for i in range(len(tiles)):
        first_col = tiles[i, 1] * TILE_CELLS
        for up in range(TILE_CELLS):
            row, is_plain = tiles[i, 0] * TILE_CELLS + up, True
            cells, track, line = evidence[row, first_col:], driven[row, first_col:], marks[i, up]
            for across in range(TILE_CELLS):
                crossed = cells[across, CROSSED]
                is_sure = (crossed == PASSED_NEAR) & (cells[across, LOG_ODDS] <= CLEAR)
                line[across] = max((crossed > 0) * LIKELY_FREE, is_sure * SURELY_FREE, track[across] * DRIVEN)
                is_plain &= (cells[across, SCANS] == 0) & (crossed != SKIMMED)
            for across in range(0 if is_plain else TILE_CELLS):
                if cells[across, SCANS] or cells[across, CROSSED] == SKIMMED:
                    line[across] = _by_a_wall(line[across], evidence, returns, row, first_col + across, min_sweeps)


@step
def _by_a_wall(plain: int, evidence: Evidence, returns: Returns, row: int, col: int, min_sweeps: int) -> int:
    log_odds = evidence[row, col, LOG_ODDS]
    stands = log_odds > 0 or (evidence[row, col, SCANS] > 0 and _is_a_gap(evidence, row, col))
    mark = int(plain)
    if stands and not is_tail(returns, row, col):
        is_confirmed = _most_scans(evidence, row, col) >= min_sweeps
        mark = is_confirmed * (SURELY_OCCUPIED if log_odds >= ESTABLISHED else LIKELY_OCCUPIED)
    elif evidence[row, col, CROSSED] == SKIMMED and _is_behind_a_wall(evidence, row, col):
        mark = UNSEEN
    return DRIVEN if plain == DRIVEN and mark != SURELY_OCCUPIED else mark


@step
def _is_a_gap(evidence: Evidence, row: int, col: int) -> bool:
    """Between two cells of a wall. Beams that run along a wall wear down the cells that it fills only in part."""
    along_rows = min(evidence[row, col - 1, LOG_ODDS], evidence[row, col + 1, LOG_ODDS])
    return max(along_rows, min(evidence[row - 1, col, LOG_ODDS], evidence[row + 1, col, LOG_ODDS])) > 0


@step
def _most_scans(evidence: Evidence, row: int, col: int) -> int:
    """Of this cell and those round it that still hold something. A wall's sparse returns confirm each other so."""
    most = 0
    for other_row in range(row - 1, row + 2):
        for other_col in range(col - 1, col + 2):
            most = max(most, evidence[other_row, other_col, SCANS] * (evidence[other_row, other_col, LOG_ODDS] > 0))
    return most


@step
def _is_behind_a_wall(evidence: Evidence, row: int, col: int) -> bool:
    """Noise carries a beam a little past its wall. Such a cell touches the wall, and no open floor."""
    touches_wall = touches_floor = False
    for up, across in ((0, 1), (0, -1), (1, 0), (-1, 0)):
        touches_wall |= evidence[row + up, col + across, LOG_ODDS] > 0
        touches_floor |= evidence[row + up, col + across, LOG_ODDS] < 0
    return touches_wall and not touches_floor
