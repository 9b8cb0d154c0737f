"""Recordings, read without ROS."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_typestore

from lingbot_map.errors import InputError
from lingbot_map.sensors.messages import CLOUD, IMU, TF, Message
from lingbot_map.settings import AdapterSettings

LONGEST_REASON = 300  # characters; the libraries may quote a whole message definition
TOPIC_OPTION = "--set adapter.{}_topic="  # how a user chooses the `points` or the `imu` topic


class Bag:
    """The topics of an open bag that mapping needs, found by their types."""

    def __init__(self, path: Path, reader: AnyReader, settings: AdapterSettings, option: str) -> None:
        self._path, self._reader = path, reader
        self._clouds = self._topic(CLOUD, settings.points_topic, option.format("points"))
        self._imu = self._topic(IMU, settings.imu_topic, option.format("imu"))
        self._static = [each for each in self._of_type(TF) if each.topic.split("/")[-1] == "tf_static"]
        if not self._clouds:
            topics = sorted({f"{each.topic} ({each.msgtype})" for each in reader.connections if each.msgcount})
            raise InputError(
                f"{path} has no PointCloud2 messages, only: {', '.join(topics) or 'nothing'}. "
                "Record the LiDAR driver's cloud topic, such as /velodyne_points."
            )
        self.cloud_count = sum(each.msgcount for each in self._clouds)
        self.has_imu = bool(self._imu)
        self.points_topic, self.imu_topic = self._clouds[0].topic, self._imu[0].topic if self._imu else ""
        self.static_topics = sorted({each.topic for each in self._static})

    def messages(self) -> Iterator[tuple[str, Message | None]]:
        """Each message after its type: static transforms first, then the sensors as recorded. None if it is garbled."""
        for connections in filter(None, (self._static, self._clouds + self._imu)):
            with _explained(self._path):
                for connection, _, data in self._reader.messages(connections):
                    yield connection.msgtype, self._deserialize(data, connection.msgtype)

    def _deserialize(self, data: bytes, msgtype: str) -> Message | None:
        try:
            return self._reader.deserialize(data, msgtype)
        except AnyReaderError:
            return None

    def _of_type(self, msgtype: str) -> list[Connection]:
        return [each for each in self._reader.connections if each.msgtype == msgtype and each.msgcount]

    def _topic(self, msgtype: str, wanted: str, option: str) -> list[Connection]:
        """The connections of the wanted topic, or else of the only one of this type."""
        connections = self._of_type(msgtype)
        topics = sorted({each.topic for each in connections})
        options = " or ".join(option + topic for topic in topics)
        if wanted:
            connections = [each for each in connections if each.topic.lstrip("/") == wanted.lstrip("/")]
            if not connections:
                cure = f"Use {options}" if topics else "It has none on any topic: name no topic for them"
                raise InputError(f"{self._path} has no {msgtype} messages on {wanted!r}. {cure}.")
        elif len(topics) > 1:
            raise InputError(f"{self._path} has several {msgtype} topics. Choose one with {options}.")
        return connections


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
