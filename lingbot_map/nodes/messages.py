"""Results as the standard messages that RViz2 and nav2 read."""

from collections.abc import Iterable

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import (
    Point,
    Pose,
    PoseStamped,
    Quaternion,
)
from map_msgs.msg import OccupancyGridUpdate
from nav_msgs.msg import OccupancyGrid, Path
from sensor_msgs.msg import LaserScan, PointCloud2, PointField
from std_msgs.msg import Header

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.export.patch import Patch
from lingbot_map.geometry.quaternion import quat_xyzw
from lingbot_map.geometry.se3 import pose_from_quat
from lingbot_map.occupancy.scan import BEAMS, FIRST_RAD, STEP_RAD
from lingbot_map.records.mapping import Grid
from lingbot_map.records.tracking import Estimate


def header(stamp_ns: int, frame: str) -> Header:
    sec, nanosec = divmod(int(stamp_ns), 1_000_000_000)
    return Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id=frame)


def path_message(poses: Iterable[tuple[int, Floats]], frame: str) -> Path:
    stamped = [PoseStamped(header=header(stamp_ns, frame), pose=_pose(T)) for stamp_ns, T in poses]
    return Path(header=stamped[-1].header, poses=stamped)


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


def cloud_message(table: np.ndarray, fields: str, stamp_ns: int, frame: str) -> PointCloud2:
    """`table` has a row for each point: x, y, z and these fields, whose names are parted by spaces."""
    names = ("x", "y", "z", *fields.split())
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


def _pose(T: Floats) -> Pose:
    xyz, xyzw = (dict(zip("xyzw", each, strict=False)) for each in (T[:3, 3].tolist(), quat_xyzw(T)))
    return Pose(position=Point(**xyz), orientation=Quaternion(**xyzw))


def matrix_of(pose: Pose) -> Floats:
    quat, xyz = pose.orientation, pose.position
    return pose_from_quat((quat.x, quat.y, quat.z, quat.w), (xyz.x, xyz.y, xyz.z))
