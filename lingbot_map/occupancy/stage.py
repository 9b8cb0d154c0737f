"""The occupancy stage: placed sweeps in, tiles out."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.occupancy.admission import Admission
from lingbot_map.occupancy.body import NOTHING, Body
from lingbot_map.occupancy.climb import Climb
from lingbot_map.occupancy.rules import rules_of
from lingbot_map.occupancy.window import Window
from lingbot_map.records.blank import blank_capture
from lingbot_map.records.graph import GraphUpdate
from lingbot_map.records.mapping import MapUpdate
from lingbot_map.records.tracking import Registered
from lingbot_map.settings import OccupancySettings

UPDATE_NS, FIRST_UPDATE_NS = 1_950_000_000, 950_000_000  # tiles go out every two seconds, and sooner at first
FRESH_M, FRESH_RAD, FRESH_NS = 0.38, 0.1, 450_000_000  # moving, turning and waiting each make a sweep new
MAX_TRACK_NS, MAX_TRACK_M = 1_000_000_000, 8.0  # between poses that are farther apart, the path is not known


class Occupancy:
    def __init__(self, settings: OccupancySettings) -> None:
        self._rules = rules_of(settings)
        self._admission = Admission()
        self._climb, self._body = Climb(), Body()
        self._window: Window | None = None
        self._base_xyz, self._stamp_ns = np.zeros(3), 0  # of the last sweep that was mapped
        self._T_odom_weighed, self._weighed_ns = np.eye(4), 0  # of the last sweep that was weighed
        self._updated_ns = 0
        self._driven_m = 0.0
        self._unsent = self._is_stale = False

    def add(self, registered: Registered) -> MapUpdate | None:
        """Map a sweep. Every two seconds or so, returns the tiles as they stood before it."""
        return _joined([update for sweep in self._admission.add(registered) for update in self._map(sweep)])

    def flush(self) -> MapUpdate | None:
        """The tiles as they stand now, if anything is new. After the first update, this changes no later one."""
        updates = [update for sweep in self._admission.flush() for update in self._map(sweep)]
        if self._window is not None and self._unsent:
            updates.append(replace(self._window.preview(), is_preview=True))
        self._unsent = False
        return _joined(updates)

    def follow(self, update: GraphUpdate) -> None:
        """Once the odom frame has turned out to have drifted, later sweeps must not be drawn into the same tiles."""
        self._is_stale |= update.has_jumped

    def warnings(self) -> list[str]:
        if not (refused := self._admission.refused):
            return []
        return [f"Sweeps left out of the map because their poses jumped: {refused}. Check the odometry."]

    def _map(self, registered: Registered) -> Iterator[MapUpdate]:
        stamp_ns, T_odom_base = registered.estimate.stamp_ns, registered.estimate.T_odom_base
        T_odom_lidar = T_odom_base @ registered.T_base_lidar
        base_xyz, lidar_xyz = T_odom_base[:3, 3], T_odom_lidar[:3, 3]
        moved_m = float(np.linalg.norm(base_xyz - self._base_xyz)) if self._window else 0.0
        is_joined = self._window and abs(stamp_ns - self._stamp_ns) <= MAX_TRACK_NS and moved_m <= MAX_TRACK_M
        self._driven_m += moved_m

        window, leaves = self._window, self._climb.changes_level(lidar_xyz) or self._is_stale
        self._is_stale = False
        if window is not None:
            strays = not window.is_centred_on(lidar_xyz)
            if leaves or strays or abs(stamp_ns - self._updated_ns) >= UPDATE_NS:
                yield window.update()
                self._updated_ns = stamp_ns
            if strays and not leaves:
                window.centre_on(lidar_xyz, stamp_ns, self._driven_m)
        if window is None or leaves:
            ride_m = window.ride_m if window else 0.0
            window = self._window = Window(self._rules, lidar_xyz, stamp_ns, self._driven_m, ride_m)
            self._updated_ns = stamp_ns + FIRST_UPDATE_NS - UPDATE_NS

        window.drive(self._base_xyz if is_joined else base_xyz, base_xyz, lidar_xyz, self._driven_m)
        if window.sweeps <= self._rules.min_sweeps or self._is_fresh(T_odom_lidar, stamp_ns):
            self._T_odom_weighed, self._weighed_ns = T_odom_lidar, stamp_ns
            self._weigh(window, registered, T_odom_lidar)
        self._base_xyz, self._stamp_ns, self._unsent = base_xyz, stamp_ns, True

    def _weigh(self, window: Window, registered: Registered, T_odom_lidar: Floats) -> None:
        ground_z = T_odom_lidar[2, 3] - window.over_ground_m
        own = self._body.returns_on(registered, T_odom_lidar, ground_z + self._rules.step_m)
        if self._body.has_left_traces:
            window.forget(self._body)
        window.add(registered.sweep, T_odom_lidar, _mean_origin(registered, T_odom_lidar), own)

    def _is_fresh(self, T_odom_lidar: Floats, stamp_ns: int) -> bool:
        """Whether a sweep would add much to the last one that was weighed. If not, it is passed over."""
        change = T_odom_lidar - self._T_odom_weighed
        moved_m, turned_rad = np.linalg.norm(change[:3, 3]), min(np.abs(change[:3, :3]).max(), FRESH_RAD / 4)
        waited_ns = abs(stamp_ns - self._weighed_ns)
        return bool(moved_m / FRESH_M + turned_rad / FRESH_RAD + waited_ns / FRESH_NS >= 1)


def _mean_origin(registered: Registered, T_odom_lidar: Floats) -> Floats:
    """Where the LiDAR was half-way through the sweep."""
    half_s = registered.sweep.times_s.min(initial=0.0) / 2
    return T_odom_lidar[:3, 3] + T_odom_lidar[:3, :3] @ registered.velocity_lidar * half_s


def _joined(updates: list[MapUpdate]) -> MapUpdate | None:
    """One update that has the effect of these in turn."""
    if len(updates) <= 1:
        return next(iter(updates), None)
    rows = (each.name for each in fields(MapUpdate) if each.name not in ("cell_m", "is_preview", "T_odom_tiles"))
    joined: dict[str, Any] = {row: np.concatenate([getattr(each, row) for each in updates]) for row in rows}
    return replace(updates[-1], **joined)


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    origin = np.zeros(3)
    window = Window(rules_of(OccupancySettings(max_range_m=2.0)), origin, 0, 0.0, 0.0)
    window.drive(origin, origin, origin, 0.0)
    window.add(blank_capture(0).sweep, np.eye(4), origin, NOTHING)
    window.centre_on(origin, 0, 0.0)
    window.update()
