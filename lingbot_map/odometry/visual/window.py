"""The camera's calibration and its last few poses: the part of the filter's state that only a camera needs.

Their covariance is kept beside the filter's own, together with that between the two. No other sensor measures them, so
what the LiDAR or the wheels do to the filter reaches them exactly through that link, and neither need know of them.
"""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry import so3
from lingbot_map.geometry.se3 import pose
from lingbot_map.odometry.extrinsic import mount_effects
from lingbot_map.odometry.state import MOUNT, SIZE, Belief, boxminus

# The error coordinates: a turn of the mount about the camera's axes, what to add to the images' stamps, and the share
# by which the focal length is longer than stated. Then each pose's shift and turn in the odom frame, oldest first.
MOUNT_TURN, DELAY, ZOOM, CALIBRATION = slice(0, 3), 3, 4, 5
CALIBRATION_SIGMAS = np.array([0.01, 0.01, 0.01, 0.02, 0.01])


class Window(NamedTuple):
    calibration: Floats  # (CALIBRATION,)
    T_odom_camera: Floats  # (W, 4, 4)
    covariance: Floats  # (N, N) with N = CALIBRATION + 6 W
    link: Floats  # (N, SIZE) the covariance with the filter's errors

    def moved(self, error: Floats) -> "Window":
        T = self.T_odom_camera.copy()
        for each, (shift, turn) in zip(T, error[CALIBRATION:].reshape(-1, 2, 3), strict=True):
            each[:3, :3], each[:3, 3] = so3.exp(turn) @ each[:3, :3], each[:3, 3] + shift
        return self._replace(calibration=self.calibration + error[:CALIBRATION], T_odom_camera=T)

    def following(self, prior: Belief, posterior: Belief) -> "Window":
        """After other sensors have updated the filter."""
        gain = self.link @ _pseudo_inverse(prior.covariance)
        if not prior.covariance[MOUNT, MOUNT].any():  # if the extrinsic is let loose, the LiDAR's pose stays as it is
            gain[:, MOUNT] = -gain @ mount_effects(prior)
        covariance = self.covariance + gain @ (posterior.covariance - prior.covariance) @ gain.T
        linked = self._replace(covariance=(covariance + covariance.T) / 2, link=gain @ posterior.covariance)
        return linked.moved(gain @ boxminus(posterior.state, prior.state))

    def with_pose(self, T_odom_camera: Floats, J: Floats, noise: Floats, P: Floats) -> "Window":
        """One more pose. Its error is J times those of the filter and the calibration, and noise of these variances."""
        by_state, by_calibration = J[:, :SIZE], J[:, SIZE:]
        link = by_state @ P + by_calibration @ self.link[:CALIBRATION]
        across = by_state @ self.link.T + by_calibration @ self.covariance[:CALIBRATION]
        own = link @ by_state.T + across[:, :CALIBRATION] @ by_calibration.T + np.diag(noise)
        covariance = np.vstack([np.hstack([self.covariance, across.T]), np.hstack([across, own])])
        poses = np.concatenate([self.T_odom_camera, T_odom_camera[None]])
        return Window(self.calibration, poses, covariance, np.vstack([self.link, link]))

    def last(self, count: int) -> "Window":
        """With the older poses marginalised: what they have taught stays in the covariance of the rest."""
        gone = max(len(self.T_odom_camera) - count, 0)
        kept = np.r_[:CALIBRATION, CALIBRATION + 6 * gone : len(self.link)]
        return Window(self.calibration, self.T_odom_camera[gone:], self.covariance[kept][:, kept], self.link[kept])

    def mount_correction(self) -> Floats:
        """From the camera's true frame to the stated one."""
        return pose(so3.exp(self.calibration[MOUNT_TURN]))


def empty_window() -> Window:
    covariance = np.diag(CALIBRATION_SIGMAS**2)
    return Window(np.zeros(CALIBRATION), np.zeros((0, 4, 4)), covariance, np.zeros((CALIBRATION, SIZE)))


def _pseudo_inverse(covariance: Floats) -> Floats:
    """Its variances lie many powers of ten apart, and some are 0."""
    variances = covariance.diagonal()
    scale = (variances > 0) / np.sqrt(np.maximum(variances, 1e-300))
    values, vectors = np.linalg.eigh(covariance * scale * scale[:, None])
    vectors = vectors[:, values > 1e-10] * scale[:, None]
    return (vectors / values[values > 1e-10]) @ vectors.T
