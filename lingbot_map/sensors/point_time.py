"""When each point was measured. A field's name does not fix its unit or origin, so the values decide."""

from collections import Counter

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.sensors.messages import BrokenMessage

TIME_FIELDS = ("time", "t", "timestamp", "time_stamp", "offset_time")
UNITS_S = (1.0, 1e-3, 1e-6, 1e-9)
SHORTEST_SWEEP_S, LONGEST_SWEEP_S = 0.005, 0.6  # less than a factor of 1000 apart, so at most one unit fits
HEADER_SLACK_S = 0.25  # how far outside its sweep a header's stamp may lie
COARSEST_STEP_S = 0.002


class PointClock:
    """Reads one LiDAR's point times. Its sweeps vote on the unit, as one with few returns may not show it."""

    def __init__(self) -> None:
        self._votes: Counter[float] = Counter()

    def read(self, values: Floats, stored_as: np.dtype, header_ns: int) -> tuple[int, Floats32]:
        """The stamp of the last point, and each point's time relative to it."""
        first, last = float(values.min()), float(values.max())
        step = abs(last) * float(np.finfo(stored_as).eps) if stored_as.kind == "f" else 0.0
        if first == last:
            _check_precision(step if stored_as.itemsize < 8 else 0.0)
            return header_ns, np.zeros(len(values), np.float32)
        unit_s = self._unit_s(last - first)
        _check_precision(step * unit_s)
        stamp_ns = _stamp_ns(first * unit_s, last * unit_s, header_ns)
        return stamp_ns, (values - last).astype(np.float32) * np.float32(unit_s)

    def _unit_s(self, span: float) -> float:
        self._votes.update(unit for unit in UNITS_S if SHORTEST_SWEEP_S <= span * unit <= LONGEST_SWEEP_S)
        for unit_s, _ in self._votes.most_common(1):
            if span * unit_s <= LONGEST_SWEEP_S:
                return unit_s
        raise BrokenMessage(
            f"the point times span {span:.3g}, which is no sweep's length in s, ms, µs or ns; "
            "have the driver publish one whole sweep a message, with true point times"
        )


def _check_precision(step_s: float) -> None:
    if step_s > COARSEST_STEP_S:
        raise BrokenMessage(
            "the point times are too large for their 32 bits to tell points apart; "
            "have the driver give them relative to the header, or as float64"
        )


def _stamp_ns(first_s: float, last_s: float, header_ns: int) -> int:
    """The last point's stamp. The times count from the header or from zero: whichever puts the header in the sweep."""

    def miss_s(origin_ns: int) -> float:
        header_s = (header_ns - origin_ns) * 1e-9
        return max(first_s - header_s, header_s - last_s, 0.0)

    origin_ns = min(header_ns, 0, key=miss_s)
    if miss_s(origin_ns) > HEADER_SLACK_S:
        raise BrokenMessage(
            f"the point times (from {first_s:.3f} s) are neither near 0 nor near the header's stamp "
            f"({header_ns * 1e-9:.3f} s); have the driver stamp header and points by one clock"
        )
    return origin_ns + round(last_s * 1e9)
