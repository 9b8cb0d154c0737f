"""The camera stage: images in, views out."""

from collections import Counter

import cv2
import numpy as np

from lingbot_map.records.vision import Pixels, View
from lingbot_map.sensors.image import GARBLED, ImageDecoder
from lingbot_map.sensors.messages import BrokenMessage, Message, frame_name, stamp_ns_of
from lingbot_map.vision.features import Features
from lingbot_map.vision.lens import Lens

IMAGE_NS, VIEW_NS, PICTURE_NS = 25_000_000, 75_000_000, 190_000_000  # the least time between two of each
LONGEST_GAP_NS = 600_000_000  # across which features are followed
DARK, USUAL_GREY = 12.0, 110.0  # mean grey levels
BLURRED, MEMORY = 0.55, 0.01  # the least sharpness, as a share of the usual; the weight of one image in that

cv2.setNumThreads(1)  # its threads cost more CPU than they save time, and no stage's meter would count them


class Camera:
    def __init__(self, is_rectified: bool = False) -> None:
        self.info: Message | None = None  # the latest CameraInfo
        self._is_rectified = is_rectified
        self._lens: tuple[object, Lens] | None = None  # after what it was made from
        self._decoder, self._features = ImageDecoder(), Features()
        self._half: Pixels = np.zeros((0, 0), np.uint8)  # the latest image, grey and at half its size
        self._image_ns = self._view_ns = self._picture_ns = 0
        self._sharpness = 0.0  # fine detail over coarse, as a running mean
        self._skipped = Counter[str]()

    def add(self, message: Message | None) -> View | None:
        """Take in an Image or a CompressedImage, or None for a garbled one. A fast camera's give a view by turns."""
        try:
            if message is None:
                raise BrokenMessage(GARBLED)
            if self.info is None:
                raise BrokenMessage("no CameraInfo had come; have the driver publish one, or set camera.info_topic")
            if 0 <= (stamp_ns := stamp_ns_of(message)) - self._image_ns < IMAGE_NS:
                return None
            frame = frame_name(message.header.frame_id or self.info.header.frame_id)
            return self._look(stamp_ns, frame, self._decoder.rgb_of(message))
        except BrokenMessage as fault:
            self._skipped[str(fault)] += 1
            return None

    def _look(self, stamp_ns: int, frame: str, rgb: Pixels) -> View | None:
        """The work on a decoded image."""
        lens, features = self._lens_for(rgb), self._features
        rgb = lens.shrunk(rgb)
        grey: Pixels = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
        brightness = cv2.mean(grey)[0]
        grey = np.asarray(cv2.convertScaleAbs(grey, alpha=USUAL_GREY / max(brightness, DARK)))  # as exposure changes
        flaw = self._flaw(brightness, np.asarray(cv2.pyrDown(grey)))
        if flaw or not 0 < stamp_ns - self._image_ns <= LONGEST_GAP_NS:
            features.forget()
        self._image_ns = stamp_ns
        if flaw:
            self._skipped[flaw] += 1
        else:
            features.follow(grey, lens)
        if 0 <= stamp_ns - self._view_ns < VIEW_NS:
            return None
        self._view_ns, picture = stamp_ns, None
        if not flaw:
            features.refill(self._half, lens)
            if not 0 <= stamp_ns - self._picture_ns < PICTURE_NS:
                self._picture_ns, picture = stamp_ns, lens.picture(rgb)
        return View(stamp_ns, frame, lens.T_frame_camera, features.ids, features.xy, features.pixel_size, picture)

    def warnings(self) -> list[str]:
        return [_sentence(fault, count) for fault, count in self._skipped.most_common(5)]

    def _lens_for(self, rgb: Pixels) -> Lens:
        info: Message = self.info
        region = info.width, info.height, info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height
        key = rgb.shape, region, np.concatenate([info.k, info.d, info.p]).tobytes()
        if self._lens is None or self._lens[0] != key:
            self._lens = key, Lens(info, rgb.shape[1], rgb.shape[0], self._is_rectified)
            self._features.forget()
        return self._lens[1]

    def _flaw(self, brightness: float, half: Pixels) -> str:
        """Blur is judged against the images before, as some cameras are always soft."""
        earlier, self._half = self._half, half
        if brightness < DARK:
            return "they were too dark"
        if np.array_equal(half, earlier):
            return "they repeated the one before"
        sharpness = _detail(half) / (_detail(cv2.pyrDown(cv2.pyrDown(half))) + 1e-9)
        usual = self._sharpness or sharpness
        self._sharpness = usual + MEMORY * (min(sharpness, 1.0) - usual)
        return "they were blurred" if sharpness < BLURRED * min(usual, 1.0) else ""


def _sentence(fault: str, count: int) -> str:
    """A fault is a cause, and may have a cure after a semicolon."""
    cause, _, cure = fault.partition("; ")
    return f"Images skipped because {cause}: {count}." + (f" {cure[0].upper()}{cure[1:]}." if cure else "")


def _detail(grey: np.ndarray) -> float:
    return float(cv2.norm(cv2.Laplacian(grey, cv2.CV_16S)) / np.sqrt(grey.size))
