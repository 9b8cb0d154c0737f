"""sensor_msgs/PointCloud2 to sweeps, by the layout that each message declares."""

from contextlib import suppress
from math import isfinite
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lingbot_map.arrays import Bools, Floats, Floats32
from lingbot_map.errors import InputError
from lingbot_map.jit import kernel
from lingbot_map.records.sensing import Sweep
from lingbot_map.sensors.layouts import (
    INTENSITY_FIELDS,
    LAYOUT_CURE,
    RING_FIELDS,
    TIME_FIELDS,
    Column,
    column_of,
    describe_layout,
    frozen,
)
from lingbot_map.sensors.messages import BrokenMessage, Message, Timing, frame_name, stamp_ns_of
from lingbot_map.sensors.point_time import PointClock, TooCoarse
from lingbot_map.sensors.spin import Spin

FARTHEST_RETURN_M = 5000.0  # beyond any LiDAR; some drivers mark a miss by a huge number
MOST_POINTS = 4_000_000  # in a message; 128 rings of 4096 dual returns are a quarter of this


class Returns(NamedTuple):
    """A cloud's valid points."""

    points: Floats32
    intensity: Floats32
    rings: NDArray[np.uint8]
    times: Floats | None  # as the driver gave them
    times_stored_as: np.dtype


class CloudDecoder:
    """Decodes one LiDAR's clouds."""

    def __init__(self) -> None:
        self.untimed = 0  # clouds that are taken as snapshots
        self.description = ""  # a sentence on the layout and the point times of the latest cloud
        self._clock, self._spin = PointClock(), Spin()

    def decode(self, cloud: Message) -> Sweep | None:
        """The cloud's valid points, or None if it has none. Raises BrokenMessage, and InputError beyond the limit."""
        if (returns := returns_of(cloud)) is None:
            return None
        stamp_ns, times_s, is_guessed, how = self._times(
            returns, stamp_ns_of(cloud), getattr(cloud, "timing", Timing())
        )
        self.untimed += bool(times_s[0] == times_s[-1] == 0 and not times_s.any())
        self.description = f"{describe_layout(cloud)}; its point times {how}."
        frame = frame_name(cloud.header.frame_id)
        return Sweep(stamp_ns, frame, returns.points, times_s, returns.intensity, returns.rings, is_guessed)

    def _times(self, returns: Returns, header_ns: int, timing: Timing) -> tuple[int, Floats32, bool, str]:
        if returns.times is not None:
            with suppress(TooCoarse):
                stamp_ns, times_s = self._clock.read(returns.times, returns.times_stored_as, header_ns, timing)
                return stamp_ns, times_s, False, self._clock.description
        stamp_ns, times_s = self._spin.read(returns.points, returns.rings, header_ns, timing)
        lack = "are missing" if returns.times is None else "are too large for their 32 bits"
        if not times_s.any():
            return stamp_ns, times_s, False, f"{lack}, and its order shows no spin, so it is taken as a snapshot"
        guess = (
            f"{lack}, and are derived from the azimuth: {'anti' * (self._spin.direction > 0)}clockwise in "
            f"{self._spin.period_ns * 1e-6:.0f} ms, stamped at the {'start' if timing.stamps_start else 'end'}"
        )
        return stamp_ns, times_s, True, guess


def returns_of(cloud: Message) -> Returns | None:
    if cloud.width * cloud.height == 0:
        return None
    x, y, z = (column_of(cloud, (axis,)) for axis in "xyz")
    if x is None or y is None or z is None:
        names = [field.name for field in cloud.fields]
        raise BrokenMessage(f"the fields {names} do not include x, y and z; {LAYOUT_CURE}")
    if x.size > MOST_POINTS:
        raise InputError(
            f"A cloud has {x.size:,} points, and the limit is {MOST_POINTS:,}. "
            "Give the topic of the LiDAR's single sweeps, not of a map or of gathered clouds."
        )
    times = column_of(cloud, TIME_FIELDS)
    x, y, z = _as_float32(x, y, z)
    valid, points = _valid_points(x, y, z, x if times is None else times)
    if len(points) == 0:
        return None

    def kept(column: Column | None, dtype: DTypeLike) -> NDArray:
        values = np.zeros(len(points), dtype)
        if column is not None:
            _copy_valid(column, valid, values)
        return values

    intensity = kept(column_of(cloud, INTENSITY_FIELDS), np.float32)
    rings = kept(column_of(cloud, RING_FIELDS), np.uint8)
    if rings[0] == rings[-1] != 0 and (rings == rings[0]).all():  # as from a Unitree, which has no rings
        rings[:] = 0
    if times is None:
        return Returns(points, intensity, rings, None, x.dtype)
    return Returns(points, intensity, rings, kept(times, np.float64), times.dtype)


def _as_float32(*columns: Column) -> list[Column]:
    """So that no mix of types needs a kernel of its own."""
    if all(column.dtype == np.float32 for column in columns):
        return list(columns)
    with np.errstate(all="ignore"):
        return [frozen(column.astype(np.float32)) for column in columns]


def warm_up() -> None:
    """Compile or load the kernels for the common field types."""
    slots = np.ones((2, 4))
    floats, doubles, words, rings = (frozen(slots.astype(code)[:, ::2]) for code in ("f4", "f8", "u4", "u2"))
    for times in (floats, doubles, words):
        valid, points = _valid_points(floats, floats, floats, times)
        _copy_valid(times, valid, np.zeros(len(points), np.float64))
    _copy_valid(floats, valid, np.zeros(len(points), np.float32))
    _copy_valid(rings, valid, np.zeros(len(points), np.uint8))


@kernel
def _valid_points(x: Column, y: Column, z: Column, times: Column) -> tuple[Bools, NDArray[np.float32]]:
    """Which slots hold a return, and those returns. Drivers fill the others with NaN, infinity or zeros."""
    valid = np.empty(x.shape, np.bool_)
    points = np.empty((x.size, 3), np.float32)
    count = 0
    for row in range(x.shape[0]):
        for slot in range(x.shape[1]):
            a, b, c = np.float32(x[row, slot]), np.float32(y[row, slot]), np.float32(z[row, slot])
            is_return = 0.0 < a * a + b * b + c * c < FARTHEST_RETURN_M**2 and isfinite(times[row, slot])
            valid[row, slot] = is_return
            if is_return:
                points[count, 0], points[count, 1], points[count, 2] = a, b, c
                count += 1
    return valid, points[:count]


@kernel
def _copy_valid(column: Column, valid: Bools, values: NDArray[np.number]) -> None:
    count = 0
    for row in range(column.shape[0]):
        for slot in range(column.shape[1]):
            if valid[row, slot]:
                if abs(column[row, slot]) < 1e38:  # what float32 cannot hold stays 0
                    values[count] = column[row, slot]
                count += 1
