"""The node that listens to a 2D laser and the wheels, and tracks the robot: the adapter and odometry in one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from sensor_msgs.msg import LaserScan
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from lingbot_map.arrays import Floats
from lingbot_map.errors import InputError
from lingbot_map.laser.stage import LaserOdometry, warm_up
from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import CORRECTIONS, REGISTERED, Inlet, Wiring
from lingbot_map.nodes.diagnostics import ERROR, WARN, Problem
from lingbot_map.nodes.laser_topics import LaserTopics
from lingbot_map.nodes.parameters import MAP, RESUME, declare_saved_map
from lingbot_map.nodes.sensor import ANY_PUBLISHER, Sensor, StaticTransforms, listen_to_wheels
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.nodes.sweep_topics import SweepTopics
from lingbot_map.records.laser import LaserCapture
from lingbot_map.records.status import StageStatus
from lingbot_map.sensors import laps
from lingbot_map.sensors.laser_adapter import LaserAdapter
from lingbot_map.sensors.laser_bag import USUAL_ODOM_TOPIC
from lingbot_map.sensors.laser_mount import LaserMount
from lingbot_map.sensors.laser_stamps import BACK_NS
from lingbot_map.sensors.messages import CLOUD, TF, Message
from lingbot_map.sensors.scan import SCAN, USUAL_SCAN_TOPIC
from lingbot_map.sensors.wheels import ODOMETRY

SLOWEST_HZ = 1.0


class LaserNode(StageNode):
    stage_name, sink = "laser", REGISTERED

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        settings = self.settings.adapter
        self._mount, self._laps = LaserMount(settings), laps.Laps()
        self._is_in_saved_map = any([declare_saved_map(self, MAP), declare_saved_map(self, RESUME)])
        self._corrections = Inlet(self, wiring, CORRECTIONS, self._on_correction)
        self._topics, self._sweeps = LaserTopics(self, self.settings.live), SweepTopics(self, self.settings)
        self._static = StaticTransforms(self, self._mount.add)
        self._wheels = [
            listen_to_wheels(self, settings.odom_topic or USUAL_ODOM_TOPIC, partial(self._add, ODOMETRY)),
            self.read(TFMessage, "/tf", ANY_PUBLISHER, self._on_tf, wakes=False),
        ]
        self._laser = Sensor(self, LaserScan, settings.scan_topic or USUAL_SCAN_TOPIC, 200, self._on_scan, "scan")
        self.create_service(Trigger, "lingbot/reset", self._on_reset)

    def warm_up(self) -> None:
        warm_up()

    def start(self) -> None:
        super().start()
        self.begin_map()

    def begin(self) -> None:
        self._adapter, self._stage = LaserAdapter(self.settings, mount=self._mount), LaserOdometry()
        self.meter, self._tracking = Meter("adapter", self._adapter.warnings), Meter("odometry", self._stage.warnings)
        self._T_map_level: Floats | None = None if self._is_in_saved_map else np.eye(4)
        self._is_tracked, self._has_wheels = True, True

    def flush(self) -> None:
        if self.meter.sweeps:
            self._track(self.meter.timed(self._adapter.flush))

    def finish(self) -> None:
        try:
            self._laser.reader.drain()
        finally:
            super().finish()

    def statuses(self) -> tuple[StageStatus, ...]:
        (adapter,) = super().statuses()
        return replace(adapter, cut_short=self._stage.is_mirrored), self._tracking.status()

    def problems(self) -> Iterator[Problem]:
        yield from self._laser.problems(SLOWEST_HZ)
        if not self._is_tracked:
            yield ERROR, "Tracking is lost: the scans do not fit the map. Uncover the laser, and drive slowly."
        if not self._has_wheels:
            yield WARN, f"The laser alone gives the motion, as {self._adapter.why_no_wheels()}."
        if self._topics.problem:
            yield WARN, self._topics.problem

    def _on_scan(self, scan: Message | None) -> None:
        self._static.drain()
        for reader in self._wheels:
            reader.drain()
        self.label = replace(self.label, published_ns=self._laser.reader.published_ns)
        newest_ns, leeway_ns = self._adapter.newest_ns, BACK_NS - laps.BACK_NS  # scans may step back further
        is_new_lap, scans = self._laps.add(CLOUD, scan, None if newest_ns is None else newest_ns - leeway_ns)
        if is_new_lap:
            self.diagnostics.note(WARN, "Time has gone back, so the map is saved and a new one begins.")
            self.begin_map()
        for _, each in scans:
            self._add(SCAN, each)

    def _on_tf(self, tf: Message | None) -> None:
        if tf is not None:
            self._topics.hear(tf)
            self._add(TF, tf)

    def _add(self, msgtype: str, message: Message | None) -> None:
        try:
            add = self._adapter.add
            self._track(self.meter.sweep(add, msgtype, message) if msgtype == SCAN else add(msgtype, message))
        except InputError as fault:
            self.report_fault(fault)
        for reader in self._wheels:
            reader.wakes = self._adapter.is_waiting  # then the very next message may complete a scan

    def _track(self, captures: list[LaserCapture]) -> None:
        for capture in captures:
            registered = self._tracking.sweep(self._stage.add, capture)
            self._is_tracked, self._has_wheels = registered.estimate.health.tracking, len(capture.T_wheels_base) > 0
            self.send(registered)
            if self._T_map_level is not None:
                estimate = replace(registered.estimate, T_map_odom=self._T_map_level)
                self._topics.publish(estimate, capture.T_wheels_base, self._adapter.wheels)
                self._sweeps.publish(replace(registered, estimate=estimate), is_in_map=True)

    def _on_correction(self, correction: tuple[int, Floats | None]) -> None:
        run, T_map_level = correction
        if run and run == self._run:
            self._T_map_level = T_map_level

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.begin_map()
        response.success, response.message = True, "A new map begins. The one so far is being saved."
        return response
