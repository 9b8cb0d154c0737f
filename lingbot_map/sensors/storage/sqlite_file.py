"""The .db3 files of ROS 2."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import apsw

from lingbot_map.sensors.storage.entries import Arrival, Channel, Entry, Scanned, Storage, channel
from lingbot_map.sensors.storage.sqlite_pages import whole_rows


def open_storage(path: Path, stack: ExitStack) -> Storage:
    try:
        return Database(stack.enter_context(closing(_connect(path))))
    except apsw.CorruptError:
        return Scanned(partial(_salvage, path))


def _connect(path: Path) -> apsw.Connection:
    """SQLite would put files beside the bag and fold the write-ahead log into it. So opened, it only reads the two."""
    path, flags = path.resolve(), apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    log = path.with_name(f"{path.name}-wal")
    if not (log.exists() and log.stat().st_size):
        return apsw.Connection(f"{path.as_uri()}?immutable=1", flags)
    database = apsw.Connection(path.as_uri(), flags, vfs="unix-none")
    database.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    database.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()  # keeps the log's index in memory
    return database


class Database:
    is_cut = False

    def __init__(self, database: Any) -> None:
        self._execute = database.execute
        topics = self._execute("SELECT id, name, type FROM topics")
        self._channels = {key: channel(name, msgtype, False) for key, name, msgtype in topics}
        self.counts = Counter(each for each, _ in self.arrivals())

    def entries(self, channels: Collection[Channel]) -> Iterator[Entry]:
        keys = [key for key, each in self._channels.items() if each in channels]
        marks = ",".join("?" * len(keys))
        query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({marks}) ORDER BY timestamp, id"
        for key, arrival_ns, data in self._execute(query, keys):
            yield self._channels[key], arrival_ns, data

    def arrivals(self) -> Iterator[Arrival]:
        for key, arrival_ns in self._execute("SELECT topic_id, timestamp FROM messages"):
            if key in self._channels:
                yield self._channels[key], arrival_ns


def _salvage(path: Path) -> Iterator[Entry]:
    """The tables are told apart by the shape of their rows."""
    channels = {
        key: channel(row[1].decode(), row[2].decode(), False)
        for key, row in whole_rows(path, "-sss")
        if row[3] == b"cdr"
    }
    for _, (_, key, arrival_ns, data, *_) in whole_rows(path, "-iib"):
        if key in channels:
            yield channels[key], arrival_ns, data
    raise EOFError("it is cut short before its first message")
