"""What the estimates' health says about a run, in plain sentences."""

from collections.abc import Callable, Sequence
from itertools import takewhile

import numpy as np

from lingbot_map.arrays import Bools, Floats
from lingbot_map.records.mapping import OCCUPIED, Grid
from lingbot_map.records.tracking import Estimate, Health

LISTED = 3  # spans that a sentence names
BRIEF_S = 0.3  # a shorter span is not worth a sentence
PAUSE_S = 1.0
POOR_SHARE, POOR_S = 0.8, 3.0  # fewer inliers for this long are no passing van
MOST_MISFITS = 0.25  # as a share of the sweeps
FEWEST_SWEEPS = 5
ASTRAY_M = 1.0  # between a prediction and the lock that follows it
Span = tuple[int, int]  # its first and last sweep


def findings(estimates: Sequence[Estimate]) -> list[str]:
    wants_imu = not (estimates[0].is_planar or estimates[0].is_given)
    subjects: list[tuple[Callable[[Health], bool], str]] = [
        (lambda health: not health.tracking, "No sweep fitted the map, so the pose was predicted and nothing mapped"),
        (lambda health: wants_imu and not health.imu_used, "The IMU was missing, so the LiDAR alone gave the motion"),
        (lambda health: health.imu_saturated, "The IMU saturated, so the LiDAR gave what it missed"),
        (_may_slide, "The scene left a direction free, so the pose may have slid along it"),
    ]
    return [
        f"{text}: {_describe(estimates, spans)}." for holds, text in subjects if (spans := _spans(estimates, holds))
    ]


def remarks(grid: Grid, path_xy: Floats) -> list[str]:
    """On a map that would puzzle its user."""
    subjects = [
        (np.ptp(path_xy, axis=0).max() < 1.0, "The robot hardly moved, so little floor was seen. Drive around."),
        (not (grid.cells == OCCUPIED).any(), "The map has no obstacle. If it should, check the occupancy settings."),
    ]
    return [text for holds, text in subjects if holds]


def lost_at(estimates: Sequence[Estimate]) -> int | None:
    """The sweep at which tracking was lost for good, if it was."""
    untracked = sum(1 for _ in takewhile(lambda estimate: not estimate.health.tracking, reversed(estimates)))
    first = len(estimates) - untracked
    return first if untracked and _seconds(estimates, max(first - 1, 0), -1) >= BRIEF_S else None


def believed(estimates: Sequence[Estimate]) -> Bools:
    """Which poses are worth keeping: the tracked, and those predicted on a course that the next lock bore out."""
    is_believed = np.array([estimate.health.tracking for estimate in estimates])
    is_believed[0], borne_out = True, lost_at(estimates) is None
    for sweep in np.flatnonzero(~is_believed)[::-1].tolist():
        if sweep + 1 < len(estimates) and estimates[sweep + 1].health.tracking:
            last, lock = estimates[sweep : sweep + 2]
            reach_m = ASTRAY_M + np.linalg.norm(lock.twist_base[:3]) * _seconds(estimates, sweep, sweep + 1)
            borne_out = bool(np.linalg.norm((lock.T_odom_base - last.T_odom_base)[:3, 3]) < reach_m)
        is_believed[sweep] = borne_out
    return is_believed


def failure(estimates: Sequence[Estimate], cut_short: bool = False) -> str | None:
    """Why the result is not to be used as it is, if it is not."""
    cure = "Check the LiDAR-IMU extrinsic, the IMU's units and both clocks, and that nothing covered the LiDAR."
    if estimates[0].is_planar:
        cure = "Check the laser's transform, the angles and times in its scans, and that nothing covered it."
    if len(estimates) < FEWEST_SWEEPS:
        return f"Incomplete: it takes {FEWEST_SWEEPS} sweeps to be sure of a wall. Record for longer."
    lost = lost_at(estimates)
    healths = [estimate.health for estimate in estimates[:lost]]
    if estimates[0].base_frame == "base_link" and estimates[0].T_odom_base[2, 2] < 0:
        return "Poor: the IMU has base_link upside down, so the map may be mirrored. Check its mount and its signs."
    if poor := _spans(estimates, _fits_poorly, POOR_S):
        return f"Poor: the sweeps fitted the map badly {_describe(estimates, poor)}, so it may be smeared. {cure}"
    if (misfits := sum(map(_misfits, healths))) > MOST_MISFITS * len(healths):
        return f"Poor: {misfits} of {len(healths)} sweeps fitted the map badly or not at all. {cure}"
    if lost is not None:
        return f"Incomplete: tracking was lost {_place(estimates, max(lost - 1, 0))}, and the result ends there. {cure}"
    return "Incomplete: the input broke off, as the first warning says." if cut_short else None


def verdict(estimates: Sequence[Estimate], cut_short: bool = False) -> str:
    if failed := failure(estimates, cut_short):
        return failed
    if findings(estimates):
        return "Usable, with doubts: look at the map where the warnings point."
    if estimates[0].is_given:
        return "Unchecked: the poses were given, so the map is as good as they are."
    return "Good: the robot was tracked from start to end."


def _may_slide(health: Health) -> bool:
    return health.degeneracy >= 1 and not health.camera_holds


def _misfits(health: Health) -> bool:
    """A covered LiDAR has no matches at all, and does no harm."""
    return health.inlier_share > 0 and (not health.tracking or health.inlier_share < POOR_SHARE)


def _fits_poorly(health: Health) -> bool:
    return health.tracking and 0 < health.inlier_share < POOR_SHARE


def _spans(estimates: Sequence[Estimate], holds: Callable[[Health], bool], least_s: float = BRIEF_S) -> list[Span]:
    """Where something holds, with no pause of more than PAUSE_S, for at least this long in all."""
    runs: list[list[int]] = []
    for sweep in (sweep for sweep, estimate in enumerate(estimates) if holds(estimate.health)):
        if not runs or _seconds(estimates, runs[-1][-1], sweep) > PAUSE_S:
            runs.append([])
        runs[-1].append(sweep)
    period_s = np.median([_seconds(estimates, i - 1, i) for i in range(1, min(len(estimates), 100))] or [0.0])
    return [(run[0], run[-1]) for run in runs if len(run) * period_s >= least_s]


def _seconds(estimates: Sequence[Estimate], first: int, last: int) -> float:
    return (estimates[last].stamp_ns - estimates[first].stamp_ns) * 1e-9


def _place(estimates: Sequence[Estimate], sweep: int) -> str:
    x, y = estimates[sweep].T_odom_base[:2, 3]
    return f"{_seconds(estimates, 0, sweep):.1f} s into the drive, near x = {x:.1f} m, y = {y:.1f} m"


def _describe(estimates: Sequence[Estimate], spans: list[Span]) -> str:
    parts = [f"for {_seconds(estimates, *span):.1f} s from {_place(estimates, span[0])}" for span in spans[:LISTED]]
    return "; ".join(parts) + (f"; and {len(spans) - LISTED} more times" if len(spans) > LISTED else "")
