"""Point times for a spinning LiDAR whose clouds have none: the azimuth is its clock."""

from collections import deque
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats32
from lingbot_map.sensors.messages import Timing

# Angles here are in turns.
LASER_SPREAD = 30 / 360  # how far apart in azimuth the lasers of one firing may point
OVERLAP = 15 / 360  # how far a ring may begin before, or go on beyond, the seam
NARROWEST_VIEW = 150 / 360
SEAM_SLACK = 1 / 360
MOST_TURNS = 2.2  # in one cloud that is in firing order
MOST_STRAYS = 0.05  # the share of points that may be out of step
FEWEST_POINTS = 64
RING_STEP, RING_SPREAD = 0.001, 0.05  # sines of elevation: the least between two rings, and the most within one
LASER_OFFSET_M = 0.2  # the most that a laser is from the origin, so that its elevation changes with range
USUAL_PERIOD_NS, LONGEST_PERIOD_NS = 100_000_000, 600_000_000


class Phases(NamedTuple):
    direction: int  # 1 for anticlockwise from above, else -1
    start: float  # the azimuth of the earliest point, counted in that direction
    turns: Floats32  # of each point since then


class Spin:
    """Follows one LiDAR's period and its seam, which moves where a cloud holds more than one turn."""

    def __init__(self) -> None:
        self.direction = 0  # until a cloud has shown it
        self.period_ns = USUAL_PERIOD_NS
        self._steps_ns: deque[int] = deque(maxlen=15)
        self._header_ns: int | None = None
        self._lengths: deque[float] = deque(maxlen=15)  # of the clouds that went all round
        self._seam: float | None = None  # where the last cloud ended

    def read(self, points: Floats32, rings: NDArray[np.uint8], header_ns: int, timing: Timing) -> tuple[int, Floats32]:
        """The stamp of the last point, and each point's time relative to it: all 0 if the cloud shows no spin."""
        periods = self._keep_pace(header_ns, timing)
        phases = phases_of(points, rings)
        self.direction = phases.direction if phases else self.direction
        end_ns = header_ns + (self.period_ns if timing.stamps_start and self.direction else 0)
        if phases is None:
            self._seam = None
            return end_ns, np.zeros(len(points), np.float32)
        seen = float(phases.turns.max())
        length, unseen_end = self._place(phases.start, seen, periods, bool(timing.stamps_start))
        ns_per_turn = self.period_ns / length
        return end_ns - round(unseen_end * ns_per_turn), (phases.turns - seen) * np.float32(ns_per_turn * 1e-9)

    def _keep_pace(self, header_ns: int, timing: Timing) -> int:
        """How many periods have passed since the last cloud."""
        step_ns, self._header_ns = header_ns - (self._header_ns or header_ns), header_ns
        if not self._steps_ns and timing.period_ns and timing.period_ns <= LONGEST_PERIOD_NS:
            self._steps_ns.extend([timing.period_ns] * 3)
        if 0 < step_ns <= LONGEST_PERIOD_NS:
            self._steps_ns.append(step_ns)
        self.period_ns = round(median(self._steps_ns or [USUAL_PERIOD_NS]))
        return round(step_ns / self.period_ns)

    def _place(self, start: float, seen: float, periods: int, stamps_start: bool) -> tuple[float, float]:
        """The turns of the whole cloud, and those after its last return: the seam may lie where nothing is seen."""
        if seen > 1 - SEAM_SLACK:
            slip = 0.0 if self._seam is None or periods != 1 else (start - self._seam + 0.5) % 1 - 0.5
            self._lengths.append(seen + slip)  # from seam to seam, which is one firing more than is seen
            self._seam = start + seen
            return seen, 0.0
        length = median(self._lengths or [1.0])
        unseen = max(length - seen, 0.0)
        if self._seam is not None:
            self._seam += periods * length
            unseen_end = (self._seam - start - seen + OVERLAP) % 1 - OVERLAP
            if unseen_end <= unseen + OVERLAP:
                return length, min(max(unseen_end, 0.0), unseen)
        return length, unseen if stamps_start else 0.0


def phases_of(points: Floats32, rings: NDArray[np.uint8]) -> Phases | None:
    """None unless the points go round in the order of firing, or ring by ring."""
    if len(points) < FEWEST_POINTS:
        return None
    azimuths = np.arctan2(points[:, 1], points[:, 0]) * np.float32(0.5 / np.pi)
    steps = np.diff(azimuths)
    steps -= np.rint(steps)
    is_small = np.abs(steps) < LASER_SPREAD
    if np.count_nonzero(is_small) < (1 - MOST_STRAYS) * len(steps):
        return None
    direction = 1 if steps @ is_small.astype(np.float32) > 0 else -1
    azimuths *= direction
    laps = np.cumsum(-np.floor(np.diff(azimuths, prepend=azimuths[0]) + np.float32(LASER_SPREAD)))
    unwound = azimuths + laps
    if unwound[-1] - unwound[0] > MOST_TURNS:
        found = _ring_by_ring(points, rings, unwound)
    else:
        found = _in_firing_order(unwound)
    return Phases(direction, *found) if found and found[1].max() >= NARROWEST_VIEW else None


def _in_firing_order(unwound: Floats32) -> tuple[float, Floats32] | None:
    behind = np.maximum.accumulate(unwound) - unwound
    start = unwound.min()
    return (float(start), unwound - start) if np.mean(behind > LASER_SPREAD) <= MOST_STRAYS else None


def _ring_by_ring(points: Floats32, rings: NDArray[np.uint8], unwound: Floats32) -> tuple[float, Floats32] | None:
    nearness = 1 / np.sqrt(np.einsum("ij,ij->i", points, points))
    rises = points[:, 2] * nearness
    if rings.any():
        is_new = rings[1:] != rings[:-1]
    else:
        rise_steps, nearness_steps = np.abs(np.diff(rises)), np.abs(np.diff(nearness))
        offset_m = min(4 * float(np.median(rise_steps[::7] / (nearness_steps[::7] + 1e-6))), LASER_OFFSET_M)
        is_new = rise_steps > RING_STEP + offset_m * nearness_steps
    firsts = np.flatnonzero(np.concatenate([[True], is_new]))
    counts = np.diff(firsts, append=len(points))
    if len(firsts) > MOST_STRAYS * len(points):
        return None
    mean_rises = np.add.reduceat(rises, firsts) / counts
    if (
        np.mean(np.abs(rises - np.repeat(mean_rises, counts)) > RING_SPREAD + LASER_OFFSET_M * nearness / 4)
        > MOST_STRAYS
    ):
        return None
    seam = unwound[firsts[np.argmax(unwound[firsts + counts - 1] - unwound[firsts])]]  # by the fullest ring
    turns = unwound - seam - np.repeat(np.floor(unwound[firsts] - seam + np.float32(OVERLAP)), counts)
    turns[turns > 1 + OVERLAP] %= 1  # where a new ring went unnoticed
    start = turns.min()
    return float(seam + start), turns - start
