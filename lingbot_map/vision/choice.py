"""Which of a recording's cameras is used."""

import shlex
from typing import NamedTuple

from lingbot_map.errors import InputError
from lingbot_map.sensors.bag import Bag, Topic
from lingbot_map.sensors.messages import CAMERA_INFO, IMAGE_TYPES, Message, frame_name
from lingbot_map.settings import CameraSettings
from lingbot_map.vision import topics

IMAGE_OPTION, INFO_OPTION = "--set camera.image_topic=", "--set camera.info_topic="


class Source(NamedTuple):
    images: Topic
    infos: Topic
    first_info: Message


def sources_in(bag: Bag, settings: CameraSettings, mounted_frames: list[str]) -> list[Source]:
    """The cameras that have a CameraInfo, the best first. Raises InputError if there are images, but no such camera."""
    named = bag.choose(IMAGE_TYPES, settings.image_topic, IMAGE_OPTION) if settings.image_topic else None
    images = [named] if named else [each for each in bag.of_type(*IMAGE_TYPES) if not topics.is_depth(each.name)]
    images.sort(key=lambda topic: topics.preference(topic.name))
    sources = [source for topic in images if (source := _source(bag, topic, settings))]
    if images and not sources:
        raise InputError(
            f"{images[0].name} has no CameraInfo. "
            f"Record {topics.info_topic_of(images[0].name)} too, or name its topic with {INFO_OPTION}TOPIC."
        )

    def drawbacks(source: Source) -> tuple[bool, ...]:
        return (
            source.infos.name != topics.info_topic_of(source.images.name),
            not source.first_info.k[0] > 0,
            frame_name(source.first_info.header.frame_id) not in mounted_frames,
        )

    return sorted(sources, key=drawbacks)


def notes_on(sources: list[Source]) -> list[str]:
    """A sentence, if there was a choice. Topics that share a CameraInfo are of one camera."""
    return [
        f"Only the camera on {sources[0].images.name} is used. For another: {IMAGE_OPTION}{shlex.quote(images.name)}"
        for images, infos, _ in sources
        if infos != sources[0].infos
    ][:1]


def _source(bag: Bag, images: Topic, settings: CameraSettings) -> Source | None:
    """With the CameraInfo that is asked for, or that beside the images, or else the only one, if it lies above them."""
    every = bag.of_type(CAMERA_INFO)
    chosen = [topic for topic in every if topic.name == topics.info_topic_of(images.name)]
    if settings.info_topic:
        chosen = list(filter(None, [bag.choose((CAMERA_INFO,), settings.info_topic, INFO_OPTION)]))
    elif not chosen and len(every) == 1:
        chosen = [topic for topic in every if images.name.startswith(topic.name.rpartition("/")[0] + "/")]
    return next((Source(images, topic, info) for topic, _, info in bag.read(chosen) if info), None)
