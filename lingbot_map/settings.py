"""Every setting, declared once with its default, unit, range and help."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Spec(NamedTuple):
    """What users are told about a setting, and which values it takes."""

    help: str
    unit: str = ""
    limits: tuple[float, float] | None = None  # of a number, or of each number in a list; inclusive
    choices: tuple[str, ...] = ()
    lengths: tuple[int, ...] = ()  # of a list


def setting(default: Any, help: str, **spec: Any) -> Any:
    return field(default=default, metadata={"spec": Spec(help, **spec)})


@dataclass(frozen=True)
class AdapterSettings:
    points_topic: str = setting("", "The PointCloud2 topic. Empty: a bag's only one; live, /velodyne_points.")
    imu_topic: str = setting("", "The Imu topic. Empty: a bag's only one; live, /imu/data.")
    odom_topic: str = setting("", "The wheels' Odometry topic. Empty: a bag's only one or /odom, else tf; live, /odom.")
    scan_topic: str = setting(
        "", "A 2D laser's LaserScan topic. Empty: the only one of a bag that has no clouds; live, /scan."
    )
    base_frame: str = setting(
        "", "The robot's frame. Empty: base_link if the static transforms have it, else their root, else the LiDAR's."
    )
    xyz_rpy_base_lidar: tuple[float, ...] = setting(
        (),
        "The LiDAR's x, y, z, roll, pitch and yaw on the base, in place of its static transform. Empty: as published.",
        unit="m, deg",
        limits=(-360.0, 360.0),
        lengths=(0, 6),
    )
    xyz_imu_lidar_m: tuple[float, ...] = setting(
        (), "The LiDAR's position in the IMU's frame. Empty: from /tf_static.", unit="m", lengths=(0, 3)
    )
    quat_imu_lidar_xyzw: tuple[float, ...] = setting(
        (), "The LiDAR's orientation in the IMU's frame. Empty: from /tf_static.", lengths=(0, 4)
    )
    imu_time_offset_s: float = setting(0.0, "What to add to the IMU's stamps.", unit="s", limits=(-4e9, 4e9))
    calibrate: bool = setting(True, "Check a doubtful IMU against the LiDAR's motion, and correct its mount or clock.")


@dataclass(frozen=True)
class PreprocessSettings:
    min_range_m: float = setting(0.1, "Nearer returns are dropped.", unit="m", limits=(0.01, 10.0))
    body_box_m: tuple[float, ...] = setting(
        (),
        "The robot's own body in the base frame, as least x, y, z and greatest x, y, z. Returns in it are dropped.",
        unit="m",
        limits=(-20.0, 20.0),
        lengths=(0, 6),
    )
    outlier_radius_m: float = setting(
        0.3,
        "A return with no other this near is dropped. The radius grows with range.",
        unit="m",
        limits=(0.01, 10.0),
    )


@dataclass(frozen=True)
class CameraSettings:
    use: bool = setting(True, "Track by a camera and colour the map, if there is one.")
    image_topic: str = setting("", "The Image or CompressedImage topic. Empty: a bag's best; live, no camera.")
    info_topic: str = setting("", "The CameraInfo topic. Empty: camera_info beside the image topic.")

    @property
    def is_live(self) -> bool:
        return self.use and bool(self.image_topic)


@dataclass(frozen=True)
class OdometrySettings:
    points: str = setting(
        "dense",
        "What is registered: samples of every surface, or only ground, large planes and edges.",
        choices=("dense", "features"),
    )
    window_m: float = setting(
        150.0, "How far the odometry's own map reaches to each side of the robot.", unit="m", limits=(10.0, 1000.0)
    )


@dataclass(frozen=True)
class GraphSettings:
    close_loops: bool = setting(True, "Correct the odometry's drift where the robot comes back to a place.")


@dataclass(frozen=True)
class OccupancySettings:
    resolution_m: float = setting(0.05, "The side of a grid cell.", unit="m", limits=(0.01, 1.0))
    max_range_m: float = setting(20.0, "How far from the LiDAR the grid is drawn.", unit="m", limits=(1.0, 100.0))
    step_height_m: float = setting(
        0.12, "The highest step that the robot drives over, up or down.", unit="m", limits=(0.05, 1.0)
    )
    robot_height_m: float = setting(
        1.5, "The robot passes under whatever is higher above the ground.", unit="m", limits=(0.1, 10.0)
    )
    robot_radius_m: float = setting(
        0.15, "The ground this near to the driven path is free.", unit="m", limits=(0.05, 3.0)
    )
    max_slope_deg: float = setting(15.0, "Steeper ground is an obstacle.", unit="deg", limits=(3.0, 45.0))
    ground_gap_m: float = setting(
        0.6,
        "The longest stretch of unseen ground that is bridged, if beams passed low over it.",
        unit="m",
        limits=(0.0, 5.0),
    )
    min_sweeps: int = setting(2, "How many sweeps must hit a spot before it is an obstacle.", limits=(1, 20))


@dataclass(frozen=True)
class ExportSettings:
    image_format: str = setting("pgm", "The format of the map's image.", choices=("pgm", "png"))
    cloud_format: str = setting("pcd", "The format of the point cloud.", choices=("pcd", "ply"))
    trajectory_format: str = setting(
        "tum", "With kitti, trajectory.kitti is written beside trajectory.tum.", choices=("tum", "kitti")
    )
    align_to_walls: bool = setting(False, "Turn the saved map's frame so that the walls run along its axes.")
    close_border: bool = setting(False, "Mark unknown cells that touch free ones as occupied.")


@dataclass(frozen=True)
class LiveSettings:
    map_frame: str = setting("map", "The frame of the map.")
    odom_frame: str = setting("odom", "The frame in which the robot's pose never jumps.")
    map_tf: bool = setting(True, "Publish map -> odom, unless another node is heard to.")
    odom_tf: bool = setting(True, "Publish odom -> base, unless another node is heard to.")
    autosave_s: float = setting(20.0, "The time between two automatic saves.", unit="s", limits=(1.0, 3600.0))


@dataclass(frozen=True)
class PlanningSettings:
    robot_radius_m: float = setting(
        0.22, "Routes keep the robot's centre further than this from obstacles.", unit="m", limits=(0.01, 3.0)
    )


@dataclass(frozen=True)
class ViewerSettings:
    host: str = setting("127.0.0.1", "Where the browser view listens. Beyond loopback it needs the token it prints.")
    port: int = setting(8642, "The browser view's port. 0: any that is free.", limits=(0, 65535))


@dataclass(frozen=True)
class Settings:
    """One group for each stage, and one for the nodes. A setting's full name is `group.name`."""

    adapter: AdapterSettings = AdapterSettings()
    preprocess: PreprocessSettings = PreprocessSettings()
    camera: CameraSettings = CameraSettings()
    odometry: OdometrySettings = OdometrySettings()
    graph: GraphSettings = GraphSettings()
    occupancy: OccupancySettings = OccupancySettings()
    export: ExportSettings = ExportSettings()
    live: LiveSettings = LiveSettings()
    planning: PlanningSettings = PlanningSettings()
    viewer: ViewerSettings = ViewerSettings()
