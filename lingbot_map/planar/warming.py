"""Made-up returns, on which the 2D stages warm their kernels up."""

import numpy as np

from lingbot_map.arrays import Floats32
from lingbot_map.planar.fit import fitted
from lingbot_map.planar.poses import ORIGIN
from lingbot_map.planar.samples import samples_of
from lingbot_map.planar.search import Field
from lingbot_map.planar.surfels import Surfels


def blank_points() -> Floats32:
    """A piece of wall."""
    return np.mgrid[1:2, -1:1:0.1, 0:1].reshape(3, -1).T.astype(np.float32, order="C")


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    samples, surfels = samples_of(blank_points()), Surfels()
    surfels.add(samples, ORIGIN)
    surfels.forget(0.0)
    fitted(surfels, samples, ORIGIN, ORIGIN)
    Field(samples[:, :2], 0.1, 1.0).score(samples[:, :2], ORIGIN)
