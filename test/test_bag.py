import sqlite3
from contextlib import closing

import pytest
from rosbags.rosbag2 import StoragePlugin

from lingbot_map.errors import InputError
from lingbot_map.sensors.bag import open_bag
from lingbot_map.sensors.messages import CLOUD, TF, stamp_ns_of
from lingbot_map.settings import AdapterSettings
from lingbot_map.simulation.drive import Drive
from lingbot_map.simulation.messages import write_bag


@pytest.fixture(scope="module")
def stream():
    return list(Drive(duration_s=0.35).messages())


@pytest.fixture
def sqlite_bag(stream, tmp_path):
    write_bag(tmp_path / "bag", stream, StoragePlugin.SQLITE3)
    return tmp_path / "bag"


def read(path, **settings):
    with open_bag(path, AdapterSettings(**settings)) as bag:
        return list(bag.messages())


def execute(bag, statement):
    with closing(sqlite3.connect(bag / "bag.db3")) as database, database:
        database.execute(statement)


@pytest.mark.parametrize(
    ("storage", "part"),
    [
        (StoragePlugin.MCAP, ""),
        (StoragePlugin.MCAP, "bag.mcap"),
        (StoragePlugin.SQLITE3, ""),
        (StoragePlugin.SQLITE3, "bag.db3"),
    ],
)
def test_topics_are_found_by_type_and_transforms_come_first(stream, tmp_path, storage, part):
    tf, *sensors = (each._replace(topic=f"/robot{each.topic}") for each in stream)
    write_bag(tmp_path / "bag", [*sensors, tf._replace(arrival_ns=sensors[-1].arrival_ns)], storage)
    (first, _), *rest = read(tmp_path / "bag" / part)
    assert first == TF
    assert [(msgtype, stamp_ns_of(message)) for msgtype, message in rest] == [
        (each.msgtype, stamp_ns_of(each.message)) for each in sensors
    ]


def test_a_humble_bag_needs_no_definitions(stream, sqlite_bag):
    execute(sqlite_bag, "DELETE FROM message_definitions")
    assert len(read(sqlite_bag)) == len(stream)


def test_a_garbled_message_does_not_end_the_bag(stream, sqlite_bag):
    execute(sqlite_bag, "UPDATE messages SET data = substr(data, 1, 40) WHERE id = 5")
    assert [message is None for _, message in read(sqlite_bag)] == [at == 4 for at in range(len(stream))]


def test_a_damaged_definition_does_no_harm(stream, sqlite_bag):
    execute(sqlite_bag, "UPDATE message_definitions SET encoded_message_definition = '?' || encoded_message_definition")
    assert len(read(sqlite_bag)) == len(stream)


def test_several_cloud_topics_are_offered_as_options(stream, tmp_path):
    rear = next(each for each in stream if each.msgtype == CLOUD)._replace(topic="/rear")
    write_bag(tmp_path / "bag", [*stream, rear])
    with pytest.raises(InputError, match=r"--set adapter.points_topic=/rear or --set adapter.points_topic=/velodyne"):
        read(tmp_path / "bag")
    with pytest.raises(InputError, match=r"'/front'. Use --set"):
        read(tmp_path / "bag", points_topic="/front")
    assert [msgtype for msgtype, _ in read(tmp_path / "bag", points_topic="rear")].count(CLOUD) == 1


@pytest.mark.parametrize("name", ["bag.mcap", "bag.db3", "bag.bag", "bag.txt"])
@pytest.mark.parametrize("content", [b"", b"\x89MCAP0\r\n" + bytes(range(256))])
def test_a_file_that_is_no_bag_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="cannot be read as a bag"):
        read(tmp_path / name)
