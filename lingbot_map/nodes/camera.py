"""The node that follows a camera's features. Whatever is wrong with the camera, the other nodes map on."""

from collections.abc import Iterator

from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from lingbot_map.meter import Meter
from lingbot_map.nodes.channels import VIEWS, Outlet, Wiring
from lingbot_map.nodes.diagnostics import WARN, Problem
from lingbot_map.nodes.sensor import Sensor
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.sensors.messages import Message
from lingbot_map.vision import topics

USUAL_TOPIC = "camera/image_raw"
QUEUE = 10  # images
SLOWEST_HZ = 4.0


class CameraNode(StageNode):
    stage_name = "camera"

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        self._views, self._features = Outlet(self, wiring, VIEWS), 0
        self._sensors: list[Sensor] = []
        try:
            from lingbot_map.vision.stage import Camera
        except ImportError:
            self.meter = Meter(self.stage_name, lambda: [topics.NO_OPENCV])
            self._views.send((None, self.meter.status()))
            return
        topic = self.settings.camera.image_topic or USUAL_TOPIC
        self._stage = Camera(topics.is_rectified(topic))
        self.meter = Meter(self.stage_name, self._stage.warnings)
        kind = CompressedImage if topic.endswith(topics.TRANSPORT) else Image
        info_topic = self.settings.camera.info_topic or topics.info_topic_of(topic)
        self._info = Sensor(self, CameraInfo, info_topic, QUEUE, self._on_info, "camera_info")
        self._images = Sensor(self, kind, topic, QUEUE, self._on_image, "camera")
        self._sensors = [self._images, self._info]

    def figures(self) -> dict[str, object]:
        return {"camera_hz": round(self._images.pulse.rate_hz, 1), "features": self._features} if self._sensors else {}

    def problems(self) -> Iterator[Problem]:
        if not self._sensors:
            yield WARN, topics.NO_OPENCV
            return
        yield from ((WARN, text) for _, text in self._images.problems(SLOWEST_HZ))
        if self._images.pulse.count and self._stage.info is None:
            yield from ((WARN, text) for _, text in self._info.problems(0.0))

    def _on_info(self, info: Message | None) -> None:
        self._stage.info = info or self._stage.info

    def _on_image(self, image: Message | None) -> None:
        self._info.reader.drain()
        if self._stage.info is None and not self._info.is_silent:  # it may yet come
            return
        view = self.meter.sweep(self._stage.add, image)
        self._features = len(view.ids) if view else self._features
        if view or self.meter.sweeps % QUEUE == 1:
            self._views.send((view, self.meter.status()))
