"""The front end of a 3D LiDAR: messages in, registered sweeps out."""

from collections.abc import Callable, Iterator

from lingbot_map.calibration.stage import CalibratingAdapter
from lingbot_map.calibration.watch import Watch
from lingbot_map.odometry import given
from lingbot_map.odometry import stage as odometry
from lingbot_map.odometry.patience import Patience
from lingbot_map.pipeline.attempt import Attempt, Restart, warmed
from lingbot_map.preprocess import stage as preprocess
from lingbot_map.records.sensing import Capture
from lingbot_map.records.tracking import Prepared, Registered
from lingbot_map.sensors.adapter import warm_up
from lingbot_map.sensors.given import GivenPoses
from lingbot_map.sensors.messages import CLOUD, IMU


def lidar_sweeps(attempt: Attempt, on_lost: Callable[[], None] | None = None) -> Iterator[Registered]:
    """With `on_lost`, odometry begins anew whenever it is lost, and calls that."""
    recording = attempt.recording
    expects_imu = recording.has_imu and not recording.given
    adapter = CalibratingAdapter(attempt.settings, expects_imu, correction=attempt.lesson.correction)
    prepared = _preprocess(attempt, _adapt(attempt, adapter))
    if recording.given:
        return _place(attempt, prepared, recording.given)
    if attempt.film:
        attempt.meters["camera"], prepared = attempt.film.meter, map(attempt.film.joined, prepared)
    return _watch(attempt, _track(attempt, prepared, on_lost), adapter)


def _adapt(attempt: Attempt, stage: CalibratingAdapter) -> Iterator[Capture]:
    is_given = attempt.recording.given is not None
    meter = attempt.meter("adapter", stage.losses if is_given else stage.warnings)

    def passed(captures: list[Capture]) -> list[Capture]:
        if attempt.may_restart and stage.wants_restart:
            raise Restart(stage.correction, attempt.lesson.camera_fault)
        return [attempt.shown("adapter", capture) for capture in captures]

    warm_up()
    with attempt.cutting_short():
        for msgtype, message in attempt.recording.messages:
            if msgtype == IMU and is_given:
                continue
            if captures := (meter.sweep if msgtype == CLOUD else meter.timed)(stage.add, msgtype, message):
                yield from passed(captures)
        yield from passed(meter.timed(stage.flush))


def _preprocess(attempt: Attempt, captures: Iterator[Capture]) -> Iterator[Prepared]:
    stage = preprocess.Preprocess(attempt.settings.preprocess, attempt.settings.odometry.points)
    meter = attempt.meter("preprocess", stage.warnings)
    for capture in warmed(captures, preprocess.warm_up):
        yield attempt.shown("preprocess", meter.sweep(stage.add, capture))


def _track(attempt: Attempt, sweeps: Iterator[Prepared], on_lost: Callable[[], None] | None) -> Iterator[Registered]:
    stage, patience = odometry.Odometry(attempt.settings.odometry), Patience()
    meter = attempt.meter("odometry", stage.warnings)
    for prepared in warmed(sweeps, odometry.warm_up):
        placed = meter.sweep(stage.add, prepared)
        yield from placed
        if on_lost and patience.ends_with(placed):
            stage, patience = odometry.Odometry(attempt.settings.odometry), Patience()
            on_lost()
    yield from meter.timed(stage.flush)
    if attempt.may_restart and (fault := stage.camera_fault()):
        raise Restart(camera_fault=tuple(fault))  # no trace of it may stay, not even in the IMU's correction


def _watch(attempt: Attempt, sweeps: Iterator[Registered], adapter: CalibratingAdapter) -> Iterator[Registered]:
    watch = Watch()
    for sweep in sweeps:
        if watch.doubts(sweep.estimate):
            attempt.meters["adapter"].timed(adapter.doubt)
        yield sweep


def _place(attempt: Attempt, sweeps: Iterator[Prepared], poses: GivenPoses) -> Iterator[Registered]:
    meter = attempt.meter("odometry", poses.warnings)
    yield from filter(None, (meter.sweep(given.placed, prepared, poses.poses_at) for prepared in sweeps))
    poses.check_use()
