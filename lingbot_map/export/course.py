"""Where the robot was at each sweep, and how the graph moves it."""

from dataclasses import replace

import numpy as np

from lingbot_map.arrays import Floats, Ints
from lingbot_map.geometry.level import level_part, level_pose, yawed
from lingbot_map.records.graph import EMPTY_GRAPH
from lingbot_map.records.project import Head
from lingbot_map.records.tracking import Estimate
from lingbot_map.settings import OccupancySettings

POSE = np.dtype([("drive", "<i8"), ("stamp_ns", "<i8"), ("is_tracked", "?"), ("T_odom_base", "<f8", (4, 4))])
TRIED_POSES = 64  # in the search for the pose that a tile hangs on


class Course:
    """The poses of all drives, each in its own odom frame."""

    def __init__(self, saved: Head | None = None) -> None:
        self.graph = EMPTY_GRAPH
        self.T_level_odom: list[Floats] = [np.eye(4)]  # by drive; the last is the one under way
        self._rows, self._count, self._first = np.zeros(1024, POSE), 0, 0
        if saved:
            self.graph, self.T_level_odom = saved.graph, list(saved.graph.T_level_odom)
            columns = saved.drives, saved.stamps_ns, saved.is_tracked, saved.T_odom_base
            self._rows, self._count = np.rec.fromarrays(columns, POSE).view(np.ndarray), len(saved.drives)

    @property
    def poses(self) -> np.ndarray:
        return self._rows[: self._count]

    def add(self, estimate: Estimate) -> None:
        if self._count == len(self._rows):
            self._rows = np.concatenate([self._rows, np.zeros(self._count + 1, POSE)])
        drive = len(self.T_level_odom) - 1
        self._rows[self._count] = drive, estimate.stamp_ns, estimate.health.tracking, estimate.T_odom_base
        self._count += 1
        self.T_level_odom[drive] = estimate.T_map_odom

    def begin_drive(self) -> None:
        self._first = self._count
        self.T_level_odom.append(np.eye(4))

    @property
    def is_placed(self) -> bool:
        """Whether the drive under way has found its place in the map. The first has from the start."""
        drive = len(self.T_level_odom) - 1
        return drive == 0 or bool(np.isfinite(self.graph.corrections[self.graph.drives == drive]).any())

    def saved(self, drawn_with: OccupancySettings, doubted: Ints, T_saved_map: Floats) -> Head:
        """With no pose for the doubted sweeps, and in a map frame that is turned about z."""
        yaw_rad, corrections = level_part(T_saved_map)[3:], self.graph.corrections
        corrections = np.column_stack([yawed(corrections[:, :3], yaw_rad), corrections[:, 3] + yaw_rad])
        graph = replace(self.graph, corrections=corrections, T_level_odom=np.array(self.T_level_odom))
        drives, stamps_ns, is_tracked, T_odom_base = (self.poses[name].copy() for name in POSE.names or ())
        T_odom_base[doubted] = np.nan
        return Head(drawn_with, graph, drives, stamps_ns, is_tracked, T_odom_base)

    def anchors(self, xy_odom: Floats, since_ns: Ints) -> Ints:
        """For each spot, the sweep of this drive since a stamp that came nearest to it, and so saw it best."""
        poses, last = self.poses[self._first :], self._count - self._first - 1
        if last < 0:
            return np.full(len(xy_odom), self._first)
        firsts = np.minimum(poses["stamp_ns"].searchsorted(since_ns), last)
        tried = np.linspace(firsts, last, TRIED_POSES, axis=1).astype(np.int64)
        gaps_m = np.linalg.norm(poses["T_odom_base"][tried, :2, 3] - xy_odom[:, None], axis=2)
        best = np.where(poses["is_tracked"][tried], gaps_m, np.inf).argmin(axis=1)
        return self._first + tried[np.arange(len(tried)), best]

    def T_map_odom(self, sweeps: Ints) -> Floats:
        """At each of these sweeps. The correction runs evenly from one keyframe to the next, so it leaves no seam.

        NaN in a drive that has not found its place.
        """
        drives, stamps_ns = self._rows["drive"][sweeps], self._rows["stamp_ns"][sweeps]
        corrections = np.where(drives[:, None] == 0, np.zeros(4), np.nan)
        for drive in range(len(self.T_level_odom)):
            asked, own = drives == drive, self.graph.drives == drive
            if own.any():
                known_ns, columns = self.graph.stamps_ns[own], self.graph.corrections[own].T
                times = stamps_ns[asked] - known_ns[0], known_ns - known_ns[0]
                corrections[asked] = np.column_stack([np.interp(*times, column) for column in columns])
        return level_pose(corrections) @ np.array(self.T_level_odom)[drives]

    def T_map_base(self, sweeps: Ints) -> Floats:
        return self.T_map_odom(sweeps) @ self._rows["T_odom_base"][sweeps]
