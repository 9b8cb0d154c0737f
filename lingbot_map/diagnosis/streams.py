"""Rates and gaps, by the times at which messages were recorded."""

from dataclasses import dataclass

import numpy as np

from lingbot_map.arrays import Ints
from lingbot_map.diagnosis.finding import Finding
from lingbot_map.sensors.bag import Topic

GAP_PERIODS, GAP_S = 1.8, 0.15  # a gap is longer than both; bursts of a driver or a recorder are not


@dataclass(frozen=True)
class Stream:
    name: str
    type: str
    messages: int
    rate_hz: float
    gaps: int
    longest_gap_s: float  # between two messages, also if that is no gap
    longest_gap_at_s: float  # from the recording's start


def streams_of(arrivals_ns: dict[Topic, Ints]) -> dict[Topic, Stream]:
    start_ns = min((int(each.min()) for each in arrivals_ns.values() if len(each)), default=0)
    return {topic: _stream(topic, (np.sort(each) - start_ns) * 1e-9) for topic, each in arrivals_ns.items()}


def _stream(topic: Topic, times_s: np.ndarray) -> Stream:
    steps_s = np.diff(times_s)
    if not steps_s.any():
        return Stream(topic.name, topic.msgtype, topic.count, 0.0, 0, 0.0, 0.0)
    is_gap = steps_s > max(GAP_S, GAP_PERIODS * np.percentile(steps_s, 80))
    rate_hz = len(steps_s) / steps_s.sum()
    figures = round(float(rate_hz), 1), int(is_gap.sum()), round(float(steps_s.max()), 3)
    return Stream(topic.name, topic.msgtype, topic.count, *figures, round(float(times_s[steps_s.argmax()]), 1))


def stream_faults(subject: str, stream: Stream, slowest_hz: float) -> list[Finding]:
    faults = []
    if 0 < stream.rate_hz < slowest_hz:
        faults.append(
            f"{stream.name} comes at only {stream.rate_hz:g} Hz. Set its driver to {slowest_hz:g} Hz or more."
        )
    if stream.gaps:
        faults.append(
            f"{stream.name} has gaps: {stream.gaps}, the longest of {stream.longest_gap_s:g} s from "
            f"{stream.longest_gap_at_s:g} s. Check the cable and the QoS, and record fewer topics or to a faster disk."
        )
    return [Finding(subject, text, is_fault=True) for text in faults]
