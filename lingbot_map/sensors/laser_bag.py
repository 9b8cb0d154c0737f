"""What a 2D laser's map takes from a bag."""

from collections.abc import Iterator
from types import SimpleNamespace

from lingbot_map.sensors.bag import Bag, Topic
from lingbot_map.sensors.messages import LIDAR_TYPES, TF, Message
from lingbot_map.sensors.scan import SCAN
from lingbot_map.sensors.wheels import ODOMETRY, is_odom_frame
from lingbot_map.settings import AdapterSettings

USUAL_ODOM_TOPIC = "odom"
MOUNTS_NS = 10_000_000_000  # a fixed transform on /tf is repeated more often than this


def scan_topic(bag: Bag, settings: AdapterSettings) -> Topic | None:
    """None if the bag is to be mapped in 3D."""
    if not settings.scan_topic and (settings.points_topic or bag.of_type(*LIDAR_TYPES)):
        return None
    return bag.choose((SCAN,), settings.scan_topic, "--set adapter.scan_topic=")


def odometry_topic(bag: Bag, settings: AdapterSettings) -> Topic | None:
    usual = [topic for topic in bag.of_type(ODOMETRY) if topic.name.split("/")[-1] == USUAL_ODOM_TOPIC]
    if len(usual) == 1 and not settings.odom_topic:
        return usual[0]
    return bag.choose((ODOMETRY,), settings.odom_topic, "--set adapter.odom_topic=")


def robot_messages(bag: Bag, settings: AdapterSettings, *sensors: Topic) -> Iterator[tuple[str, Message | None]]:
    """The static transforms, then these sensors and the robot's odometry as recorded, each after its type.

    If the odometry has a topic, /tf gives only the fixed transforms that ROS 1 robots repeat there.
    """
    moving, odometry = [topic for topic in bag.of_type(TF) if topic not in bag.static], odometry_topic(bag, settings)
    for _, _, message in bag.read(bag.static):
        yield TF, _without_odometry(message)
    first_ns = None
    for _, arrival_ns, message in bag.read(moving if odometry else []):
        first_ns = arrival_ns if first_ns is None else first_ns
        if arrival_ns > first_ns + MOUNTS_NS:
            break
        yield TF, _without_odometry(message)
    for topic, _, message in bag.read([*sensors, *([odometry] if odometry else moving)]):
        yield topic.msgtype, message


def _without_odometry(tf: Message | None) -> Message:
    transforms = tf.transforms if tf else []
    return SimpleNamespace(transforms=[each for each in transforms if not is_odom_frame(each.header.frame_id)])
