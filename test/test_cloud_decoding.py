from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lingbot_map.sensors.cloud import CloudDecoder
from lingbot_map.sensors.messages import BrokenMessage
from lingbot_map.simulation.devices import VELODYNE_POINT
from lingbot_map.simulation.messages import cloud_message

HEADER_NS = 1_700_000_000_250_000_000
SHAPE = (6, 16)
XYZ = np.random.default_rng(0).uniform(-30, 30, (*SHAPE, 3)).astype(np.float32)
ELAPSED_S = np.random.default_rng(1).permutation(np.linspace(0.0, 0.1, 96)).reshape(SHAPE)  # drivers do not sort


def points_in(layout, **columns):
    points = np.zeros(SHAPE, layout)
    for name, values in {"x": XYZ[..., 0], "y": XYZ[..., 1], "z": XYZ[..., 2], **columns}.items():
        points[name] = values
    return points


def timed(name, code, values):
    return points_in([("x", "f4"), ("y", "f4"), ("z", "f4"), (name, code)], **{name: values})


def decode(points, header_ns=HEADER_NS):
    return CloudDecoder().decode(cloud_message(points, header_ns, "/lidar"))


def test_a_velodyne_cloud_is_referred_to_its_last_point():
    points = points_in(VELODYNE_POINT, time=ELAPSED_S - 0.0987, ring=np.arange(16), intensity=7.0)
    sweep = decode(points)
    assert abs(sweep.stamp_ns - (HEADER_NS + 1_300_000)) < 10
    assert sweep.frame == "lidar"
    assert_array_equal(sweep.points, XYZ.reshape(-1, 3))
    assert_allclose(sweep.times_s, ELAPSED_S.ravel() - 0.1, atol=1e-7)
    assert_array_equal(sweep.rings, np.tile(np.arange(16), 6))
    assert_array_equal(sweep.intensity, 7.0)
    assert all(each.flags.c_contiguous and each.flags.writeable for each in (sweep.points, sweep.times_s))


@pytest.mark.parametrize(
    ("name", "code", "per_second", "origin_s"),
    [
        ("time", "f4", 1, 0),
        ("time", "f4", 1e3, 0),
        ("time", "f4", 1e6, 0),
        ("t", "u4", 1e9, 0),  # Ouster
        ("time_stamp", "u4", 1e9, 0),  # Nebula
        ("timestamp", "f8", 1, HEADER_NS / 1e9),  # Hesai, RoboSense
        ("timestamp", "f8", 1e6, HEADER_NS / 1e9),
        ("timestamp", "f8", 1e9, HEADER_NS / 1e9),  # Livox
    ],
)
def test_unit_and_origin_of_point_times_follow_from_the_values(name, code, per_second, origin_s):
    sweep = decode(timed(name, code, (origin_s + ELAPSED_S) * per_second))
    assert abs(sweep.stamp_ns - (HEADER_NS + 100_000_000)) < 1000
    assert_allclose(sweep.times_s, ELAPSED_S.ravel() - 0.1, atol=1e-6)


@pytest.mark.parametrize("origin_s", [0.0, 0.2])
def test_relative_and_absolute_times_agree_just_after_a_simulator_starts(origin_s):
    assert decode(timed("time", "f8", origin_s + ELAPSED_S), header_ns=200_000_000).stamp_ns == 300_000_000


def test_a_sweep_with_few_returns_keeps_the_unit_of_those_before():
    decoder = CloudDecoder()
    for span in (1, 1, 1e-3):
        sweep = decoder.decode(cloud_message(timed("t", "u4", ELAPSED_S * span * 1e9), HEADER_NS, "lidar"))
    assert sweep.stamp_ns == pytest.approx(HEADER_NS + 100_000, abs=2)


@pytest.mark.parametrize(
    ("code", "values", "reason"),
    [
        ("f4", ELAPSED_S * 10, "no sweep's length"),  # a share of the sweep
        ("f8", np.where(ELAPSED_S > 0, HEADER_NS / 1e9 + ELAPSED_S, 0), "no sweep's length"),  # one stray
    ],
)
def test_point_times_that_cannot_be_trusted_are_refused(code, values, reason):
    with pytest.raises(BrokenMessage, match=reason):
        decode(timed("time", code, values))


def test_point_times_on_another_clock_count_from_the_header():
    sweep = decode(timed("timestamp", "f8", 86_400 + ELAPSED_S))
    assert abs(sweep.stamp_ns - (HEADER_NS + 100_000_000)) < 1000


@pytest.mark.parametrize("name", ["time", "curvature"])
def test_a_cloud_without_skew_keeps_its_stamp(name):
    sweep = decode(timed(name, "f4", 0.0))
    assert sweep.stamp_ns == HEADER_NS
    assert not sweep.times_s.any()


def test_misses_are_dropped_however_they_are_marked():
    points = points_in(VELODYNE_POINT, time=ELAPSED_S)
    points["x"][0, :3], points["time"][0, 3], points[0, 4] = (np.nan, np.inf, 3e38), np.nan, 0
    points["intensity"][0, 5] = np.nan
    sweep = decode(points)
    assert_array_equal(sweep.points, XYZ.reshape(-1, 3)[5:])
    assert np.isfinite(sweep.intensity).all()
    points["z"] = np.nan
    assert decode(points) is None


@pytest.mark.parametrize("seed", range(12))
def test_field_order_byte_order_and_padding_change_nothing(seed):
    rng = np.random.default_rng(seed)
    order, real = rng.choice(["<", ">"]), ["f4", "f8"][seed % 2]
    codes = {"x": real, "y": real, "z": real, "time": "f4", "ring": "u2", "intensity": "u1"}
    names = [str(name) for name in rng.permutation(list(codes))]
    ends = np.cumsum([int(codes[name][1]) + rng.integers(4) for name in names]).tolist()
    formats = [order + codes[name] for name in names]
    layout = np.dtype({"names": names, "formats": formats, "offsets": [0, *ends[:-1]], "itemsize": ends[-1]})
    columns = {"time": ELAPSED_S, "ring": np.arange(16), "intensity": 200}
    cloud = cloud_message(points_in(layout, **columns), HEADER_NS, "lidar")
    rows = np.pad(cloud.data.reshape(SHAPE[0], -1), ((0, 0), (0, seed)), constant_values=255)
    sweep = CloudDecoder().decode(replace(cloud, data=rows.ravel(), row_step=rows.shape[1]))
    plain = decode(points_in(VELODYNE_POINT, **columns))
    for name in ("stamp_ns", "points", "times_s", "intensity", "rings"):
        assert_array_equal(getattr(sweep, name), getattr(plain, name))


def test_a_header_that_lies_gives_a_refusal_or_a_sound_sweep():
    rng = np.random.default_rng(0)
    honest = cloud_message(points_in(VELODYNE_POINT, time=ELAPSED_S), HEADER_NS, "lidar")
    refused = 0
    for _ in range(500):
        lie = int(rng.choice([0, 1, 3, 21, 23, 353, 2**31, 2**32 - 1]))
        field = replace(honest.fields[rng.integers(6)], offset=lie)
        lies = [{name: lie} for name in ("width", "height", "point_step", "row_step")]
        lies += [{"data": honest.data[:lie]}, {"fields": [field, *honest.fields]}, {"fields": honest.fields[:lie]}]
        try:
            sweep = CloudDecoder().decode(replace(honest, **lies[rng.integers(len(lies))]))
        except BrokenMessage:
            refused += 1
            continue
        assert sweep is None or (np.isfinite(sweep.points).all() and (sweep.times_s <= 0).all())
    assert 100 < refused < 450
