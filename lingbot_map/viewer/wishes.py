"""What a page asks for. It says so whenever that changes, and all of it again when it reconnects."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from lingbot_map.formats.nav2_map import FURTHEST_M
from lingbot_map.planning.floorplan import Point
from lingbot_map.viewer.alignment import MOTIONS, Motion
from lingbot_map.viewer.tiles import LEVELS
from lingbot_map.viewer.touch_up import INKS, Stroke

WIDEST_VIEW = 64  # tiles
MOST_PAINTED = 100_000  # points in all strokes; page/paint.js stops there too


@dataclass(frozen=True)
class Wishes:
    view: tuple[int, ...] = ()  # a level, then the tiles at the left, bottom, right and top
    strokes: tuple[Stroke, ...] = ()
    start: Point | None = None
    goal: Point | None = None
    radius: float | None = None  # the robot's, in metres
    motion: Motion | None = None  # while the sensor is being aligned
    cloud: bool = False

    def changed(self, asked: dict[str, Any]) -> "Wishes":
        """Raises LookupError, TypeError or ValueError for what no page of ours would ask."""
        return replace(self, **{key: PARSERS[key](value) for key, value in asked.items()})


def _within(value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise ValueError
    return float(value)


def _point(value: list[float]) -> Point:
    x, y = (_within(each, -FURTHEST_M, FURTHEST_M) for each in value)
    return x, y


def _view(value: list[int]) -> tuple[int, ...]:
    level, left, bottom, right, top = (int(_within(each, -1e12, 1e12)) for each in value)
    _within(level, 0, LEVELS - 1)
    return level, left, bottom, min(right, left + WIDEST_VIEW), min(top, bottom + WIDEST_VIEW)


def _strokes(value: list[dict[str, Any]]) -> tuple[Stroke, ...]:
    _within(sum(len(stroke["points"]) for stroke in value), 0, MOST_PAINTED)
    return tuple(map(_stroke, value))


def _stroke(value: dict[str, Any]) -> Stroke:
    first, *others = map(_point, value["points"])
    return Stroke(INKS[value["ink"]], _within(value["width"], 0.0, 10.0), (first, *others))


def _optional(parse: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else parse(value)


PARSERS: dict[str, Callable[[Any], Any]] = {
    "view": _view,
    "strokes": _strokes,
    "start": _optional(_point),
    "goal": _optional(_point),
    "radius": _optional(lambda value: _within(value, 0.01, 3.0)),
    "motion": _optional(lambda value: MOTIONS[MOTIONS.index(value)]),
    "cloud": bool,
}
