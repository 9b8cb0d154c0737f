"""Write a stage's records for a look: each as .npz with all its fields, and its clouds as .pcd."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lingbot_map.arrays import Floats32
from lingbot_map.formats.atomic import atomic_write
from lingbot_map.formats.cloud import write_cloud
from lingbot_map.geometry.se3 import transform
from lingbot_map.records.mapping import MapUpdate
from lingbot_map.records.sensing import Capture
from lingbot_map.records.tracking import Prepared, Registered


def dump(record: object, folder: Path, number: int) -> None:
    with atomic_write(folder / f"{number:06}.npz") as file:
        np.savez(file, **dict(_flattened(record)))
    for name, (points, intensity) in _clouds(record).items():
        if len(points):
            write_cloud(folder / f"{number:06}_{name}.pcd", [np.column_stack([points, intensity])])


def _flattened(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in ((field.name, getattr(record, field.name)) for field in fields(record)):
        if isinstance(value, tuple) and all(map(is_dataclass, value)):
            for number, each in enumerate(value):
                yield from _flattened(each, f"{prefix}{name}.{number}.")
        elif is_dataclass(value):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, value


def _clouds(record: object) -> dict[str, tuple[Any, Floats32]]:
    """By name: the points, and what to show as their intensity."""
    match record:
        case Capture(sweep=sweep):
            return {"sweep": (sweep.points, sweep.intensity)}
        case Prepared(capture=capture, samples=samples, edges=edges):
            return _clouds(capture) | {
                "samples": (samples.points, samples.counts),
                "edges": (edges.points, edges.counts),
            }
        case Registered(sweep=sweep, matches=matches):
            T_odom_lidar = record.estimate.T_odom_base @ record.T_base_lidar
            return {
                "sweep": (transform(T_odom_lidar, sweep.points), sweep.intensity),
                "matches": (transform(T_odom_lidar, matches.points), np.nan_to_num(matches.residuals_m, nan=-1.0)),
            }
        case MapUpdate(points=points):
            return {"cloud": (points[:, :3], points[:, 3])}
    return {}
