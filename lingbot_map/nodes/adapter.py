"""The node that listens to the sensors. No other does, since every IMU message costs each listener dearly."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sensor_msgs.msg import Imu, PointCloud2
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from lingbot_map.errors import InputError
from lingbot_map.meter import Meter
from lingbot_map.nodes.cdr import imu_from
from lingbot_map.nodes.channels import CAPTURES, IMU_BATCHES, Outlet, Wiring
from lingbot_map.nodes.diagnostics import ERROR, WARN, Problem
from lingbot_map.nodes.sensor import Sensor, StaticTransforms, published_topics
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.sensors.adapter import Adapter, warm_up
from lingbot_map.sensors.laps import Laps
from lingbot_map.sensors.lidar import Lidar
from lingbot_map.sensors.messages import CLOUD, IMU, LIDAR_TYPES, TF, Message
from lingbot_map.sensors.mounts import Mounts

USUAL_POINTS_TOPIC, USUAL_IMU_TOPIC = "velodyne_points", "imu/data"
BATCH_HZ = 55  # how often the IMU is read, and so the rate of the odometry
SLOWEST_LIDAR_HZ, SLOWEST_IMU_HZ = 4.0, 45.0
APART_S = 2.0  # stamps that differ by more are not of one clock


class AdapterNode(StageNode):
    stage_name, sink = "adapter", CAPTURES

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        settings = self.settings.adapter
        self._mounts, self._laps, self._clouds = Mounts(settings), Laps(), Lidar()
        self._batches, self._batched_ns = Outlet(self, wiring, IMU_BATCHES), 0
        self._static = StaticTransforms(self, partial(self._add, TF))
        points_topic, imu_topic = settings.points_topic or USUAL_POINTS_TOPIC, settings.imu_topic or USUAL_IMU_TOPIC
        self._lidar = Sensor(
            self, PointCloud2, points_topic, CAPTURES.depth, self._on_cloud, "points", other_types=LIDAR_TYPES[1:]
        )
        self._imu = Sensor(self, Imu, imu_topic, 4000, partial(self._sort, IMU), "imu", imu_from)
        self.every(1 / BATCH_HZ, self._pass_imu_on)
        self.create_service(Trigger, "lingbot/reset", self._on_reset)

    def warm_up(self) -> None:
        warm_up()

    def start(self) -> None:
        super().start()
        self.begin_map()

    def begin(self) -> None:
        self._stage = Adapter(self.settings.adapter, mounts=self._mounts)
        self.meter = Meter(self.stage_name, self._stage.warnings)
        self._batched_ns = self._lidar.pulse.missing = 0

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
        if self._stage.is_waiting and not self._mounts.frames():
            topics = ", ".join(published_topics(self, TFMessage)) or "no topic"
            yield WARN, f"Nothing has come on {self._static.topic}. Transforms are on {topics}."
        # Each stamp against the time of its publication, so that a queue of old clouds does not pass for a clock.
        lidar_s, imu_s = ((each.pulse.stamp_ns - each.reader.published_ns) * 1e-9 for each in (lidar, imu))
        if imu.pulse.count and not imu.is_silent and abs(imu_s - lidar_s) > APART_S:
            yield ERROR, f"The IMU's stamps are {imu_s - lidar_s:+.1f} s from the LiDAR's. Stamp both by one clock."
        elif abs(lidar_s) > APART_S and abs(ahead_s := (lidar.pulse.stamp_ns - self.now_ns()) * 1e-9) > APART_S:
            yield (
                WARN,
                f"The clouds' stamps are {ahead_s:+.1f} s from ROS time. Mapping works, but nav2 will not. "
                "With a bag or a simulator, set use_sim_time:=true; else have the driver use the host's clock.",
            )

    def _on_cloud(self, message: Message | None) -> None:
        self._static.drain()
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
        self._imu.reader.wakes = self._stage.is_waiting  # then the very next message may complete a sweep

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
        self.begin_map()
        response.success, response.message = True, "A new map begins. The one so far is being saved."
        self.get_logger().info(response.message)
        return response
