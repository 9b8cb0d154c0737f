import re
from pathlib import Path

import numpy as np
import pytest

from lingbot_map.api import InputError, map_arrays
from lingbot_map.geometry.se3 import inverse
from lingbot_map.records.mapping import FREE, OCCUPIED
from lingbot_map.simulation.drive import START_NS, Drive

DRIVE = Drive(3.0)


@pytest.fixture(scope="module")
def arrays():
    """Times count from 0."""
    captures = list(DRIVE.captures())
    sweeps = [((c.sweep.stamp_ns - START_NS) * 1e-9, np.c_[c.sweep.points, c.sweep.times_s]) for c in captures]
    rows = [np.c_[(c.imu.stamps_ns - START_NS) * 1e-9, c.imu.gyro_rad_s, c.imu.accel_m_s2] for c in captures]
    return sweeps, np.unique(np.concatenate(rows), axis=0)


def test_arrays_give_the_lidars_path_and_a_grid(arrays, tmp_path):
    result = map_arrays(arrays[0], tmp_path, arrays[1], inverse(DRIVE.T_base_imu) @ DRIVE.T_base_lidar)
    truth = (DRIVE.T_world_base(START_NS + np.rint(result.trajectory[:, 0] * 1e9)) @ DRIVE.T_base_lidar)[:, :3, 3]
    np.testing.assert_allclose(result.trajectory[:, 1:4], truth - truth[0], atol=0.02)
    assert (result.report["warnings"], result.report["failed"]) == ([], False)
    assert {FREE, OCCUPIED} <= set(np.unique(result.grid.cells))
    with pytest.raises(InputError, match="exists"):
        map_arrays(arrays[0], tmp_path)


def test_the_example_in_the_docs_runs(arrays, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("drive").mkdir()
    np.savetxt("drive/times.txt", [time_s for time_s, _ in arrays[0]])
    np.savetxt("drive/imu.csv", arrays[1], delimiter=",")
    for number, (_, points) in enumerate(arrays[0]):
        np.save(f"drive/{number}.npy", points)
    exec(re.search(r"```python\n(.*?)```", (Path(__file__).parent.parent / "docs/python.md").read_text(), re.S)[1])
    assert capsys.readouterr().out.startswith(("Good", "Usable"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"sweeps": [(1.0, np.zeros((3, 100)))]}, "3 to 5 columns"),
        ({"sweeps": [(1.7e18, np.ones((9, 3)))]}, "Give seconds"),
        ({"sweeps": []}, "None of the 0 clouds"),
        ({"sweeps": [np.ones((9, 3))]}, "pair of a time and points"),
        ({"sweeps": [(1.0, np.c_[np.ones((9, 3)), 10 * np.arange(9)])]}, "If it is the intensity"),
        ({"imu": "imu.csv"}, "as numbers"),
        ({"T_imu_lidar": np.eye(4) + np.eye(4, k=-3)}, "no rigid transform"),
        ({"settings": {"occupancy.resolution_m": 5}}, "from 0.01 to 1"),
        ({"imu": np.zeros((5, 6))}, "7 columns"),
        ({"T_imu_lidar": np.diag([1, 1, -1, 1])}, "no rigid transform"),
        ({"settings": ["resolution=1"]}, "resolution_m"),
    ],
)
def test_bad_arrays_are_named(tmp_path, arguments, words):
    with pytest.raises(InputError, match=words):
        map_arrays(**{"sweeps": [], "folder": tmp_path / "out"} | arguments)
    assert not (tmp_path / "out").exists()
