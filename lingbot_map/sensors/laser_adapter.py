"""The first stage of a robot with a 2D laser: messages in, captures out."""

from collections import deque
from math import ceil

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.errors import InputError
from lingbot_map.records.laser import LaserCapture
from lingbot_map.records.status import DOUBT
from lingbot_map.sensors.laser_mount import LaserMount, LaserRig
from lingbot_map.sensors.laser_stamps import BACK_NS, Pace, Strays
from lingbot_map.sensors.messages import BrokenMessage, Message
from lingbot_map.sensors.scan import SCAN, Scan, ScanDecoder
from lingbot_map.sensors.wheels import ODOMETRY, Wheels
from lingbot_map.settings import Settings

# Waits are counted in scans, not by the wall clock, so that live and offline runs agree.
WHEELS_WAIT, RIG_WAIT = 10, 60
MOST_FAULTS_IN_A_ROW = 20  # more are no accident, and skipping them would lose the rest of the drive
KNOT_S = 0.025  # the wheels are read this often during a scan
LEVEL, FLOOR_M = 0.9998, 0.03  # the cosine of a tilt of 1°: with more, a return this low in the base is the floor
NO_POSES = np.zeros((0, 4, 4))


class LaserAdapter:
    """Joins each scan to the wheels' poses and to the mount."""

    def __init__(self, settings: Settings, uses_wheels: bool = True, mount: LaserMount | None = None) -> None:
        """Static transforms are sent only once, so an adapter that succeeds another takes over its `mount`."""
        self.scans = 0  # taken in, usable or not
        self.wheels = Wheels()
        self._uses_wheels, self._body_box_m = uses_wheels, settings.preprocess.body_box_m
        self._decoder, self._mount = ScanDecoder(settings.preprocess.min_range_m), mount or LaserMount(settings.adapter)
        self._waiting: deque[tuple[Scan, bool]] = deque()  # each with whether its stamp stepped back
        self._strays, self._pace = Strays(), Pace()
        self._frame: str | None = None  # of the scans
        self._rig: LaserRig | None = None
        self._links: dict[str | None, Floats] = {}  # T_frame_base, by the frame that the wheels move
        self._fault = ""
        self._has_returns = False
        self._in_a_row = 0  # scans that were broken, or brought the time no further
        self._broken = self._empty = self._overlong = self._with_wheels = self._without_wheels = 0

    def add(self, msgtype: str, message: Message | None) -> list[LaserCapture]:
        """Take in a scan, odometry or transforms, and return the captures that this completes. None is garbled."""
        if msgtype == SCAN:
            self._add_scan(message)
        elif message is None:
            self.wheels.broken += 1
        elif msgtype == ODOMETRY:
            self.wheels.add_odometry(message)
        else:
            self.wheels.add_transforms(message)
            if self.wheels.frame not in self._links:
                self._mount.add(message)
        captures = []
        while self._waiting and self._is_settled():
            captures.append(self._capture())
        return captures

    def flush(self) -> list[LaserCapture]:
        """The input has ended: wait for nothing more. Raises InputError if no scan held a return."""
        self._queue(self._strays.flush())
        if self._broken and not self._has_returns:
            raise self._unreadable()
        if not self._has_returns:
            raise InputError(
                f"None of the {self.scans} scans holds a range between its range_min and range_max. "
                "Check that the laser is uncovered, and that the driver gives metres."
            )
        return [self._capture() for _ in range(len(self._waiting))]

    @property
    def newest_ns(self) -> int | None:
        return self._strays.newest_ns

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def warnings(self) -> list[str]:
        counted = [
            (self._broken, f"Scans skipped because {self._fault}"),
            (self._empty, "Scans skipped at the start because they held no return"),
            (self._overlong, "Scans not deskewed, as they came faster than their time_increment allows"),
            (self._strays.count, "Scans skipped because they came twice or their stamps were far astray"),
            (
                self._strays.pauses if self._uses_wheels else 0,
                f"{DOUBT} Pauses of over {BACK_NS * 1e-9:.0f} s in the scans, in which the robot may have been moved",
            ),
            (self.wheels.broken, "Odometry skipped because it was garbled or not finite"),
            (self._without_wheels, f"Scans placed by the laser alone, as {self.why_no_wheels()}"),
        ]
        return [f"{text}: {count}." for count, text in counted if count]

    def why_no_wheels(self) -> str:
        wheels = self.wheels
        if wheels.latest_ns is None:
            return "no odometry came, on a topic or as tf from odom"
        if self._rig and wheels.frame not in self._links:
            return f"no transform links the odometry's frame {wheels.frame!r} to {self._rig.base_frame!r}"
        lead_ns = wheels.latest_ns - (self.newest_ns or 0)
        if not self._with_wheels or lead_ns > BACK_NS:
            return f"the odometry's last stamp is {lead_ns * 1e-9:+.0f} s from the laser's (check its clock)"
        return "the odometry stopped" if lead_ns < -BACK_NS else "the odometry paused or began late"

    def _add_scan(self, message: Message | None) -> None:
        self.scans += 1
        self._in_a_row += 1
        try:
            if message is None:
                raise BrokenMessage("the bytes are garbled; copy or record the bag again")
            scan = self._decoder.decode(message)
        except BrokenMessage as fault:
            self._broken, self._fault = self._broken + 1, str(fault)
            if self._in_a_row >= MOST_FAULTS_IN_A_ROW:
                raise self._unreadable() from None
            return
        if self._frame not in (None, scan.frame):
            frames, self._frame = f"{self._frame!r} and {scan.frame!r}", scan.frame
            raise InputError(f"The scan topic mixes the frames {frames}. Give each laser its own topic.")
        self._frame, before_ns = scan.frame, self.newest_ns
        self._queue(believed := self._strays.believed(scan))
        if believed and scan.stamp_ns != before_ns:
            self._in_a_row = 0
        if self._in_a_row >= MOST_FAULTS_IN_A_ROW:
            raise InputError(
                f"The scans' stamps stopped, went back or keep jumping, now to {scan.stamp_ns * 1e-9:.3f} s. "
                "Play a bag only once, and let the laser's clock settle before mapping."
            )

    def _queue(self, scans: list[Scan]) -> None:
        for scan in scans:
            self._has_returns |= len(scan.xy) > 0
            if self._has_returns:
                self._waiting.append((scan, scan.stamp_ns < (self.newest_ns or 0)))
            else:
                self._empty += 1

    def _is_settled(self) -> bool:
        """Whether the oldest scan has all that is worth waiting for. If it stepped back, so may its odometry yet."""
        (scan, stepped_back), waiting = self._waiting[0], len(self._waiting)
        if self._rig is None and waiting <= RIG_WAIT and not self._mount.is_complete(scan.frame):
            return False
        lead_ns = (self.wheels.latest_ns or -1) - scan.stamp_ns - round(scan.duration_s * 1e9)
        is_covered = lead_ns == 0 or (lead_ns > 0 and (waiting > 1 or not stepped_back))
        return is_covered or waiting > WHEELS_WAIT or not self._uses_wheels

    def _capture(self) -> LaserCapture:
        scan, _ = self._waiting[0]
        if self._rig is None:
            try:
                self._rig = self._mount.rig(scan.frame, self.wheels.frame)
            except InputError:
                self._waiting.clear()  # a live run goes on, and the transform may yet come
                raise
            self._levelling = (self._rig.T_base_laser[:3, :2].T * (1, 1, 0)).astype(np.float32)
        self._waiting.popleft()
        base_frame, T_base_laser = self._rig
        period_s = self._pace.period_s(scan.stamp_ns)
        if self._pace.belies(scan.duration_s):
            scan = scan._replace(times_s=0 * scan.times_s, duration_s=0.0)
            self._overlong += 1
        head = scan.stamp_ns, period_s, scan.frame, base_frame, T_base_laser, scan.xy @ self._levelling
        capture = LaserCapture(*head, scan.times_s, scan.duration_s, scan.intensity, self._poses(scan, base_frame))
        height_m, is_kept = T_base_laser[2, 3], np.ones(len(scan.xy), np.bool_)
        if abs(T_base_laser[2, 2]) < LEVEL and height_m > 2 * FLOOR_M:
            is_kept = scan.xy @ T_base_laser[2, :2] + height_m > FLOOR_M
        if (box := self._body_box_m) and box[2] <= height_m <= box[5]:
            xy = capture.points[:, :2] + T_base_laser[:2, 3]
            is_kept &= ((xy < box[:2]) | (xy > box[3:5])).any(axis=1)
        return capture.only(is_kept)

    def _poses(self, scan: Scan, base_frame: str) -> Floats:
        wheels, frame = self.wheels, self.wheels.frame
        is_new = frame is not None and frame not in self._links
        if is_new and (link := self._mount.tree.lookup(frame or base_frame, base_frame)) is not None:
            self._links[frame] = link
        poses = wheels.poses_at(knots_ns(scan.stamp_ns, scan.duration_s))
        wheels.forget_before(scan.stamp_ns - BACK_NS)
        if poses is None or frame not in self._links:
            self._without_wheels += self._uses_wheels
            return NO_POSES
        self._with_wheels += 1
        return poses @ self._links[frame]

    def _unreadable(self) -> InputError:
        return InputError(f"The scans cannot be used because {self._fault}.")


def knots_ns(stamp_ns: int, duration_s: float) -> list[int]:
    """Even steps over a scan, at which the robot's pose is wanted."""
    steps = ceil(duration_s / KNOT_S)
    return [stamp_ns + round(1e9 * duration_s * i / max(steps, 1)) for i in range(steps + 1)]
