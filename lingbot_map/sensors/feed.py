"""The messages that 3D mapping takes from a recording."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from lingbot_map.errors import InputError
from lingbot_map.sensors.bag import Bag, Topic
from lingbot_map.sensors.laser_bag import odometry_topic
from lingbot_map.sensors.messages import Message
from lingbot_map.settings import AdapterSettings

Messages = Iterable[tuple[str, Message | None]]  # each after its type


@dataclass(frozen=True)
class Feed:
    """Messages that can be gone through again and again."""

    read: Callable[[], Messages]

    def __iter__(self) -> Iterator[tuple[str, Message | None]]:
        return iter(self.read())


def feed_of(bag: Bag, settings: AdapterSettings) -> Feed:
    wheels = wheels_in(bag, settings)
    return Feed(lambda: bag.messages(*filter(None, [wheels])))


def wheels_in(bag: Bag, settings: AdapterSettings) -> Topic | None:
    """Wheels are a help and no need, so several Odometry topics are no error unless one is named."""
    try:
        return odometry_topic(bag, settings)
    except InputError:
        if settings.odom_topic:
            raise
        return None
