"""Poses that the user trusts, from a TUM file or from a bag's own odometry."""

from collections.abc import Iterable
from decimal import Context, Decimal
from pathlib import Path

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.errors import InputError
from lingbot_map.sensors.bag import Bag
from lingbot_map.sensors.laser_bag import robot_messages
from lingbot_map.sensors.laser_mount import LaserMount
from lingbot_map.sensors.mounts import USUAL_BASE_FRAME
from lingbot_map.sensors.wheels import ODOMETRY, Track, Wheels
from lingbot_map.settings import AdapterSettings

FROM_BAG = "odom"  # in place of a file's name
REACH_NS = 250_000_000  # a sweep begins before its pose, and a scan ends after it
ROUNDING_NS = 1_000_000
STAMPS = Context(Emax=40)  # a greater number overflows
FAR_M = 10_000.0  # from the origin: there float32 points are 1 mm apart
UPRIGHT = 0.5  # the cosine of the first pose's tilt, at least


class GivenPoses:
    def __init__(self, track: Track, source: str, frame: str = "", mount: LaserMount | None = None) -> None:
        """The track is of the base, or of another frame that the mount links to it."""
        self._track, self._source, self._frame, self._mount = track, source, frame, mount
        track.reach_ns = REACH_NS
        self._T_frame_base: Floats | None = None
        self._origin = np.zeros(3)
        self._covered = self._uncovered = self._asked_ns = 0

    def poses_at(self, stamps_ns: list[int], base_frame: str) -> Floats | None:
        """T_odom_base over one sweep, or None if that is not covered."""
        poses, self._asked_ns = self._track.poses_at(stamps_ns), stamps_ns[0]
        first_ns, last_ns = self._track.span_ns
        if poses is None or stamps_ns[-1] < first_ns - ROUNDING_NS or stamps_ns[0] > last_ns + ROUNDING_NS:
            self._uncovered += 1
            return None
        self._covered += 1
        if self._T_frame_base is None:
            self._T_frame_base = self._begin(poses[0], base_frame)
        poses[:, :3, 3] -= self._origin
        return poses @ self._T_frame_base

    def check_use(self) -> None:
        """At the end. Raises InputError if no sweep had a pose."""
        if self._uncovered and not self._covered:
            first_s, last_s = (stamp_ns * 1e-9 for stamp_ns in self._track.span_ns)
            raise InputError(
                f"The poses of {self._source} run from {first_s:.1f} s to {last_s:.1f} s and cover no sweep, of which "
                f"the last is at {self._asked_ns * 1e-9:.1f} s. Give poses at most 2 s apart, by the sensor's clock."
            )

    def warnings(self) -> list[str]:
        x, y, z = self._origin
        texts = [
            (self._uncovered, f"Sweeps left out because {self._source} has no pose for them: {self._uncovered}."),
            (
                self._track.broken,
                f"Given poses skipped because they were not finite or not rigid: {self._track.broken}.",
            ),
            (self._origin.any(), f"The map's origin is at x = {x:.0f}, y = {y:.0f}, z = {z:.0f} of the given poses."),
        ]
        return [text for holds, text in texts if holds]

    def _begin(self, T_odom_frame: Floats, base_frame: str) -> Floats:
        T_frame_base = self._mount.tree.lookup(self._frame or base_frame, base_frame) if self._mount else np.eye(4)
        if T_frame_base is None:
            raise InputError(
                f"The transform from the odometry's frame {self._frame!r} to the base frame {base_frame!r} is missing. "
                "Publish it on /tf_static, or give the base's poses in a TUM file."
            )
        if base_frame == USUAL_BASE_FRAME and (T_odom_frame @ T_frame_base)[2, 2] < UPRIGHT:
            raise InputError(
                f"By {self._source} the robot is not upright. Give the poses of base_link in a frame with z up, "
                "and the quaternion's w last."
            )
        if np.abs(T_odom_frame[:3, 3]).max() > FAR_M:
            self._origin = T_odom_frame[:3, 3].round(-2)
        return T_frame_base


def given_poses(source: str, bag: Bag, settings: AdapterSettings) -> GivenPoses:
    if source != FROM_BAG:
        return GivenPoses(_read_tum(Path(source)), source)
    wheels, mount = Wheels(most_poses=np.inf), LaserMount(settings)
    for msgtype, message in robot_messages(bag, settings):
        if message is None:
            wheels.broken += 1
        elif msgtype == ODOMETRY:
            wheels.add_odometry(message)
        else:
            wheels.add_transforms(message)
            if len(wheels) < 1000:  # the fixed transforms have all come by then
                mount.add(message)
    if wheels.frame is None:
        raise InputError(
            f"{bag.path} has no odometry, neither as nav_msgs/Odometry nor as tf from odom. "
            "Give a TUM file as --poses, or leave the option out."
        )
    return GivenPoses(wheels, "the bag's odometry", wheels.frame, mount)


def _read_tum(path: Path) -> Track:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return _track_of(file, path)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", "it is not UTF-8 text")
        raise InputError(f"Cannot read {path}: {reason}. Give --poses a TUM file, or the word {FROM_BAG}.") from error


def _track_of(lines: Iterable[str], path: Path) -> Track:
    track = Track()
    for number, line in enumerate(lines, 1):
        if not (words := line.partition("#")[0].replace(",", " ").split()):
            continue
        try:
            x, y, z, qx, qy, qz, qw = map(float, words[1:])
            stamp_ns = int(Decimal(words[0]).scaleb(9, STAMPS))
        except (ArithmeticError, ValueError):
            raise InputError(
                f"Line {number} of {path} is no TUM pose. A line must hold eight numbers, seconds x y z qx qy qz qw, "
                "or begin with #."
            ) from None
        track.insert(stamp_ns, (x, y, z, qx, qy, qz, qw))
    if not len(track):
        raise InputError(f"{path} holds no pose with a unit quaternion. Give lines of seconds x y z qx qy qz qw.")
    return track
