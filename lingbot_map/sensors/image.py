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


def rgb_of(message: Message) -> Pixels:
    """(height, width, 3). Raises BrokenMessage, and for an image that is too large, before it is unpacked."""
    data = np.frombuffer(message.data, np.uint8)
    try:
        return _unpacked(data, message.format) if hasattr(message, "format") else _converted(data, message)
    except cv2.error as error:
        raise BrokenMessage(GARBLED) from error


def _converted(data: Pixels, message: Message) -> Pixels:
    if message.encoding.lower() not in ENCODINGS:
        raise BrokenMessage(f"their encoding {message.encoding[:40]!r} is not known; have the driver give rgb8")
    channels, size, conversion = ENCODINGS[message.encoding.lower()]
    _check_size(message.width, message.height)
    row_bytes = message.width * channels * size
    if message.step < row_bytes or len(data) < message.height * message.step:
        raise BrokenMessage(GARBLED)
    rows = np.ascontiguousarray(data[: message.height * message.step].reshape(message.height, -1)[:, :row_bytes])
    if size == 2:  # sensors fill 10, 12 or all 16 bits
        deep = rows.view(">u2" if message.is_bigendian else "<u2")
        rows = (deep >> max(int(deep.max()).bit_length() - 8, 2)).astype(np.uint8)
    pixels = rows.reshape(message.height, message.width, channels)
    return pixels if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion))


def _unpacked(data: Pixels, form: str) -> Pixels:
    """`form` is such as "jpeg", or "bayer_rggb8; png compressed bayer_rggb8"."""
    try:
        with catch_warnings():
            simplefilter("ignore")
            _check_size(*Image.open(BytesIO(data.data), formats=["JPEG", "PNG"]).size)
    except Image.DecompressionBombError as error:
        raise BrokenMessage(TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise BrokenMessage("they are neither JPEG nor PNG; record one of those, or the raw topic") from error
    except (OSError, ValueError) as error:
        raise BrokenMessage(GARBLED) from error
    encoding = form.split(";")[0].strip().lower()
    mosaic = ENCODINGS[encoding][2] if encoding.startswith("bayer") and encoding in ENCODINGS else None
    pixels = cv2.imdecode(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise BrokenMessage(GARBLED)
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.ndim == 3 else mosaic or cv2.COLOR_GRAY2RGB))


def _check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise BrokenMessage(TOO_LARGE)
    if min(width, height) < LEAST_SIDE:
        raise BrokenMessage(f"they are under {LEAST_SIDE} pixels wide or high; have the driver give larger ones")
