"""sensor_msgs/LaserScan to returns, by REP-117 and as drivers really send it."""

from math import inf, pi
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats32
from lingbot_map.sensors.messages import BrokenMessage, Message, frame_name, stamp_ns_of

SCAN = "sensor_msgs/msg/LaserScan"
USUAL_SCAN_TOPIC = "scan"
MOST_RAYS, WIDEST_RAD = 100_000, 1.1 * 2 * pi
FARTHEST_M = 1000.0
AT_THE_LIMIT = 0.995  # a range above this share of range_max is a miss
MISS_M = 3.0  # so is a scan's greatest range beyond this, as some drivers send a miss as one number below the limit
LONGEST_S = 1.0  # a scan that claims to take longer has its time_increment in another unit


class Scan(NamedTuple):
    stamp_ns: int
    frame: str
    xy: Floats32  # (N, 2) in the laser's frame, ray after ray
    times_s: Floats32  # (N,) after the stamp
    duration_s: float
    intensity: Floats32


class ScanDecoder:
    """A miss says nothing: drivers report a dark or glassy wall just as they do open space."""

    def __init__(self, min_range_m: float) -> None:
        self._min_range_m = min_range_m
        self._fan: tuple[float, float, int] | None = None
        self._directions = self._rays = np.zeros(0, np.float32)

    def decode(self, scan: Message) -> Scan:
        """Raises BrokenMessage. The number of ranges counts, as angle_max often disagrees with it."""
        ranges_m = np.asarray(scan.ranges, np.float32)
        self._aim(scan.angle_min, scan.angle_increment, len(ranges_m))
        least_m = max(self._min_range_m, scan.range_min)
        most_m = min(FARTHEST_M, AT_THE_LIMIT * scan.range_max if scan.range_max > least_m else inf)
        is_return = (ranges_m >= least_m) & (ranges_m < most_m)
        if (greatest_m := ranges_m.max(where=is_return, initial=0.0)) > MISS_M:
            is_return &= ranges_m < greatest_m
        rays = is_return.nonzero()[0]

        duration_s = scan.time_increment * max(len(ranges_m) - 1, 0)
        duration_s = duration_s if abs(duration_s) < LONGEST_S else 0.0
        times_s = self._rays.take(rays) * np.float32(duration_s) - np.float32(min(duration_s, 0.0))
        intensity = np.zeros(len(rays), np.float32)
        if len(scan.intensities) == len(ranges_m):
            intensity = np.asarray(scan.intensities, np.float32).take(rays)
            intensity[~np.isfinite(intensity)] = 0.0
        xy = self._directions.take(rays, axis=0) * ranges_m.take(rays)[:, None]
        return Scan(stamp_ns_of(scan), frame_name(scan.header.frame_id), xy, times_s, abs(duration_s), intensity)

    def _aim(self, first_rad: float, step_rad: float, count: int) -> None:
        if (first_rad, step_rad, count) == self._fan:
            return
        if count > MOST_RAYS:
            raise BrokenMessage(f"they have more than {MOST_RAYS:,} rays; thin them out")
        width_rad = abs(step_rad) * (count - 1)
        if count and not (abs(first_rad) < WIDEST_RAD and width_rad < WIDEST_RAD and (width_rad > 0 or count == 1)):
            raise BrokenMessage(
                f"{count} rays with an angle_min of {first_rad:g} and an angle_increment of {step_rad:g} make no fan; "
                "have the driver give radians"
            )
        angles_rad = first_rad + step_rad * np.arange(count)
        self._directions = np.column_stack([np.cos(angles_rad), np.sin(angles_rad)]).astype(np.float32)
        self._fan, self._rays = (first_rad, step_rad, count), np.linspace(0, 1, count, dtype=np.float32)
