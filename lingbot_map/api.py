"""Mapping from Python, with arrays in place of a bag."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.errors import InputError
from lingbot_map.formats.nav2_map import read_nav2_map
from lingbot_map.formats.settings_file import read_settings, settings_from
from lingbot_map.geometry.quaternion import quat_xyzw
from lingbot_map.pipeline import Pipeline, Recording
from lingbot_map.records.mapping import Grid
from lingbot_map.result_folder import check_replaceable, save_once
from lingbot_map.sensors.feed import Feed
from lingbot_map.sensors.imu_bytes import Imu, Xyz
from lingbot_map.sensors.messages import CLOUD, IMU, TF, Cloud, Field, Message, header_at
from lingbot_map.sensors.point_time import LONGEST_SWEEP_S
from lingbot_map.settings import Settings

__all__ = ["InputError", "Result", "map_arrays"]

UNKNOWN_COVARIANCE = (0.0,) * 9
FIELDS = [Field(name, 4 * column, 7) for column, name in enumerate(("x", "y", "z", "time", "intensity"))]
Stamped = tuple[int, str, Message]


class Result(NamedTuple):
    grid: Grid | None  # None if no sweep could be mapped
    trajectory: Floats  # (N, 8) seconds, x, y, z, and a quaternion with w last
    report: dict[str, Any]


def map_arrays(
    sweeps: Iterable[tuple[float, ArrayLike]],
    folder: str | Path,
    imu: ArrayLike | None = None,
    T_imu_lidar: ArrayLike | None = None,
    settings: Mapping[str, object] | Iterable[str] = (),
    force: bool = False,
) -> Result:
    """Map the sweeps, and write a result folder as `lingbot-map build` does. Raises InputError for bad input.

    A sweep is its time in seconds and its points: (N, 3) x, y, z, or with the time since then and the intensity as
    further columns. `imu` has rows of the time, the gyro's x, y, z and the accelerometer's. `settings` go by full name.
    """
    folder, rows = Path(folder), _table(() if imu is None else imu, "imu", 7, 7, np.float64)
    pipeline = Pipeline(_settings(settings))
    replaceable = check_replaceable(folder, force)
    mounts = [] if T_imu_lidar is None else [(TF, _mount(_table(T_imu_lidar, "T_imu_lidar", 4, 4, np.float64)))]

    def messages() -> Iterator[tuple[str, Message]]:
        yield from mounts
        for _, msgtype, message in heapq.merge(_clouds(sweeps), _readings(rows), key=lambda each: each[0]):
            yield msgtype, message

    pipeline.run(Recording(messages() if isinstance(sweeps, Iterator) else Feed(messages), has_imu=len(rows) > 0))
    report = save_once(pipeline.save, folder, replaceable)
    trajectory = np.loadtxt(folder / "trajectory.tum", ndmin=2)
    grid = read_nav2_map(folder / "map.yaml") if (folder / "map.yaml").exists() else None
    return Result(grid, trajectory, report)


def _settings(given: Mapping[str, object] | Iterable[str]) -> Settings:
    if isinstance(given, Mapping):
        return settings_from(given)
    return read_settings(None, [given] if isinstance(given, str) else given)


def _clouds(sweeps: Iterable[tuple[float, ArrayLike]]) -> Iterator[Stamped]:
    for sweep in sweeps:
        try:
            time_s, points = sweep
            time_s = float(time_s)
        except (TypeError, ValueError):
            raise InputError("A sweep is no pair of a time and points. Give each as (seconds, array).") from None
        table = _table(points, "a sweep's points", 3, 5, np.dtype("<f4"))
        _check_times(table[:, 3:4])
        (count, columns), stamp_ns = table.shape, _stamp_ns(time_s)
        layout = 1, count, FIELDS[:columns], False, 4 * columns, table.nbytes
        yield stamp_ns, CLOUD, Cloud(header_at(stamp_ns, "lidar"), *layout, table.ravel().view(np.uint8))


def _check_times(times_s: Floats32) -> None:
    """A driver's times may be in any unit. Here, intensities or rings would then pass for milliseconds."""
    times_s = times_s[np.isfinite(times_s)]
    if len(times_s) and (span := np.ptp(times_s)) > LONGEST_SWEEP_S:
        raise InputError(
            f"The fourth column of a sweep spans {span:.3g}, so it is not each point's time in seconds. "
            "If it is the intensity, leave it out with points[:, :3], or put the times before it."
        )


def _readings(rows: Floats) -> Iterator[Stamped]:
    for time_s, *reading in map(np.ndarray.tolist, rows):
        stamp_ns, gyro, accel = _stamp_ns(time_s), Xyz(*reading[:3]), Xyz(*reading[3:])
        yield stamp_ns, IMU, Imu(header_at(stamp_ns, "imu"), gyro, UNKNOWN_COVARIANCE, accel, UNKNOWN_COVARIANCE)


def _mount(T_imu_lidar: Floats) -> Message:
    """The IMU hangs on the LiDAR, whose poses are the result."""
    R = T_imu_lidar[:3, :3]
    is_affine = np.isfinite(T_imu_lidar).all() and len(T_imu_lidar) == 4 and np.allclose(T_imu_lidar[3], (0, 0, 0, 1))
    if not is_affine or not np.allclose(R @ R.T, np.eye(3), atol=0.01) or np.linalg.det(R) < 0:
        raise InputError("T_imu_lidar is no rigid transform. Give a 4 x 4 matrix [[R, t], [0, 1]] with a rotation R.")
    rotation = SimpleNamespace(**dict(zip("xyzw", quat_xyzw(R.T), strict=True)))
    transform = SimpleNamespace(translation=Xyz(*-R.T @ T_imu_lidar[:3, 3]), rotation=rotation)
    link = SimpleNamespace(header=header_at(0, "lidar"), child_frame_id="imu", transform=transform)
    return SimpleNamespace(transforms=[link])


def _stamp_ns(time_s: float) -> int:
    if not 0 <= time_s < 2**32:
        raise InputError(f"{time_s} is no time. Give seconds, from 0 on.")
    return max(round(float(time_s) * 1e6) * 1000, 1)  # to a driver, 0 means that there is no stamp


def _table(values: ArrayLike, name: str, fewest: int, most: int, dtype: Any) -> Any:
    try:
        table = np.ascontiguousarray(values, dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot take {name} as numbers ({error}). Give a plain 2D array.") from error
    if not table.size:
        return table.reshape(0, fewest)
    if table.ndim != 2 or not fewest <= table.shape[1] <= most:
        columns = f"{fewest} to {most}" if fewest < most else fewest
        raise InputError(f"The shape of {name} is {table.shape}. Give a table with {columns} columns.")
    return table
