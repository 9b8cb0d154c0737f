"""The node that tracks the robot."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median
from time import time_ns

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.calibration.watch import Watch
from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import CORRECTIONS, DOUBTS, IMU_BATCHES, PREPARED, REGISTERED, Inlet, Outlet, Wiring
from lingbot_map.nodes.diagnostics import ERROR, WARN, Problem
from lingbot_map.nodes.motion_topics import MotionTopics
from lingbot_map.nodes.parameters import MAP, RESUME, declare_saved_map
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.nodes.sweep_topics import SweepTopics
from lingbot_map.occupancy import scan
from lingbot_map.odometry import forecast
from lingbot_map.odometry.imu_history import ImuHistory
from lingbot_map.odometry.patience import Patience
from lingbot_map.odometry.stage import Odometry, warm_up
from lingbot_map.odometry.steady import SteadyOdometry
from lingbot_map.records.sensing import ImuSamples
from lingbot_map.records.status import StageStatus
from lingbot_map.records.tracking import Health, Prepared, Registered

LATE_MS = 500.0


class OdometryNode(StageNode):
    stage_name, source, sink = "odometry", PREPARED, REGISTERED

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        self._imu = ImuHistory()
        self._steady = SteadyOdometry(self._imu)
        self._batches = Inlet(self, wiring, IMU_BATCHES, self._on_imu)
        self._is_localising = bool(declare_saved_map(self, MAP))
        self._is_in_saved_map = bool(declare_saved_map(self, RESUME)) or self._is_localising
        self._corrections = Inlet(self, wiring, CORRECTIONS, self._on_correction)
        self._doubts = Outlet(self, wiring, DOUBTS)
        self._motion, self._sweeps = MotionTopics(self, self.settings.live), SweepTopics(self, self.settings)
        self._views = None
        if self.settings.camera.is_live:
            from lingbot_map.nodes.camera_views import CameraViews

            self._views = CameraViews(self, wiring)
        self._lately: list[tuple[Health, float]] = []  # since the last report, each with its latency in ms
        self._figures: dict[str, object] = {}

    def warm_up(self) -> None:
        warm_up()
        forecast.warm_up()
        scan.warm_up()
        if self._views:
            self._views.warm_up()

    def begin(self) -> None:
        self._stage = Odometry(self.settings.odometry)
        self.meter = Meter(self.stage_name, self._stage.warnings)
        self._steady.begin_map()
        self._motion.begin_map()
        self._previous_ns, self._patience, self._watch = 0, Patience(), Watch()
        self._T_map_level: Floats | None = None if self._is_in_saved_map else np.eye(4)

    def add(self, record: Prepared) -> None:
        self._rig = record.capture.rig
        imu_ns = record.capture.imu.stamps_ns
        if self._previous_ns and len(imu_ns) and imu_ns[0] > self._previous_ns:  # the sweeps in between were dropped
            self._batches.drain()
            record = replace(record, capture=self._imu.bridged(record.capture))
        self._previous_ns = record.capture.sweep.stamp_ns
        sweeps = self.meter.sweep(self._stage.add, self._views.joined(record) if self._views else record)
        self._publish(sweeps)
        if self._is_localising and self._patience.ends_with(sweeps):
            self.begin_map()

    def flush(self) -> None:
        if self.meter.sweeps:
            self._publish(self.meter.timed(self._stage.flush))

    def losses(self) -> list[str]:
        return super().losses() + (self._views.warnings() if self._views else [])

    def statuses(self) -> tuple[StageStatus, ...]:
        return *super().statuses(), *([self._views.status()] if self._views else [])

    def figures(self) -> dict[str, object]:
        return self._figures

    def problems(self) -> Iterator[Problem]:
        lately, self._lately = self._lately, []
        if not lately:
            return
        healths, latencies_ms = zip(*lately, strict=True)
        self._figures = {
            "latency_ms": round(median(latencies_ms), 1),
            "degeneracy": round(max(health.degeneracy for health in healths), 2),
            "inlier_share": round(min(health.inlier_share for health in healths), 2),
        }
        if not healths[-1].tracking:
            yield (
                ERROR,
                "Tracking is lost: the sweeps do not fit the map, and nothing is mapped. "
                "Uncover the LiDAR and check the IMU's transform; if it stays lost, call lingbot/reset.",
            )
        elif median(health.degeneracy for health in healths) >= 1 and not healths[-1].camera_holds:
            yield WARN, "The scene is degenerate: it leaves a direction free, along which the pose may slide."
        if median(latencies_ms) > LATE_MS:
            yield (
                WARN,
                f"Poses come {median(latencies_ms):.0f} ms after their clouds. "
                "Free some CPU, or move the later stages to another computer with stages:=.",
            )
        if self._motion.problem:
            yield WARN, self._motion.problem

    def _on_imu(self, samples: ImuSamples) -> None:
        self._imu.add(samples)
        self._advance()

    def _on_correction(self, correction: tuple[int, Floats | None]) -> None:
        run, T_map_level = correction
        if run and run == self._run:
            self._T_map_level = T_map_level

    def _advance(self) -> None:
        if state := self._steady.advance():
            self._motion.publish_state(state)

    def _publish(self, sweeps: list[Registered]) -> None:
        for registered in sweeps:
            estimate, T_map_level = registered.estimate, self._T_map_level
            if self._watch.doubts(estimate):
                self._doubts.send(estimate.stamp_ns)
            self._motion.is_in_map = T_map_level is not None and (estimate.health.tracking or not self._is_localising)
            if T_map_level is not None:
                estimate = replace(estimate, T_map_odom=T_map_level @ estimate.T_map_odom)
            self._motion.publish_pose(estimate)
            self._lately.append((estimate.health, (time_ns() - self.label.published_ns) * 1e-6))
            self._motion.publish_correction(self._steady.add(estimate, self._rig.T_base_imu))
            if not estimate.health.imu_used:
                self._advance()
            self._sweeps.publish(replace(registered, estimate=estimate), self._motion.is_in_map)
            self.send(registered)
