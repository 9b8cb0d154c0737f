"""How far the IMU's clock is ahead of the LiDAR's, roughly, by the order in which their messages come."""

from collections import deque
from statistics import median_low
from typing import Any

from lingbot_map.sensors.stamps import RisingStamps

CLOUDS = 9  # over which the median is taken
LATENCY_NS = 300_000_000  # by more than this, messages that come together do not differ if one clock stamps them


class Leads:
    def __init__(self, clouds: RisingStamps[Any], imu: RisingStamps[Any]) -> None:
        self._clouds, self._imu = clouds, imu
        self._leads_ns: deque[int] = deque(maxlen=CLOUDS)
        self._first_ns: int | None = None
        self._imu_ns: int | None = None

    def add(self, cloud_ns: int) -> None:
        """As that cloud comes. An IMU that has fallen silent says nothing."""
        imu_ns = self._imu.newest_ns
        if imu_ns is not None and imu_ns != self._imu_ns:
            self._leads_ns.append(imu_ns - cloud_ns)
        self._imu_ns = imu_ns
        if self._first_ns is None and len(self._leads_ns) == CLOUDS:
            self._first_ns = median_low(self._leads_ns)

    def possible_ns(self, taken_ns: int) -> list[int]:
        """The lead that has been taken so far, and the one that is seen if that is another."""
        seen_ns = median_low(self._leads_ns or [taken_ns])
        return [taken_ns, seen_ns] if abs(seen_ns - taken_ns) > LATENCY_NS else [taken_ns]

    @property
    def step_ns(self) -> int:
        """By how much a clock was set, or 0. A queue of clouds changes the lead too, but makes no stamp jump."""
        step_ns = 0 if self._first_ns is None else median_low(self._leads_ns) - self._first_ns
        early, late = (self._imu, self._clouds) if step_ns > 0 else (self._clouds, self._imu)
        jump_ns = max(early.most_ahead_ns, late.most_back_ns)
        return step_ns if 2 * LATENCY_NS < abs(step_ns) < jump_ns + LATENCY_NS else 0
