"""Mapping from Python, with arrays in place of a bag."""

import heapq
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lingbot_map.arrays import Floats
from lingbot_map.errors import InputError
from lingbot_map.formats.nav2_map import read_nav2_map
from lingbot_map.formats.settings_file import read_settings
from lingbot_map.geometry.quaternion import quat_xyzw
from lingbot_map.pipeline import Pipeline, Recording
from lingbot_map.records.mapping import Grid
from lingbot_map.result_folder import check_replaceable, drafted, fingerprint
from lingbot_map.sensors.feed import Feed
from lingbot_map.sensors.imu_bytes import Imu, Xyz
from lingbot_map.sensors.messages import CLOUD, IMU, TF, Cloud, Field, Message, header_at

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
    settings: Iterable[str] = (),
    force: bool = False,
) -> Result:
    """Map the sweeps, and write a result folder as `lingbot-map build` does. Raises InputError for bad input.

    A sweep is its time in seconds and its points: (N, 3) x, y, z, or with the time since then and the intensity as
    further columns. `imu` has rows of the time, the gyro's x, y, z and the accelerometer's. `settings` are as in --set.
    """
    folder, rows = Path(folder), _table(np.empty((0, 7)) if imu is None else imu, "imu", 7, 7, np.float64)
    pipeline = Pipeline(read_settings(None, list(settings)))
    check_replaceable(folder, force)
    mounts = [] if T_imu_lidar is None else [(TF, _mount(_table(T_imu_lidar, "T_imu_lidar", 4, 4, np.float64)))]

    def messages() -> Iterator[tuple[str, Message]]:
        yield from mounts
        for _, msgtype, message in heapq.merge(_clouds(sweeps), _readings(rows), key=lambda each: each[0]):
            yield msgtype, message

    pipeline.run(Recording(messages() if isinstance(sweeps, Iterator) else Feed(messages), has_imu=len(rows) > 0))
    with drafted(folder, fingerprint(folder)) as draft:
        pipeline.save(draft)
    trajectory = np.loadtxt(folder / "trajectory.tum", ndmin=2)
    grid = read_nav2_map(folder / "map.yaml") if (folder / "map.yaml").exists() else None
    return Result(grid, trajectory, json.loads((folder / "report.json").read_bytes()))


def _clouds(sweeps: Iterable[tuple[float, ArrayLike]]) -> Iterator[Stamped]:
    for time_s, points in sweeps:
        table = _table(points, "a sweep's points", 3, 5, np.dtype("<f4"))
        (count, columns), stamp_ns = table.shape, _stamp_ns(time_s)
        layout = 1, count, FIELDS[:columns], False, 4 * columns, table.nbytes
        yield stamp_ns, CLOUD, Cloud(header_at(stamp_ns, "lidar"), *layout, table.ravel().view(np.uint8))


def _readings(rows: Floats) -> Iterator[Stamped]:
    for time_s, *reading in map(np.ndarray.tolist, rows):
        stamp_ns, gyro, accel = _stamp_ns(time_s), Xyz(*reading[:3]), Xyz(*reading[3:])
        yield stamp_ns, IMU, Imu(header_at(stamp_ns, "imu"), gyro, UNKNOWN_COVARIANCE, accel, UNKNOWN_COVARIANCE)


def _mount(T_imu_lidar: Floats) -> Message:
    """The IMU hangs on the LiDAR, whose poses are the result."""
    R = T_imu_lidar[:3, :3]
    if len(T_imu_lidar) != 4 or not np.allclose(R @ R.T, np.eye(3), atol=0.01) or np.linalg.det(R) < 0:
        raise InputError("T_imu_lidar is no rigid transform. Give a 4 x 4 matrix with a rotation in it.")
    rotation = SimpleNamespace(**dict(zip("xyzw", quat_xyzw(R.T), strict=True)))
    transform = SimpleNamespace(translation=Xyz(*-R.T @ T_imu_lidar[:3, 3]), rotation=rotation)
    link = SimpleNamespace(header=header_at(0, "lidar"), child_frame_id="imu", transform=transform)
    return SimpleNamespace(transforms=[link])


def _stamp_ns(time_s: float) -> int:
    if not 0 <= time_s < 2**32:
        raise InputError(f"{time_s} is no time. Give seconds, from 0 on.")
    return max(round(float(time_s) * 1e6) * 1000, 1)  # to a driver, 0 means that there is no stamp


def _table(values: ArrayLike, name: str, fewest: int, most: int, dtype: Any) -> Any:
    table = np.ascontiguousarray(values, dtype)
    if table.ndim != 2 or not fewest <= table.shape[1] <= most:
        columns = f"{fewest} to {most}" if fewest < most else fewest
        raise InputError(f"The shape of {name} is {table.shape}. Give a table with {columns} columns.")
    return table
