"""A 3D LiDAR's messages on their way to the adapter: what only several of them can show."""

from collections import deque
from contextlib import suppress
from itertools import pairwise
from math import radians
from statistics import median, median_low

from lingbot_map.errors import InputError
from lingbot_map.sensors.cloud import Returns, returns_of
from lingbot_map.sensors.messages import BrokenMessage, Cloud, Message, Timing, stamp_ns_of
from lingbot_map.sensors.point_time import PointClock, TooCoarse
from lingbot_map.sensors.slices import ONE_SIDED, SWEEP_NS, Slices, mean_bearing, turn_between

STUDIED = 5  # messages
BRIEF_NS = 30_000_000  # no LiDAR makes a whole sweep so fast
LEAST_SLICE_RAD = radians(2.0)
MOST_SWEEPS_HZ, MOST_MESSAGES_HZ = 200, 2000
RATE_WINDOW = 50  # messages


class Lidar:
    """Joins slices into sweeps, finds the period and what the stamps stand for, and keeps the limit on the rate.

    Unless the first cloud goes all round and has point times, the first few are held back for this. A message that
    cannot be used is passed on as it is, for the adapter to explain.
    """

    def __init__(self) -> None:
        self._timing: Timing | None = None
        self._studied: list[tuple[Cloud, Returns, int]] = []
        self._slices: Slices | None = None
        self._stamps_ns: deque[int] = deque(maxlen=RATE_WINDOW)

    def add(self, message: Message | None, arrival_ns: int) -> list[Message | None]:
        """The clouds that are ready. Raises InputError beyond a limit."""
        if message is None:
            return [None]
        self._check_rate(stamp_ns_of(message))
        if self._timing is not None and self._slices is None:
            return [_with_timing(message, self._timing)]
        try:
            if (returns := returns_of(message)) is None:
                return [] if self._slices else [message]
            if self._slices:
                return [*self._slices.add(message, returns)]
        except BrokenMessage:
            return [message]
        self._studied.append((message, returns, arrival_ns))
        return self._conclude() if len(self._studied) == STUDIED or _is_plain(message, returns) else []

    def flush(self) -> list[Message | None]:
        ready = self._conclude() if self._studied else []
        return [*ready, *self._slices.flush()] if self._slices else ready

    def _conclude(self) -> list[Message | None]:
        studied, self._studied = self._studied, []
        stamps_ns = [stamp_ns_of(cloud) for cloud, _, _ in studied]
        steps_ns = [after - before for before, after in pairwise(stamps_ns) if after > before]
        self._timing = Timing()
        if steps_ns:
            step_ns = median_low(steps_ns)
            delay = median(each[2] - stamp_ns for each, stamp_ns in zip(studied, stamps_ns, strict=True)) / step_ns
            self._timing = Timing(step_ns, _stamps_start(delay))
            go_round = step_ns < 1.1 * SWEEP_NS and _go_round([returns for _, returns, _ in studied])
            if go_round or (step_ns < BRIEF_NS and all(_has_skew(returns) for _, returns, _ in studied)):
                self._slices = Slices(step_ns, self._timing.stamps_start, go_round)
        self._stamps_ns.clear()
        return [ready for cloud, _, arrival_ns in studied for ready in self.add(cloud, arrival_ns)]

    def _check_rate(self, stamp_ns: int) -> None:
        stamps_ns, most_hz = self._stamps_ns, MOST_MESSAGES_HZ if self._slices else MOST_SWEEPS_HZ
        if stamps_ns and stamp_ns <= stamps_ns[-1]:
            stamps_ns.clear()
        stamps_ns.append(stamp_ns)
        if len(stamps_ns) == RATE_WINDOW and (rate_hz := 1e9 * (RATE_WINDOW - 1) / (stamp_ns - stamps_ns[0])) > most_hz:
            raise InputError(
                f"By their stamps the clouds come at {rate_hz:,.0f} Hz, and the limit is {most_hz:,} Hz. "
                "Have the driver publish whole sweeps, and check the unit of its stamps."
            )


def _stamps_start(delay: float) -> bool | None:
    """By how many periods after its stamp a cloud arrives. It cannot arrive before its sweep has ended."""
    return False if -0.1 <= delay < 0.9 else True if 0.9 <= delay < 1.9 else None


def _is_plain(cloud: Message, returns: Returns) -> bool:
    """Whether it is surely a whole sweep that needs no help with its times."""
    if returns.times is not None and abs(mean_bearing(returns.points)) < ONE_SIDED:
        header_ns = stamp_ns_of(cloud)
        with suppress(BrokenMessage, TooCoarse):
            (stamp_ns, times_s), (other_ns, _) = (
                PointClock().read(returns.times, returns.times_stored_as, header_ns, Timing(None, stamps_start))
                for stamps_start in (True, False)
            )
            return stamp_ns == other_ns and not 0 < -times_s.min() < BRIEF_NS * 1e-9
    return False


def _has_skew(returns: Returns) -> bool:
    return returns.times is not None and returns.times.min() < returns.times.max()


def _go_round(studied: list[Returns]) -> bool:
    """Whether each cloud looks to one side, and the next one beside it. A narrow view keeps its direction."""
    bearings = [mean_bearing(returns.points) for returns in studied]
    if min(map(abs, bearings)) < ONE_SIDED:
        return False
    width_rad = median((24 * max(1 - abs(each), 0.0)) ** 0.5 for each in bearings)  # of an even fan
    return median(turn_between(*pair) for pair in pairwise(bearings)) > max(width_rad / 2, LEAST_SLICE_RAD)


def _with_timing(cloud: Message, timing: Timing) -> Cloud:
    layout = cloud.height, cloud.width, cloud.fields, cloud.is_bigendian, cloud.point_step, cloud.row_step
    return Cloud(cloud.header, *layout, cloud.data, getattr(cloud, "origin", ""), timing)
