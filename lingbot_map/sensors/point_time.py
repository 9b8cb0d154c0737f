"""When each point was measured. A field's name does not fix its unit or origin, so the values decide."""

from collections import Counter

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.sensors.messages import BrokenMessage, Timing

UNITS_S = {1.0: "s", 1e-3: "ms", 1e-6: "µs", 1e-9: "ns"}
SHORTEST_SWEEP_S, LONGEST_SWEEP_S = 0.005, 0.6  # less than a factor of 1000 apart, so at most one unit fits
HEADER_SLACK_S = 0.25  # how far outside its sweep a header's stamp may lie
COARSEST_STEP_S = 0.002


class TooCoarse(Exception):
    """The times are too large for their 32 bits to tell points apart."""


class PointClock:
    """Reads one LiDAR's point times. Its sweeps vote on the unit, as one with few returns may not show it."""

    def __init__(self, span_s: tuple[float, float] = (SHORTEST_SWEEP_S, LONGEST_SWEEP_S)) -> None:
        """`span_s` is the least and the most time that a cloud can cover."""
        self.description = ""  # of the unit and the origin, as last found
        self._span_s = span_s
        self._votes: Counter[float] = Counter()

    def read(self, values: Floats, stored_as: np.dtype, header_ns: int, timing: Timing) -> tuple[int, Floats32]:
        """The stamp of the last point, and each point's time relative to it. Raises TooCoarse or BrokenMessage."""
        first, last = float(values.min()), float(values.max())
        step = abs(last) * float(np.finfo(stored_as).eps) if stored_as.kind == "f" and stored_as.itemsize < 8 else 0.0
        if step > COARSEST_STEP_S and last - first <= 2 * step:
            raise TooCoarse
        if first == last:
            self.description = "are all the same, so the cloud is taken to have no skew"
            return header_ns, np.zeros(len(values), np.float32)
        unit_s = self._unit_s(last - first)
        if step * unit_s > COARSEST_STEP_S:
            raise TooCoarse
        stamp_ns, origin = _stamp_ns(first * unit_s, last * unit_s, header_ns, timing)
        self.description = f"are in {UNITS_S[unit_s]} {origin}, and span {(last - first) * unit_s * 1e3:.0f} ms"
        return stamp_ns, (values - last).astype(np.float32) * np.float32(unit_s)

    def _unit_s(self, span: float) -> float:
        shortest_s, longest_s = self._span_s
        self._votes.update(unit for unit in UNITS_S if shortest_s <= span * unit <= longest_s)
        for unit_s, _ in self._votes.most_common(1):
            if span * unit_s <= longest_s:
                return unit_s
        raise BrokenMessage(
            f"the point times span {span:.3g}, which is no sweep's length in s, ms, µs or ns; "
            "have the driver publish one whole sweep a message, with true point times"
        )


def _stamp_ns(first_s: float, last_s: float, header_ns: int, timing: Timing) -> tuple[int, str]:
    """The last point's stamp. The times count from the header or from zero: whichever puts the header in the sweep."""

    def miss_s(origin_ns: int) -> float:
        header_s = (header_ns - origin_ns) * 1e-9
        return max(first_s - header_s, header_s - last_s, 0.0)

    origin_ns = min(header_ns, 0, key=miss_s)
    if miss_s(origin_ns) <= HEADER_SLACK_S:
        origin = "from the header's stamp" if origin_ns == header_ns else "on the header's clock"
        return origin_ns + round(last_s * 1e9), origin
    if header_ns <= 0:
        raise BrokenMessage("the header has no stamp; have the driver stamp its clouds")
    if timing.stamps_start is False:
        return header_ns, "on another clock than the header, whose stamp is taken for the sweep's end"
    stamp_ns = header_ns + round((last_s - first_s) * 1e9)  # as by the drivers that give absolute times
    return stamp_ns, "on another clock than the header, whose stamp is taken for the sweep's start"
