"""Recordings, read without ROS."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

import numpy as np
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.typesys import Stores, get_typestore

from lingbot_map.arrays import Ints
from lingbot_map.errors import InputError
from lingbot_map.sensors.messages import CLOUD, IMU, TF, Message
from lingbot_map.settings import AdapterSettings

LONGEST_REASON = 300  # characters; the libraries may quote a whole message definition
TOPIC_OPTION = "--set adapter.{}_topic="  # how a user chooses the `points` or the `imu` topic


@dataclass(frozen=True, order=True)
class Topic:
    name: str
    msgtype: str  # as ROS 2 writes it, also in a ROS 1 bag
    count: int


class Received(NamedTuple):
    topic: Topic
    arrival_ns: int  # by the recorder's clock
    message: Message | None  # None if it is garbled


class Bag:
    """An open recording. Its sensors are found by their types, and only when they are asked for."""

    def __init__(self, path: Path, reader: AnyReader, settings: AdapterSettings, option: str) -> None:
        self.path = path
        self.warnings: list[str] = []  # about the files, such as that one is cut short
        self._reader, self._settings, self._option = reader, settings, option
        counts = Counter[tuple[str, str]]()
        for each in reader.connections:
            counts[each.topic, each.msgtype] += each.msgcount
        self.topics = sorted(Topic(*key, count) for key, count in counts.items() if count)

    def of_type(self, *msgtypes: str) -> list[Topic]:
        return [topic for topic in self.topics if topic.msgtype in msgtypes]

    def choose(self, msgtypes: tuple[str, ...], wanted: str, option: str) -> Topic | None:
        """The wanted topic, or else the only one of these types, if there is any.

        `option` is what a user writes before a topic's name to choose it, such as "--set adapter.imu_topic=".
        """
        topics, kind = self.of_type(*msgtypes), msgtypes[0].split("/")[-1]
        options = " or ".join(option + shlex.quote(topic.name) for topic in topics)
        if wanted:
            named = [topic for topic in topics if topic.name.lstrip("/") == wanted.lstrip("/")]
            if not named:
                cure = f"Use {options}" if topics else "It has none on any topic: name no topic for them"
                raise InputError(f"{self.path} has no {kind} messages on {wanted!r}. {cure}.")
            return named[0]
        if len(topics) > 1:
            raise InputError(f"{self.path} has several {kind} topics. Choose one with {options}.")
        return topics[0] if topics else None

    def read(self, topics: Collection[Topic]) -> Iterator[Received]:
        """These topics' messages in the order of their arrival. Several readings may go on at once."""
        chosen = {(topic.name, topic.msgtype): topic for topic in topics}
        if connections := [each for each in self._reader.connections if (each.topic, each.msgtype) in chosen]:
            with _explained(self.path):
                for each, arrival_ns, data in self._reader.messages(connections):
                    yield Received(chosen[each.topic, each.msgtype], arrival_ns, self._deserialize(data, each.msgtype))

    def arrivals_ns(self) -> dict[Topic, Ints]:
        """When each message of each topic was recorded. No message is unpacked for this."""
        arrivals = defaultdict(list)
        with _explained(self.path):
            for each, arrival_ns, _ in self._reader.messages():
                arrivals[each.topic, each.msgtype].append(arrival_ns)
        return {topic: np.array(arrivals[topic.name, topic.msgtype], np.int64) for topic in self.topics}

    @cached_property
    def points(self) -> Topic:
        """The 3D LiDAR's topic. Raises InputError if there is none, or no telling which."""
        topic = self.choose((CLOUD,), self._settings.points_topic, self._option.format("points"))
        if topic is None:
            listing = ", ".join(f"{each.name} ({each.msgtype})" for each in self.topics)
            raise InputError(
                f"{self.path} has no PointCloud2 messages, only: {listing or 'nothing'}. "
                "Record the LiDAR driver's cloud topic, such as /velodyne_points."
            )
        return topic

    @cached_property
    def imu(self) -> Topic | None:
        return self.choose((IMU,), self._settings.imu_topic, self._option.format("imu"))

    @property
    def static(self) -> list[Topic]:
        return [topic for topic in self.of_type(TF) if topic.name.split("/")[-1] == "tf_static"]

    @property
    def cloud_count(self) -> int:
        return self.points.count

    @property
    def has_imu(self) -> bool:
        return self.imu is not None

    def messages(self, *others: Topic) -> Iterator[tuple[str, Message | None]]:
        """What 3D mapping takes, each after its type: static transforms, then the sensors and `others` as recorded."""
        for topics in self.static, [*filter(None, [self.points, self.imu]), *others]:
            for topic, _, message in self.read(topics):
                yield topic.msgtype, message

    def _deserialize(self, data: bytes, msgtype: str) -> Message | None:
        try:
            return self._reader.deserialize(data, msgtype)
        except AnyReaderError:
            return None


@contextmanager
def open_bag(path: Path, settings: AdapterSettings, option: str = TOPIC_OPTION) -> Iterator[Bag]:
    """Open a rosbag2 folder, or a single .mcap, .db3 or .bag file."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the folder of a ROS 2 bag, or an .mcap or .db3 file.")
    if path.is_dir() and not (path / "metadata.yaml").exists():
        raise InputError(
            f"{path} has no metadata.yaml. Give a bag's own folder or its .mcap or .db3 file, "
            "or restore the file with `ros2 bag reindex`."
        )
    logs = path.glob("*.db3-wal") if path.is_dir() else [path.with_name(f"{path.name}-wal")]
    if any(log.exists() and log.stat().st_size for log in logs):  # rosbags would silently leave its rows out
        raise InputError(
            f"{path} was not closed, and some messages are still in its .db3-wal file. Stop the recorder, or fold "
            "them in with `sqlite3 FILE.db3 'PRAGMA wal_checkpoint(TRUNCATE)'`."
        )
    with _explained(path):
        reader = AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE))
        reader.open()
    try:
        yield Bag(path, reader, settings, option)
    finally:
        reader.close()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a damaged file fails in whichever of the storage and compression libraries meets it
        reason = shorten(str(error), LONGEST_REASON).rstrip(".") or type(error).__name__
        raise InputError(
            f"{path} cannot be read as a bag ({reason}). Give a ROS 2 bag; repair a damaged one with "
            "`mcap recover` and `ros2 bag reindex`."
        ) from error
