"""One page's own copy of the map, with its touch-ups and its route. Other pages see none of that."""

from dataclasses import replace
from typing import NamedTuple

from lingbot_map.errors import InputError
from lingbot_map.planning.floorplan import Floorplan, Point
from lingbot_map.viewer.scene import Drawing
from lingbot_map.viewer.tiles import Tiles
from lingbot_map.viewer.touch_up import painted
from lingbot_map.viewer.wire import packed, packed_points
from lingbot_map.viewer.wishes import Wishes


class Order(NamedTuple):
    """All that a desk's work depends on."""

    drawing: Drawing
    wishes: Wishes

    @classmethod
    def of(cls, drawing: Drawing, wishes: Wishes, robot_radius_m: float) -> "Order":
        return cls(drawing, replace(wishes, view=(), motion=None, cloud=False, radius=wishes.radius or robot_radius_m))


class Work(NamedTuple):
    tiles: Tiles
    route: bytes  # the message
    strokes: int  # how many the tiles show


def worked_out(order: Order) -> Work:
    drawing, wishes = order
    floorplan = painted(drawing.floorplan, wishes.strokes)
    if wishes.start is None or wishes.radius is None:
        return Work(Tiles(floorplan) if wishes.strokes else drawing.tiles, packed("route"), len(wishes.strokes))
    return Work(*_routed(floorplan, wishes.radius, wishes.start, wishes.goal), len(wishes.strokes))


def _routed(floorplan: Floorplan, radius_m: float, start_m: Point, goal_m: Point | None) -> tuple[Tiles, bytes]:
    from lingbot_map.planning.costmap import Costmap
    from lingbot_map.planning.hindrance import NoRoute
    from lingbot_map.planning.routes import plan_route, reachable

    reach, asked = None, [start_m, goal_m, radius_m]
    try:
        costmap = Costmap(floorplan, radius_m)
        reach = reachable(costmap, start_m)
        message = packed("route", asked=asked, area=reach.sum() * floorplan.grid.resolution_m**2)
        if goal_m is not None:
            route = plan_route(costmap, start_m, goal_m)
            message = packed_points("route", route.xy_m, asked=asked, length=route.length_m, caveat=route.caveat)
    except InputError as error:
        where_m = error.where_m if isinstance(error, NoRoute) else None
        message = packed("route", asked=asked, reason=str(error), at=where_m)
    return Tiles(floorplan, reach), message
