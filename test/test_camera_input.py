"""Images, lenses and features, and what is said when a camera cannot be used."""

import struct
import sys
import zlib
from dataclasses import replace
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
from camera_scenes import IN_HALL, SMALL, hall_messages
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter

from lingbot_map.records.blank import blank_prepared
from lingbot_map.records.vision import View
from lingbot_map.sensors.bag import open_bag
from lingbot_map.sensors.image import ImageDecoder
from lingbot_map.sensors.messages import CAMERA_INFO, CLOUD, IMAGE, TF, BrokenMessage
from lingbot_map.sensors.mounts import Mounts
from lingbot_map.settings import AdapterSettings, CameraSettings, Settings
from lingbot_map.simulation.camera import FRAME, Pinhole, image_message
from lingbot_map.simulation.drive import START_NS
from lingbot_map.simulation.messages import write_bag
from lingbot_map.vision import topics
from lingbot_map.vision.film import Film
from lingbot_map.vision.joining import Joiner
from lingbot_map.vision.lens import Lens
from lingbot_map.vision.stage import Camera

ORANGE = np.broadcast_to(np.array([200, 120, 40], np.uint8), (64, 80, 3))


def rgb_of(message):
    return ImageDecoder().rgb_of(message)


def compressed(pixels, kind, form=None):
    Image.fromarray(np.ascontiguousarray(pixels)).save(file := BytesIO(), kind)
    return SimpleNamespace(format=form or kind.lower(), data=file.getvalue())


def mosaic(pattern):
    return np.tile(np.reshape([ORANGE[0, 0, "rgb".index(each)] for each in pattern], (2, 2)), (32, 40))


def padded():
    rows = np.pad(ORANGE.reshape(64, -1), ((0, 0), (0, 5)))
    return replace(image_message(ORANGE, 1), step=rows.shape[1], data=rows.ravel())


@pytest.mark.parametrize(
    "message",
    [
        image_message(ORANGE, 1),
        image_message(ORANGE[..., ::-1], 1, "bgr8"),
        image_message(ORANGE[..., [2, 1, 0, 0]], 1, "bgra8"),
        image_message(ORANGE.astype("<u2") << 4, 1, "rgb16"),
        replace(image_message((ORANGE.astype(int) << 8).astype(">u2"), 1, "rgb16"), is_bigendian=1),
        image_message(np.tile(np.uint8([[81, 132], [169, 132]]), (64, 40, 1)), 1, "yuv422"),
        *(image_message(mosaic(each), 1, f"bayer_{each}8") for each in ("rggb", "bggr", "gbrg", "grbg")),
        padded(),
        compressed(ORANGE, "JPEG", "rgb8; jpeg compressed bgr8"),
        compressed(ORANGE, "PNG"),
        compressed(ORANGE[..., [0, 1, 2, 0]], "PNG"),
        compressed(mosaic("rggb").astype(np.uint16) << 4, "PNG", "bayer_rggb16; png compressed bayer_rggb16"),
        compressed(mosaic("grbg"), "PNG", "bayer_grbg8; png compressed bayer_grbg8"),
    ],
    ids=lambda message: getattr(message, "encoding", None) or message.format,
)
def test_every_dialect_gives_the_same_colours(message):
    assert_allclose(rgb_of(message), ORANGE.astype(int), atol=3)


def test_a_dark_image_of_a_deep_sensor_stays_dark():
    decoder, deep = ImageDecoder(), ORANGE.astype("<u2")
    _, dark = (decoder.rgb_of(image_message(each, 1, "rgb16")) for each in (deep << 8, deep << 2))
    assert_array_equal(dark, ORANGE >> 6)


def huge_png(side):
    data = compressed(ORANGE, "PNG").data
    chunk = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return SimpleNamespace(format="png", data=data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:])


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (huge_png(6000), "25 million pixels"),
        (huge_png(60000), "25 million pixels"),
        (replace(image_message(ORANGE, 1), width=2**31, height=2**31), "25 million pixels"),
        (replace(image_message(ORANGE, 1), height=65), "cut short"),
        (image_message(ORANGE[:8], 1), "under 64"),
        (image_message(ORANGE, 1, "32FC1"), "'32FC1' is not known"),
        (SimpleNamespace(format="h264", data=b"\0\0\0\1" * 9), "neither JPEG nor PNG"),
        (SimpleNamespace(format="jpeg", data=compressed(ORANGE, "JPEG").data[:100]), "cut short"),
        (SimpleNamespace(format="png", data=compressed(ORANGE, "PNG").data[:-80]), "cut short"),
    ],
)
def test_a_bad_image_is_refused_with_the_reason_and_prints_nothing(message, words, capfd):
    with pytest.raises(BrokenMessage, match=words):
        rgb_of(message)
    assert not capfd.readouterr().err


def distorted(xy, model, d):
    """The models as ROS defines them."""
    r2 = (xy**2).sum(axis=1, keepdims=True)
    if model == "equidistant":
        angle = np.arctan(np.sqrt(r2))
        return xy / np.sqrt(r2) * angle * np.polyval([*d[::-1], 1], angle**2)
    k1, k2, p1, p2, k3, k4, k5, k6 = [*d, 0, 0, 0][:8]
    tangential = 2 * xy * (xy @ [[p2], [p1]]) + r2 * [p2, p1]
    return xy * np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2) + tangential


@pytest.mark.parametrize("scale", [0.5, 1, 3])
@pytest.mark.parametrize(
    ("model", "d"),
    [
        ("plumb_bob", [-0.3, 0.1, 0.002, -0.001, -0.01]),
        ("rational_polynomial", [0.5, -0.1, 0.001, 0.002, 0.01, 0.8, -0.05, 0.02]),
        ("equidistant", [-0.02, 0.03, -0.01, 0.002]),
    ],
)
def test_a_spot_in_a_distorted_image_of_any_size_gives_its_ray_and_its_place_in_the_picture(model, d, scale):
    camera, xy = Pinhole(), np.array([[0.55, -0.35]])
    width, height = int(640 * scale), int(480 * scale)
    lens = Lens(replace(camera.info(1), distortion_model=model, d=np.array(d)), width, height, False)
    x, y = (distorted(xy, model, d)[0] * camera.K[0, 0] + camera.K[:2, 2] + 0.5) * scale - 0.5
    across, down = (np.exp(-(((np.arange(size) - at) / (5 * scale)) ** 2)) for size, at in ((width, x), (height, y)))
    image = lens.shrunk(np.rint(255 * np.outer(down, across)).astype(np.uint8))

    def spot(pixels):
        return np.average(np.argwhere(pixels)[:, ::-1], axis=0, weights=pixels[pixels > 0])

    assert_allclose(lens.rays(np.float32([spot(image)]))[0], xy, atol=3e-4)
    picture = lens.picture(image)
    assert_allclose((spot(picture.rgb) - picture.centre_px) / picture.focal_px, xy[0], atol=1e-3)


def test_a_rectified_image_goes_by_the_projection_matrix():
    info = replace(SMALL.info(1), d=np.full(5, 0.2), p=np.array([100.0, 0, 120, -12, 0, 100, 90, 0, 0, 0, 1, 0]))
    lens = Lens(info, 240, 180, is_rectified=True)
    assert_allclose(lens.rays(np.float32([[170, 70]]))[0], [[0.5, -0.2]], atol=1e-6)
    assert_allclose(lens.T_frame_camera[:3, 3], [0.12, 0, 0])


def test_topics_are_told_by_their_names():
    assert topics.info_topic_of("/cam/left/image_raw/compressed") == "/cam/left/camera_info"
    assert topics.is_rectified("/zed/image_rect_color") and not topics.is_rectified("/direct/image_raw")
    assert topics.is_depth("/cam/aligned_depth_to_color/image_raw") and topics.is_depth("/color/image/compressedDepth")
    assert topics.is_depth("/ouster/nearir_image") and not topics.is_depth("/depth_camera/color/image_raw")


def images():
    return [each.message for each in hall_messages() if each.msgtype == IMAGE]


def new_camera(**changes):
    camera = Camera()
    camera.info = replace(SMALL.info(1), **changes)
    return camera


def test_features_keep_their_ids_cover_the_image_and_obey_the_true_motion():
    camera = new_camera()
    first, *_, last = [camera.add(each) for each in images()[:5]]
    _, old, new = np.intersect1d(first.ids, last.ids, return_indices=True)
    assert len(old) > 50 and np.histogram2d(*last.xy.T, bins=3)[0].min() > 3
    T_a, T_b = IN_HALL.T_world_base([first.stamp_ns, last.stamp_ns]) @ IN_HALL.T_base_camera
    a, b = (
        np.column_stack([xy, np.ones(len(xy))]) @ T[:3, :3].T for xy, T in ((first.xy[old], T_a), (last.xy[new], T_b))
    )
    normals = np.cross(a, (T_b - T_a)[:3, 3])
    off_px = np.abs((normals * b).sum(axis=1)) / np.linalg.norm(normals, axis=1) * SMALL.K[0, 0]
    assert np.median(off_px) < 0.3 and np.mean(off_px < 1.5) > 0.9


@pytest.mark.parametrize(
    ("spoilt", "words"),
    [
        (lambda rgb: rgb // 20, "too dark"),
        (lambda rgb: gaussian_filter(rgb, (8, 8, 0)), "blurred"),
        (lambda rgb: rgb_of(images()[0]), "repeated"),
    ],
)
def test_a_useless_image_gives_no_feature_and_no_picture(spoilt, words):
    camera = new_camera()
    camera.add(images()[0])
    view = camera.add(image_message(spoilt(rgb_of(images()[2])), START_NS + 300_000_000))
    assert len(view.ids) == 0 and view.picture is None and words in camera.warnings()[0]


def test_no_feature_is_followed_through_the_noise_of_a_dark_place():
    camera, noise = new_camera(), gaussian_filter(np.random.default_rng(0).normal(25, 20, (2, 180, 240)), (0, 0.7, 0.7))
    first, second = (
        camera.add(image_message(each.clip(0).astype(np.uint8), START_NS + number * 10**8, "mono8"))
        for number, each in enumerate(noise)
    )
    assert len(first.ids) > 50 and len(np.intersect1d(first.ids, second.ids)) < 2


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"k": np.zeros(9)}, "holds no calibration"),
        ({"d": np.full(5, np.nan)}, "holds no calibration"),
        ({"d": np.ones(2), "distortion_model": "omni"}, "'omni' is not known"),
        ({"width": 320}, "240 x 180 pixels and their CameraInfo is for 320 x 180"),
    ],
)
def test_a_useless_calibration_is_named(changes, words):
    camera = new_camera(**changes)
    assert camera.add(images()[0]) is None and words in camera.warnings()[0]


def film_through(folder, alter=lambda each: each, others=(), **settings):
    """The number of views, and the warnings. `others` are recorded too."""
    write_bag(folder, [*filter(None, (alter(each) for each in hall_messages() if each.msgtype != CLOUD)), *others])
    with open_bag(folder, AdapterSettings()) as bag:
        film, views = Film(bag, Settings(camera=CameraSettings(**settings))), 0
        for stamp_ns in START_NS + np.arange(1, 26) * 100_000_000:
            prepared = blank_prepared(int(stamp_ns))
            capture = replace(prepared.capture, sweep=replace(prepared.capture.sweep, frame="velodyne"))
            views += len(film.joined(replace(prepared, capture=capture)).views)
        return views, film.warnings()


def restamped(each, shift_s):
    if each.msgtype != IMAGE:
        return each
    return each._replace(message=image_message(rgb_of(each.message), each.arrival_ns + shift_s * 10**9))


def changed(each, msgtype, **fields):
    return each._replace(message=replace(each.message, **fields)) if each.msgtype == msgtype else each


@pytest.mark.parametrize(
    ("alter", "words"),
    [
        (lambda each: each.msgtype != CAMERA_INFO and each, "Record /camera/camera_info too"),
        (lambda each: (each.msgtype != TF or len(each.message.transforms) > 1) and each, f"links its frame '{FRAME}'"),
        (lambda each: restamped(each, 3600), "+3599.9 s from the LiDAR's"),
        (lambda each: restamped(each, -3600), "Stamp both by one clock"),
        (lambda each: changed(each, CAMERA_INFO, k=np.zeros(9)), "no calibration: 25. Calibrate"),
        (lambda each: changed(each, IMAGE, encoding="nv12"), "Have the driver give rgb8"),
    ],
)
def test_what_a_camera_lacks_is_said_in_one_line(tmp_path, alter, words):
    views, (warning,) = film_through(tmp_path / "bag", alter)
    assert views == 0 and words in warning


@pytest.mark.parametrize("setting", ["image_topic", "info_topic"])
def test_a_named_topic_that_is_missing_costs_only_the_camera(tmp_path, setting):
    views, (warning,) = film_through(tmp_path / "bag", **{setting: "/gone"})
    assert views == 0 and f"Use --set camera.{setting}=/camera/" in warning


def test_of_several_cameras_a_calibrated_one_is_taken_and_a_mere_image_is_not_offered(tmp_path):
    info, image = [each for each in hall_messages() if each.msgtype in (CAMERA_INFO, IMAGE)][:2]
    others = [
        image._replace(topic="/annotated/image"),
        image._replace(topic="/back/image_raw"),
        changed(info, CAMERA_INFO, k=np.zeros(9))._replace(topic="/back/camera_info"),
    ]
    views, (warning,) = film_through(tmp_path / "bag", others=others)
    assert views == 25 and warning.endswith("For another: --set camera.image_topic=/back/image_raw")


def test_a_camera_may_change_its_size_along_with_its_info(tmp_path):
    def cropped(each):
        is_later = each.arrival_ns > START_NS + 10**9
        return changed(changed(each, IMAGE, height=140), CAMERA_INFO, height=140) if is_later else each

    assert film_through(tmp_path / "bag", cropped) == (25, [])


def test_without_opencv_the_cure_is_named(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "lingbot_map.vision.stage")
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert film_through(tmp_path / "bag") == (0, [topics.NO_OPENCV])


def test_one_stamp_from_the_future_costs_one_image(tmp_path):
    views, _ = film_through(
        tmp_path / "bag", lambda each: restamped(each, 99 * (each.arrival_ns == START_NS + 537_000_000))
    )
    assert views == 24


def test_a_late_view_goes_with_the_next_sweep_and_a_camera_that_has_stopped_is_not_waited_for():
    joiner, tenth = Joiner(Mounts(AdapterSettings())), 100_000_000
    for number in (10, 11):
        joiner.add(View(number * tenth, "lidar", np.eye(4), *[np.zeros(0)] * 3, None))
    assert_array_equal([joiner.expects_view_by(round(at * tenth)) for at in (11.5, 12.5, 20)], [False, True, False])
    assert [len(joiner.joined(blank_prepared(at * tenth)).views) for at in (9, 12, 13)] == [0, 2, 0]
