"""The occupancy stage for a 2D laser: placed scans in, tiles out."""

from dataclasses import replace
from math import dist, isfinite

import numpy as np

from lingbot_map.occupancy.plane import Plane
from lingbot_map.occupancy.rules import rules_of
from lingbot_map.planar.poses import ORIGIN, after, apart_m, matrix_of, pose_of, undone
from lingbot_map.planar.view import level_points_of, level_pose_of
from lingbot_map.planar.warming import blank_points
from lingbot_map.records.graph import GraphUpdate
from lingbot_map.records.mapping import MapUpdate
from lingbot_map.records.tracking import Registered
from lingbot_map.settings import OccupancySettings

SUBMAP_M = 12.0  # over a longer drive the odometry might drift by a cell
UPDATE_NS, UPDATE_SCANS, FIRST_UPDATE_SCANS = 1_950_000_000, 40, 10
FRESH_M, LEVER_M, FRESH_NS = 0.15, 2.5, 450_000_000  # moving, turning and waiting each make a scan new
MAX_TRACK_M = 0.5  # between poses that are farther apart, the path is not known


class LaserOccupancy:
    """A submap is drawn where the graph has it when it begins, so that laps meet in the very same cells."""

    def __init__(self, settings: OccupancySettings) -> None:
        self._rules = rules_of(settings)
        self._plane: Plane | None = None
        self._correction = self._drawn_by = ORIGIN  # the graph's latest, and the submap's
        self._laser = self._base = self._weighed = ORIGIN  # in the odom frame: the last scan's, and the last weighed
        self._submap_ns = self._weighed_ns = self._updated_ns = 0
        self._entered_m = self._driven_m = self._height_m = 0.0
        self._since_update = UPDATE_SCANS - FIRST_UPDATE_SCANS
        self._unsent = self._is_stale = False

    def add(self, registered: Registered) -> MapUpdate | None:
        """Map a scan. Every few seconds, returns the tiles as they stood before it."""
        estimate, plane, update = registered.estimate, self._plane, None
        if not estimate.health.tracking:
            self._is_stale |= estimate.health.inlier_share > 0  # lost, not merely covered
            return None
        stamp_ns, laser, base = estimate.stamp_ns, level_pose_of(registered), pose_of(estimate.T_odom_base)
        driven_m = self._driven_m + (dist(laser[:2], self._laser[:2]) if plane else 0.0)
        is_joined = plane is not None and dist(base[:2], self._base[:2]) < MAX_TRACK_M
        ends = self._is_stale or driven_m > self._entered_m + SUBMAP_M
        self._since_update += 1
        if plane and (ends or (self._since_update >= UPDATE_SCANS and abs(stamp_ns - self._updated_ns) >= UPDATE_NS)):
            update = self._update(plane)
            plane.changed[:], self._since_update, self._updated_ns = False, 0, stamp_ns
        if plane is None or ends:
            self._drawn_by, self._entered_m, self._is_stale = self._correction, driven_m, False
            self._submap_ns, self._height_m = max(stamp_ns, self._submap_ns + 1), registered.T_base_lidar[2, 3]
            plane = self._plane = Plane(self._rules, after(self._drawn_by, laser), SUBMAP_M)

        plane.drive(after(self._drawn_by, self._base if is_joined else base), after(self._drawn_by, base))
        freshness = apart_m(self._weighed, laser, LEVER_M) / FRESH_M + abs(stamp_ns - self._weighed_ns) / FRESH_NS
        if plane.scans <= self._rules.min_sweeps or freshness >= 1:
            plane.add(level_points_of(registered), registered.sweep.intensity, after(self._drawn_by, laser))
            self._weighed, self._weighed_ns = laser, stamp_ns
        self._laser, self._base, self._driven_m, self._unsent = laser, base, driven_m, True
        return update

    def flush(self) -> MapUpdate | None:
        """The tiles as they stand now, if anything is new. This changes no later update."""
        unsent, self._unsent = self._unsent, False
        return replace(self._update(self._plane), is_preview=True) if self._plane and unsent else None

    def follow(self, update: GraphUpdate) -> None:
        x, y, _, yaw = update.graph.corrections[-1].tolist()
        self._correction = (x, y, yaw) if isfinite(x) else ORIGIN
        self._is_stale |= update.has_jumped

    def warnings(self) -> list[str]:
        return []

    def _update(self, plane: Plane) -> MapUpdate:
        places, marks, point_counts, points = plane.tiles(self._height_m)
        return MapUpdate(
            cell_m=self._rules.cell_m,
            submaps_ns=np.full(len(places), self._submap_ns),
            driven_m=np.tile((self._entered_m, self._driven_m), (len(places), 1)),
            places=places,
            ground_m=np.zeros(len(places)),
            marks=marks,
            point_counts=point_counts,
            points=points,
            T_odom_tiles=matrix_of(undone(self._drawn_by)),
        )


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    plane, points = Plane(rules_of(OccupancySettings(max_range_m=2.0)), ORIGIN, 0.0), blank_points()
    plane.drive(ORIGIN, ORIGIN)
    plane.add(points, points[:, 2].copy(), ORIGIN)
    plane.tiles(0.0)
