"""The odometry node's end of the camera's channel."""

from dataclasses import replace
from time import monotonic, sleep

import numpy as np

from lingbot_map.nodes.channels import VIEWS, Inlet, Wiring
from lingbot_map.nodes.sensor import StaticTransforms
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.odometry.stage import Odometry
from lingbot_map.records.blank import blank_prepared
from lingbot_map.records.status import StageStatus
from lingbot_map.records.tracking import Prepared
from lingbot_map.records.vision import View
from lingbot_map.sensors.mounts import Mounts
from lingbot_map.settings import OdometrySettings
from lingbot_map.vision.joining import Joiner

LONGEST_WAIT_S, POLL_S = 0.03, 0.002


class CameraViews:
    def __init__(self, node: StageNode, wiring: Wiring) -> None:
        self._mounts = Mounts(node.settings.adapter)
        self._static = StaticTransforms(node, self._mounts.add)
        self._inlet = Inlet(node, wiring, VIEWS, self._on_view)
        self._joiner, self._status = Joiner(self._mounts), StageStatus("camera", 0, 0.0, ())

    def joined(self, prepared: Prepared) -> Prepared:
        """Wait a moment for a view that is due. If it comes later, it goes with the next sweep."""
        self._static.drain()
        self._inlet.drain()
        until_s = monotonic() + LONGEST_WAIT_S
        while self._joiner.expects_view_by(prepared.capture.sweep.stamp_ns) and monotonic() < until_s:
            sleep(POLL_S)
            self._inlet.drain()
        return self._joiner.joined(prepared)

    def warnings(self) -> list[str]:
        return self._joiner.warnings()

    def status(self) -> StageStatus:
        """The camera node's, for the report, in which images do not count as sweeps."""
        return replace(self._status, sweeps=0)

    def _on_view(self, parcel: tuple[View | None, StageStatus]) -> None:
        view, self._status = parcel
        if view:
            self._joiner.add(view)

    @staticmethod
    def warm_up() -> None:
        """Compile or load the kernels that only views reach."""
        odometry = Odometry(OdometrySettings())
        for stamp_ns in range(10**8, 5 * 10**8, 10**8):
            view = View(stamp_ns - 1, "lidar", np.eye(4), np.arange(6), np.zeros((6, 2)), np.ones(6), None)
            odometry.add(replace(blank_prepared(stamp_ns), views=(view,)))
        odometry.flush()
