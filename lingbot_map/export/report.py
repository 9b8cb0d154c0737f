"""report.json for programs and report.html for people."""

import json
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from lingbot_map import __version__
from lingbot_map.arrays import Floats, Ints
from lingbot_map.export.findings import failure, findings, remarks, verdict
from lingbot_map.export.logbook import HEALTH, VECTORS, Logbook
from lingbot_map.export.report_figures import bar_chart, line_chart, map_figure
from lingbot_map.formats.atomic import atomic_write
from lingbot_map.records.mapping import Grid
from lingbot_map.records.status import StageStatus

UNPLACED = "Incomplete: a drive has found no place in the map, and is not part of it."
CAMERA = "visual_residuals", "camera_holds"
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: white; max-width: 64rem; margin: 2rem auto;
       padding: 0 1rem }
td, th { text-align: left; padding: 0 1.5rem 0 0 }
li { overflow-wrap: anywhere }
figure { margin: 0 }
figcaption { font-size: 14px }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(19rem, 1fr)); gap: 1.5rem }
.charts text { font-size: 11px; fill: #55606e }
.map svg { width: 100%; max-height: 80vh; background: #cdcdcd }
.map image { image-rendering: pixelated }
"""


def write_report(
    folder: Path,
    log: Logbook,
    T_map_base: Floats,
    drives: Ints,
    grid: Grid | None,
    statuses: Sequence[StageStatus],
    loops: int,
) -> None:
    """Write both reports of a run that has at least one sweep. A sweep with no pose in the map has NaN."""
    summary = _summary(log, _length_m(T_map_base, drives), statuses, loops)
    is_placed, T_map_base = set(drives[np.isfinite(T_map_base[:, 0, 0])]) >= set(drives), _held(T_map_base)
    if not is_placed:
        summary.update(verdict=UNPLACED, failed=True)
    elif grid:
        summary["warnings"] += remarks(grid, T_map_base[:, :2, 3])
    with atomic_write(folder / "report.json") as file:
        file.write(json.dumps(summary, indent=2).encode() + b"\n")
    with atomic_write(folder / "report.html") as file:
        file.write(_page(summary, log, T_map_base, grid).encode(errors="replace"))


def _held(poses: Floats) -> Floats:
    """With the last known pose in the place of each that is not."""
    latest = np.maximum.accumulate(np.arange(len(poses)) * np.isfinite(poses[:, 0, 0]))
    return np.nan_to_num(poses[latest])


def _length_m(T_map_base: Floats, drives: Ints) -> float:
    """Without the jumps from one drive to the next."""
    is_known = np.isfinite(T_map_base[:, 0, 0])
    steps_m = np.linalg.norm(np.diff(T_map_base[is_known, :3, 3], axis=0), axis=1)
    return float(steps_m[np.diff(drives[is_known]) == 0].sum())


def _summary(log: Logbook, length_m: float, statuses: Sequence[StageStatus], loops: int) -> dict[str, Any]:
    sweeps = max([len(log), *(status.sweeps for status in statuses)])
    cut_short = any(status.cut_short for status in statuses)
    return {
        "version": __version__,
        "base_frame": log.last.base_frame,
        "lidar_frame": log.last.lidar_frame,
        "T_base_lidar": log.last.T_base_lidar.round(9).tolist(),
        "sweeps": sweeps,
        "sweeps_used": int(log.rows["tracking"].sum()),
        "duration_s": round(int(log.rows["stamp_ns"][-1] - log.rows["stamp_ns"][0]) * 1e-9, 3),
        "path_length_m": round(length_m, 3),
        "loop_closures": loops,
        "visual_residuals_per_sweep": round(float(log.rows["visual_residuals"].mean()), 1),
        "cpu_ms_per_sweep": {status.stage: round(1e3 * status.cpu_s / sweeps, 3) for status in statuses},
        "warnings": [*(warning for status in statuses for warning in status.warnings), *findings(log)],
        "verdict": verdict(log, cut_short, statuses),
        "failed": failure(log, cut_short) is not None,
    }


def _page(summary: dict[str, Any], log: Logbook, T_map_base: Floats, grid: Grid | None) -> str:
    facts = {
        "Sweeps used": f"{summary['sweeps_used']} of {summary['sweeps']}",
        "Drive": f"{summary['path_length_m']:.1f} m in {summary['duration_s']:.1f} s",
        "Loops closed": str(summary["loop_closures"]),
        "Base frame": summary["base_frame"],
    }
    rows = "".join(f"<tr><th>{name}</th><td>{escape(fact)}</td></tr>" for name, fact in facts.items())
    warnings = "".join(f"<li>{escape(warning)}</li>" for warning in summary["warnings"])
    times_s = (log.rows["stamp_ns"] - log.rows["stamp_ns"][0]) * 1e-9
    state = {"height_m": T_map_base[:, 2, 3]} | {name: log.rows[name] for name in VECTORS[1:]}
    health = {name: log.rows[name] for name in HEALTH if name not in CAMERA or log.rows[name].any()}

    def charts(series: dict[str, Any]) -> str:
        return "".join(line_chart(name, times_s, np.array(values, np.float64)) for name, values in series.items())

    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>lingbot-map report</title>
<style>{STYLE}</style>
<h1>lingbot-map report</h1>
<table>{rows}</table>
<h2>Warnings</h2>
{f"<ul>{warnings}</ul>" if warnings else "<p>None.</p>"}
<h2>Map and path</h2>
{map_figure(grid, T_map_base[:, :2, 3])}
<h2>Tracking</h2>
<div class="charts">{charts(health)}</div>
<h2>Motion and IMU biases</h2>
<div class="charts">{charts(state)}</div>
<h2>Time per stage</h2>
<div class="charts">{bar_chart("CPU milliseconds per sweep", summary["cpu_ms_per_sweep"])}</div>
<h2>Verdict</h2>
<p>{escape(summary["verdict"])}</p>
</html>
"""
