"""The node that listens to the sensors. No other does, since every IMU message costs each listener dearly."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sensor_msgs.msg import Imu, PointCloud2
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from lingbot_map.calibration.stage import CalibratingAdapter
from lingbot_map.errors import InputError
from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import CAPTURES, DOUBTS, IMU_BATCHES, Inlet, Outlet, Wiring
from lingbot_map.nodes.diagnostics import ERROR, WARN, Problem
from lingbot_map.nodes.sensor import Sensor, StaticTransforms, listen_to_wheels, published_topics
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.records.calibration import Correction
from lingbot_map.sensors.adapter import warm_up
from lingbot_map.sensors.imu_bytes import imu_from
from lingbot_map.sensors.laps import Laps
from lingbot_map.sensors.laser_bag import USUAL_ODOM_TOPIC
from lingbot_map.sensors.lidar import Lidar
from lingbot_map.sensors.messages import CLOUD, IMU, LIDAR_TYPES, TF, Message
from lingbot_map.sensors.mounts import Mounts
from lingbot_map.sensors.pulse import SLOWEST_IMU_HZ, SLOWEST_LIDAR_HZ
from lingbot_map.sensors.wheels import ODOMETRY

USUAL_POINTS_TOPIC, USUAL_IMU_TOPIC = "velodyne_points", "imu/data"
BATCH_HZ = 55  # how often the IMU is read, and so the rate of the odometry
APART_S = 2.0  # stamps that differ by more are not of one clock


class AdapterNode(StageNode):
    stage_name, sink = "adapter", CAPTURES

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        settings = self.settings.adapter
        self._mounts, self._laps, self._clouds = Mounts(settings), Laps(), Lidar()
        self._batches, self._batched_ns = Outlet(self, wiring, IMU_BATCHES), 0
        self._static = StaticTransforms(self, self._on_static)
        points_topic, imu_topic = settings.points_topic or USUAL_POINTS_TOPIC, settings.imu_topic or USUAL_IMU_TOPIC
        self._lidar = Sensor(
            self, PointCloud2, points_topic, CAPTURES.depth, self._on_cloud, "points", other_types=LIDAR_TYPES[1:]
        )
        self._imu = Sensor(self, Imu, imu_topic, 4000, partial(self._sort, IMU), "imu", imu_from)
        self._wheels = listen_to_wheels(self, settings.odom_topic or USUAL_ODOM_TOPIC, partial(self._add, ODOMETRY))
        self._correction: Correction | None = None  # which outlives a map
        self._doubts = Inlet(self, wiring, DOUBTS, self._on_doubt)
        self.every(1 / BATCH_HZ, self._pass_imu_on)
        self.create_service(Trigger, "lingbot/reset", self._on_reset)

    def warm_up(self) -> None:
        warm_up()

    def start(self) -> None:
        super().start()
        self.begin_map()

    def begin(self) -> None:
        self._stage = CalibratingAdapter(self.settings, mounts=self._mounts, correction=self._correction)
        self.meter = Meter(self.stage_name, self._stage.warnings)
        self._batched_ns = self._lidar.pulse.missing = 0
        self._begun_ns = self._lidar.pulse.stamp_ns

    def flush(self) -> None:
        if self.meter.sweeps:
            for capture in self.meter.timed(self._stage.flush):
                self.send(capture)

    def finish(self) -> None:
        try:
            self._lidar.reader.drain()
            self._imu.reader.drain()
            for cloud in self._clouds.flush():
                self._sort(CLOUD, cloud)
        finally:
            super().finish()

    def losses(self) -> list[str]:
        missing = self._lidar.pulse.missing
        return [f"Clouds dropped by the driver, the network or a busy computer: {missing}."] if missing else []

    def figures(self) -> dict[str, object]:
        lidar, imu = self._lidar.pulse, self._imu.pulse
        return {
            "dropped": lidar.missing,
            "lidar_hz": round(lidar.rate_hz, 1),
            "imu_hz": round(imu.rate_hz, 1),
            "imu_gaps": imu.missing,
        }

    def problems(self) -> Iterator[Problem]:
        lidar, imu = self._lidar, self._imu
        yield from lidar.problems(SLOWEST_LIDAR_HZ)
        yield from imu.problems(SLOWEST_IMU_HZ)
        if lidar.is_silent or not lidar.pulse.count:
            return
        if self._stage.lacks_extrinsic:
            yield WARN, "The IMU is left out until a transform links it to the LiDAR, or a few curves have shown one."
        if self._stage.is_waiting and not self._mounts.frames():
            topics = ", ".join(published_topics(self, TFMessage)) or "no topic"
            yield WARN, f"Nothing has come on {self._static.topic}. Transforms are on {topics}."
        # Each stamp against the time of its publication, so that a queue of old clouds does not pass for a clock.
        lidar_s, imu_s = ((each.pulse.stamp_ns - each.reader.published_ns) * 1e-9 for each in (lidar, imu))
        apart_s = imu_s + self._stage.correction.imu_offset_ns * 1e-9 - lidar_s
        if imu.pulse.count and not imu.is_silent and abs(apart_s) > APART_S:
            yield ERROR, f"The IMU's stamps are {apart_s:+.1f} s from the LiDAR's. Stamp both by one clock."
        elif abs(lidar_s) > APART_S and abs(ahead_s := (lidar.pulse.stamp_ns - self.now_ns()) * 1e-9) > APART_S:
            yield (
                WARN,
                f"The clouds' stamps are {ahead_s:+.1f} s from ROS time. Mapping works, but nav2 will not. "
                "With a bag or a simulator, set use_sim_time:=true; else have the driver use the host's clock.",
            )

    def _on_cloud(self, message: Message | None) -> None:
        self._static.drain()
        self._wheels.drain()
        self._imu.reader.drain()
        self.label = replace(self.label, published_ns=self._lidar.reader.published_ns)
        try:
            clouds = self._clouds.add(message, self._lidar.reader.published_ns)
        except InputError as fault:
            self.report_fault(fault)
        else:
            for cloud in clouds:
                self._sort(CLOUD, cloud)

    def _sort(self, msgtype: str, message: Message | None) -> None:
        is_new_lap, messages = self._laps.add(msgtype, message, self._stage.newest_ns(msgtype))
        if is_new_lap:
            self.diagnostics.note(WARN, "Time has gone back, so the map is saved and a new one begins.")
            self.begin_map()
        for each in messages:
            self._add(*each)
        if self._stage.correction is not self._correction:
            self._take_up(self._stage.correction)
        self._imu.reader.wakes = self._stage.is_waiting  # then the very next message may complete a sweep

    def _begin_next_map(self) -> None:
        """While time runs on."""
        imu = self._stage.imu
        self.begin_map()
        self._stage.take_over(imu)

    def _take_up(self, correction: Correction) -> None:
        known, self._correction = self._correction.notes if self._correction else (), correction
        for note in (each for each in correction.notes if each not in known):
            self.diagnostics.note(WARN, note)
        if self._stage.needs_restart:
            self.diagnostics.note(WARN, "The map so far is saved, and a new one begins with that correction.")
            self._begin_next_map()

    def _on_doubt(self, stamp_ns: int) -> None:
        if stamp_ns >= self._begun_ns:  # else it is of the map before
            self.meter.timed(self._stage.doubt)

    def _on_static(self, tf: Message | None) -> None:
        self._add(TF, tf)
        if self._stage.has_better_base:
            self.diagnostics.note(WARN, "The static transforms came late, so the map is saved and a new one begins.")
            self._begin_next_map()

    def _add(self, msgtype: str, message: Message | None) -> None:
        try:
            if msgtype == CLOUD:
                captures = self.meter.sweep(self._stage.add, msgtype, message)
            else:  # to time these would cost more than they do
                captures = self._stage.add(msgtype, message)
        except InputError as fault:
            self.report_fault(fault)
        else:
            for capture in captures:
                self.send(capture)

    def _pass_imu_on(self) -> None:
        self._imu.reader.drain()
        samples = self._stage.imu_since(self._batched_ns)
        if len(samples.stamps_ns):
            self._batched_ns = int(samples.stamps_ns[-1])
            self._batches.send(samples)

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._begin_next_map()
        response.success, response.message = True, "A new map begins. The one so far is being saved."
        self.get_logger().info(response.message)
        return response
