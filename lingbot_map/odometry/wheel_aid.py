"""The wheels' speed as a measurement, where the scene hides motion. Elsewhere the LiDAR measures the wheels."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.se3 import inverse
from lingbot_map.odometry.degeneracy import BARE
from lingbot_map.odometry.state import POSITION, SIZE, VELOCITY, WHEEL_ERROR, Belief, boxplus
from lingbot_map.records.sensing import Capture

NOISE_M_S, NOISE_SHARE = 0.02, 0.03  # of the mean speed over a sweep
SLIP = 4.0  # standard deviations
LONGEST_SLIP = 30  # sweeps; after that the filter is likelier to be wrong than the wheels
TRUST_M2 = 0.02  # the weight of the belief that the wheels are right, against sums of squared steps
SCALE_SIGMA, LEAST_SCALE_SIGMA = 0.03, 0.002
POOR_SHARE = 0.3  # a step that misses the LiDAR's by more is a slip
TETHER_M = 0.02  # the standard deviation of the position in the local map, while the wheels lead


class WheelAid:
    def __init__(self) -> None:
        self.drift_m2 = np.zeros((3, 3))  # the covariance of the local map's own position
        self._squares = np.full(2, TRUST_M2)  # sums of the wheels' steps times the LiDAR's, and times themselves
        self._handed_m2 = 0.0
        self._credit_m = 1.0  # the way over which they agreed with the LiDAR, less that over which they did not
        self._slips = LONGEST_SLIP  # so that a start in motion takes its speed from the wheels
        self._has_led = False  # in the last update

    def update(self, before: Belief, belief: Belief, capture: Capture, degeneracy: float) -> Belief:
        """Of the belief at a capture's stamp, which follows that at the one before."""
        self._has_led, span_s = False, (belief.stamp_ns - before.stamp_ns) * 1e-9
        if capture.wheel_step is None or span_s <= 0:
            return belief
        T_imu_base = inverse(capture.rig.T_base_imu)
        R_odom_imu = before.state.R_odom_imu
        floor_axes = (R_odom_imu @ T_imu_base[:3, :2]).T
        swing = (belief.state.R_odom_imu - R_odom_imu) @ T_imu_base[:3, 3]
        seen_m = floor_axes @ ((before.state.velocity + belief.state.velocity) * (span_s / 2) + swing)
        rolled_m = capture.wheel_step[:2, 3]
        if degeneracy < BARE:
            self._learn(rolled_m, seen_m)
            return belief
        if self._credit_m < 0:
            return belief
        return self._corrected(self._with_scale(belief), floor_axes, rolled_m / span_s, seen_m / span_s)

    def tethered(self, belief: Belief) -> Belief:
        """The local map drifts with the robot. If that were unsure of its place in it, noise would pull it about."""
        if not self._has_led:
            return belief
        P, factors = belief.covariance, np.ones(SIZE)
        factors[POSITION] = share = TETHER_M / max(np.sqrt(P[POSITION, POSITION].trace()), TETHER_M)
        self.drift_m2 = self.drift_m2 + P[POSITION, POSITION] * (1 - share**2)
        return belief._replace(covariance=P * np.outer(factors, factors))

    def _with_scale(self, belief: Belief) -> Belief:
        """Hand the filter what the LiDAR has shown of the scale, if that is news. From there the IMU refines it."""
        product, square = self._squares.tolist()
        if square < 2 * self._handed_m2:
            return belief
        self._handed_m2, P = square, belief.covariance.copy()
        P[WHEEL_ERROR] = P[:, WHEEL_ERROR] = 0.0
        P[WHEEL_ERROR, WHEEL_ERROR] = SCALE_SIGMA**2 * TRUST_M2 / square + LEAST_SCALE_SIGMA**2
        return belief._replace(state=belief.state._replace(wheel_error=np.array([product / square - 1])), covariance=P)

    def _learn(self, rolled_m: Floats, seen_m: Floats) -> None:
        way_m = float(np.linalg.norm(seen_m))
        if np.linalg.norm(rolled_m - seen_m) > POOR_SHARE * way_m:
            self._credit_m -= way_m
        else:
            self._credit_m, self._slips = self._credit_m + way_m, 0
            self._squares += rolled_m @ seen_m, rolled_m @ rolled_m

    def _corrected(self, belief: Belief, floor_axes: Floats, rolled_m_s: Floats, seen_m_s: Floats) -> Belief:
        H, P, miss = np.zeros((2, SIZE)), belief.covariance, rolled_m_s * (1 + belief.state.wheel_error) - seen_m_s
        H[:, VELOCITY] = floor_axes
        H[:, WHEEL_ERROR] = -seen_m_s  # not the wheels' own speed, whose noise would bias it
        noise = np.eye(2) * (NOISE_M_S + NOISE_SHARE * np.linalg.norm(rolled_m_s)) ** 2
        if miss @ np.linalg.solve(H @ P @ H.T + noise, miss) > SLIP**2:
            self._slips += 1
            if self._slips < LONGEST_SLIP:
                return belief
            P = P.copy()
            P[VELOCITY, VELOCITY] += 100 * np.outer(miss @ floor_axes, miss @ floor_axes)
        self._slips, self._has_led = 0, True
        gain = P @ H.T @ np.linalg.inv(H @ P @ H.T + noise)
        return belief._replace(state=boxplus(belief.state, gain @ miss), covariance=P - gain @ H @ P)
