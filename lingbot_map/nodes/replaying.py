"""What replay.launch.py adds: the bag's player."""

from dataclasses import replace
from pathlib import Path

from launch.action import Action
from launch.actions import ExecuteProcess, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessIO
from launch.events.process import ProcessIO

from lingbot_map.errors import InputError
from lingbot_map.nodes import READY
from lingbot_map.nodes.launching import CONFIG, Session
from lingbot_map.sensors.bag import open_bag
from lingbot_map.sensors.feed import wheels_in
from lingbot_map.vision.topics import info_topic_of

DISCOVERY_S = "4"  # a busy host can miss a new participant, and Fast DDS announces it again only after 3 s
LAST_ACK_MS = "3000"


def bag_player(session: Session) -> Action:
    """Also sets the session's topics to the bag's. Only they are played: an old /map, /tf or /cmd_vel would do harm."""
    path, rate = Path(session.given["bag"]).expanduser().absolute(), session.given["rate"]
    if not (rate.replace(".", "", 1).isdecimal() and float(rate) > 0):
        raise InputError(f"rate cannot be {rate!r}. Give a number above 0, such as 1.5.")
    with open_bag(path, session.settings.adapter, option="{}:=") as bag:
        if not bag.is_rosbag2:
            raise InputError(f"ROS 2 cannot play {path}. Map it with `lingbot-map build`.")
        points_topic, imu_topic = bag.points.name, bag.imu.name if bag.imu else ""
        odom_topic = wheels.name if (wheels := wheels_in(bag, session.settings.adapter)) else ""
        static_topics = [topic.name for topic in bag.static]
    topics = [*filter(None, [points_topic, imu_topic, odom_topic])]
    if (camera := session.settings.camera).is_live:
        image_topic = "/" + camera.image_topic.lstrip("/")
        topics += [image_topic, "/" + (camera.info_topic or info_topic_of(image_topic)).lstrip("/")]
    adapter = replace(session.settings.adapter, points_topic=points_topic, imu_topic=imu_topic, odom_topic=odom_topic)
    session.settings = replace(session.settings, adapter=adapter)
    tf_static = (
        f"/{session.namespace}/tf_static" if session.namespace and session.flag("namespaced_tf") else "/tf_static"
    )
    command = [
        *("ros2", "bag", "play", str(path), "--clock", "40", "--rate", rate),
        *("--delay", DISCOVERY_S, "--wait-for-all-acked", LAST_ACK_MS, "--disable-keyboard-controls"),
        *("--qos-profile-overrides-path", str(CONFIG / "replay_qos.yaml")),
        *(["--loop"] if session.flag("loop") else []),
        *(["--remap", *(f"{topic}:={tf_static}" for topic in static_topics)] if static_topics else []),
        *("--topics", *topics, *static_topics),
    ]
    ending = Shutdown(reason="the bag has ended")
    return ExecuteProcess(
        cmd=command, name="player", additional_env=session.environment, output="screen", on_exit=ending
    )


def once_ready(nodes: list[Action], action: Action) -> Action:
    """Start the action when each of these processes has said that it is ready."""
    waiting = set(nodes)

    def on_output(event: ProcessIO) -> Action | None:
        if event.action not in waiting or READY.encode() not in event.text:
            return None
        waiting.remove(event.action)
        return None if waiting else action

    return RegisterEventHandler(OnProcessIO(on_stdout=on_output))
