"""Laying samples exactly on a map of surfels, from a guess that is good to a few decimetres."""

from math import cos, sin, sqrt
from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats, Ints32
from lingbot_map.jit import lean_kernel, step
from lingbot_map.planar.poses import Pose
from lingbot_map.planar.samples import NX, NY, WEIGHT, Samples, X, Y, weakest_axis, weight_at
from lingbot_map.planar.surfels import NONE, Surfels, nearest, placed

# Each round pairs within a distance, and takes a few steps in which it distrusts residuals above a scale.
ROUNDS = ((0.4, 0.15), (0.25, 0.06), (0.2, 0.03))
STEPS, MOST_ROUNDS, SETTLED_M = 3, 8, 0.01
CLOSE_M = 0.1  # most samples find a surfel so near, which is quick
HALF_TRUSTED = 4.0  # the weight of a surfel that counts half. A passer-by leaves a trail of lighter ones.
PROVEN = 0.18  # the trust from which a surfel gives support: a wall has it once seen, a passer-by never
NOISE_M = 0.05  # of a sample: well above the laser's, as neighbours err together
ON_SURFACE_M = 0.07
BLOB_WEIGHT = 0.3  # in each direction, of a pair with no normal
SQUARE = 0.4  # the cosine from which a normal holds a direction; noise turns those of a bare wall by less
NO_PRIOR = (100.0, 100.0)


class Fit(NamedTuple):
    pose: Pose
    information: Floats  # (3, 3) of that pose from the samples alone, along the map's axes
    share: float  # of the samples, those that lie on the map
    met: float  # and those that lie near it
    residual_m: float
    support: float  # how many of those on the map hold the pose in its weakest direction
    offered: float  # and how many of all would
    cost_before: float
    cost_after: float
    rounds: int

    @property
    def misfit(self) -> float:
        """The mean cost of a sample, where one that met nothing costs 1."""
        return self.cost_after * self.met + 1 - self.met


def fitted(surfels: Surfels, samples: Samples, guess: Pose, prior: Pose, doubt: tuple[float, float] = NO_PRIOR) -> Fit:
    """`doubt` is the standard deviation of the prior, in metres and radians."""
    information, pairs = np.empty((3, 3)), np.empty((len(samples), 5))
    pose, rounds, cost_before, cost_after = _fit(
        surfels.rows, surfels.links, samples, guess, prior, doubt, pairs, information
    )
    return Fit(pose, information, *_judge(samples, pairs, pose, information), cost_before, cost_after, rounds)


@lean_kernel
def _fit(
    surfels: Floats,
    links: Ints32,
    samples: Samples,
    pose: Pose,
    prior: Pose,
    doubt: tuple[float, float],
    pairs: Floats,
    information: Floats,
) -> tuple[Pose, int, float, float]:
    level = rounds = 0
    first_cost = cost = 0.0
    while level < len(ROUNDS) and rounds < MOST_ROUNDS:
        reach_m, scale_m = ROUNDS[level]
        _pair(pairs, surfels, links, samples, pose, reach_m)
        start = pose
        for count in range(STEPS):
            pose, cost = _step(samples, pairs, pose, prior, doubt, scale_m, information)
            first_cost = cost if rounds == count == 0 else first_cost
        moved_m = abs(pose[0] - start[0]) + abs(pose[1] - start[1]) + 3 * abs(pose[2] - start[2])
        level += moved_m < max(scale_m / 2, SETTLED_M)
        rounds += 1
    return pose, rounds, first_cost, cost


@step
def _pair(pairs: Floats, surfels: Floats, links: Ints32, samples: Samples, pose: Pose, reach_m: float) -> None:
    """For each sample, what it should lie on: a point, a unit normal or none, and a weight that is 0 if nothing."""
    cosine, sine = cos(pose[2]), sin(pose[2])
    for i in range(len(samples)):
        x, y, nx, ny = placed(samples, i, pose[0], pose[1], cosine, sine)
        for within_m in CLOSE_M, reach_m:
            at = nearest(surfels, links, x, y, nx, ny, within_m)
            if at != NONE:
                break
        pairs[i, WEIGHT] = 0.0
        if at != NONE:
            seen = surfels[at, WEIGHT]
            share = 1 / (seen + 1)
            nx, ny = surfels[at, NX] * (1 - share) + nx * share, surfels[at, NY] * (1 - share) + ny * share
            length = sqrt(nx * nx + ny * ny)
            per_length = 1 / length if length > 0.3 else 0.0
            pairs[i, X], pairs[i, Y] = surfels[at, X], surfels[at, Y]
            pairs[i, NX], pairs[i, NY] = nx * per_length, ny * per_length
            pairs[i, WEIGHT] = samples[i, WEIGHT] * seen / (seen + HALF_TRUSTED)


@step
def _misfit(pairs: Floats, i: int, x: float, y: float) -> tuple[float, float, float, float]:
    """The matrix xx, xy, yy that picks the directions in which a pair must agree, and its squared residual."""
    nx, ny, u, v = pairs[i, NX], pairs[i, NY], pairs[i, X] - x, pairs[i, Y] - y
    if nx == ny == 0:
        return BLOB_WEIGHT, 0.0, BLOB_WEIGHT, (u * u + v * v) / 2
    return nx * nx, nx * ny, ny * ny, (nx * u + ny * v) ** 2


@step
def _step(
    samples: Samples, pairs: Floats, pose: Pose, prior: Pose, doubt: tuple[float, float], scale_m: float, H: Floats
) -> tuple[Pose, float]:
    """One step of Gauss and Newton, and the mean cost before it. In the Hessian h and the gradient g, a is the yaw."""
    cosine, sine = cos(pose[2]), sin(pose[2])
    hxx = hxy = hyy = hxa = hya = haa = gx = gy = ga = cost = total = 0.0
    for i in range(len(samples)):
        if pairs[i, WEIGHT] > 0:
            arm_x, arm_y, _, _ = placed(samples, i, 0.0, 0.0, cosine, sine)
            xx, xy, yy, squared = _misfit(pairs, i, pose[0] + arm_x, pose[1] + arm_y)
            weight = pairs[i, WEIGHT] / (1 + squared / scale_m**2) / NOISE_M**2
            xx, xy, yy = weight * xx, weight * xy, weight * yy
            u, v = pairs[i, X] - pose[0] - arm_x, pairs[i, Y] - pose[1] - arm_y
            xa, ya = xy * arm_x - xx * arm_y, yy * arm_x - xy * arm_y
            hxx, hxy, hyy = hxx + xx, hxy + xy, hyy + yy
            hxa, hya, haa = hxa + xa, hya + ya, haa + ya * arm_x - xa * arm_y
            gx, gy, ga = gx + xx * u + xy * v, gy + xy * u + yy * v, ga + xa * u + ya * v
            cost, total = cost + squared / (squared + NOISE_M**2), total + 1
    H[0, 0], H[0, 1], H[0, 2], H[1, 0], H[1, 1], H[1, 2] = hxx, hxy, hxa, hxy, hyy, hya
    H[2, 0], H[2, 1], H[2, 2] = hxa, hya, haa

    u, v, turn = prior[0] - pose[0], prior[1] - pose[1], prior[2] - pose[2]
    pull, twist = 1 / (doubt[0] ** 2 + (u * u + v * v) / 4), 1 / (doubt[1] ** 2 + turn * turn / 4)  # it may be wrong
    hxx, hyy, haa, gx, gy, ga = hxx + pull, hyy + pull, haa + twist, gx + pull * u, gy + pull * v, ga + twist * turn
    hxx, hxy, hyy = hxx - hxa * hxa / haa, hxy - hxa * hya / haa, hyy - hya * hya / haa  # the yaw is eliminated
    gx, gy, determinant = gx - hxa * ga / haa, gy - hya * ga / haa, hxx * hyy - hxy * hxy
    x, y = (hyy * gx - hxy * gy) / determinant, (hxx * gy - hxy * gx) / determinant
    return (pose[0] + x, pose[1] + y, pose[2] + (ga - hxa * x - hya * y) / haa), cost / max(total, 1.0)


@step
def weakest_motion(H: Floats) -> Pose:
    """The metre of way that an information matrix holds least, with its turn: a corridor may be curved."""
    per_x, per_y = -H[0, 2] / (H[2, 2] + 1.0), -H[1, 2] / (H[2, 2] + 1.0)
    x, y, _, _ = weakest_axis(H[0, 0] + per_x * H[0, 2], H[0, 1] + per_x * H[1, 2], H[1, 1] + per_y * H[1, 2])
    return x, y, per_x * x + per_y * y


@lean_kernel
def _judge(
    samples: Samples, pairs: Floats, pose: Pose, information: Floats
) -> tuple[float, float, float, float, float]:
    cosine, sine = cos(pose[2]), sin(pose[2])
    weak_x, weak_y, weak_turn = weakest_motion(information)
    on = met = squares = support = offered = 0.0
    for i in range(len(samples)):
        x, y, nx, ny = placed(samples, i, pose[0], pose[1], cosine, sine)
        u, v = weak_x - weak_turn * (y - pose[1]), weak_y + weak_turn * (x - pose[0])
        facing = abs(nx * u + ny * v) / sqrt(max(u * u + v * v, 1.0))
        holds = BLOB_WEIGHT if nx * nx + ny * ny < 0.1 else facing**2 * (facing > SQUARE)
        offered += holds
        if pairs[i, WEIGHT] > 0:
            met += 1
            squared = _misfit(pairs, i, x, y)[3]
            if squared < ON_SURFACE_M**2:
                is_proven = pairs[i, WEIGHT] > PROVEN * samples[i, WEIGHT] * weight_at(samples[i, X], samples[i, Y])
                on, squares, support = on + 1, squares + squared, support + holds * is_proven
    count = max(len(samples), 1)
    return on / count, met / count, sqrt(squares / max(on, 1.0)), support, offered
