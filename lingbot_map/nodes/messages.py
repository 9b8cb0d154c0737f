"""Results as the standard messages that RViz2 and nav2 read."""

from collections.abc import Iterable

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import (
    Point,
    Pose,
    PoseStamped,
    PoseWithCovariance,
    PoseWithCovarianceStamped,
    Quaternion,
    Transform,
    TransformStamped,
    Twist,
    TwistWithCovariance,
    Vector3,
)
from map_msgs.msg import OccupancyGridUpdate
from nav_msgs.msg import OccupancyGrid, Odometry, Path
from sensor_msgs.msg import LaserScan, PointCloud2, PointField
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.export.patch import Patch
from lingbot_map.geometry.se3 import quat_xyzw_of
from lingbot_map.occupancy.scan import BEAMS, FIRST_RAD, STEP_RAD
from lingbot_map.records.mapping import Grid
from lingbot_map.records.tracking import Estimate
from lingbot_map.sensors.links import Link


def header(stamp_ns: int, frame: str) -> Header:
    sec, nanosec = divmod(int(stamp_ns), 1_000_000_000)
    return Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id=frame)


def odometry_message(estimate: Estimate, frame: str) -> Odometry:
    linear, angular = (Vector3(**_named(half)) for half in estimate.twist_base.reshape(2, 3))
    twist = TwistWithCovariance(
        twist=Twist(linear=linear, angular=angular), covariance=estimate.twist_covariance.ravel()
    )
    return Odometry(
        header=header(estimate.stamp_ns, frame), child_frame_id=estimate.base_frame, pose=_belief(estimate), twist=twist
    )


def pose_message(estimate: Estimate, frame: str) -> PoseWithCovarianceStamped:
    return PoseWithCovarianceStamped(header=header(estimate.stamp_ns, frame), pose=_belief(estimate))


def path_message(poses: Iterable[tuple[int, Floats]], frame: str) -> Path:
    stamped = [PoseStamped(header=header(stamp_ns, frame), pose=_pose(T)) for stamp_ns, T in poses]
    return Path(header=stamped[-1].header, poses=stamped)


def tf_message(link: Link, stamp_ns: int) -> TFMessage:
    T = link.T_parent_child
    transform = Transform(translation=Vector3(**_named(T[:3, 3])), rotation=_quaternion(T))
    stamped = TransformStamped(header=header(stamp_ns, link.parent), child_frame_id=link.child, transform=transform)
    return TFMessage(transforms=[stamped])


def grid_message(grid: Grid, stamp_ns: int, frame: str) -> OccupancyGrid:
    message = OccupancyGrid(header=header(stamp_ns, frame))
    message.info.map_load_time = message.header.stamp
    message.info.resolution = float(grid.resolution_m)
    message.info.height, message.info.width = grid.cells.shape
    message.info.origin.position.x, message.info.origin.position.y = map(float, grid.origin_xy_m)
    message.data.frombytes(grid.cells.tobytes())
    return message


def patch_message(patch: Patch, stamp_ns: int, frame: str) -> OccupancyGridUpdate:
    message = OccupancyGridUpdate(header=header(stamp_ns, frame), x=patch.column, y=patch.row)
    message.height, message.width = patch.cells.shape
    message.data.frombytes(patch.cells.tobytes())
    return message


def cloud_message(table: np.ndarray, more_fields: tuple[str, ...], stamp_ns: int, frame: str) -> PointCloud2:
    """`table` has a row for each point: x, y, z and the further fields."""
    names = ("x", "y", "z", *more_fields)
    message = PointCloud2(header=header(stamp_ns, frame), height=1, width=len(table), is_dense=True)
    message.fields = [
        PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1) for i, name in enumerate(names)
    ]
    message.point_step, message.row_step = 4 * len(names), 4 * table.size
    message.data.frombytes(table.astype("<f4", copy=False).tobytes())
    return message


def scan_message(ranges_m: Floats32, reach_m: float, estimate: Estimate) -> LaserScan:
    """The sweep is deskewed, so all beams are of one instant."""
    message = LaserScan(header=header(estimate.stamp_ns, estimate.base_frame), range_min=0.01, range_max=reach_m)
    message.angle_min, message.angle_max = FIRST_RAD, FIRST_RAD + (BEAMS - 1) * STEP_RAD
    message.angle_increment = STEP_RAD
    message.ranges.frombytes(ranges_m.tobytes())
    return message


def _belief(estimate: Estimate) -> PoseWithCovariance:
    return PoseWithCovariance(pose=_pose(estimate.T_odom_base), covariance=estimate.pose_covariance.ravel())


def _pose(T: Floats) -> Pose:
    return Pose(position=Point(**_named(T[:3, 3])), orientation=_quaternion(T))


def _quaternion(T: Floats) -> Quaternion:
    return Quaternion(**_named(quat_xyzw_of(T)))


def _named(values: Floats) -> dict[str, float]:
    return dict(zip("xyzw", values.tolist(), strict=False))
