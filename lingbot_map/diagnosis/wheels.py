"""The wheels' way and turn against the LiDAR's."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.diagnosis.finding import Finding

STRIDE = 5  # poses to a step
LEAST_M, LEAST_RAD = 2.0, 1.0  # in all, to tell a scale by
LONG_M, WIDE_RAD = 0.05, 0.05  # of a step that counts
POOR_SHARE = 0.02


def wheel_findings(T_odom_base: Floats, T_rolled_base: Floats) -> list[Finding]:
    """Of the same instants, by the LiDAR and by the wheels. A pose that is not known is NaN."""
    ways_m, turns_rad = (np.array(each) for each in zip(_steps(T_odom_base), _steps(T_rolled_base), strict=True))
    errors = {"way": _scale_error(ways_m, LONG_M, LEAST_M), "turn": _scale_error(turns_rad, WIDE_RAD, LEAST_RAD)}
    cures = {"way": "wheel radius", "turn": "track width"}
    findings = []
    for name, error in errors.items():
        if error is not None:
            text = f"The wheels' {name} has a scale error of {error * 100:+.1f} % against the LiDAR's."
            is_fault = abs(error) > POOR_SHARE
            findings.append(Finding("wheels", text + f" Check the base's {cures[name]}." * is_fault, is_fault))
    return findings or [Finding("wheels", "Not tested: the robot moves too little.")]


def _steps(T: Floats) -> tuple[Floats, Floats]:
    before, after = T[:-STRIDE:STRIDE], T[STRIDE::STRIDE]
    turns = before[:, :3, :3].transpose(0, 2, 1) @ after[:, :3, :3]
    return np.linalg.norm((after - before)[:, :3, 3], axis=1), np.arctan2(turns[:, 1, 0], turns[:, 0, 0])


def _scale_error(steps: Floats, long: float, least: float) -> float | None:
    """The median, so that a slip does not count."""
    seen, rolled = steps[:, (np.abs(steps[0]) > long) & np.isfinite(steps[1])]
    return float(np.median(rolled / seen)) - 1 if np.abs(seen).sum() > least else None
