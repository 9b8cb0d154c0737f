"""A robot's own odometry, from nav_msgs/Odometry or from tf, at any stamp."""

from bisect import bisect_left
from collections.abc import Iterable
from math import hypot

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.sensors.messages import Message, frame_name, stamp_ns_of
from lingbot_map.sensors.mounts import QUATERNION_SLACK

ODOMETRY = "nav_msgs/msg/Odometry"
LONGEST_GAP_NS = 2_000_000_000  # between two poses that still say where the robot was meanwhile
REACH_NS = 100_000_000  # so far beyond the first or last pose, the motion is taken to go on
BUNCHED_NS = 4_000_000  # stamps that are nearer each other tell no speed
FARTHEST_M = 1e8  # beyond the Earth: such a number is damaged
MOST_POSES = 40_000  # kept while nobody asks for them

Row = tuple[float, ...]  # x, y, z, and a quaternion with w last


class Track:
    """Poses that may come in any order, and the motion between them."""

    def __init__(self) -> None:
        self.broken = 0  # poses left out because they were not finite or not rigid
        self.reach_ns = REACH_NS
        self._stamps_ns: list[int] = []
        self._rows: list[Row] = []

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def span_ns(self) -> tuple[int, int]:
        return self._stamps_ns[0], self._stamps_ns[-1]

    def insert(self, stamp_ns: int, row: Row) -> bool:
        """Whether the pose could be used. It replaces one with the same stamp."""
        if not (hypot(*row[:3]) < FARTHEST_M and abs(hypot(*row[3:]) - 1) < QUATERNION_SLACK):
            self.broken += 1
            return False
        at = bisect_left(self._stamps_ns, stamp_ns)
        end = at + (self._stamps_ns[at : at + 1] == [stamp_ns])
        self._stamps_ns[at:end], self._rows[at:end] = [stamp_ns], [row]
        return True

    def poses_at(self, stamps_ns: Iterable[int]) -> Floats | None:
        """(N, 4, 4), or None unless the track covers every stamp."""
        poses = []
        for stamp_ns in stamps_ns:
            if (row := self._row_at(stamp_ns)) is None:
                return None
            poses.append(_matrix_of(row))
        return np.array(poses).reshape(-1, 4, 4)

    def forget_before(self, stamp_ns: int) -> None:
        """All that is not needed from this stamp on."""
        self._forget(max(bisect_left(self._stamps_ns, stamp_ns) - 2, 0))

    def _forget(self, count: int) -> None:
        del self._stamps_ns[:count], self._rows[:count]

    def _row_at(self, stamp_ns: int) -> Row | None:
        stamps_ns = self._stamps_ns
        at = bisect_left(stamps_ns, stamp_ns)
        if stamps_ns[at : at + 1] == [stamp_ns]:
            return self._rows[at]
        if len(stamps_ns) < 2:
            return None
        at = min(max(at, 1), len(stamps_ns) - 1)
        start_ns, end_ns = stamps_ns[at - 1 : at + 1]
        if end_ns - start_ns > LONGEST_GAP_NS or max(start_ns - stamp_ns, stamp_ns - end_ns) > self.reach_ns:
            return None
        step_ns = end_ns - start_ns if start_ns < stamp_ns < end_ns else max(end_ns - start_ns, BUNCHED_NS)
        share = 0.5 + (2 * stamp_ns - start_ns - end_ns) / (2 * step_ns)
        start, end = self._rows[at - 1 : at + 1]
        if start[3] * end[3] + start[4] * end[4] + start[5] * end[5] + start[6] * end[6] < 0:
            end = (*end[:3], -end[3], -end[4], -end[5], -end[6])
        return tuple([a + share * (b - a) for a, b in zip(start, end, strict=True)])


class Wheels(Track):
    """T_odom_frame. Once tf has given it, Odometry messages are ignored: tf is what the rest of the robot goes by."""

    def __init__(self, most_poses: float = MOST_POSES) -> None:
        super().__init__()
        self._most_poses = most_poses
        self.odom_frame = ""
        self.frame: str | None = None  # the one that moves; None until a usable pose has come
        self.latest_ns: int | None = None  # of the pose that came last
        self.is_from_tf = False

    def add_odometry(self, odometry: Message) -> None:
        if not self.is_from_tf:
            self._add(odometry, odometry.pose.pose.position, odometry.pose.pose.orientation)

    def add_transforms(self, tf: Message) -> None:
        """Of a tf2_msgs/TFMessage, take in what hangs on an odom frame."""
        for stamped in tf.transforms:
            if is_odom_frame(stamped.header.frame_id) and not is_odom_frame(stamped.child_frame_id):
                if not self.is_from_tf:
                    self._forget(len(self))
                    self.frame, self.is_from_tf = None, True
                self._add(stamped, stamped.transform.translation, stamped.transform.rotation)

    def _add(self, message: Message, xyz: Message, quat: Message) -> None:
        frames = frame_name(message.header.frame_id), frame_name(message.child_frame_id)
        stamp_ns = stamp_ns_of(message)
        if self.frame is not None and frames != (self.odom_frame, self.frame):  # another robot's, or another source's
            return
        if self.insert(stamp_ns, (xyz.x, xyz.y, xyz.z, quat.x, quat.y, quat.z, quat.w)):
            (self.odom_frame, self.frame), self.latest_ns = frames, stamp_ns
        if len(self) > self._most_poses:
            self._forget(len(self) // 2)


def is_odom_frame(frame_id: str) -> bool:
    """Such as odom, odom_combined, wheel_odom and robot1/odom."""
    return "odom" in frame_id.rpartition("/")[2]


def _matrix_of(row: Row) -> Row:
    """Sixteen numbers, worked out without NumPy because that is ten times as fast for one pose."""
    px, py, pz, x, y, z, w = row
    s = 2 / (x * x + y * y + z * z + w * w)
    return (
        *(1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), px),
        *(s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), py),
        *(s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), pz),
        *(0.0, 0.0, 0.0, 1.0),
    )
