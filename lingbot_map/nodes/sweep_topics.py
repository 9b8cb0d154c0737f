"""Views of each placed sweep, built only while someone subscribes."""

import numpy as np
from sensor_msgs.msg import LaserScan, PointCloud2

from lingbot_map.geometry.se3 import transform
from lingbot_map.nodes.loop import LoopNode
from lingbot_map.nodes.messages import cloud_message, scan_message
from lingbot_map.occupancy.scan import obstacle_ranges
from lingbot_map.records.tracking import Registered
from lingbot_map.settings import Settings


class SweepTopics:
    def __init__(self, node: LoopNode, settings: Settings) -> None:
        self._settings = settings
        self._sweep = node.create_publisher(PointCloud2, "lingbot/sweep", 2)
        self._scan = node.create_publisher(LaserScan, "lingbot/scan", 5)

    def publish(self, registered: Registered) -> None:
        estimate, sweep = registered.estimate, registered.sweep
        if self._scan.get_subscription_count():
            ranges_m = obstacle_ranges(
                sweep.points, registered.T_base_lidar, estimate.T_odom_base, self._settings.occupancy
            )
            self._scan.publish(scan_message(ranges_m, self._settings.occupancy.max_range_m, estimate))
        if self._sweep.get_subscription_count():
            T_map_lidar = estimate.T_map_odom @ estimate.T_odom_base @ registered.T_base_lidar
            table = np.column_stack((transform(T_map_lidar, sweep.points), sweep.intensity))
            self._sweep.publish(cloud_message(table, ("intensity",), estimate.stamp_ns, self._settings.live.map_frame))
