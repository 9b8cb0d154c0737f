"""How regularly a sensor's messages come."""

from collections import deque
from statistics import median

KEPT_STEPS = 15
SLOWEST_LIDAR_HZ, SLOWEST_IMU_HZ = 4.0, 45.0


class Pulse:
    """Finds a sensor's rate from its stamps, and counts the messages that never came."""

    def __init__(self) -> None:
        self.count = 0
        self.missing = 0
        self.stamp_ns = 0  # of the latest message
        self._steps_ns: deque[int] = deque(maxlen=KEPT_STEPS)
        self._period_ns = 0.0

    @property
    def rate_hz(self) -> float:
        """0 until it is known."""
        return 1e9 / self._period_ns if self._period_ns else 0.0

    def add(self, stamp_ns: int) -> None:
        steps_ns = self._steps_ns
        steps_ns.append(stamp_ns - self.stamp_ns)
        self.stamp_ns = stamp_ns
        self.count += 1
        if self.count % KEPT_STEPS == 0:
            self._period_ns = max(median(steps_ns), 0.0)
        # A long step next to one that goes back is a stray stamp, and no gap.
        if self._period_ns and steps_ns[-2] > 1.75 * self._period_ns and min(steps_ns[-3], steps_ns[-1]) > 0:
            self.missing += round(steps_ns[-2] / self._period_ns) - 1
