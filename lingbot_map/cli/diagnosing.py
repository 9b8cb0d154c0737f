"""What `check` and `calibrate` print."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.diagnosis.calibrate import Calibration, calibrate
from lingbot_map.diagnosis.check import Diagnosis, check
from lingbot_map.errors import InputError
from lingbot_map.geometry.quaternion import quat_xyzw
from lingbot_map.geometry.se3 import inverse
from lingbot_map.sensors.bag import open_bag
from lingbot_map.sensors.feed import feed_of
from lingbot_map.sensors.laser_bag import scan_topic
from lingbot_map.settings import Settings

SETTINGS = "xyz_imu_lidar_m", "quat_imu_lidar_xyzw", "imu_time_offset_s", "xyz_rpy_base_lidar"
WIDTH = 110


def print_check(path: Path, settings: Settings, as_json: bool) -> None:
    with open_bag(path, settings.adapter) as bag:
        diagnosis = check(bag, settings)
    faults = [each.text for each in diagnosis.findings if each.is_fault]
    print(json.dumps(asdict(diagnosis) | {"faults": faults}, indent=2) if as_json else _check_text(diagnosis))
    if fatal := [each for each in diagnosis.findings if each.is_fatal]:
        raise InputError(fatal[0].text)


def _check_text(diagnosis: Diagnosis) -> str:
    rows = [("Topic", "Type", "Messages", "Hz", "Longest gap, s")]
    for each in diagnosis.topics:
        rates = (f"{each.rate_hz:g}", f"{each.longest_gap_s:g}") if each.rate_hz else ("", "")
        rows.append((_plain(each.name), _plain(each.type), str(each.messages), *rates))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += ["", "Static frames:", *(f"  {_plain(line)}" for line in diagnosis.frames or ["none"]), ""]
    for finding in (each for each in diagnosis.findings if not each.is_fatal):
        start = f"{'FAULT' if finding.is_fault else '':6}{finding.subject:10}"
        lines.append(fill(_plain(finding.text), WIDTH, initial_indent=start, subsequent_indent=" " * len(start)))
    faults = sum(each.is_fault for each in diagnosis.findings)
    return "\n".join([*lines, "", f"Faults: {faults}." if faults else "No fault was found."])


def _plain(text: str) -> str:
    """A name must not steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def print_calibration(path: Path, settings: Settings, as_json: bool) -> None:
    with open_bag(path, settings.adapter) as bag:
        if scan_topic(bag, settings.adapter):
            raise InputError(
                f"{path} is of a 2D laser, which is mapped with no IMU. `check` tests its mount and wheels."
            )
        if bag.points and not bag.has_imu:
            raise InputError(
                f"{path} has no Imu messages, so there is nothing to calibrate. Record the IMU's topic too."
            )
        result = _result(calibrate(feed_of(bag, settings.adapter), settings))
    print(json.dumps(result, indent=2) if as_json else _calibration_text(result))


def _result(found: Calibration) -> dict[str, Any]:
    return {
        "imu_frame": found.adapter.imu.frame,
        "lidar_frame": found.adapter.clouds.frame,
        "xyz_imu_lidar_m": _rounded(found.T_imu_lidar[:3, 3], 3),
        "quat_imu_lidar_xyzw": _rounded(quat_xyzw(found.T_imu_lidar), 6),
        "imu_time_offset_s": round(found.offset_s, 4) + 0.0,
        "xyz_rpy_base_lidar": None if found.T_base_lidar is None else _xyz_rpy(found.T_base_lidar),
        "rotation_sigma_deg": round(float(np.degrees(found.fit.rotation_sigma_rad)), 2),
        "time_offset_sigma_s": round(found.fit.offset_sigma_s, 4),
        "unobservable": found.unobservable,
        "warnings": found.notes,
        "static_transform": _transform_command(found),
    }


def _calibration_text(result: dict[str, Any]) -> str:
    lines = [
        f"The rotation is known to {result['rotation_sigma_deg']:g}°, and the time offset to "
        f"{result['time_offset_sigma_s'] * 1e3:.1f} ms (standard deviations).",
        *(f"warning: {text}" for text in result["warnings"]),
        *(f"Not observable: {text}" for text in result["unobservable"]),
        "\nSettings, for --config or params_file:\n\n/**:\n  ros__parameters:\n    adapter:",
        *(f"      {name}: {_decimal(result[name])}" for name in SETTINGS if result[name] is not None),
    ]
    if result["static_transform"]:
        lines += ["\nOr the mount as a static transform, in place of any other with this child:\n"]
        lines += [_plain(result["static_transform"])]
    return "\n".join(lines)


def _transform_command(found: Calibration) -> str:
    """A frame has one parent, so the child is the sensor whose own transform is missing or was wrong."""
    imu, lidar, tree = found.adapter.imu.frame, found.adapter.clouds.frame, found.adapter.mounts.tree
    if not imu or not lidar or imu == lidar:
        return ""
    was_lidar_wrong = found.T_base_lidar is not None and lidar not in tree.lineage(imu)
    is_lidar_child = was_lidar_wrong or imu in tree.lineage(lidar) or lidar not in tree.frames()
    parent, child, T = (imu, lidar, found.T_imu_lidar) if is_lidar_child else (lidar, imu, inverse(found.T_imu_lidar))
    values = map(_decimal, _rounded(T[:3, 3], 3) + _rounded(quat_xyzw(T), 6))
    names = "--x", "--y", "--z", "--qx", "--qy", "--qz", "--qw", "--frame-id", "--child-frame-id"
    options = (word for pair in zip(names, [*values, parent, child], strict=True) for word in pair)
    return shlex.join(["ros2", "run", "tf2_ros", "static_transform_publisher", *options])


def _xyz_rpy(T: Floats) -> list[float]:
    roll, yaw = np.arctan2(T[2, 1], T[2, 2]), np.arctan2(T[1, 0], T[0, 0])
    return _rounded([*T[:3, 3], *np.degrees([roll, np.arctan2(-T[2, 0], np.hypot(*T[:2, 0])), yaw])], 3)


def _rounded(values: Any, digits: int) -> list[float]:
    return (np.round(values, digits) + 0.0).tolist()


def _decimal(value: float | list[float]) -> str:
    """YAML 1.1 would take 1e-06 for text."""
    return (
        f"[{', '.join(map(_decimal, value))}]"
        if isinstance(value, list)
        else np.format_float_positional(value, trim="0")
    )
