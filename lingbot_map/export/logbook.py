"""What the report needs of each sweep, as a table: an estimate itself is twenty times as large."""

from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter

import numpy as np

from lingbot_map.records.tracking import Estimate, Health

HEALTH = [each.name for each in fields(Health)]
VECTORS = "xyz_odom", "velocity_m_s", "gyro_bias_rad_s", "accel_bias_m_s2"
ROW = np.dtype(
    [
        ("stamp_ns", np.int64),
        *((name, np.float32, 3) for name in VECTORS),
        *((each.name, np.bool_ if each.type is bool else np.float32) for each in fields(Health)),
    ]
)
Rows = np.ndarray

_health_of = attrgetter(*HEALTH)


class Logbook:
    """In it, one drive follows another at once."""

    def __init__(self, estimates: Iterable[Estimate] = ()) -> None:
        self._rows, self._count = np.zeros(1024, ROW), 0
        self._drive_start = self._shift_ns = 0
        for estimate in estimates:
            self.add(estimate)

    def __len__(self) -> int:
        return self._count

    @property
    def rows(self) -> Rows:
        return self._rows[: self._count]

    @property
    def rows_of_drive(self) -> Rows:
        """Of the one under way."""
        return self._rows[self._drive_start : self._count]

    def begin_drive(self) -> None:
        self._drive_start = self._count

    def add(self, estimate: Estimate) -> None:
        if self._count == 0:
            self.first = estimate
        elif self._count == self._drive_start:
            self._shift_ns = int(self.rows["stamp_ns"][-1]) + 1 - estimate.stamp_ns
        if self._count == len(self._rows):
            self._rows = np.concatenate([self._rows, np.zeros(self._count, ROW)])
        motion = estimate.T_odom_base[:3, 3], estimate.twist_base[:3]
        biases, health = (estimate.gyro_bias_rad_s, estimate.accel_bias_m_s2), _health_of(estimate.health)
        with np.errstate(over="ignore"):  # a pose that has run away
            self._rows[self._count] = estimate.stamp_ns + self._shift_ns, *motion, *biases, *health
        self._count, self.last = self._count + 1, estimate
