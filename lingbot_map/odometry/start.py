"""Find the state at the first sweep, whether the robot rests or moves.

A moving sweep cannot be deskewed without the velocity, and an accelerating IMU does not show which way is down. So the
first two sweeps, which are skewed alike, are registered as they are to get the velocity; a trial run over a few more
finds gravity; and the real run then begins again from the first.
"""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry import so3
from lingbot_map.geometry.se3 import inverse
from lingbot_map.odometry.degeneracy import BARE
from lingbot_map.odometry.local_map import LocalMap
from lingbot_map.odometry.moving_sweep import ACCELERATION
from lingbot_map.odometry.state import (
    ACCEL_BIAS,
    DOWN,
    GRAVITY,
    GRAVITY_M_S2,
    GYRO_BIAS,
    POSITION,
    ROTATION,
    SIZE,
    VELOCITY,
    Belief,
    State,
    boxminus,
    levelling,
)
from lingbot_map.odometry.tracker import Tracker
from lingbot_map.odometry.update import register
from lingbot_map.records.sensing import Capture
from lingbot_map.records.tracking import Health, Prepared

TRIAL_SWEEPS = 6
PATIENCE = 15  # sweeps that may be given up for a better start
FASTEST_M_S, FASTEST_RAD_S = 10.0, 2.0  # standard deviations of a twist that nothing has measured
SLOW_M_S = 0.3  # and of a speed that is roughly known
GYRO_BIAS_RAD_S, ACCEL_BIAS_M_S2 = 0.02, 0.1  # and of a cheap IMU's biases
TILT_RAD, LEVEL_RAD = 0.15, 0.01  # and of the felt force from the vertical, when speeding up and when not
MEAN_FORCE_M_S2 = 0.005  # and of the mean force at rest
RESTING_M_S, RESTING_RAD_S, RESTING_M_S2 = 0.03, 0.01, 0.1


class Start:
    def __init__(self, maps: list[LocalMap]) -> None:
        self.sweeps: list[Prepared] = []
        self.skipped = 0
        self._maps = maps
        self._has_begun = False

    def add(self, prepared: Prepared) -> None:
        """Take in a sweep, and do no more than two sweeps' work."""
        is_first, self._has_begun = not self._has_begun, True
        if is_first and _imu_begins_within(prepared):
            return
        self.sweeps.append(prepared)
        if len(self.sweeps) == 1:
            self._guess, self._tried = _upright_guess(prepared.capture), list[Health]()
            self._trial = Tracker(self._guess, self._maps)
            is_sound = not self._trial.track(prepared).health.imu_saturated
        elif len(self.sweeps) == 2:
            guess, degeneracy = self._with_twist(prepared, FASTEST_M_S)
            if degeneracy >= BARE and self._calm_readings():  # a wide search slides along whatever the scene hides
                guess, _ = self._with_twist(prepared, SLOW_M_S)
            self._guess, self._trial, is_sound = guess, self._tracker(guess, SLOW_M_S, TILT_RAD), True
        else:
            is_sound = self._try(2)
        if not is_sound and self.skipped < PATIENCE:  # the whole map would inherit a badly deskewed first sweep
            self.sweeps, self.skipped = [], self.skipped + len(self.sweeps)

    def tracker(self) -> Tracker:
        """A tracker that is ready for the first sweep, in a frame that is nearly level."""
        if len(self.sweeps) == 1:
            return self._tracker(self._guess, speed_m_s=0.0, tilt_rad=TILT_RAD)
        self._try(TRIAL_SWEEPS)
        end = self._trial.belief.state
        state = self._guess.state._replace(gravity=end.gravity, gyro_bias=end.gyro_bias)
        if (rest := self._rest(state)) is not None:
            return self._resting_tracker(_levelled(rest))
        tilt_rad = TILT_RAD / 3
        if max(health.degeneracy for health in self._tried) >= BARE:
            state, tilt_rad = state._replace(gravity=self._gravity_at_steady_speed(state)), LEVEL_RAD
        state = state._replace(velocity=state.velocity + (end.position - self._by_imu(state).position) / self._span_s)
        speed_m_s = float(np.sqrt(self._trial.belief.covariance[VELOCITY, VELOCITY].trace()))
        return self._tracker(self._guess._replace(state=_levelled(state)), speed_m_s + 0.05, tilt_rad)

    def _try(self, most: int) -> bool:
        """Go on with the trial, and say whether the sweeps fitted."""
        self._tried += [self._trial.track(prepared).health for prepared in self.sweeps[len(self._tried) :][:most]]
        return all(health.tracking for health in self._tried[-most:])

    @property
    def _span_s(self) -> float:
        return (self.sweeps[-1].capture.sweep.stamp_ns - self._guess.stamp_ns) * 1e-9

    def _tracker(self, belief: Belief, speed_m_s: float, tilt_rad: float) -> Tracker:
        sigmas = np.zeros(SIZE)  # the first pose defines the odom frame, so it has no error
        sigmas[VELOCITY], sigmas[GRAVITY] = speed_m_s, tilt_rad
        sigmas[GYRO_BIAS], sigmas[ACCEL_BIAS] = GYRO_BIAS_RAD_S, ACCEL_BIAS_M_S2
        return Tracker(belief._replace(covariance=np.diag(sigmas**2)), self._maps)

    def _resting_tracker(self, state: State) -> Tracker:
        """Rest does not tell a tilt from the accelerometer's bias, but it fixes their sum."""
        tracker = self._tracker(self._guess._replace(state=state, rate=np.zeros(3)), RESTING_M_S / 3, LEVEL_RAD)
        P, H = tracker.belief.covariance, tracker.predict(self.sweeps[0])[1].jacobian(state)[ACCELERATION]
        P -= P @ H.T @ np.linalg.solve(H @ P @ H.T + MEAN_FORCE_M_S2**2 * np.eye(3), H @ P)
        return tracker

    def _with_twist(self, second: Prepared, speed_m_s: float) -> tuple[Belief, float]:
        """The guess, with the motion that carries the first sweep rigidly onto the second, and the degeneracy."""
        predicted, sweep = self._trial.predict(second)
        covariance = np.zeros((SIZE, SIZE))
        covariance[POSITION, POSITION] = np.eye(3) * (speed_m_s * self._span_s) ** 2
        covariance[ROTATION, ROTATION] = predicted.covariance[ROTATION, ROTATION]
        rate_rad_s = GYRO_BIAS_RAD_S if sweep.readings.inertial else FASTEST_RAD_S
        covariance[ROTATION, ROTATION] += np.eye(3) * (rate_rad_s * self._span_s) ** 2
        predicted = predicted._replace(covariance=covariance)
        fit = register(predicted, sweep, self._maps, 1.0)
        twist = fit.error / self._span_s
        state = self._guess.state._replace(velocity=twist[POSITION])
        rate = np.zeros(3) if sweep.readings.inertial else twist[ROTATION] @ state.R_odom_imu
        return self._guess._replace(state=state, rate=rate), fit.degeneracy

    def _by_imu(self, state: State) -> State:
        """Where the IMU alone takes this first state by the trial's end."""
        blind = Tracker(self._guess._replace(state=state), [])
        for prepared in self.sweeps[1:]:
            blind.belief, _ = blind.predict(prepared)
        return blind.belief.state

    def _gravity_at_steady_speed(self, state: State) -> Floats:
        """Along the direction that the LiDAR hardly sees, it is better to assume that the speed has stayed."""
        hidden = np.linalg.eigh(self._trial.belief.covariance[VELOCITY, VELOCITY])[1][:, -1]
        gravity = state.gravity - hidden * (hidden @ (self._by_imu(state).velocity - state.velocity) / self._span_s)
        return gravity * (GRAVITY_M_S2 / np.linalg.norm(gravity))

    def _calm_readings(self) -> tuple[Floats, Floats] | None:
        """The IMU's mean rate and force, if it has felt no change and no wheel has rolled."""
        steps = [each.capture.wheel_step for each in self.sweeps[1:] if each.capture.wheel_step is not None]
        if np.linalg.norm(sum(step[:3, 3] for step in steps)) > RESTING_M_S * self._span_s:
            return None
        imus = [prepared.capture.imu for prepared in self.sweeps]
        if not all(len(imu.stamps_ns) for imu in imus):
            return None
        rates = np.array([imu.gyro_rad_s.mean(axis=0) for imu in imus])
        forces = np.array([imu.accel_m_s2.mean(axis=0) for imu in imus])
        if rates.std(axis=0).max() > RESTING_RAD_S or forces.std(axis=0).max() > RESTING_M_S2:
            return None
        return rates.mean(axis=0), forces.mean(axis=0)

    def _rest(self, state: State) -> State | None:
        """If the IMU felt no change and the LiDAR saw no clear motion, the state that the mean readings give."""
        end, readings = self._trial.belief, self._calm_readings()
        twist = (np.abs(boxminus(end.state, state)) - 2 * np.sqrt(np.abs(end.covariance.diagonal()))) / self._span_s
        if not readings or twist[POSITION].max() > RESTING_M_S or twist[ROTATION].max() > RESTING_RAD_S:
            return None
        rate, force = readings
        upward = force * (GRAVITY_M_S2 / np.linalg.norm(force))
        return state._replace(
            velocity=np.zeros(3), gravity=state.R_odom_imu @ -upward, gyro_bias=rate, accel_bias=force - upward
        )


def _imu_begins_within(prepared: Prepared) -> bool:
    """As it does in a recording that was started or cut on the move. The sweep's deskew is then a guess."""
    sweep, stamps_ns = prepared.capture.sweep, prepared.capture.imu.stamps_ns
    return bool(len(stamps_ns)) and (sweep.stamp_ns - stamps_ns[0]) * 1e-9 < 0.75 * prepared.applied.duration_s


def _upright_guess(capture: Capture) -> Belief:
    """The base at rest at the origin, with the felt force pointing up; with no IMU, the base's own z."""
    rig, imu, zero = capture.rig, capture.imu, np.zeros(3)
    R_base_imu, T_imu_lidar = rig.T_base_imu[:3, :3], inverse(rig.T_base_imu) @ rig.T_base_lidar
    up_base = R_base_imu @ imu.accel_m_s2.mean(axis=0) if len(imu.stamps_ns) else -DOWN
    R_odom_base = so3.exp(so3.rotvec_between(up_base, -DOWN))
    mount = T_imu_lidar[:3, :3].copy(), T_imu_lidar[:3, 3].copy()
    place = R_odom_base @ rig.T_base_imu[:3, 3], R_odom_base @ R_base_imu
    state = State(*place, *mount, zero, zero, zero, DOWN, zero, zero, wheel_error=np.zeros(1))
    return Belief(capture.sweep.stamp_ns, state, np.zeros((SIZE, SIZE)), zero)


def _levelled(state: State) -> State:
    R = levelling(state)
    return state._replace(
        position=R @ state.position, R_odom_imu=R @ state.R_odom_imu, velocity=R @ state.velocity, gravity=DOWN
    )
