"""The .bag files of ROS 1."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from rosbags.rosbag1.reader import Header, Reader, RecordType, decompressors, read_bytes, read_uint32

from lingbot_map.sensors.storage.entries import Arrival, Channel, Entry, Scanned, Storage, channel


def open_storage(path: Path, stack: ExitStack) -> Storage:
    with suppress(Exception):  # the index is written last
        return Indexed(stack.enter_context(Reader(path)))
    return Scanned(partial(_scan, path))


class Indexed:
    is_cut = False

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._channels = {each.id: channel(each.topic, each.msgtype, True) for each in reader.connections}
        self.counts = Counter(each for each, _ in self.arrivals())

    def entries(self, channels: Collection[Channel]) -> Iterator[Entry]:
        if connections := [each for each in self._reader.connections if self._channels[each.id] in channels]:
            for each, arrival_ns, data in self._reader.messages(connections):
                yield self._channels[each.id], arrival_ns, data

    def arrivals(self) -> Iterator[Arrival]:
        return ((self._channels[key], entry.time) for key, index in self._reader.indexes.items() for entry in index)


def _scan(path: Path) -> Iterator[Entry]:
    channels: dict[int, Channel] = {}
    with path.open("rb") as file:
        file.readline()
        for kind, header, data in _records(file, path.stat().st_size):
            if kind == RecordType.MSGDATA:
                yield channels[header.get_uint32("conn")], header.get_time("time"), data
            elif kind == RecordType.CONNECTION:
                msgtype = Header.read(BytesIO(len(data).to_bytes(4, "little") + data)).get_string("type")
                channels[header.get_uint32("conn")] = channel(header.get_string("topic"), msgtype, True)
    raise EOFError("it is cut short before its first message")


def _records(file: BinaryIO, end: int) -> Iterator[tuple[int, Header, bytes]]:
    """Also those in chunks. A plain chunk is not read as a whole, because the last has no true size."""
    while file.tell() < end:
        header = Header.read(file)
        kind, size = header.get_uint8("op"), read_uint32(file)
        if kind != RecordType.CHUNK:
            yield kind, header, read_bytes(file, size)
        elif (compression := header.get_string("compression")) != "none":
            chunk = decompressors[compression](read_bytes(file, size))
            yield from _records(BytesIO(chunk), len(chunk))
