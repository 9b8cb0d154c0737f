import shlex
from itertools import islice

import numpy as np
import pytest
from dialects import CONTAINERS, DIALECTS, Turn, bare, clouds, rewritten, write_pcap, write_rosbag2, write_sqlite

from lingbot_map.errors import InputError
from lingbot_map.sensors.bag import open_bag
from lingbot_map.sensors.messages import CLOUD, IMU, stamp_ns_of
from lingbot_map.settings import AdapterSettings
from lingbot_map.simulation.drive import Drive


@pytest.fixture(scope="module")
def stream():
    return list(Drive(duration_s=0.81).messages())


@pytest.fixture(scope="module")
def light(stream):
    return rewritten(stream, lambda turn: clouds(turn.end_ns, turn.points[::32]))


def essence(each):
    message = each.message
    if hasattr(message, "transforms"):
        return each.arrival_ns, message.transforms[0].child_frame_id
    content = bytes(message.data) if hasattr(message, "data") else message.angular_velocity.z
    return each.arrival_ns, stamp_ns_of(message), content


def read(path):
    with open_bag(path, AdapterSettings()) as bag:
        return [essence(each) for each in bag.read(bag.topics)], bag.warnings


def state(folder):
    return {file: (file.stat().st_mtime_ns, file.is_dir() or file.read_bytes()) for file in [folder, *folder.iterdir()]}


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_messages_and_is_left_as_it_was(light, tmp_path, name):
    (folder := tmp_path / "odd #%3F?").mkdir()
    written = CONTAINERS[name](tmp_path / "bag", light)
    (tmp_path / "bag").rename(folder / "bag")
    path, before = folder / written.relative_to(tmp_path), state(folder / "bag")
    assert read(path) == ([essence(each) for each in light], [])
    with open_bag(path, AdapterSettings()) as bag:
        assert bag.arrivals_ns()[bag.imu].tolist() == [each.arrival_ns for each in light if each.msgtype == IMU]
        assert bag.cloud_count == 8
    assert state(folder / "bag") == before


@pytest.mark.parametrize("name", ["bare mcap", "bare db3", "bare zstd file", "ros1", "ros1 lz4", "mcap without chunks"])
@pytest.mark.parametrize("zeros", [0, 10_000])
def test_a_file_cut_short_is_read_up_to_the_cut(stream, tmp_path, name, zeros):
    file = CONTAINERS[name](tmp_path / "bag", stream)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 7 // 10] + bytes(zeros))
    found, (warning,) = read(file)
    assert "cut short" in warning
    assert len(found) >= len(stream) // 2 - 1
    assert found == [essence(each) for each in stream[: len(found)]]


def test_rows_are_found_even_if_the_top_of_their_tree_lies_beyond_the_cut(stream, tmp_path):
    readings = [each for each in stream if each.msgtype == IMU]
    many = [readings[at % 100]._replace(arrival_ns=at) for at in range(8000)]
    file = bare(write_sqlite)(tmp_path / "bag", many)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    found, _ = read(file)
    assert len(found) > 3900
    assert found == [essence(each) for each in many[: len(found)]]


def test_a_capture_cut_short_keeps_its_packets(stream, tmp_path):
    pytest.importorskip("velodyne_decoder")
    file = write_pcap(tmp_path / "bag", stream[:50])
    file.write_bytes(file.read_bytes()[:-3000])
    found, (warning,) = read(file)
    assert (len(found), "cut short" in warning) == (2, True)


def test_a_lost_split_does_not_cost_the_others(light, tmp_path):
    folder = CONTAINERS["splits without metadata"](tmp_path / "bag", light)
    (folder / "drive_11.db3").touch()
    found, (warning,) = read(folder)
    assert len(found) == len(light)
    assert "drive_11.db3 is left out" in warning


def test_separate_recordings_in_one_folder_are_not_joined(tmp_path):
    for name in ("run_1.bag", "run_2.bag"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"several recordings. Give .*run_1.bag or .*run_2.bag"):
        read(tmp_path)


def test_options_are_safe_to_paste(light, tmp_path):
    odd = next(each for each in light if each.msgtype == CLOUD)._replace(topic="/a b;$(c)'")
    with open_bag(write_rosbag2(tmp_path / "bag", [*light, odd]), AdapterSettings()) as bag:
        with pytest.raises(InputError) as refusal:
            _ = bag.points
        assert f"adapter.points_topic={odd.topic}" in shlex.split(str(refusal.value))


def test_clouds_are_preferred_to_the_packets_that_they_came_from(stream, light, tmp_path):
    cloud = next(each for each in stream if each.msgtype == CLOUD)
    scan = cloud._replace(topic="/velodyne_packets", message=DIALECTS["VelodyneScan"](Turn(cloud.message))[0])
    path = write_rosbag2(tmp_path / "bag", [*light, scan])
    for wanted, chosen in ("", cloud.topic), (scan.topic, scan.topic):
        with open_bag(path, AdapterSettings(points_topic=wanted)) as bag:
            assert bag.points.name == chosen


@pytest.mark.parametrize("name", ["bare mcap", "bare db3", "ros1", "mcap without chunks"])
def test_any_damage_gives_messages_or_one_line(light, tmp_path, name):
    file, rng = CONTAINERS[name](tmp_path / "bag", light[:30]), np.random.default_rng(0)
    sound, outcomes = np.frombuffer(file.read_bytes(), np.uint8), set()
    for _ in range(40):
        data = sound[: rng.choice([len(sound), rng.integers(1, len(sound))])].copy()
        data[rng.integers(len(data), size=20)] = rng.integers(256, size=20)
        file.write_bytes(data.tobytes())
        try:
            with open_bag(file, AdapterSettings()) as bag:
                outcomes.add(len(list(islice(bag.read(bag.topics), 100))))
        except InputError as error:
            outcomes.add(-len(str(error).splitlines()))
    assert len(outcomes) > 1
    assert -1 <= min(outcomes) <= max(outcomes) <= 30
