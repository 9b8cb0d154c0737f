"""Which transforms to publish, so that no frame gets two parents (REP-105)."""

from bisect import bisect_left
from collections import deque
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry import so3
from lingbot_map.geometry.frames import FrameTree
from lingbot_map.geometry.quaternion import rotvec
from lingbot_map.geometry.se3 import inverse, pose
from lingbot_map.records.tracking import Estimate
from lingbot_map.sensors.messages import Message, frame_name, stamp_ns_of
from lingbot_map.sensors.mounts import pose_of
from lingbot_map.settings import LiveSettings

KEPT_TRANSFORMS = 1000  # of each moving frame
KEPT_POSES = 10  # how many sweeps another node's odometry may lag
IDENTITY = np.eye(4)


class Link(NamedTuple):
    parent: str
    child: str
    T_parent_child: Floats


class Links:
    """Follows the transforms of other nodes, and fills in those that are missing between the map and the base."""

    def __init__(self, settings: LiveSettings) -> None:
        self.problem = ""  # why the latest sweep got no map -> odom
        self._settings = settings
        self._map, self._odom = frame_name(settings.map_frame), frame_name(settings.odom_frame)
        self._tree = FrameTree()
        self._moving: dict[str, deque[Message]] = {}  # by child
        self._top: Link | None = None  # from the base to the frame that our odom carries, if it carries one
        self._poses: deque[tuple[int, Floats]] = deque(maxlen=KEPT_POSES)

    def add(self, stamped: Message, is_static: bool) -> None:
        """Take in another node's geometry_msgs/TransformStamped."""
        parent, child = frame_name(stamped.header.frame_id), frame_name(stamped.child_frame_id)
        if is_static or child not in self._moving or self._tree.lineage(child)[1] != parent:
            try:
                self._tree.add(parent, child, pose_of(stamped.transform))
            except ValueError:  # tf2 refuses it too
                return
            self._moving.pop(child, None)
        if not is_static:
            history = self._moving.setdefault(child, deque(maxlen=KEPT_TRANSFORMS))
            if history and stamp_ns_of(stamped) <= stamp_ns_of(history[-1]):
                history.clear()
            history.append(stamped)

    def map_link(self, estimate: Estimate) -> Link | None:
        """From the map to the odom frame, ours or another node's. Call it for each sweep, before `odom_link`."""
        base, self.problem = estimate.base_frame, ""
        lineage = self._tree.lineage(base)
        is_moved = not {self._map, self._odom, *self._moving}.isdisjoint(lineage)  # by another node
        self._top = self._top_of(base) if self._settings.odom_tf and not is_moved else None
        if not self._settings.map_tf:
            return None
        if self._map in (self._tree.lineage(self._odom) if self._top else lineage):
            self.problem = (
                f"Another node publishes a transform from {self._map!r}, so the robot's pose in this map is not on tf. "
                "Stop that node, or set live.map_tf=false if it is meant to."
            )
            return None
        if self._top:
            return _hung(self._map, estimate.T_map_odom, self._top_of(self._odom))
        self._poses.append((estimate.stamp_ns, estimate.T_map_odom @ estimate.T_odom_base))
        for then_ns, T_map_base in reversed(self._poses):
            if is_moved and self._turn_back(lineage, then_ns):
                return _hung(self._map, T_map_base, self._top_of(base))
        self.problem = (
            f"The robot's own odometry gives no transform to {base!r} at the sweeps' stamps, so {self._map!r} cannot "
            "be linked to it. Check that it runs, and that it stamps by the LiDAR's clock."
        )
        return None

    def odom_link(self, T_odom_base: Floats) -> Link | None:
        """From odom to the top of the robot, which may be a base_footprint above the base."""
        return _hung(self._odom, T_odom_base, self._top) if self._top else None

    def forget_poses(self) -> None:
        """A new map begins."""
        self._poses.clear()

    def _top_of(self, frame: str) -> Link:
        """From a frame to its root."""
        root = self._tree.root(frame)
        return Link(frame, root, IDENTITY if root == frame else cast(Floats, self._tree.lookup(frame, root)))

    def _turn_back(self, lineage: list[str], stamp_ns: int) -> bool:
        """Put these frames where they were at this time. False if that is not known."""
        for child, parent in pairwise(lineage):
            if child in self._moving:
                if (T := _pose_at(self._moving[child], stamp_ns)) is None:
                    return False
                self._tree.add(parent, child, T)
        return True


def _hung(parent: str, T_parent_frame: Floats, top: Link) -> Link:
    return Link(parent, top.child, T_parent_frame @ top.T_parent_child)


def _pose_at(history: deque[Message], stamp_ns: int) -> Floats | None:
    later = bisect_left(history, stamp_ns, lo=1, key=stamp_ns_of)
    if later == len(history) or stamp_ns < stamp_ns_of(history[0]):
        return None
    before, after = history[later - 1], history[later]
    share = (stamp_ns - stamp_ns_of(before)) / (stamp_ns_of(after) - stamp_ns_of(before))
    try:
        T = pose_of(before.transform)
        step = inverse(T) @ pose_of(after.transform)
    except ValueError:
        return None
    return T @ pose(so3.exp(share * rotvec(step)), share * step[:3, 3])
