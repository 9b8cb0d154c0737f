"""Recordings, read without ROS."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Ints
from lingbot_map.errors import InputError
from lingbot_map.sensors.lidar import Lidar
from lingbot_map.sensors.messages import CLOUD, IMU, LIDAR_TYPES, LIVOX_TYPES, TF, Message
from lingbot_map.sensors.storage.entries import Storage
from lingbot_map.sensors.storage.files import KINDS, files_of, open_file
from lingbot_map.sensors.unpacking import unpacker
from lingbot_map.settings import AdapterSettings

LONGEST_REASON = 300  # characters; a library may quote whatever it has read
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

    def __init__(self, path: Path, settings: AdapterSettings, option: str, stack: ExitStack) -> None:
        self.path, self._settings, self._option = path, settings, option
        self.warnings: list[str] = []  # about the files, such as that one is cut short
        self._files = self._open(stack)
        counts = Counter[tuple[str, str]]()
        for storage in self._files.values():
            for channel, count in storage.counts.items():
                counts[channel.topic, channel.msgtype] += count
        self.topics = sorted(Topic(*key, count) for key, count in counts.items() if count)
        self.is_rosbag2 = not any(each.is_ros1 for storage in self._files.values() for each in storage.counts)

    def of_type(self, *msgtypes: str) -> list[Topic]:
        return [topic for topic in self.topics if topic.msgtype in msgtypes]

    def choose(self, msgtypes: tuple[str, ...], wanted: str, option: str) -> Topic | None:
        """The wanted topic, or else the only one of these types, if there is any.

        `option` is what a user writes before a topic's name to choose it, such as "--set adapter.imu_topic=".
        """
        topics, kind = self.of_type(*msgtypes), msgtypes[0].split("/")[-1]
        topics.sort(key=lambda topic: (topic.name, msgtypes.index(topic.msgtype)))
        names = dict.fromkeys(topic.name for topic in topics)
        options = " or ".join(option + shlex.quote(name) for name in names)
        if wanted:
            named = [topic for topic in topics if topic.name.lstrip("/") == wanted.lstrip("/")]
            if not named:
                cure = f"Use {options}" if topics else "It has none on any topic: name no topic for them"
                raise InputError(f"{self.path} has no {kind} messages on {wanted!r}. {cure}.")
            return named[0]
        if len(names) > 1:
            raise InputError(f"{self.path} has several {kind} topics. Choose one with {options}.")
        return topics[0] if topics else None

    def read(self, topics: Collection[Topic], whole: bool = True) -> Iterator[Received]:
        """These topics' messages in the order of their arrival. Several readings may go on at once."""
        chosen = {(topic.name, topic.msgtype): topic for topic in topics}
        for file, storage in self._files.items():
            channels = [each for each in storage.counts if (each.topic, each.msgtype) in chosen]
            readers = {
                each: (chosen[each.topic, each.msgtype], unpacker(each.msgtype, each.is_ros1, whole))
                for each in channels
            }
            with _explained(file):
                for channel, arrival_ns, data in storage.entries(readers) if readers else ():
                    topic, unpack = readers[channel]
                    yield Received(topic, arrival_ns, unpack(data))

    def arrivals_ns(self) -> dict[Topic, Ints]:
        """When each message of each topic was recorded. No message is unpacked for this."""
        arrivals = defaultdict(list)
        for file, storage in self._files.items():
            with _explained(file):
                for channel, arrival_ns in storage.arrivals():
                    arrivals[channel.topic, channel.msgtype].append(arrival_ns)
        return {topic: np.sort(np.array(arrivals[topic.name, topic.msgtype], np.int64)) for topic in self.topics}

    @cached_property
    def points(self) -> Topic:
        """The 3D LiDAR's topic. Raises InputError if there is none, or no telling which."""
        wanted, clouds = self._settings.points_topic, (CLOUD, *LIVOX_TYPES)
        msgtypes = clouds if self.of_type(*clouds) and not wanted else LIDAR_TYPES  # packets only repeat the clouds
        topic = self.choose(msgtypes, wanted, self._option.format("points"))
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
        yield from ((TF, message) for _, _, message in self.read(self.static))
        points, lidar = self.points, Lidar()
        for topic, arrival_ns, message in self.read([*filter(None, [points, self.imu]), *others], whole=False):
            if topic is points:
                yield from ((CLOUD, cloud) for cloud in lidar.add(message, arrival_ns))
            else:
                yield topic.msgtype, message
        yield from ((CLOUD, cloud) for cloud in lidar.flush())

    def _open(self, stack: ExitStack) -> dict[Path, Storage]:
        """One split that is lost does not cost the others."""
        files, faults = {}, []
        for file in files_of(self.path):
            try:
                with _explained(file):
                    files[file] = open_file(file, stack)
            except Unreadable as fault:
                faults.append(fault)
                self.warnings.append(f"{file} is left out, since it cannot be read ({fault.reason}).")
        if not files:
            raise faults[0]
        self.warnings += [
            f"{file} is cut short, as when the recorder loses power. It is read up to the cut: "
            f"{storage.counts.total()} messages."
            for file, storage in files.items()
            if storage.is_cut
        ]
        return files


@contextmanager
def open_bag(path: Path, settings: AdapterSettings, option: str = TOPIC_OPTION) -> Iterator[Bag]:
    """Open a rosbag2 folder, or a single .mcap, .db3, .bag or .pcap file."""
    with ExitStack() as stack:
        with _explained(path):
            bag = Bag(path, settings, option, stack)
        yield bag


class Unreadable(InputError):
    def __init__(self, path: Path, error: Exception) -> None:
        text = getattr(error, "strerror", None) or str(error)
        self.reason = shorten(text, LONGEST_REASON).rstrip(".") or "it ends too early"
        super().__init__(
            f"{path} cannot be read as a bag ({self.reason}). Give {KINDS}; copy a damaged one again, "
            "or try `mcap recover` on it."
        )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # a damaged file fails in whichever of the storage and compression libraries meets it
        raise Unreadable(path, error) from error
