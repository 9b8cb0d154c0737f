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
    base_frame: str = setting(
        "", "The robot's frame. Empty: base_link if the static transforms have it, else their root, else the LiDAR's."
    )
    xyz_imu_lidar_m: tuple[float, ...] = setting(
        (), "The LiDAR's position in the IMU's frame. Empty: from /tf_static.", unit="m", lengths=(0, 3)
    )
    quat_imu_lidar_xyzw: tuple[float, ...] = setting(
        (), "The LiDAR's orientation in the IMU's frame. Empty: from /tf_static.", lengths=(0, 4)
    )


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
class OdometrySettings:
    window_m: float = setting(
        150.0, "How far the odometry's own map reaches to each side of the robot.", unit="m", limits=(10.0, 1000.0)
    )


@dataclass(frozen=True)
class OccupancySettings:
    resolution_m: float = setting(0.05, "The side of a grid cell.", unit="m", limits=(0.01, 1.0))
    max_range_m: float = setting(20.0, "How far from the LiDAR the grid is drawn.", unit="m", limits=(1.0, 100.0))


@dataclass(frozen=True)
class Settings:
    """One group for each stage. A setting's full name is `group.name`."""

    adapter: AdapterSettings = AdapterSettings()
    preprocess: PreprocessSettings = PreprocessSettings()
    odometry: OdometrySettings = OdometrySettings()
    occupancy: OccupancySettings = OccupancySettings()
