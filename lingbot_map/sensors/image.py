"""Image and CompressedImage messages as arrays."""

from io import BytesIO
from warnings import catch_warnings, simplefilter

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from lingbot_map.records.vision import Pixels
from lingbot_map.sensors.messages import BrokenMessage, Message

MOST_PIXELS, LEAST_SIDE, LONGEST_SIDE = 25_000_000, 64, 10_000
TOO_LARGE = f"they have more than {MOST_PIXELS // 1_000_000} million pixels or {LONGEST_SIDE:,} a side; scale them down"
GARBLED = "their data is garbled or cut short; check the camera's driver"

# Each encoding's channels, bytes to a channel, and conversion. OpenCV names a Bayer pattern by its second row.
ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    "yuv422": (2, 1, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, 1, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, 1, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, 1, cv2.COLOR_YUV2RGB_YUY2),
    "8uc1": (1, 1, cv2.COLOR_GRAY2RGB),
    "8uc3": (3, 1, cv2.COLOR_BGR2RGB),
    "8uc4": (4, 1, cv2.COLOR_BGRA2RGB),
} | {
    f"{name}{8 * size}": (channels, size, conversion)
    for size in (1, 2)
    for name, channels, conversion in (
        ("rgb", 3, None),
        ("bgr", 3, cv2.COLOR_BGR2RGB),
        ("rgba", 4, cv2.COLOR_RGBA2RGB),
        ("bgra", 4, cv2.COLOR_BGRA2RGB),
        ("mono", 1, cv2.COLOR_GRAY2RGB),
        ("bayer_rggb", 1, cv2.COLOR_BayerBG2RGB),
        ("bayer_bggr", 1, cv2.COLOR_BayerRG2RGB),
        ("bayer_gbrg", 1, cv2.COLOR_BayerGR2RGB),
        ("bayer_grbg", 1, cv2.COLOR_BayerGB2RGB),
    )
}


class ImageDecoder:
    """Of one camera's images. A sensor fills 10, 12 or all of 16 bits, which only the brightest image so far tells."""

    def __init__(self) -> None:
        self._bits = 10

    def rgb_of(self, message: Message) -> Pixels:
        """(height, width, 3). Raises BrokenMessage, and for an image that is too large, before it is unpacked."""
        pixels, conversion = _unpacked(message) if hasattr(message, "format") else _raw(message)
        if pixels.itemsize > 1:
            self._bits = max(self._bits, int(pixels.max()).bit_length())
            pixels = (pixels >> self._bits - 8).astype(np.uint8)
        try:
            return pixels if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion))
        except cv2.error as error:
            raise BrokenMessage(GARBLED) from error


def _raw(message: Message) -> tuple[np.ndarray, int | None]:
    """An Image's pixels, and their conversion."""
    if message.encoding.lower() not in ENCODINGS:
        raise BrokenMessage(f"their encoding {message.encoding[:40]!r} is not known; have the driver give rgb8")
    channels, size, conversion = ENCODINGS[message.encoding.lower()]
    _check_size(message.width, message.height)
    data, row_bytes = np.frombuffer(message.data, np.uint8), message.width * channels * size
    if message.step < row_bytes or len(data) < message.height * message.step:
        raise BrokenMessage(GARBLED)
    rows = np.ascontiguousarray(data[: message.height * message.step].reshape(message.height, -1)[:, :row_bytes])
    levels = rows.view(f"{'>' if message.is_bigendian else '<'}u{size}")
    return levels.reshape(message.height, message.width, channels), conversion


def _unpacked(message: Message) -> tuple[np.ndarray, int | None]:
    """The same of a CompressedImage, whose format is such as "jpeg" or "bayer_rggb8; png compressed bayer_rggb8".

    Pillow reads it, as OpenCV would print a line for each damaged image.
    """
    try:
        with catch_warnings():
            simplefilter("ignore")
            image = Image.open(BytesIO(message.data), formats=["JPEG", "PNG"])
            _check_size(*image.size)
            image.load()  # as an array, an older Pillow would swallow the error
            pixels = np.asarray(image if image.mode in ("RGB", "L", "I", "I;16") else image.convert("RGB"))
    except Image.DecompressionBombError as error:
        raise BrokenMessage(TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise BrokenMessage("they are neither JPEG nor PNG; record one of those, or the raw topic") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise BrokenMessage(GARBLED) from error
    if pixels.ndim == 3:
        return pixels, None
    encoding = message.format.split(";")[0].strip().lower()
    return pixels, ENCODINGS[encoding if encoding.startswith("bayer") and encoding in ENCODINGS else "mono8"][2]


def _check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise BrokenMessage(TOO_LARGE)
    if min(width, height) < LEAST_SIDE:
        raise BrokenMessage(f"they are under {LEAST_SIDE} pixels wide or high; have the driver give larger ones")
