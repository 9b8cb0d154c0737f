"""What every kind of file offers, and how one without an index is read."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import NamedTuple, Protocol

from lingbot_map.errors import InputError
from lingbot_map.sensors.messages import TF


class Channel(NamedTuple):
    topic: str
    msgtype: str
    is_ros1: bool  # else its messages are CDR


Entry = tuple[Channel, int, bytes]  # with the time of arrival
Arrival = tuple[Channel, int]


def channel(topic: str, msgtype: str, is_ros1: bool) -> Channel:
    """Under the name that ROS 2 has for the type."""
    if msgtype.count("/") == 1:
        msgtype = msgtype.replace("/", "/msg/")
    return Channel(topic, TF if msgtype == "tf/msg/tfMessage" else msgtype, is_ros1)


class Storage(Protocol):
    counts: Counter[Channel]
    is_cut: bool

    def entries(self, channels: Collection[Channel]) -> Iterator[Entry]: ...

    def arrivals(self) -> Iterator[Arrival]: ...


class Scanned:
    """A file that is read from its start each time. Where its `scan` fails, it was cut."""

    def __init__(self, scan: Callable[[], Iterator[Entry]]) -> None:
        self._scan, self.is_cut = scan, False
        self._arrivals: list[Arrival] = []
        try:
            for each, arrival_ns, _ in scan():
                self._arrivals.append((each, arrival_ns))
        except InputError:
            raise
        except Exception:  # of whichever library meets the cut
            if not self._arrivals:
                raise
            self.is_cut = True
        self.counts = Counter(each for each, _ in self._arrivals)

    def entries(self, channels: Collection[Channel]) -> Iterator[Entry]:
        count = sum(self.counts[each] for each in channels)
        return islice((entry for entry in self._scan() if entry[0] in channels), count)

    def arrivals(self) -> Iterator[Arrival]:
        return iter(self._arrivals)
