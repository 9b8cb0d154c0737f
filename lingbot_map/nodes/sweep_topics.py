"""Views of each placed sweep, built only while someone subscribes."""

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.publisher import Publisher
from sensor_msgs.msg import LaserScan, PointCloud2
from tf2_msgs.msg import TFMessage

from lingbot_map.arrays import Floats32
from lingbot_map.geometry.se3 import transform
from lingbot_map.nodes.cdr import pose_bytes, tf_bytes
from lingbot_map.nodes.channels import latched
from lingbot_map.nodes.loop import LoopNode
from lingbot_map.nodes.messages import cloud_message, scan_message
from lingbot_map.occupancy.scan import obstacle_ranges
from lingbot_map.records.tracking import Registered
from lingbot_map.sensors.links import Link
from lingbot_map.settings import Settings


class SweepTopics:
    def __init__(self, node: LoopNode, settings: Settings) -> None:
        self._band, self._frame = settings.occupancy, settings.live.map_frame
        self._scan = node.create_publisher(LaserScan, "lingbot/scan", 5)
        self._mount, self._mounted = node.create_publisher(TFMessage, "lingbot/mount", latched(1)), b""
        self._raw_pose = node.create_publisher(PoseWithCovarianceStamped, "lingbot/stage/poses", 5)
        self._sweep, self._features, self._matches = (
            node.create_publisher(PointCloud2, f"lingbot/{name}", 2) for name in ("sweep", "features", "matches")
        )

    def publish(self, registered: Registered, is_in_map: bool) -> None:
        estimate, sweep, matches = registered.estimate, registered.sweep, registered.matches

        def publish_in_map(publisher: Publisher, points: Floats32, field: str, values: np.ndarray) -> None:
            T_map_lidar = estimate.T_map_odom @ estimate.T_odom_base @ registered.T_base_lidar
            table = np.column_stack((transform(T_map_lidar, points), values))
            publisher.publish(cloud_message(table, field, estimate.stamp_ns, self._frame))

        if (mount := tf_bytes(Link(estimate.base_frame, sweep.frame, registered.T_base_lidar), 0)) != self._mounted:
            self._mounted = mount
            self._mount.publish(mount)
        if self._raw_pose.get_subscription_count():  # in the filter's own frame, which is not on tf
            self._raw_pose.publish(pose_bytes(estimate, ""))
        if not estimate.is_planar and self._scan.get_subscription_count():
            ranges_m = obstacle_ranges(sweep.points, registered.T_base_lidar, estimate.T_odom_base, self._band)
            self._scan.publish(scan_message(ranges_m, self._band.max_range_m, estimate))
        if not is_in_map:
            return
        if self._sweep.get_subscription_count():
            publish_in_map(self._sweep, sweep.points, "intensity", sweep.intensity)
        if self._features.get_subscription_count():
            is_edge = np.arange(len(matches.points)) >= len(matches.points) - matches.edges
            publish_in_map(self._features, matches.points, "edge", is_edge)
        if self._matches.get_subscription_count():
            matched = np.isfinite(matches.residuals_m)
            publish_in_map(self._matches, matches.points[matched], "residual", np.abs(matches.residuals_m[matched]))
