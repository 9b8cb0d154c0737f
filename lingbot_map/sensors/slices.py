"""Some drivers publish a slice of a sweep in each message. One slice is too little to place."""

from contextlib import suppress
from dataclasses import replace
from math import tau
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats32
from lingbot_map.sensors.cloud import MOST_POINTS, Returns
from lingbot_map.sensors.layouts import cloud_of
from lingbot_map.sensors.messages import Cloud, Timing, header_at, stamp_ns_of
from lingbot_map.sensors.point_time import PointClock, TooCoarse

ONE_SIDED = 0.5  # the length of the mean bearing; half a turn gives 0.64
LONGEST_TURN_NS = 200_000_000  # at 300 rpm
SWEEP_NS = 100_000_000  # gathered from a LiDAR that does not spin
POINT = [("x", "f4"), ("y", "f4"), ("z", "f4"), ("intensity", "f4"), ("ring", "u2")]


class Slice(NamedTuple):
    returns: Returns
    header_ns: int
    end_ns: int
    times_s: Floats32 | None  # relative to the end
    bearing: complex


def mean_bearing(points: Floats32) -> complex:
    """The mean of the points' level directions."""
    sample = points[:: len(points) // 256 + 1].astype(np.float64)
    return complex(np.exp(1j * np.arctan2(sample[:, 1], sample[:, 0])).mean())


def turn_between(before: complex, after: complex) -> float:
    return abs(float(np.angle(after * before.conjugate())))


class Slices:
    """Joins slices until they make a turn, or, if they do not go round, a tenth of a second."""

    def __init__(self, step_ns: int, stamps_start: bool | None, go_round: bool) -> None:
        self._timing, self._step_ns, self._go_round = Timing(step_ns, stamps_start), step_ns, go_round
        self._clock = PointClock((step_ns * 1e-9 / 100, step_ns * 1e-9 * 9))
        self._held: list[Slice] = []
        self._frame, self._turned, self._count = "", 0.0, 0

    def add(self, cloud: Cloud, returns: Returns) -> list[Cloud]:
        """The sweep that this slice completes or follows, if any. Raises BrokenMessage."""
        new = self._slice(returns, stamp_ns_of(cloud))
        joined = self.flush() if self._held and self._begins_anew(new, cloud.header.frame_id) else []
        if self._held:
            self._turned += turn_between(self._held[-1].bearing, new.bearing)
        self._held.append(new)
        self._frame, self._count = cloud.header.frame_id, self._count + len(returns.points)
        return joined

    def flush(self) -> list[Cloud]:
        held, self._held, self._turned, self._count = self._held, [], 0.0, 0
        if not held:
            return []
        end_ns = max(each.end_ns for each in held)
        times_s = [each.times_s + (each.end_ns - end_ns) * 1e-9 for each in held if each.times_s is not None]
        is_timed = len(times_s) == len(held)
        points = np.empty(sum(len(each.returns.points) for each in held), POINT + [("time", "f4")] * is_timed)
        points["x"], points["y"], points["z"] = np.concatenate([each.returns.points for each in held]).T
        points["intensity"] = np.concatenate([each.returns.intensity for each in held])
        points["ring"] = np.concatenate([each.returns.rings for each in held])
        if is_timed:
            points["time"] = np.concatenate(times_s)
        cloud = cloud_of(header_at(end_ns, self._frame), points, f"A sweep joined from {len(held)} messages")
        return [replace(cloud, timing=Timing(len(held) * self._step_ns, False))]

    def _slice(self, returns: Returns, header_ns: int) -> Slice:
        end_ns, times_s = header_ns + self._step_ns * bool(self._timing.stamps_start), None
        if returns.times is not None:
            with suppress(TooCoarse):
                end_ns, times_s = self._clock.read(returns.times, returns.times_stored_as, header_ns, self._timing)
        return Slice(returns, header_ns, end_ns, times_s, mean_bearing(returns.points))

    def _begins_anew(self, new: Slice, frame: str) -> bool:
        elapsed_ns = new.header_ns - self._held[0].header_ns
        turned = self._turned + turn_between(self._held[-1].bearing, new.bearing)
        return (
            not 0 <= elapsed_ns < (LONGEST_TURN_NS if self._go_round else SWEEP_NS) - self._step_ns / 2
            or (self._go_round and turned * (1 + 0.5 / len(self._held)) >= tau)
            or frame != self._frame
            or self._count + len(new.returns.points) > MOST_POINTS
        )
