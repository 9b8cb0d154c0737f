"""Take colours from one picture, for the points that nothing hides in it."""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.geometry.se3 import inverse
from lingbot_map.geometry.vectors import Vector, matrix, position, vector
from lingbot_map.jit import lean_kernel, step
from lingbot_map.records.vision import Pixels, Shot

CELL_RAD = 0.01  # of the depth image
NEAREST_M = 0.3
GROUND = 3  # the column of the points that is 1 for ground
GROUND_STRIDE = 3  # most points are ground, and it seldom hides anything
SAME_M, SAME_SHARE = 0.2, 0.04  # a point is hidden if it lies farther behind the nearest, plus this share of its depth
SAME_GROUND_M = 0.1
OUTLINE_SHARE = 1.5  # what lies beside a point is background if it is this many times as far
ALIKE = 60  # colours, by the sum of their channels' differences
GLARE = 200  # at least two channels are brighter in the sky
DOUBTFUL = 0.05  # the weight of a colour that may be the background's


class Cover(NamedTuple):
    """How far to each side a point hides what is behind it."""

    radius_m: float
    radius_rad: float  # on top


class Canvas(NamedTuple):
    rgb: Pixels
    T_pixels_odom: Floats  # to a pixel's column and row times its depth, and that depth
    focal_px: float
    depths_m: Floats32  # of the nearest point in each cell


def canvas_of(shot: Shot) -> Canvas:
    picture, K = shot.picture, np.eye(4)
    K[0, 0] = K[1, 1] = picture.focal_px
    K[:2, 2] = np.add(picture.centre_px, 0.5)
    cells = (np.divide(picture.rgb.shape[:2], CELL_RAD * picture.focal_px) + 1).astype(int)
    depths_m = np.full(cells, np.inf, np.float32)
    return Canvas(picture.rgb, K @ inverse(shot.T_odom_camera), float(picture.focal_px), depths_m)


@step
def _projected(canvas: Canvas, point: Vector) -> Vector:
    """Column, row and depth."""
    x, y, depth_m = matrix(canvas.T_pixels_odom) @ point + position(canvas.T_pixels_odom)
    return Vector(x / depth_m, y / depth_m, depth_m)


@lean_kernel
def block(canvas: Canvas, points: Floats32, cover: Cover) -> None:
    """Enter the points in the depth image. Ground hides only what is below."""
    depths_m, per_px = canvas.depths_m, 1 / (CELL_RAD * canvas.focal_px)
    for i in range(len(points)):
        x, y, depth_m = _projected(canvas, vector(points[i]))
        if depth_m < NEAREST_M or (points[i, GROUND] and i % GROUND_STRIDE):
            continue
        radius_m = cover.radius_m + cover.radius_rad * depth_m
        if points[i, GROUND]:
            x, y, _ = _projected(canvas, vector(points[i]) - Vector(0.0, 0.0, radius_m + CELL_RAD * depth_m))
        x, y, reach, nearest_m = x * per_px, y * per_px, radius_m / (depth_m * CELL_RAD), np.float32(depth_m)
        if -reach < x < depths_m.shape[1] + reach and -reach < y < depths_m.shape[0] + reach:
            for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, depths_m.shape[0])):
                cells = depths_m[row, max(int(x - reach), 0) : int(x + reach) + 1]
                for k in range(len(cells)):
                    cells[k] = min(cells[k], nearest_m)


@lean_kernel
def sample(canvas: Canvas, points: Floats32, cover: Cover, sums: Floats32) -> None:
    """Add each visible point's weighted red, green and blue, and the weight, to its row. Near views weigh most."""
    rgb, per_px = canvas.rgb, 1 / (CELL_RAD * canvas.focal_px)
    for i in range(len(points)):
        x, y, depth_m = _projected(canvas, vector(points[i]))
        if not (depth_m > NEAREST_M and 1 <= x < rgb.shape[1] - 1 and 1 <= y < rgb.shape[0] - 1):
            continue
        behind_m = depth_m - canvas.depths_m[int(y * per_px), int(x * per_px)]
        if behind_m > (SAME_GROUND_M if points[i, GROUND] else SAME_M + SAME_SHARE * depth_m):
            continue
        colour = _colour(rgb, x, y)
        if colour @ colour == 0:  # the lens shows nothing there
            continue
        weight = 1 / depth_m**2
        if not points[i, GROUND]:
            is_glaring = (colour.x > GLARE) + (colour.y > GLARE) + (colour.z > GLARE) >= 2
            beside_px = (cover.radius_m / depth_m + cover.radius_rad + 2 * CELL_RAD) * canvas.focal_px
            doubts = is_glaring + _is_like_background(canvas, Vector(x, y, depth_m), beside_px)
            weight *= (1.0, DOUBTFUL, 0.0)[doubts]
        for channel in range(3):
            sums[i, channel] += weight * colour[channel]
        sums[i, 3] += weight


@step
def _colour(rgb: Pixels, x: float, y: float) -> Vector:
    row, column = int(y), int(x)
    return Vector(1.0 * rgb[row, column, 0], 1.0 * rgb[row, column, 1], 1.0 * rgb[row, column, 2])


@step
def _is_like_background(canvas: Canvas, at: Vector, beside_px: float) -> bool:
    """Whether a point is on an outline and has the colour of what lies beyond, on which a small error would put it."""
    rgb, per_px = canvas.rgb, 1 / (CELL_RAD * canvas.focal_px)
    for right, down in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        x = min(max(at.x + right * beside_px, 0.0), rgb.shape[1] - 1.0)
        y = min(max(at.y + down * beside_px, 0.0), rgb.shape[0] - 1.0)
        if canvas.depths_m[int(y * per_px), int(x * per_px)] > OUTLINE_SHARE * at.z:
            red, green, blue = _colour(rgb, x, y) - _colour(rgb, at.x, at.y)
            if abs(red) + abs(green) + abs(blue) < ALIKE:
                return True
    return False
