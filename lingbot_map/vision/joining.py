"""Give each sweep the views that were taken since the one before."""

from collections import deque
from dataclasses import replace

from lingbot_map.records.tracking import Prepared
from lingbot_map.records.vision import View
from lingbot_map.sensors.mounts import Mounts

MOST_WAITING = 150
OLDEST_NS = 300_000_000  # a view that comes too late for its own sweep goes with a later one, up to this age
PATIENCE = 20  # sweeps without a view, before the camera's clock is blamed


class Joiner:
    def __init__(self, mounts: Mounts) -> None:
        self._mounts = mounts
        self._waiting: deque[View] = deque(maxlen=MOST_WAITING)
        self._unlinked = ""
        self._sweeps = self._in_time = self._joined_ns = self._period_ns = self._longest_gap_ns = 0
        self._lead_s: float | None = None  # of the camera's stamps over the sweeps'
        self.newest_ns = 0  # of the images, also of those that gave no view

    def add(self, view: View) -> None:
        self._waiting.append(view)
        self._period_ns, self.newest_ns = view.stamp_ns - self.newest_ns, view.stamp_ns

    def expects_view_by(self, stamp_ns: int) -> bool:
        """Whether the camera, at its pace, has taken one more image by then. One that has stopped is not waited for."""
        return 0 < self._period_ns <= stamp_ns - self.newest_ns <= OLDEST_NS

    def joined(self, prepared: Prepared) -> Prepared:
        sweep = prepared.capture.sweep
        due = [view for view in self._waiting if 0 <= sweep.stamp_ns - view.stamp_ns <= OLDEST_NS]
        self._waiting = deque((view for view in self._waiting if view.stamp_ns > sweep.stamp_ns), MOST_WAITING)
        self._sweeps, self._in_time = self._sweeps + 1, self._in_time + len(due)
        if self.newest_ns and self._lead_s is None:
            self._lead_s = (self.newest_ns - sweep.stamp_ns) * 1e-9
        if due:
            self._joined_ns = sweep.stamp_ns
        elif self._joined_ns:
            self._longest_gap_ns = max(self._longest_gap_ns, sweep.stamp_ns - self._joined_ns)
        views = tuple(filter(None, (self._on_lidar(view, sweep.frame) for view in due)))
        return replace(prepared, views=views) if views else prepared

    def warnings(self) -> list[str]:
        if self._unlinked:
            return [self._unlinked]
        if self._lead_s is not None and not self._in_time and self._sweeps >= PATIENCE:
            return [
                f"The camera is not used: its stamps are {self._lead_s:+.1f} s from the LiDAR's. "
                "Stamp both by one clock."
            ]
        if (gap_s := self._longest_gap_ns * 1e-9) > 1.5:
            return [f"The camera gave nothing for up to {gap_s:.0f} s, and mapping went on without it."]
        return []

    def _on_lidar(self, view: View, lidar_frame: str) -> View | None:
        T_lidar_frame = self._mounts.lookup(lidar_frame, view.frame)
        if T_lidar_frame is None:
            self._unlinked = (
                f"The camera is not used: no static transform links its frame {view.frame!r} to the LiDAR's frame "
                f"{lidar_frame!r}. Publish one on /tf_static."
            )
            return None
        self._unlinked = ""
        return replace(view, frame=lidar_frame, T_frame_camera=T_lidar_frame @ view.T_frame_camera)
