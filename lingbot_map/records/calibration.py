"""What calibration has found wrong with a recording."""

from dataclasses import dataclass

from lingbot_map.arrays import Floats


@dataclass(frozen=True)
class Correction:
    """What the adapter is to do about it. By default, nothing."""

    T_imu_lidar: Floats | None = None  # in place of the given one
    R_base_lidar: Floats | None = None  # likewise, if it was the LiDAR that was not as given
    imu_offset_ns: int = 0  # to add to the IMU's stamps
    sweep_offset_ns: int = 0  # to add to the stamp of a sweep whose point times are guessed
    gyro_unit: float = 1.0  # in rad/s
    is_snapshot: bool = False  # guessed point times are wrong: each cloud shows one instant
    imu_is_unfit: bool = False
    notes: tuple[str, ...] = ()  # whole sentences for the user
