"""The front end of a 2D laser: messages in, registered sweeps out."""

from collections.abc import Iterator
from dataclasses import dataclass

from lingbot_map.laser.stage import LaserOdometry, placed
from lingbot_map.laser.wheel_scale import NOMINAL, Factors
from lingbot_map.pipeline.attempt import Attempt, Restart
from lingbot_map.records.laser import LaserCapture
from lingbot_map.records.tracking import Registered
from lingbot_map.sensors.given import GivenPoses
from lingbot_map.sensors.laser_adapter import LaserAdapter, knots_ns
from lingbot_map.sensors.scan import SCAN


@dataclass
class Rescale(Restart):
    """The wheels alone gave a part of the way, before their error was known."""

    factors: Factors = NOMINAL


def laser_sweeps(attempt: Attempt) -> Iterator[Registered]:
    captures, given = (attempt.shown("adapter", each) for each in _adapt(attempt)), attempt.recording.given
    return _place(attempt, captures, given) if given else _match(attempt, captures)


def _adapt(attempt: Attempt) -> Iterator[LaserCapture]:
    stage = LaserAdapter(attempt.settings, uses_wheels=attempt.recording.given is None)
    meter = attempt.meter("adapter", stage.warnings)
    with attempt.cutting_short():
        for msgtype, message in attempt.recording.messages:
            yield from meter.sweep(stage.add, SCAN, message) if msgtype == SCAN else stage.add(msgtype, message)
        yield from meter.timed(stage.flush)


def _match(attempt: Attempt, captures: Iterator[LaserCapture]) -> Iterator[Registered]:
    rescale = attempt.lesson if isinstance(attempt.lesson, Rescale) else None
    stage = LaserOdometry(rescale.factors if rescale else NOMINAL)
    meter, may_restart = attempt.meter("odometry", stage.warnings), attempt.may_restart and not rescale
    for capture in captures:
        yield meter.sweep(stage.add, capture)
        if may_restart and stage.wheel_scale.is_settled and stage.wheel_scale.came_late:
            break
    if may_restart and meter.sweeps and stage.wheel_scale.came_late:
        raise Rescale(factors=stage.wheel_scale.factors)


def _place(attempt: Attempt, captures: Iterator[LaserCapture], given: GivenPoses) -> Iterator[Registered]:
    meter = attempt.meter("odometry", given.warnings)
    for capture in captures:
        poses = given.poses_at(knots_ns(capture.stamp_ns, capture.duration_s), capture.base_frame)
        if poses is not None:
            yield meter.sweep(placed, capture, poses)
    given.check_use()
