"""What the estimates' health says about a run, in plain sentences."""

from collections.abc import Callable, Sequence
from itertools import groupby

from lingbot_map.records.tracking import Estimate, Health

LISTED = 3  # spans that a sentence names
BRIEF_S = 0.5  # a shorter span is not worth a sentence
Span = tuple[int, int]  # its first and last sweep


def findings(estimates: Sequence[Estimate]) -> list[str]:
    subjects: list[tuple[Callable[[Health], bool], str]] = [
        (lambda health: not health.tracking, "No sweep fitted the map, so the pose was predicted and nothing mapped"),
        (lambda health: not health.imu_used, "The IMU was missing, so the LiDAR alone gave the motion"),
        (lambda health: health.degeneracy >= 1, "The scene left a direction free, so the pose may have slid along it"),
    ]
    return [
        f"{text}: {_describe(estimates, spans)}." for holds, text in subjects if (spans := _spans(estimates, holds))
    ]


def lost_at(estimates: Sequence[Estimate]) -> int | None:
    """The sweep at which tracking was lost for good, if it was."""
    spans = _spans(estimates, lambda health: not health.tracking)
    return spans[-1][0] if spans and spans[-1][1] == len(estimates) - 1 else None


def verdict(estimates: Sequence[Estimate]) -> str:
    if (sweep := lost_at(estimates)) is not None:
        return (
            f"Incomplete: tracking was lost {_place(estimates, sweep)}, and the result ends there. "
            "Check the LiDAR-IMU extrinsic, the IMU's units and both clocks, and that nothing covered the LiDAR."
        )
    if findings(estimates):
        return "Usable, with doubts: look at the map where the warnings point."
    return "Good: the robot was tracked from start to end."


def _spans(estimates: Sequence[Estimate], holds: Callable[[Health], bool]) -> list[Span]:
    runs = (list(run) for true, run in groupby(range(len(estimates)), lambda i: holds(estimates[i].health)) if true)
    return [(run[0], run[-1]) for run in runs if _seconds(estimates, run[0], run[-1]) >= BRIEF_S]


def _seconds(estimates: Sequence[Estimate], first: int, last: int) -> float:
    return (estimates[last].stamp_ns - estimates[first].stamp_ns) * 1e-9


def _place(estimates: Sequence[Estimate], sweep: int) -> str:
    x, y = estimates[sweep].T_odom_base[:2, 3]
    return f"{_seconds(estimates, 0, sweep):.1f} s into the drive, near x = {x:.1f} m, y = {y:.1f} m"


def _describe(estimates: Sequence[Estimate], spans: list[Span]) -> str:
    parts = [f"for {_seconds(estimates, *span):.1f} s from {_place(estimates, span[0])}" for span in spans[:LISTED]]
    return "; ".join(parts) + (f"; and {len(spans) - LISTED} more times" if len(spans) > LISTED else "")
