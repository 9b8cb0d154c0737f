"""From pixels to rays, by a sensor_msgs/CameraInfo."""

from functools import cached_property
from math import ceil, sqrt
from typing import Any

import cv2
import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.geometry.se3 import pose
from lingbot_map.records.vision import Picture, Pixels
from lingbot_map.sensors.messages import BrokenMessage, Message

WORKING_PIXELS = 600_000  # a larger image is shrunk by a whole factor
PICTURE_FOCAL_PX = 400.0  # at the most: a pixel is then 5 cm wide at 20 m
WIDEST = 2.5  # tangent of the angle off the axis, beyond which rays are not used
COEFFICIENTS = {"plumb_bob": 5, "rational_polynomial": 14, "equidistant": 4, "fisheye": 4, "": 5}
NO_MAP: Any = None  # of fractions of a pixel
RECALIBRATE = "calibrate the camera with ROS's camera_calibration"


class Lens:
    """Of images of one size, once they are shrunk. Raises BrokenMessage if the calibration is of no use for them."""

    def __init__(self, info: Message, width: int, height: int, is_rectified: bool) -> None:
        K, P, R = (np.array(values, float).reshape(3, -1) for values in (info.k, info.p, info.r))
        model, distortion = info.distortion_model.lower(), np.array(info.d, float)
        self.T_frame_camera = np.eye(4)
        if is_rectified and P[0, 0] > 0:  # the right camera of a pair has the left one's frame, and its place in P
            K, model, distortion = P[:, :3], "", np.zeros(0)
            is_turned = P[0, 3] == 0 and (np.abs(R) <= 1).all() and np.allclose(R @ R.T, np.eye(3), atol=1e-3)
            self.T_frame_camera = pose(R.T if is_turned else np.eye(3), (-P[0, 3] / P[0, 0], 0.0, 0.0))
        if not ((np.abs([*K.flat, *distortion, *self.T_frame_camera.flat]) < 1e6).all() and min(K[0, 0], K[1, 1]) > 1):
            raise BrokenMessage(f"their CameraInfo holds no calibration; {RECALIBRATE}")
        if distortion.any() and (model not in COEFFICIENTS or distortion[14:].any()):
            raise BrokenMessage(f"their distortion model {model[:40]!r} is not known; {RECALIBRATE}")
        self._is_fisheye = COEFFICIENTS.get(model) == 4
        self._distortion = np.append(distortion, np.zeros(14))[: 4 if self._is_fisheye else 14]
        self._factor = ceil(sqrt(width * height / WORKING_PIXELS))
        self._size = width // self._factor, height // self._factor
        self._K = _scaled(_for_image(K, info, width, height), 1 / self._factor)

    def shrunk(self, image: Pixels) -> Pixels:
        if self._factor == 1:
            return image
        whole = image[: self._size[1] * self._factor, : self._size[0] * self._factor]
        return np.asarray(cv2.resize(whole, self._size, interpolation=cv2.INTER_AREA))

    def rays(self, pixels: Floats32) -> tuple[Floats, Floats]:
        """Where each pixel's ray meets z = 1, and how large the pixel is there. NaN where the model does not hold."""
        if not len(pixels):
            return np.zeros((0, 2)), np.zeros(0)
        both = np.concatenate([pixels, pixels + sqrt(0.5)]).astype(float)[:, None]
        xy, beside = self._undistorted(both).reshape(2, -1, 2)
        is_sound = (np.abs(self._projected(xy) - pixels).max(axis=1) < 0.1) & (np.hypot(*xy.T) < WIDEST)
        return np.where(is_sound[:, None], xy, np.nan), np.hypot(*(beside - xy).T)

    def picture(self, rgb: Pixels) -> Picture:
        sources_px, focal_px, centre_px = self._pinhole
        return Picture(np.asarray(cv2.remap(rgb, sources_px, NO_MAP, cv2.INTER_NEAREST)), focal_px, centre_px)

    @cached_property
    def _pinhole(self) -> tuple[np.ndarray, float, tuple[float, float]]:
        """A camera that reaches as far as this one does to the left, the right, the top and the bottom."""
        (width, height), (cx, cy) = self._size, self._K[:2, 2]
        arms = np.linspace((cx, cy), [(0, cy), (width - 1, cy), (cx, 0), (cx, height - 1)], 32, axis=1)
        xy = np.nan_to_num(self.rays(arms.reshape(-1, 2).astype(np.float32))[0])
        low, span = xy.min(axis=0), np.ptp(xy, axis=0) + 1e-3
        focal_px = min(self._K[0, 0], PICTURE_FOCAL_PX, sqrt(WORKING_PIXELS / 2 / span.prod()))
        columns, rows = np.ceil(span * focal_px).astype(int)
        centre = -low * focal_px
        K = np.array([[focal_px, 0.0, centre[0]], [0.0, focal_px, centre[1]], [0.0, 0.0, 1.0]])
        make = cv2.fisheye.initUndistortRectifyMap if self._is_fisheye else cv2.initUndistortRectifyMap
        maps = make(self._K, self._distortion, np.eye(3), K, (int(columns), int(rows)), cv2.CV_32FC1)
        sources_px, _ = cv2.convertMaps(*maps, cv2.CV_16SC2, nninterpolation=True)
        return sources_px, float(focal_px), (float(centre[0]), float(centre[1]))

    def _undistorted(self, pixels: Floats) -> Floats:
        if self._is_fisheye:
            return np.asarray(cv2.fisheye.undistortPoints(pixels, self._K, self._distortion))
        until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 0.01  # the usual five steps leave pixels of error
        undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # one function since OpenCV 5
        return np.asarray(undistort(pixels, self._K, self._distortion, R=np.eye(3), P=np.eye(3), criteria=until))

    def _projected(self, xy: Floats) -> Floats:
        project = cv2.fisheye.projectPoints if self._is_fisheye else cv2.projectPoints
        points = np.column_stack([xy, np.ones(len(xy))])[:, None]
        return np.asarray(project(points, np.zeros(3), np.zeros(3), self._K, self._distortion)[0][:, 0])


def _for_image(K: Floats, info: Message, width: int, height: int) -> Floats:
    """A calibration is of the whole sensor, and an image may be a part of it, binned or scaled."""
    K, whole = K.copy(), (info.width or width, info.height or height)
    if info.roi.width and info.roi.height:
        K[:2, 2] -= info.roi.x_offset, info.roi.y_offset
        whole = info.roi.width, info.roi.height
    if abs(whole[1] * width / whole[0] - height) > 1.5:
        raise BrokenMessage(
            f"they are {width} x {height} pixels and their CameraInfo is for {whole[0]} x {whole[1]}; {RECALIBRATE}"
        )
    return _scaled(K, width / whole[0])


def _scaled(K: Floats, scale: float) -> Floats:
    shift = (scale - 1) / 2  # a pixel's coordinates are those of its middle
    return np.array([[scale, 0.0, shift], [0.0, scale, shift], [0.0, 0.0, 1.0]]) @ K
