"""What a pipeline maps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from lingbot_map.sensors.bag import Bag
from lingbot_map.sensors.feed import Feed, Messages, feed_of
from lingbot_map.sensors.given import GivenPoses, given_poses
from lingbot_map.sensors.laser_bag import robot_messages, scan_topic
from lingbot_map.sensors.messages import IMAGE_TYPES
from lingbot_map.settings import Settings

if TYPE_CHECKING:
    from lingbot_map.vision.film import Film


@dataclass(frozen=True)
class Recording:
    messages: Messages  # unless they are an iterator, they are read again if a sensor proves wrong
    has_imu: bool = True
    is_planar: bool = False  # of a 2D laser
    sweep_count: int = 0
    warnings: Sequence[str] = ()
    film: "Callable[[], Film] | None" = None  # opens its camera
    given: GivenPoses | None = None  # in place of matching


def recording_of(bag: Bag, settings: Settings, poses: str | None = None) -> Recording:
    """`poses` is a TUM file, or "odom" for the bag's own odometry."""
    given = None if poses is None else given_poses(poses, bag, settings.adapter)
    if scans := scan_topic(bag, settings.adapter):
        messages = Feed(partial(robot_messages, bag, settings.adapter, scans))
        return Recording(messages, False, True, scans.count, bag.warnings, given=given)
    film = None
    if settings.camera.use and not given and (settings.camera.image_topic or bag.of_type(*IMAGE_TYPES)):
        from lingbot_map.vision.film import Film

        film = partial(Film, bag, settings)
    return Recording(feed_of(bag, settings.adapter), bag.has_imu, False, bag.cloud_count, bag.warnings, film, given)
