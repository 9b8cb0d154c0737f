import re
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from dialects import (
    DIALECTS,
    TIMED,
    UNTIMED,
    Turn,
    clouds,
    dense,
    rewritten,
    sliced,
    write_pcap,
    write_ros1,
    write_rosbag2,
)
from numpy.testing import assert_allclose, assert_array_equal

from lingbot_map.errors import InputError
from lingbot_map.sensors.bag import open_bag
from lingbot_map.sensors.cloud import MOST_POINTS, CloudDecoder
from lingbot_map.sensors.lidar import Lidar
from lingbot_map.sensors.messages import CLOUD
from lingbot_map.settings import AdapterSettings
from lingbot_map.simulation.drive import START_NS, Drive


@pytest.fixture(scope="module")
def stream():
    return [each for each in Drive(duration_s=0.61, imu=None).messages() if each.msgtype == CLOUD]


@pytest.fixture(scope="module")
def clean(stream):
    return heard(stream)


def heard(stream, decoder=None):
    lidar, decoder = Lidar(), decoder or CloudDecoder()
    ready = [cloud for each in stream for cloud in lidar.add(each.message, each.arrival_ns)]
    return [decoder.decode(cloud) for cloud in ready + lidar.flush()]


def read(path):
    decoder = CloudDecoder()
    with open_bag(path, AdapterSettings()) as bag:
        return [decoder.decode(cloud) for _, cloud in bag.messages()]


def rows(sweeps):
    """Of x, y, z and time, in the sweeps' order."""
    return np.concatenate(
        [
            np.column_stack([each.points, each.times_s.astype(float) + (each.stamp_ns - START_NS) * 1e-9])
            for each in sweeps
        ]
    )


def by_place(sweeps):
    found = rows(sweeps)
    return found[np.unique(found[:, :3] @ (1.0, np.pi, np.e), return_index=True)[1]]


def assert_same(sweeps, clean, within_s):
    assert len(sweeps) == len(clean)
    found, truth = by_place(sweeps), by_place(clean)
    assert_array_equal(found[:, :3], truth[:, :3])
    assert_allclose(found[:, 3], truth[:, 3], atol=within_s, rtol=0)


@pytest.mark.parametrize("name", [name for name in TIMED if name != "livox CustomMsg"])
def test_every_layout_gives_the_same_points_at_the_same_times(stream, clean, name):
    sweeps = heard(rewritten(stream[:3], TIMED[name]))
    assert_same(sweeps, clean[:3], 2e-6 if "own clock" not in name else 1e-4)
    assert not any(each.times_guessed for each in sweeps)


@pytest.mark.parametrize("name", UNTIMED)
def test_missing_times_follow_from_the_azimuth(stream, clean, name):
    sweeps = heard(rewritten(stream, UNTIMED[name]))
    assert_same(sweeps, clean, 1.5e-3)  # a Velodyne's stamp is one packet before the end
    assert all(each.times_guessed for each in sweeps)


@pytest.mark.parametrize("write", [write_rosbag2, write_ros1])
def test_a_livox_custom_message_is_a_cloud(stream, clean, tmp_path, write):
    assert_same(read(write(tmp_path / "bag", rewritten(stream[:1], TIMED["livox CustomMsg"]))), clean[:1], 2e-6)


@pytest.mark.parametrize("write", [write_rosbag2, write_ros1, write_pcap])
def test_raw_velodyne_packets_are_clouds(stream, clean, tmp_path, write):
    pytest.importorskip("velodyne_decoder")
    scans = stream[:2] if write is write_pcap else rewritten(stream[:2], DIALECTS["VelodyneScan"])
    sweeps = read(write(tmp_path / "bag", scans))
    found, truth = (each[each[:, 3].argsort()] for each in (rows(sweeps), rows(clean[:2])))
    assert len(sweeps) == 2
    assert_allclose(found[:, 3], truth[:, 3], atol=3e-6, rtol=0)
    assert_allclose(found[:, :3], truth[:, :3], atol=0.015)  # real lasers sit up to 11 mm above or below the origin


def test_raw_packets_name_the_package_that_they_need(stream, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "velodyne_decoder", None)
    with pytest.raises(InputError, match=r"pip install velodyne-decoder$"):
        read(write_rosbag2(tmp_path / "bag", rewritten(stream[:1], DIALECTS["VelodyneScan"])))


@pytest.mark.parametrize("seed", range(16))
def test_any_spin_is_timed_whatever_its_direction_order_rate_and_blind_side(stream, seed):
    rng = np.random.default_rng(seed)
    direction, by_ring, at_start, turns = (-1) ** seed, seed & 2, seed & 4, 1.01 if seed & 8 else 1.0
    period_ns, seam = int(rng.choice([50, 100, 200])) * 1_000_000, rng.random()
    shares = (np.arange(1000) + 0.5)[:, None] / 1000 + np.zeros(8)
    recorded, truth = [], []
    for count in range(12):
        azimuths = seam + turns * (count + shares)
        points = np.zeros(shares.shape, [("x", "f4"), ("y", "f4"), ("z", "f4"), ("ring", "u2")])
        points["x"], points["y"] = 5 * np.cos(2 * np.pi * azimuths), 5 * direction * np.sin(2 * np.pi * azimuths)
        points["z"], points["ring"] = np.arange(8) / 5, np.arange(8)
        seen = ((azimuths - seam - 0.05) % 1 > 0.25) & (rng.random(shares.shape) > 0.05)  # the seam may move into it
        end_ns = START_NS + (count + 1) * period_ns
        (cloud,) = clouds(end_ns - period_ns * bool(at_start), (points.T[seen.T] if by_ring else points[seen])[None])
        recorded.append(stream[0]._replace(message=cloud, arrival_ns=end_ns + 2_000_000))
        truth.append((count + (shares.T[seen.T] if by_ring else shares[seen])) * period_ns * 1e-9)
    assert_allclose(rows(heard(recorded))[:, 3], np.concatenate(truth), atol=0.005 * period_ns * 1e-9)


def test_what_does_not_spin_is_left_alone(stream):
    turn = Turn(stream[0].message)
    points = dense(turn.laid_out(""))
    rosette, angles = points.copy(), np.arange(points.size) * 0.01
    rosette["x"], rosette["y"], rosette["z"] = 5, np.cos(angles) + np.cos(1.7 * angles), np.sin(angles)
    helix = points.copy()  # a Mid-360 goes round a hundred times
    helix["x"], helix["y"], helix["z"] = np.cos(3 * angles), np.sin(3 * angles), 0.4 * np.sin(angles) + 0.3
    zeros = turn.laid_out("time:f4@12", time=0.0)
    for each in rosette, helix, zeros, np.random.default_rng(0).permutation(points, axis=1):
        decoder = CloudDecoder()
        sweep = decoder.decode(*clouds(turn.end_ns, each))
        assert (sweep.stamp_ns, sweep.times_guessed, sweep.times_s.any(), decoder.untimed) == (turn.end_ns, 0, 0, 1)


@pytest.mark.parametrize("count", [3, 76])
def test_slices_down_to_single_packets_are_joined_into_turns(stream, clean, count):
    sweeps = heard(rewritten(stream[:3], partial(sliced, count=count)))
    assert_allclose(rows(sweeps), rows(clean[:3]), atol=2e-6, rtol=0)
    assert_allclose([each.times_s.min() for each in sweeps[:2]], -0.1, atol=0.002)


def test_brief_clouds_that_do_not_go_round_are_gathered_for_a_tenth_of_a_second(stream):
    turn = Turn(stream[0].message)
    points = dense(turn.laid_out("time:f4@12", time=turn.elapsed_s / 10.1)[::20])
    sent = [stream[0]._replace(message=clouds(START_NS + 10**7 * at, points)[0]) for at in range(30)]
    assert [len(each.points) for each in heard(sent)] == [10 * points.size] * 3


def test_a_narrow_view_is_no_slice(stream):
    def ahead(turn):
        return clouds(turn.end_ns, turn.points[turn.points["x"] > abs(turn.points["y"])][None])

    assert len(heard(rewritten(stream, ahead))) == len(stream)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ouster", "as from Ouster, with 16 × 1824 points .* in ns from the header's stamp, and span 101 ms"),
        ("hesai", "Hesai or RoboSense, .* in s on the header's clock"),
        ("robosense XYZI", "derived from the azimuth: clockwise in 101 ms, stamped at the start"),
    ],
)
def test_the_decoder_says_what_it_found(stream, name, words):
    heard(rewritten(stream[:3], DIALECTS[name]), decoder := CloudDecoder())
    assert re.search(words, decoder.description)


def test_input_beyond_the_limits_is_refused(stream):
    first, count = stream[0], MOST_POINTS + 1
    huge = replace(first.message, height=1, width=count, data=np.zeros(22 * count, np.uint8))
    with pytest.raises(InputError, match="the limit is 4,000,000"):
        heard([first._replace(message=huge)])
    points = Turn(first.message).laid_out("")[::16]
    with pytest.raises(InputError, match="at 1,000 Hz, and the limit is 200 Hz"):
        heard([first._replace(message=clouds(START_NS + 10**6 * at, points)[0]) for at in range(60)])
