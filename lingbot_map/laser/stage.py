"""The 2D laser's odometry stage: captures in, registered sweeps out."""

from math import hypot

import numpy as np

from lingbot_map.arrays import Floats, Floats32
from lingbot_map.laser.deskew import deskewed
from lingbot_map.laser.freeze import FreezeWatch
from lingbot_map.laser.tracker import Tracked, Tracker
from lingbot_map.laser.wheel_scale import FREE_SUPPORT, NOMINAL, Factors, WheelScale
from lingbot_map.planar import warming
from lingbot_map.planar.fit import weakest_motion
from lingbot_map.planar.poses import ORIGIN, Pose, after, between, matrix_of, pose_of, undone
from lingbot_map.records.laser import SUSPECT_M2, LaserCapture
from lingbot_map.records.placing import GIVEN, NOMINAL_COVARIANCE, STILL, ZEROS, plain_estimate
from lingbot_map.records.sensing import Sweep
from lingbot_map.records.status import DOUBT
from lingbot_map.records.tracking import Health, Matches, Registered

GUESSED_S = 2.0  # in all, of a free direction with no wheels, to be worth a warning
SLIDING = 0.1  # the degeneracy from which a step may have slid
ROLLING_SLIDE, COASTING_SLIDE_M_S = 0.03, 0.5  # along a free direction: a share of the way, and with no wheels
NO_MATCHES = Matches(np.empty((0, 3), np.float32), 0, np.empty(0, np.float32))


class LaserOdometry:
    """Its odom frame is where the base began."""

    def __init__(self, wheel_factors: Factors = NOMINAL) -> None:
        self._wheel_factors = wheel_factors
        self._tracker: Tracker | None = None
        self._freeze_watch = FreezeWatch()
        self._scans = self._unmatched = 0
        self._guessed_s, self._has_ray_times = 0.0, False

    def add(self, capture: LaserCapture) -> Registered:
        mount = _mount_of(capture)
        self._tracker = self._tracker or Tracker(mount, WheelScale(mount, self._wheel_factors))
        wheels = [after(pose_of(T), mount) for T in capture.T_wheels_base]
        tracked = self._tracker.add(capture, wheels)
        if wheels and tracked.is_tracked:
            self._freeze_watch.add(capture, wheels[0], tracked.pose)
        self._scans, self._unmatched = self._scans + 1, self._unmatched + (not tracked.is_tracked)
        self._has_ray_times |= capture.duration_s > 0
        x, y, turn = tracked.velocity
        twist = np.array((x + turn * mount[1], y - turn * mount[0], 0.0, 0.0, 0.0, turn))
        health = _health(tracked, self._tracker.predictor.is_rolling)
        self._guessed_s += capture.period_s * (tracked.is_tracked and health.degeneracy >= 1)
        base, covariance = after(tracked.pose, undone(mount)), _covariance(capture, tracked, health.degeneracy)
        return _registered(capture, tracked.points, tracked.intensity, base, health, twist, covariance)

    @property
    def wheel_scale(self) -> WheelScale:
        assert self._tracker
        return self._tracker.predictor.wheel_scale

    @property
    def is_mirrored(self) -> bool:
        """If so, `add` has raised InputError, and will again."""
        return self._tracker is not None and self._tracker.predictor.wheel_check.is_mirrored

    def warnings(self) -> list[str]:
        if self._tracker is None:
            return []
        tracker, predictor = self._tracker, self._tracker.predictor
        watches = self._freeze_watch, predictor.wheel_clock, predictor.wheel_check, predictor.wheel_scale
        warnings = [warning for watch in watches for warning in watch.warnings()]
        cause = (
            "was carried" if self._has_ray_times else "was carried, or turned too fast for scans with no time_increment"
        )
        counted = [
            (tracker.breaks + tracker.leaps, f"the scans suddenly showed another place, as if the robot {cause}"),
            (predictor.stalls, "the odometry stood still and then jumped, where no wall showed the true way"),
        ]
        warnings += [f"{DOUBT} Times that {text}: {count}." for count, text in counted if count]
        if self._guessed_s > GUESSED_S:
            warnings.append(
                f"{DOUBT} For {self._guessed_s:.0f} s neither walls nor wheels showed how far the robot went, so the "
                "length of a bare corridor is unknown. Record working odometry, or put a box there every few metres."
            )
        if self._unmatched > self._scans / 2:
            warnings.append(
                f"{self._unmatched} of {self._scans} scans could not be matched. "
                "Check that the laser sees walls, and that its driver gives metres and radians."
            )
        return warnings


def placed(capture: LaserCapture, T_odom_base: Floats) -> Registered:
    """With no matching, by poses that are given at even steps over the scan."""
    lasers = [after(pose_of(T), _mount_of(capture)) for T in T_odom_base]
    points = deskewed(capture, [between(lasers[0], laser) for laser in lasers])
    return _registered(capture, points, capture.intensity, pose_of(T_odom_base[0]), GIVEN, STILL, NOMINAL_COVARIANCE)


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    points = warming.blank_points()
    times_s = np.zeros(len(points), np.float32)
    deskewed(LaserCapture(0, 0.1, "", "", np.eye(4), points, times_s, 0.1, times_s, np.eye(4)[None]), [ORIGIN] * 2)
    warming.warm_up()


def _mount_of(capture: LaserCapture) -> Pose:
    x, y = capture.T_base_laser[:2, 3].tolist()
    return x, y, 0.0


def _registered(
    capture: LaserCapture,
    points: Floats32,
    intensity: Floats32,
    base: Pose,
    health: Health,
    twist: Floats,
    covariance: Floats,
) -> Registered:
    """The points are in the level laser frame at the scan's stamp."""
    T_base_laser, count = capture.T_base_laser, len(points)
    points = points @ T_base_laser[:3, :3].astype(np.float32)
    times_s, rings = np.zeros(count, np.float32), np.zeros(count, np.uint8)
    sweep = Sweep(capture.stamp_ns, capture.frame, points, times_s, intensity, rings)
    estimate = plain_estimate(sweep, capture.base_frame, matrix_of(base), T_base_laser, True, health, twist, covariance)
    return Registered(estimate, sweep, T_base_laser, ZEROS, NO_MATCHES)


def _covariance(capture: LaserCapture, tracked: Tracked, degeneracy: float) -> Floats:
    """It is longer in the direction that the scan holds least, by how far this one step may have slid."""
    if tracked.is_suspect:
        return NOMINAL_COVARIANCE + np.diag((SUSPECT_M2, SUSPECT_M2, 0, 0, 0, 0))
    if tracked.fit is None or degeneracy < SLIDING:
        return NOMINAL_COVARIANCE
    speed_m_s = ROLLING_SLIDE * hypot(*tracked.velocity[:2]) if len(capture.T_wheels_base) else COASTING_SLIDE_M_S
    x, y, _ = weakest_motion(tracked.fit.information)
    slide_m = np.array((x, y, 0, 0, 0, 0)) * speed_m_s * capture.period_s * degeneracy**2
    return NOMINAL_COVARIANCE + slide_m[:, None] * slide_m


def _health(tracked: Tracked, has_wheels: bool) -> Health:
    """The wheels hold the direction that a corridor leaves free."""
    if (fit := tracked.fit) is None:
        return Health(tracked.is_tracked, False, float(tracked.is_tracked), 0.0, 0.0, 0.0, 0, 0.0, 0.0)
    degeneracy = min(FREE_SUPPORT / (fit.support + 1e-9), 0.99 if has_wheels else 1.0)
    inlier_share = max(fit.share / max(fit.met, 1e-9), 0.01)  # 0 stands for a covered laser
    evidence = fit.residual_m, fit.cost_before, fit.cost_after, fit.rounds, tracked.step_m
    return Health(tracked.is_tracked, False, inlier_share, *evidence, degeneracy)
