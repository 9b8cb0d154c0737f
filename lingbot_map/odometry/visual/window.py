"""The camera's calibration and its last few poses: the part of the filter's state that only a camera needs.

Their covariance is kept beside the filter's own, together with that between the two. No other sensor measures them, so
what the LiDAR or the wheels do to the filter reaches them exactly through that link, and neither need know of them.
"""

from typing import NamedTuple

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry import so3
from lingbot_map.geometry.se3 import pose
from lingbot_map.odometry.state import SIZE
from lingbot_map.odometry.visual.passage import Passage

# The error coordinates: a turn of the mount about the camera's axes, what to add to the images' stamps, and the share
# by which the focal length is longer than stated. Then each pose's shift and turn in the odom frame, oldest first.
MOUNT_TURN, DELAY, ZOOM, CALIBRATION = slice(0, 3), 3, 4, 5
CALIBRATION_SIGMAS = np.array([0.01, 0.01, 0.01, 0.02, 0.02])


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

    def updated(self, pull: Floats, gained: Floats) -> "Window":
        """By a measurement of its own errors."""
        lost = self.covariance @ gained
        covariance, link = self.covariance - lost @ self.covariance, self.link - lost @ self.link
        return self._replace(covariance=(covariance + covariance.T) / 2, link=link).moved(self.covariance @ pull)

    def through(self, passage: Passage) -> "Window":
        """After the filter has been predicted, and updated by other sensors."""
        link = self.link @ passage.transition.T
        covariance = self.covariance - link @ passage.gained @ link.T
        linked = self._replace(covariance=(covariance + covariance.T) / 2, link=link @ passage.remainder.T)
        return linked.moved(link @ passage.pull)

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

    def unlinked(self) -> "Window":
        """Only the calibration."""
        return self.last(0)._replace(link=np.zeros((CALIBRATION, SIZE)))

    def with_zoom_held(self) -> "Window":
        """So that no update of the rest moves it."""
        is_zoom = np.arange(len(self.link)) == ZOOM
        return self._replace(
            covariance=self.covariance * (is_zoom == is_zoom[:, None]), link=self.link * ~is_zoom[:, None]
        )

    def doubt_of_scale(self) -> float:
        """The standard deviation of the way from the first pose to the last, as a share of its length."""
        first, last, P = slice(CALIBRATION, CALIBRATION + 3), slice(-6, -3), self.covariance
        way = self.T_odom_camera[-1, :3, 3] - self.T_odom_camera[0, :3, 3]
        return float(np.sqrt(abs(np.trace(P[first, first] + P[last, last] - 2 * P[first, last])) / (way @ way + 1e-9)))

    def mount_correction(self) -> Floats:
        """From the camera's true frame to the stated one."""
        return pose(so3.exp(self.calibration[MOUNT_TURN]))


def empty_window() -> Window:
    covariance = np.diag(CALIBRATION_SIGMAS**2)
    return Window(np.zeros(CALIBRATION), np.zeros((0, 4, 4)), covariance, np.zeros((CALIBRATION, SIZE)))
