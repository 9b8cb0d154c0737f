"""How regularly a sensor's messages come."""

from collections import deque
from statistics import median

KEPT_STEPS = 15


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
        step_ns, self.stamp_ns = stamp_ns - self.stamp_ns, stamp_ns
        self.count += 1
        if self.count > 1 and step_ns > 0:
            self._steps_ns.append(step_ns)
            if self._period_ns and step_ns > 1.75 * self._period_ns:
                self.missing += round(step_ns / self._period_ns) - 1
            if self.count % KEPT_STEPS == 0:
                self._period_ns = median(self._steps_ns)
