"""The occupancy stage: placed sweeps in, tiles out."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.occupancy.rules import rules_of
from lingbot_map.occupancy.window import Window
from lingbot_map.records.mapping import MapUpdate
from lingbot_map.records.sensing import Sweep
from lingbot_map.records.tracking import Registered
from lingbot_map.settings import OccupancySettings

UPDATE_NS = 950_000_000  # tiles go out about once a second
FRESH_M, FRESH_RAD, FRESH_NS = 0.38, 0.1, 450_000_000  # moving, turning and waiting each make a sweep new
MAX_SPEED_M_S = 70.0
MAX_TRACK_NS = 1_000_000_000  # between poses that are farther apart, the path is not known


class Occupancy:
    def __init__(self, settings: OccupancySettings) -> None:
        self._rules = rules_of(settings)
        self._window: Window | None = None
        self._base_xyz, self._stamp_ns = np.zeros(3), 0  # of the last sweep that was mapped
        self._T_odom_weighed, self._weighed_ns = np.eye(4), 0  # of the last sweep that was weighed
        self._updated_ns = 0
        self._driven_m = 0.0
        self._unsent = False
        self._jumps = 0

    def add(self, registered: Registered) -> MapUpdate | None:
        """Map a sweep. About once a second, returns the tiles as they stood before it."""
        estimate = registered.estimate
        if not estimate.health.tracking:
            return None
        stamp_ns, base_xyz = estimate.stamp_ns, estimate.T_odom_base[:3, 3].copy()
        moved_m, elapsed_ns = float(np.linalg.norm(base_xyz - self._base_xyz)), abs(stamp_ns - self._stamp_ns)
        reach_m = 1.0 + MAX_SPEED_M_S * elapsed_ns * 1e-9
        if not np.isfinite(estimate.T_odom_base).all() or (self._window and moved_m > reach_m):
            self._jumps += 1
            return None
        last_xyz = self._base_xyz if self._window and elapsed_ns <= MAX_TRACK_NS else base_xyz
        self._driven_m += moved_m if self._window else 0.0
        self._base_xyz, self._stamp_ns = base_xyz, stamp_ns

        T_odom_lidar = estimate.T_odom_base @ registered.T_base_lidar
        window, update = self._window_at(T_odom_lidar[:3, 3], stamp_ns)
        window.drive(last_xyz, base_xyz, T_odom_lidar[:3, 3])
        if window.sweeps <= self._rules.min_sweeps or self._is_fresh(T_odom_lidar, stamp_ns):
            self._T_odom_weighed, self._weighed_ns = T_odom_lidar, stamp_ns
            window.add(registered.sweep, T_odom_lidar, _mean_origin(registered, T_odom_lidar))
        self._unsent = True
        return update

    def flush(self) -> MapUpdate | None:
        """The tiles as they stand now, if anything is new. Later updates are the same with or without this call."""
        if self._window is None or not self._unsent:
            return None
        self._unsent = False
        return self._window.changes()

    def warnings(self) -> list[str]:
        if not self._jumps:
            return []
        return [f"{self._jumps} sweeps were left out of the map because their poses jumped. Check the odometry."]

    def _window_at(self, lidar_xyz: Floats, stamp_ns: int) -> tuple[Window, MapUpdate | None]:
        """The window to draw in, and the tiles that are due. They are always due before the window moves."""
        window, update = self._window, None
        if window is not None:
            leaves = window.is_on_another_level(lidar_xyz)
            strays = not window.is_centred_on(lidar_xyz)
            if leaves or strays or abs(stamp_ns - self._updated_ns) >= UPDATE_NS:
                update, self._updated_ns = window.changes(), stamp_ns
                window.forget_changes()
            if not leaves:
                if strays:
                    window.centre_on(lidar_xyz, stamp_ns, self._driven_m)
                return window, update
        self._window, self._updated_ns = Window(self._rules, lidar_xyz, stamp_ns, self._driven_m), stamp_ns
        return self._window, update

    def _is_fresh(self, T_odom_lidar: Floats, stamp_ns: int) -> bool:
        """Whether a sweep would add much to the last one that was weighed. If not, it is passed over."""
        change = T_odom_lidar - self._T_odom_weighed
        moved_m, turned_rad = np.linalg.norm(change[:3, 3]), min(np.abs(change[:3, :3]).max(), FRESH_RAD / 3)
        return bool(moved_m / FRESH_M + turned_rad / FRESH_RAD + abs(stamp_ns - self._weighed_ns) / FRESH_NS >= 1)


def _mean_origin(registered: Registered, T_odom_lidar: Floats) -> Floats:
    """Where the LiDAR was half-way through the sweep."""
    half_s = registered.sweep.times_s.min(initial=0.0) / 2
    return T_odom_lidar[:3, 3] + T_odom_lidar[:3, :3] @ registered.velocity_lidar * half_s


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    points, zeros = np.ones((1, 3), np.float32), np.zeros(1, np.float32)
    window = Window(rules_of(OccupancySettings(max_range_m=2.0)), np.zeros(3), 0, 0.0)
    window.drive(np.zeros(3), np.zeros(3), np.zeros(3))
    window.add(Sweep(0, "", points, zeros, zeros, np.zeros(1, np.uint8)), np.eye(4), np.zeros(3))
    window.centre_on(np.zeros(3), 0, 0.0)
    window.changes()
