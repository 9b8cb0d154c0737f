"""Results as the standard messages that RViz2 and nav2 read."""

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from nav_msgs.msg import OccupancyGrid, Odometry
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from lingbot_map.arrays import Floats
from lingbot_map.geometry.se3 import quat_xyzw_of
from lingbot_map.records.mapping import Grid
from lingbot_map.records.tracking import Estimate

MAP_FRAME, ODOM_FRAME = "map", "odom"


def odometry_message(estimate: Estimate) -> Odometry:
    message = Odometry(header=_header(estimate.stamp_ns, ODOM_FRAME), child_frame_id=estimate.base_frame)
    T = estimate.T_odom_base
    message.pose.pose = Pose(position=Point(**_named(T[:3, 3])), orientation=_quaternion(T))
    message.pose.covariance = estimate.pose_covariance.ravel()
    message.twist.twist.linear = Vector3(**_named(estimate.twist_base[:3]))
    message.twist.twist.angular = Vector3(**_named(estimate.twist_base[3:]))
    message.twist.covariance = estimate.twist_covariance.ravel()
    return message


def tf_message(estimate: Estimate) -> TFMessage:
    """map -> odom -> base"""

    def stamped(parent: str, child: str, T: Floats) -> TransformStamped:
        transform = Transform(translation=Vector3(**_named(T[:3, 3])), rotation=_quaternion(T))
        return TransformStamped(header=_header(estimate.stamp_ns, parent), child_frame_id=child, transform=transform)

    correction = stamped(MAP_FRAME, ODOM_FRAME, estimate.T_map_odom)
    return TFMessage(transforms=[correction, stamped(ODOM_FRAME, estimate.base_frame, estimate.T_odom_base)])


def grid_message(grid: Grid, stamp_ns: int) -> OccupancyGrid:
    message = OccupancyGrid(header=_header(stamp_ns, MAP_FRAME))
    message.info.map_load_time = message.header.stamp
    message.info.resolution = float(grid.resolution_m)
    message.info.height, message.info.width = grid.cells.shape
    message.info.origin.position.x, message.info.origin.position.y = map(float, grid.origin_xy_m)
    message.data.frombytes(grid.cells.tobytes())
    return message


def _header(stamp_ns: int, frame: str) -> Header:
    sec, nanosec = divmod(int(stamp_ns), 1_000_000_000)
    return Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id=frame)


def _quaternion(T: Floats) -> Quaternion:
    return Quaternion(**_named(quat_xyzw_of(T)))


def _named(values: Floats) -> dict[str, float]:
    return dict(zip("xyzw", values.tolist(), strict=False))
