"""What a 2D laser's stamps are worth. They may bunch or step back, so the order of arrival is the true one."""

from collections import deque

import numpy as np

from lingbot_map.sensors.scan import Scan

BACK_NS = 5_000_000_000  # stamps that were taken on arrival step back by less
USUAL_PERIOD_S, SHORTEST_PERIOD_S = 0.1, 0.005
RECENT, BUNCHED = 40, 0.3  # stamps bunch if one of so many steps is less than this share of their mean
TELLING_STEPS, OVERLONG = 10, 2.0  # no scan takes this many times the mean of so many steps


class Strays:
    """Weeds out the scans that come twice, or whose stamps are far from their neighbours'."""

    def __init__(self) -> None:
        self.count = 0
        self.pauses = 0  # that were so long that the next stamp seemed astray at first
        self.newest_ns: int | None = None  # of the scans that were believed
        self._last: Scan | None = None
        self._doubted: Scan | None = None  # its stamp is far ahead, and the next must bear it out

    def believed(self, scan: Scan) -> list[Scan]:
        """The scans that can be gone on with, now that this one has come."""
        last, self._last = self._last, scan
        if last and scan.stamp_ns == last.stamp_ns and np.array_equal(scan.xy, last.xy):
            self.count += 1
            return []
        believed, doubted, self._doubted = [], self._doubted, None
        if doubted and scan.stamp_ns >= doubted.stamp_ns - BACK_NS:
            self.pauses += self.newest_ns is not None
            believed, self.newest_ns = [doubted], doubted.stamp_ns
        elif doubted:
            self.count += 1
        if self.newest_ns is None or scan.stamp_ns > self.newest_ns + BACK_NS:
            self._doubted = scan
        elif scan.stamp_ns < self.newest_ns - BACK_NS:
            self.count += 1
        else:
            believed, self.newest_ns = [*believed, scan], max(self.newest_ns, scan.stamp_ns)
        return believed

    def flush(self) -> list[Scan]:
        """No scan can bear the last one out. It is believed if it is the only one."""
        doubted, self._doubted = self._doubted, None
        if doubted and self.newest_ns is None:
            self.newest_ns = doubted.stamp_ns
            return [doubted]
        self.count += doubted is not None
        return []


class Pace:
    """The true time from scan to scan, as well as the stamps tell it."""

    def __init__(self) -> None:
        self._steps_s: deque[float] = deque(maxlen=RECENT)
        self._last_ns: int | None = None
        self._mean_s = USUAL_PERIOD_S

    def period_s(self, stamp_ns: int) -> float:
        """Up to the next scan, which has this stamp."""
        before_ns, self._last_ns, steps_s = self._last_ns, stamp_ns, self._steps_s
        if before_ns is None:
            return USUAL_PERIOD_S
        steps_s.append(min(stamp_ns - before_ns, BACK_NS) * 1e-9)
        self._mean_s = sum(steps_s) / len(steps_s)
        return max(self._mean_s if min(steps_s) < BUNCHED * self._mean_s else steps_s[-1], SHORTEST_PERIOD_S)

    def belies(self, duration_s: float) -> bool:
        """Whether the scans come too often to take so long each."""
        is_known = len(self._steps_s) >= TELLING_STEPS and min(self._steps_s) >= 0
        return is_known and duration_s > OVERLONG * self._mean_s
