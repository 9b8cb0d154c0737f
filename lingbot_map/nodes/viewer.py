"""The node that serves the browser view. It reads public topics in a process of its own, so no stage waits for it."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cache, partial
from time import monotonic
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from map_msgs.msg import OccupancyGridUpdate
from nav_msgs.msg import OccupancyGrid, Path
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from lingbot_map.arrays import Floats
from lingbot_map.formats.cloud_reader import Cloud
from lingbot_map.geometry.level import level_part
from lingbot_map.nodes.channels import Wiring, latched
from lingbot_map.nodes.diagnostics import ERROR, OK
from lingbot_map.nodes.loop import Reader
from lingbot_map.nodes.messages import matrix_of
from lingbot_map.nodes.parameters import MAP, declare_output, declare_saved_map
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.planning.floorplan import Floorplan
from lingbot_map.records.mapping import Grid
from lingbot_map.sensors.layouts import DATATYPES
from lingbot_map.sensors.messages import stamp_ns_of
from lingbot_map.sensors.mounts import pose_of
from lingbot_map.viewer.alignment import Mount
from lingbot_map.viewer.live import LiveFeed
from lingbot_map.viewer.scene import SWEEP_POINTS, Notice, Scene, cloud_message
from lingbot_map.viewer.server import Server
from lingbot_map.viewer.wire import thinned

LOSSY = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
POSES = "lingbot/pose", "lingbot/stage/poses"  # of each sweep: T_map_base and T_odom_base
CLOUD_POINTS = 150_000
SILENCE_S, SAVE_S = 5.0, 120.0
NICENESS = 10
FIGURES = {  # by stage and key on /diagnostics
    **{(stage, "sweeps"): ("Sweeps", "{}") for stage in ("odometry", "laser")},
    **{(stage, "latency_ms"): ("Latency", "{} ms") for stage in ("odometry", "laser")},
    ("graph", "loop_closures"): ("Loop closures", "{}"),
}


class ViewerNode(StageNode):
    """What costs the other nodes something to publish is subscribed to only while a page shows it."""

    stage_name = "viewer"

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        if wiring.stages == [self.stage_name]:
            os.nice(NICENESS)
        folder = declare_saved_map(self, MAP) or declare_output(self)
        self._scene = Scene(folder.name, folder, self.settings, is_live=True)
        self._scene.save = self._ask_to_save
        self._feed, self._server = LiveFeed(self._scene), Server(self._scene, self.settings.viewer)
        self._exit = ExitStack()
        self._poses = {topic: deque[tuple[int, Floats]](maxlen=20) for topic in POSES}
        self._statuses: dict[str, tuple[DiagnosticStatus, float]] = {}  # by stage, with when it came
        self._map_ns = 0
        self._saver = self.create_client(Trigger, "lingbot/save")
        self._asked: deque[Future[Notice]] = deque()
        self._saving: dict[int, tuple[Future[Notice], float]] = {}  # by request, with when to give up
        self.read(OccupancyGrid, "map", latched(1), self._on_map)
        self.read(TFMessage, "lingbot/mount", latched(1), self._on_mount)
        self.read(PointCloud2, "lingbot/loops", latched(1), lambda ends: self._scene.show_loops(_cloud(ends).xyz_m()))
        self.read(DiagnosticArray, "/diagnostics", QoSProfile(depth=50), self._on_diagnostics)
        self._costly: dict[str, tuple[Any, QoSProfile, Callable[[Any], None]]] = {
            **{topic: (PoseWithCovarianceStamped, LOSSY, partial(self._on_pose, topic)) for topic in POSES},
            "lingbot/sweep": (PointCloud2, LOSSY, self._on_sweep),
            "map_updates": (OccupancyGridUpdate, QoSProfile(depth=5), self._on_patch),
            "lingbot/path": (Path, latched(1), self._on_path),
            "lingbot/cloud": (PointCloud2, latched(1), self._on_cloud),
        }
        self._open = {topic: self._subscribe(topic) for topic in self._costly}  # so that the loop has room for all
        self.every(0.2, self._follow_demand)
        self.every(0.2, self._follow_saves)
        self.every(1.0, self._show_health)

    def start(self) -> None:
        super().start()
        self._exit.enter_context(self._server.running())
        print(self._server.invitation, flush=True)  # not logged: /rosout would hand the token to the whole network

    def finish(self) -> None:
        for answer in (*self._asked, *(answer for answer, _ in self._saving.values())):
            answer.cancel()
        self._scene.save = None
        self._exit.close()
        super().finish()

    def _subscribe(self, topic: str) -> Reader:
        kind, qos, receive = self._costly[topic]
        return self.read(kind, topic, qos, receive)

    def _follow_demand(self) -> None:
        demand = self._scene.demand
        for topic in self._costly:
            is_wanted = demand.clouds if topic == "lingbot/cloud" else demand.pages
            if is_wanted and topic not in self._open:
                self._open[topic] = self._subscribe(topic)
            elif not is_wanted and topic in self._open:
                self.stop_reading(self._open.pop(topic))

    def _on_map(self, message: OccupancyGrid) -> None:
        info, self._map_ns = message.info, stamp_ns_of(message)
        if len(message.data) == info.height * info.width > 0 and info.resolution > 0:
            cells = np.frombuffer(message.data, np.int8).reshape(info.height, info.width)
            x, y, _, yaw_rad = level_part(matrix_of(info.origin)).tolist()
            self._scene.show_floorplan(Floorplan(Grid(cells, float(f"{info.resolution:.6g}"), (x, y), yaw_rad)))

    def _on_patch(self, message: OccupancyGridUpdate) -> None:
        if stamp_ns_of(message) >= self._map_ns and len(message.data) == message.height * message.width:
            patch = np.frombuffer(message.data, np.int8).reshape(message.height, message.width)
            self._feed.add_patch(message.x, message.y, patch)

    def _on_mount(self, message: TFMessage) -> None:
        for each in message.transforms:
            self._feed.add_mount(Mount(each.header.frame_id, each.child_frame_id, pose_of(each.transform)))

    def _on_pose(self, topic: str, message: PoseWithCovarianceStamped) -> None:
        self._poses[topic].append((stamp_ns_of(message), matrix_of(message.pose.pose)))

    def _on_sweep(self, message: PointCloud2) -> None:
        for topic in POSES:
            self._open[topic].drain()
        T_map_base, T_odom_base = (dict(self._poses[topic]).get(stamp_ns_of(message)) for topic in POSES)
        if T_map_base is not None:
            self._feed.add_sweep(T_map_base, T_odom_base, Cloud(thinned(_cloud(message).rows, SWEEP_POINTS)).xyz_m())

    def _on_path(self, message: Path) -> None:
        positions = (each.pose.position for each in message.poses)
        self._scene.show_path(np.array([(each.x, each.y, each.z) for each in positions]).reshape(-1, 3))

    def _on_cloud(self, message: PointCloud2) -> None:
        self._scene.offer_cloud(cache(partial(cloud_message, _cloud(message), CLOUD_POINTS)))

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        prefix = f"{self.get_namespace()}/lingbot_".lstrip("/")
        for status in message.status:
            if status.name.startswith(prefix) and (stage := status.name.removeprefix(prefix)) != self.stage_name:
                self._statuses[stage] = status, monotonic()

    def _show_health(self) -> None:
        notices, figures = [], {}
        for stage, (status, heard_s) in self._statuses.items():
            if monotonic() - heard_s > SILENCE_S:
                notices.append(Notice("error", f"The {stage} node has fallen silent. See the launch's output."))
            elif status.level != OK:
                notices.append(Notice("error" if status.level == ERROR else "warning", status.message))
            for each in status.values:
                if shown := FIGURES.get((stage, each.key)):
                    figures[shown[0]] = shown[1].format(each.value)
        if not self._statuses:
            notices.append(Notice("warning", "No node has been heard yet. They may still be starting."))
        self._scene.show_health(notices or [Notice("ok", "All nodes are working.")], dict(sorted(figures.items())))

    def _ask_to_save(self) -> Future[Notice]:
        """From the server's thread."""
        self._asked.append(answer := Future[Notice]())
        return answer

    def _follow_saves(self) -> None:
        while self._asked:
            answer = self._asked.popleft()
            if self._saver.service_is_ready():
                self._saving[self._saver.handle.send_request(Trigger.Request())] = answer, monotonic() + SAVE_S
            else:
                answer.set_result(Notice("error", "No export node is running, so there is no new map to save."))
        if self._saving:
            header, response = self._saver.handle.take_response(Trigger.Response)
            if header and (waiting := self._saving.pop(header.request_id.sequence_number, None)):
                waiting[0].set_result(Notice("ok" if response.success else "error", response.message))
        for number in [number for number, (_, last_s) in self._saving.items() if monotonic() > last_s]:
            self._saving.pop(number)[0].set_result(Notice("error", "The export node has not answered. See its log."))


def _cloud(message: PointCloud2) -> Cloud:
    """Of one that our own nodes have published."""
    names, types, offsets = zip(*((f.name, DATATYPES[f.datatype], f.offset) for f in message.fields), strict=True)
    layout = np.dtype({"names": names, "formats": types, "offsets": offsets, "itemsize": message.point_step})
    return Cloud(np.frombuffer(message.data, layout))
