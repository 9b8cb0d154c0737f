"""MCAP files, of ROS 2 or ROS 1."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk

from lingbot_map.sensors.storage.entries import Arrival, Channel, Entry, Scanned, Storage, channel

LONGEST_RECORD = 2**30  # bytes
RECORD_PREFIX = 9  # bytes of type and length


def open_storage(path: Path, _: ExitStack) -> Storage:
    with suppress(Exception):  # the index is written last, and is optional
        return Indexed(path)
    return Scanned(partial(_scan, path))


class Indexed:
    is_cut = False

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            summary = SeekingReader(file, record_size_limit=LONGEST_RECORD).get_summary()
        if not (summary and summary.statistics and summary.chunk_indexes):
            raise LookupError
        self._path = path
        self._channels = {key: _channel(each, summary.schemas) for key, each in summary.channels.items()}
        self._index_offsets = [at for chunk in summary.chunk_indexes for at in chunk.message_index_offsets.values()]
        self.counts = Counter[Channel]()
        for key, count in summary.statistics.channel_message_counts.items():
            self.counts[self._channels[key]] += count
        if not (self.counts and self._index_offsets):
            raise LookupError

    def entries(self, channels: Collection[Channel]) -> Iterator[Entry]:
        with self._path.open("rb") as file:
            reader = SeekingReader(file, validate_crcs=True, record_size_limit=LONGEST_RECORD)
            for _, _, message in reader.iter_messages({each.topic for each in channels}):
                if (each := self._channels[message.channel_id]) in channels:
                    yield each, message.log_time, message.data

    def arrivals(self) -> Iterator[Arrival]:
        with self._path.open("rb") as file:
            for offset in self._index_offsets:
                file.seek(offset + RECORD_PREFIX)
                index = records.MessageIndex.read(ReadDataStream(file))
                yield from ((self._channels[index.channel_id], arrival_ns) for arrival_ns, _ in index.records)


def _scan(path: Path) -> Iterator[Entry]:
    schemas: dict[int, records.Schema] = {}
    channels: dict[int, Channel] = {}
    with path.open("rb") as file:
        for outer in StreamReader(file, emit_chunks=True, record_size_limit=LONGEST_RECORD).records:
            for record in breakup_chunk(outer, validate_crc=True) if isinstance(outer, records.Chunk) else [outer]:
                if isinstance(record, records.Message):
                    yield channels[record.channel_id], record.log_time, record.data
                elif isinstance(record, records.Channel):
                    channels[record.id] = _channel(record, schemas)
                elif isinstance(record, records.Schema):
                    schemas[record.id] = record


def _channel(record: records.Channel, schemas: Mapping[int, records.Schema]) -> Channel:
    name = schemas[record.schema_id].name if record.schema_id else "no type"
    if record.message_encoding not in ("cdr", "ros1"):
        name = f"{name} as {record.message_encoding}"
    return channel(record.topic, name, record.message_encoding == "ros1")
