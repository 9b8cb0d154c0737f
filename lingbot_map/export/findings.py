"""What the estimates' health says about a run, in plain sentences."""

from collections.abc import Sequence

import numpy as np

from lingbot_map.arrays import Bools, Floats
from lingbot_map.export.logbook import Logbook, Rows
from lingbot_map.records.mapping import FREE, OCCUPIED, Grid
from lingbot_map.records.status import DOUBT, StageStatus

LISTED = 3  # spans that a sentence names
BRIEF_S = 0.3  # a shorter span is not worth a sentence
PAUSE_S = 1.0
LOOSE_SHARE, POOR_SHARE = 0.8, 0.7  # of inliers; the corners of a very small room alone can bring it between these
POOR_S = 3.0  # fewer inliers for this long are no passing van
MOST_MISFITS = 0.25  # as a share of the sweeps
FEWEST_SWEEPS = 5
ASTRAY_M = 1.0  # between a prediction and the lock that follows it
BESIDE, LEAST_BY_FLOOR = 2, 0.05  # cells from an obstacle, and the share of obstacles that have free floor there
NO_FLOOR = "Little floor was seen: it may be dark, polished, or below the lowest ring. Tilt the LiDAR down."
SLID = (
    "Usable, with doubts: the scene left a direction free for most of the drive. "
    "Unless that was the height, or wheel odometry was recorded, lengths may be far off."
)
Span = tuple[int, int]  # its first and last sweep


def findings(log: Logbook) -> list[str]:
    rows, wants_imu = log.rows, not (log.first.is_planar or log.first.is_given)
    subjects = [
        (~rows["tracking"], "No sweep fitted the map, so the pose was predicted and nothing mapped"),
        (~rows["imu_used"] & wants_imu, "The IMU was missing, so the LiDAR alone gave the motion"),
        (rows["imu_saturated"], "The IMU saturated, so the LiDAR gave what it missed"),
        (_may_slide(rows), "The scene left a direction free, so the pose may have slid along it"),
    ]
    found = [(_spans(rows, holds), text) for holds, text in subjects]
    found.append((_ill_fitting(rows, LOOSE_SHARE), "The sweeps fitted the map loosely, so walls may be thick"))
    return [f"{text}: {_describe(rows, spans)}." for spans, text in found if spans]


def remarks(grid: Grid, path_xy: Floats) -> list[str]:
    """On a map that would puzzle its user."""
    if np.ptp(path_xy, axis=0).max() < 1.0:
        return ["The robot hardly moved, so little floor was seen. Drive around."]
    obstacles = np.flatnonzero(grid.cells == OCCUPIED)
    if len(obstacles) == 0:
        return ["The map has no obstacle. If it should, check the occupancy settings."]
    steps = np.outer((-BESIDE, BESIDE), (1, grid.cells.shape[1])).ravel()
    by_floor = (grid.cells.take(obstacles[:, None] + steps, mode="clip") == FREE).any(axis=1)
    return [NO_FLOOR] if by_floor.mean() < LEAST_BY_FLOOR else []


def lost_at(rows: Rows) -> int | None:
    """The sweep at which tracking was lost for good, if it was."""
    first = int(np.flatnonzero(rows["tracking"]).max(initial=-1)) + 1
    return first if first < len(rows) and _seconds(rows, max(first - 1, 0), -1) >= BRIEF_S else None


def believed(rows: Rows) -> Bools:
    """Which poses are worth keeping: the tracked, and those predicted on a course that the next lock bore out."""
    is_believed = rows["tracking"].copy()
    is_believed[0], borne_out = True, lost_at(rows) is None
    for sweep in np.flatnonzero(~is_believed)[::-1].tolist():
        if sweep + 1 < len(rows) and rows["tracking"][sweep + 1]:
            last, lock = rows[sweep : sweep + 2]
            reach_m = ASTRAY_M + np.linalg.norm(lock["velocity_m_s"]) * _seconds(rows, sweep, sweep + 1)
            borne_out = bool(np.linalg.norm(lock["xyz_odom"] - last["xyz_odom"]) < reach_m)
        is_believed[sweep] = borne_out
    return is_believed


def failure(log: Logbook, cut_short: bool = False) -> str | None:
    """Why the result is not to be used as it is, if it is not."""
    cure = "Run `lingbot-map check` on a recording, and see that nothing covered the LiDAR."
    if log.first.is_planar:
        cure = "Check the laser's transform, the angles and times in its scans, and that nothing covered it."
    if len(log) < FEWEST_SWEEPS:
        return f"Incomplete: it takes {FEWEST_SWEEPS} sweeps to be sure of a wall. Record for longer."
    if log.first.base_frame == "base_link" and log.first.T_odom_base[2, 2] < 0:
        return "Poor: the IMU has base_link upside down, so the map may be mirrored. Check its mount and its signs."
    rows, lost = log.rows, lost_at(log.rows)
    if poor := _ill_fitting(rows, POOR_SHARE):
        return f"Poor: the sweeps fitted the map badly {_describe(rows, poor)}, so it may be smeared. {cure}"
    misfits = (_has_matches(rows) & ((rows["inlier_share"] < POOR_SHARE) | ~rows["tracking"]))[:lost]
    if misfits.sum() > MOST_MISFITS * len(misfits):
        return f"Poor: {misfits.sum()} of {len(misfits)} sweeps fitted the map badly or not at all. {cure}"
    if lost is not None:
        return f"Incomplete: tracking was lost {_place(rows, max(lost - 1, 0))}, and the result ends there. {cure}"
    return "Incomplete: the input broke off, as the first warning says." if cut_short else None


def verdict(log: Logbook, cut_short: bool = False, statuses: Sequence[StageStatus] = ()) -> str:
    if failed := failure(log, cut_short):
        return failed
    if _may_slide(log.rows).mean() > 0.5:
        return SLID
    if findings(log) or any(warning.startswith(DOUBT) for status in statuses for warning in status.warnings):
        return "Usable, with doubts: look at the map where the warnings point."
    if log.first.is_given:
        return "Unchecked: the poses were given, so the map is as good as they are."
    return "Good: the robot was tracked from start to end."


def _has_matches(rows: Rows) -> Bools:
    """A covered LiDAR has none."""
    return rows["inlier_share"] > 0


def _ill_fitting(rows: Rows, least_share: float) -> list[Span]:
    """Where the robot was tracked for long with a smaller share of inliers."""
    return _spans(rows, rows["tracking"] & _has_matches(rows) & (rows["inlier_share"] < least_share), POOR_S)


def _may_slide(rows: Rows) -> Bools:
    return (rows["degeneracy"] >= 1) & ~rows["camera_holds"]


def _spans(rows: Rows, holds: Bools, least_s: float = BRIEF_S) -> list[Span]:
    """Where something holds, with no pause of more than PAUSE_S, for at least this long in all."""
    sweeps, stamps_ns = np.flatnonzero(holds), rows["stamp_ns"]
    runs = np.split(sweeps, np.flatnonzero(np.diff(stamps_ns[sweeps]) > PAUSE_S * 1e9) + 1)
    period_s = np.median(np.diff(stamps_ns[:100])) * 1e-9 if len(rows) > 1 else 0.0
    return [(run[0], run[-1]) for run in runs if len(run) * period_s >= least_s]


def _seconds(rows: Rows, first: int, last: int) -> float:
    return float(rows["stamp_ns"][last] - rows["stamp_ns"][first]) * 1e-9


def _place(rows: Rows, sweep: int) -> str:
    x, y, _ = rows["xyz_odom"][sweep].round(1) + 0.0  # no -0.0
    return f"{_seconds(rows, 0, sweep):.1f} s into the drive, near x = {x:.1f} m, y = {y:.1f} m"


def _describe(rows: Rows, spans: list[Span]) -> str:
    parts = [f"for {_seconds(rows, *span):.1f} s from {_place(rows, span[0])}" for span in spans[:LISTED]]
    return "; ".join(parts) + (f"; and {len(spans) - LISTED} more times" if len(spans) > LISTED else "")
