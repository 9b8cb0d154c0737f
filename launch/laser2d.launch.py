"""Map live with a 2D laser, or with map:= find the robot in a saved map. Of tf, only map -> odom is published."""

from dataclasses import replace

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction

from lingbot_map.nodes import LASER_LOCALISING, LASER_STAGES
from lingbot_map.nodes.launching import ARGUMENTS, CONFIG, Session, declared
from lingbot_map.sensors.scan import USUAL_SCAN_TOPIC

SHARED_ARGUMENTS = {
    name: each for name, each in ARGUMENTS.items() if name not in ("points", "imu", "camera", "camera_info")
}
OWN_ARGUMENTS = {
    "scan": ("", "The LaserScan topic. Empty: as in params_file, else scan."),
    "odom": ("", "The Odometry topic, which serves if tf has no odom frame. Empty: as in params_file, else odom."),
    "params_file": (str(CONFIG / "laser2d.yaml"), "A YAML file of settings."),
    "map": ("", "The result folder of a saved map to localise in, or its map.yaml. Empty: make a map."),
    "stages": ("", "The nodes to start on this host. Empty: all."),
}


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*declared(SHARED_ARGUMENTS | OWN_ARGUMENTS), OpaqueFunction(function=actions)])


def actions(context: LaunchContext) -> list[Action]:
    is_localising = bool(context.launch_configurations["map"])
    session = Session(context, ("map",) if is_localising else ("output", "resume"), sensors=("scan", "odom"))
    session.given["stages"] = session.given["stages"] or ",".join(LASER_LOCALISING if is_localising else LASER_STAGES)
    adapter = session.settings.adapter  # a scan topic tells every node that the sensor is planar
    session.settings = replace(
        session.settings, adapter=replace(adapter, scan_topic=adapter.scan_topic or USUAL_SCAN_TOPIC)
    )
    return [*session.stage_nodes(), *session.viewers()]
