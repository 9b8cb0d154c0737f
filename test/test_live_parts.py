"""Small ROS-free parts of the nodes: gaps and laps in the stamps, and saving over an earlier result."""

import pytest

from lingbot_map.errors import InputError
from lingbot_map.result_folder import drafted, fingerprint
from lingbot_map.sensors.laps import Laps
from lingbot_map.sensors.messages import CLOUD, IMU
from lingbot_map.sensors.pulse import Pulse


def test_gaps_are_counted_but_stray_stamps_are_not():
    pulse = Pulse()
    for tenths in [*range(100, 120), 123, 124, 999, 125, 126, 3, 127, 128]:
        pulse.add(tenths * 100_000_000)
    assert (pulse.missing, pulse.rate_hz) == (3, 10.0)


def test_a_stray_from_the_past_is_passed_on_and_three_clouds_begin_a_lap(messages):
    clouds, imu = ([each.message for each in messages if each.msgtype == kind] for kind in (CLOUD, IMU))
    laps, newest_ns = Laps(), messages[-1].arrival_ns

    def add(msgtype, message):
        is_new, passed = laps.add(msgtype, message, newest_ns)
        return is_new, [id(each) for _, each in passed]

    assert add(CLOUD, clouds[0]) == (False, [])
    assert add(CLOUD, clouds[-1]) == (False, [id(clouds[0]), id(clouds[-1])])
    assert [add(IMU, imu[0]), add(CLOUD, clouds[0]), add(CLOUD, clouds[1])] == [(False, [])] * 3
    assert add(CLOUD, clouds[2]) == (True, [id(imu[0]), *map(id, clouds[:3])])


def test_a_save_replaces_only_its_own_result_and_only_when_it_is_whole(tmp_path):
    def save(text, own, fails=False):
        with drafted(tmp_path, own) as draft:
            (draft / "trajectory.tum").write_text(text)
            if fails:
                raise OSError(28, "No space left on device")
        return fingerprint(tmp_path)

    def texts():
        return [file.read_text() for file in (tmp_path / "trajectory.tum", *tmp_path.glob("*/trajectory.tum"))]

    (tmp_path / ".saving-0").mkdir()  # of a process that is no more
    ours = save("ours again", save("ours", None))
    with pytest.raises(InputError, match="No space left"):
        save("half", ours, fails=True)
    assert (texts(), len(list(tmp_path.iterdir()))) == (["ours again"], 1)
    save("theirs", None)
    save("ours at last", ours)
    assert (texts()[0], sorted(texts()[1:])) == ("ours at last", ["ours again", "theirs"])
