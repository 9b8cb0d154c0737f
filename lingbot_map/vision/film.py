"""A recorded camera. Its images are read apart from the other topics, and only as far as the sweeps have got."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress

from lingbot_map.errors import InputError
from lingbot_map.meter import Meter
from lingbot_map.records.mapping import MapUpdate
from lingbot_map.records.tracking import Prepared, Registered
from lingbot_map.sensors.bag import Bag, Topic
from lingbot_map.sensors.messages import CAMERA_INFO, IMAGE_TYPES, Message, stamp_ns_of
from lingbot_map.sensors.mounts import Mounts
from lingbot_map.sensors.stamps import RisingStamps
from lingbot_map.settings import CameraSettings, Settings
from lingbot_map.vision import topics
from lingbot_map.vision.joining import OLDEST_NS, Joiner
from lingbot_map.vision.painter import Painter, warm_up


class Film:
    """Whatever is wrong with a camera is a warning: the sweeps then pass as they are."""

    def __init__(self, bag: Bag, settings: Settings) -> None:
        self._notes: list[str] = []
        mounts = Mounts(settings.adapter)
        self._joiner, self._order = Joiner(mounts), RisingStamps[Message]()
        self._camera, self._next = None, None
        self._painter = Painter()
        self.meter = Meter("camera", self.warnings)
        image = _image_topic(bag, settings.camera, self._notes)
        info = image and _info(bag, image, settings.camera, self._notes)
        if image is None or info is None:
            return
        try:
            from lingbot_map.vision.stage import Camera
        except ImportError:
            self._notes.append(topics.NO_OPENCV)
            return
        self._camera = Camera(topics.is_rectified(image.name))
        self._camera.info = info
        warm_up()
        for tf in filter(None, _messages(bag, bag.static)):
            mounts.add(tf)
        self._images = self._in_order(_messages(bag, [image]))

    def joined(self, prepared: Prepared) -> Prepared:
        """With the views that were taken since the sweep before."""
        return self.meter.sweep(self._joined, prepared)

    def keep_shots(self, registered: Registered) -> None:
        self.meter.timed(self._painter.add, registered)

    def painted(self, update: MapUpdate) -> MapUpdate:
        return self.meter.timed(self._painter.painted, update)

    def _joined(self, prepared: Prepared) -> Prepared:
        stamp_ns = prepared.capture.sweep.stamp_ns
        while self._camera and (image := self._next or next(self._images, None)):
            self._next, self._joiner.newest_ns = image, stamp_ns_of(image)
            if stamp_ns_of(image) > stamp_ns:
                break
            self._next = None
            if stamp_ns - stamp_ns_of(image) <= OLDEST_NS and (view := self._camera.add(image)):
                self._joiner.add(view)
        return self._joiner.joined(prepared)

    def warnings(self) -> list[str]:
        if self._camera is None:
            return self._notes
        refused = self._order.refused
        unordered = [f"Images skipped because their stamps repeated or were out of order: {refused}."] * (refused > 0)
        return [*self._notes, *unordered, *(self._camera.warnings() + self._joiner.warnings())]

    def _in_order(self, images: Iterable[Message | None]) -> Iterator[Message]:
        for image in images:
            if image is not None:
                yield from self._order.add(stamp_ns_of(image), image)
            elif self._camera:
                self._camera.add(None)
        yield from self._order.flush()


def _messages(bag: Bag, chosen: list[Topic]) -> Iterator[Message | None]:
    with suppress(InputError):  # the reading of the sweeps meets the same damage, and reports it
        yield from (each.message for each in bag.read(chosen))


def _image_topic(bag: Bag, settings: CameraSettings, notes: list[str]) -> Topic | None:
    """The one that is asked for, or else the best of those with a calibration."""
    option = "--set camera.image_topic="
    if settings.image_topic:
        return bag.choose(IMAGE_TYPES, settings.image_topic, option)
    infos = {topic.name for topic in bag.of_type(CAMERA_INFO)}
    images = [topic for topic in bag.of_type(*IMAGE_TYPES) if not topics.is_depth(topic.name)]
    images.sort(key=lambda topic: (topics.info_topic_of(topic.name) not in infos, topics.preference(topic.name)))
    if others := [each for each in images if topics.info_topic_of(each.name) != topics.info_topic_of(images[0].name)]:
        notes.append(f"Only the camera on {images[0].name} is used. For another: {option}{shlex.quote(others[0].name)}")
    return images[0] if images else None


def _info(bag: Bag, image: Topic, settings: CameraSettings, notes: list[str]) -> Message | None:
    """The first CameraInfo beside the image, or else in the namespace round it."""
    infos = bag.of_type(CAMERA_INFO)
    chosen = [topic for topic in infos if topic.name == topics.info_topic_of(image.name)]
    if settings.info_topic:
        chosen = list(filter(None, [bag.choose((CAMERA_INFO,), settings.info_topic, "--set camera.info_topic=")]))
    elif not chosen and len(infos) == 1:
        chosen = [topic for topic in infos if image.name.startswith(topic.name.rpartition("/")[0] + "/")]
    info = next(filter(None, _messages(bag, chosen)), None)
    if info is None:
        notes.append(
            f"The camera is not used: {image.name} has no CameraInfo. "
            f"Record {topics.info_topic_of(image.name)} too, or name its topic with --set camera.info_topic=TOPIC."
        )
    return info
