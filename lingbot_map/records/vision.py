"""What a camera adds. Its frame is optical: x to the right, y down and z ahead."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats, Ints

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Picture:
    """An image as a pinhole camera would have taken it, for colouring the map."""

    rgb: Pixels  # (height, width, 3) pure black where the lens shows nothing
    focal_px: float
    centre_px: tuple[float, float]


@dataclass(frozen=True)
class View:
    """The features of one image, free of the lens's distortion. A dark or blurred image has none."""

    stamp_ns: int
    frame: str  # the camera's own at first, and the LiDAR's once the view is joined to a sweep
    T_frame_camera: Floats
    ids: Ints  # (N,) rising; a feature keeps its id for as long as it is tracked
    xy: Floats  # (N, 2) where each ray meets the plane z = 1
    pixel_size: Floats  # (N,) on that plane
    picture: Picture | None  # only now and then


@dataclass(frozen=True)
class Shot:
    """A picture in its place."""

    picture: Picture
    T_odom_camera: Floats
