"""What the estimates' health says about a run, in plain sentences."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from lingbot_map.records.tracking import Estimate, Health

LISTED = 3  # spans that a sentence names
BRIEF_S = 0.3  # a shorter span is not worth a sentence
PAUSE_S = 1.0
POOR_SHARE, POOR_S = 0.8, 3.0  # fewer inliers for this long are no passing van
Span = tuple[int, int]  # its first and last sweep


def findings(estimates: Sequence[Estimate]) -> list[str]:
    subjects: list[tuple[Callable[[Health], bool], str]] = [
        (lambda health: not health.tracking, "No sweep fitted the map, so the pose was predicted and nothing mapped"),
        (lambda health: not health.imu_used, "The IMU was missing, so the LiDAR alone gave the motion"),
        (lambda health: health.imu_saturated, "The IMU saturated, so the LiDAR gave what it missed"),
        (lambda health: health.degeneracy >= 1, "The scene left a direction free, so the pose may have slid along it"),
    ]
    return [
        f"{text}: {_describe(estimates, spans)}." for holds, text in subjects if (spans := _spans(estimates, holds))
    ]


def lost_at(estimates: Sequence[Estimate]) -> int | None:
    """The sweep at which tracking was lost for good, if it was."""
    untracked = sum(1 for _ in takewhile(lambda estimate: not estimate.health.tracking, reversed(estimates)))
    first = len(estimates) - untracked
    return first if untracked and _seconds(estimates, max(first - 1, 0), -1) >= BRIEF_S else None


def failure(estimates: Sequence[Estimate]) -> str | None:
    """Why the result is not to be used as it is, if it is not."""
    cure = "Check the LiDAR-IMU extrinsic, the IMU's units and both clocks, and that nothing covered the LiDAR."
    if poor := _spans(estimates, _fits_poorly, POOR_S):
        return f"Poor: the sweeps fitted the map badly {_describe(estimates, poor)}, so it may be smeared. {cure}"
    if (sweep := lost_at(estimates)) is not None:
        return (
            f"Incomplete: tracking was lost {_place(estimates, max(sweep - 1, 0))}, and the result ends there. {cure}"
        )
    return None


def verdict(estimates: Sequence[Estimate]) -> str:
    doubts = "Usable, with doubts: look at the map where the warnings point."
    return failure(estimates) or (doubts if findings(estimates) else "Good: the robot was tracked from start to end.")


def _fits_poorly(health: Health) -> bool:
    return health.tracking and 0 < health.inlier_share < POOR_SHARE


def _spans(estimates: Sequence[Estimate], holds: Callable[[Health], bool], least_s: float = BRIEF_S) -> list[Span]:
    """Where something holds, with no pause of more than PAUSE_S, for at least this long in all."""
    runs: list[list[int]] = []
    for sweep in (sweep for sweep, estimate in enumerate(estimates) if holds(estimate.health)):
        if not runs or _seconds(estimates, runs[-1][-1], sweep) > PAUSE_S:
            runs.append([])
        runs[-1].append(sweep)
    period_s = _seconds(estimates, 0, -1) / max(len(estimates) - 1, 1)
    return [(run[0], run[-1]) for run in runs if len(run) * period_s >= least_s]


def _seconds(estimates: Sequence[Estimate], first: int, last: int) -> float:
    return (estimates[last].stamp_ns - estimates[first].stamp_ns) * 1e-9


def _place(estimates: Sequence[Estimate], sweep: int) -> str:
    x, y = estimates[sweep].T_odom_base[:2, 3]
    return f"{_seconds(estimates, 0, sweep):.1f} s into the drive, near x = {x:.1f} m, y = {y:.1f} m"


def _describe(estimates: Sequence[Estimate], spans: list[Span]) -> str:
    parts = [f"for {_seconds(estimates, *span):.1f} s from {_place(estimates, span[0])}" for span in spans[:LISTED]]
    return "; ".join(parts) + (f"; and {len(spans) - LISTED} more times" if len(spans) > LISTED else "")
