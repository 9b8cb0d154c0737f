"""Views of the whole map. Each is built again only when the map has changed, and less often as it grows."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, thread_time
from typing import Any

from map_msgs.msg import OccupancyGridUpdate
from nav_msgs.msg import OccupancyGrid, Path
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import PointCloud2

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.export.keeper import Keeper
from lingbot_map.export.patch import Patch, change_between
from lingbot_map.nodes.channels import latched
from lingbot_map.nodes.messages import cloud_message, grid_message, patch_message, path_message
from lingbot_map.records.colour import COLOUR, with_rgb_field
from lingbot_map.records.mapping import Grid

CPU_SHARE = 0.05  # the most that one view may take of a core
MOST_POINTS, MOST_POSES = 1_000_000, 500


class GridTopics:
    def __init__(self, node: Node, frame: str) -> None:
        self._frame = frame
        self._map = node.create_publisher(OccupancyGrid, "map", latched(1))
        self.patches = node.create_publisher(OccupancyGridUpdate, f"{self._map.topic_name}_updates", 5)
        self._grid: Grid | None = None  # as a reader of both topics has it

    def publish_whole(self, grid: Grid, stamp_ns: int) -> None:
        self._map.publish(grid_message(grid, stamp_ns, self._frame))
        self._grid = grid

    def publish_change(self, grid: Grid, stamp_ns: int) -> None:
        change, self._grid = change_between(self._grid, grid), grid
        if isinstance(change, Patch):
            self.patches.publish(patch_message(change, stamp_ns, self._frame))
        elif change is not None:
            self.publish_whole(grid, stamp_ns)


@dataclass
class View:
    build: Callable[[Keeper], Any]
    publish: Callable[[Any, int], None]  # what was built, with a stamp
    period_s: float
    audience: Publisher | None  # built only while this has a subscriber
    version: int = 0  # of the map that it shows
    due_s: float = 0.0


class MapTopics:
    def __init__(self, node: Node, frame: str) -> None:
        self._frame, grid = frame, GridTopics(node, frame)
        self._cloud = node.create_publisher(PointCloud2, "lingbot/cloud", latched(1))
        self._path = node.create_publisher(Path, "lingbot/path", latched(1))
        self._views = [
            View(Keeper.grid, grid.publish_whole, 4.5, None),  # always, as nav2's map saver takes the latched one
            View(Keeper.grid, grid.publish_change, 0.9, grid.patches),
            View(lambda keeper: keeper.export.path(MOST_POSES), self._publish_path, 0.9, self._path),
            View(lambda keeper: keeper.export.cloud(), self._publish_cloud, 4.5, self._cloud),
        ]

    def refresh(self, keeper: Keeper, is_final: bool) -> None:
        """Publish the views that are due. With `is_final` all are, as no more changes are to be expected."""
        for view in self._views:
            is_wanted = keeper.log and (view.audience is None or view.audience.get_subscription_count())
            if is_wanted and view.version != keeper.version and (is_final or monotonic() >= view.due_s):
                start_s = thread_time()
                if (built := view.build(keeper)) is not None:
                    view.publish(built, keeper.log.last.stamp_ns)
                    view.due_s = monotonic() + max(view.period_s, (thread_time() - start_s) / CPU_SHARE)
                view.version = keeper.version

    def _publish_path(self, poses: list[tuple[int, Floats]], _: int) -> None:
        if poses:
            self._path.publish(path_message(poses, self._frame))

    def _publish_cloud(self, cloud: Floats32, stamp_ns: int) -> None:
        thinned = cloud[:: len(cloud) // MOST_POINTS + 1]
        table, fields = (
            (with_rgb_field(thinned), "intensity rgb") if cloud.shape[1] > COLOUR else (thinned, "intensity")
        )
        self._cloud.publish(cloud_message(table, fields, stamp_ns, self._frame))
