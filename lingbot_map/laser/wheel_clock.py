"""Noticing odometry whose clock is not the laser's, as when the two run on different computers."""

from collections import deque

import numpy as np

from lingbot_map.records.status import DOUBT

REMEMBERED = 3000  # scans
STEP_S, MOST_STEPS, HARMFUL_S = 0.1, 30, 0.15  # of the lags that are tried, and one that smears the walls in a turn
CLEARLY, LEAST_RAD = 0.5, 0.5  # a lag must leave only this share of the disagreement, and explain so much of it


class WheelClock:
    def __init__(self) -> None:
        self._headings = deque([(0.0, 0.0, 0.0)], REMEMBERED)  # the time, and the yaw as rolled and as matched

    def add(self, period_s: float, rolled_rad: float, matched_rad: float) -> None:
        """The turn of one step."""
        time_s, rolled_before, matched_before = self._headings[-1]
        self._headings.append((time_s + period_s, rolled_before + rolled_rad, matched_before + matched_rad))

    def warnings(self) -> list[str]:
        if abs(lag_s := self._lag_s()) < HARMFUL_S:
            return []
        return [
            f"{DOUBT} The wheels tell each turn some {abs(lag_s):.1f} s {'after' if lag_s > 0 else 'before'} the "
            "laser does, which smears the walls. Have both stamped by one clock, or synchronise their computers."
        ]

    def _lag_s(self) -> float:
        """By which the wheels' turns lie best on the laser's, or 0 if none is clearly the best."""
        times_s, *yaws_rad = np.array(self._headings).T
        steps_s = np.arange(times_s[0], times_s[-1], STEP_S)
        if len(steps_s) <= 3 * MOST_STEPS:
            return 0.0
        rolled, matched = (np.diff(np.interp(steps_s, times_s, each)) for each in yaws_rad)
        matched = matched[MOST_STEPS:-MOST_STEPS]
        misfits = abs(np.lib.stride_tricks.sliding_window_view(rolled, len(matched)) - matched).sum(axis=1)
        is_clear = misfits.min() < min(CLEARLY * misfits[MOST_STEPS], misfits[MOST_STEPS] - LEAST_RAD)
        return float(misfits.argmin() - MOST_STEPS) * STEP_S if is_clear else 0.0
