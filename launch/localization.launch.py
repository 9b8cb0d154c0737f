"""Find and follow the robot in a saved map, in place of AMCL and nav2's map server. The map is never altered."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction

from lingbot_map.nodes import LOCALISING
from lingbot_map.nodes.launching import ARGUMENTS, Session, declared

SHARED_ARGUMENTS = {name: each for name, each in ARGUMENTS.items() if name not in ("output", "resume")}
OWN_ARGUMENTS = {
    "map": (None, "The result folder of a saved map, or its map.yaml."),
    "stages": (",".join(LOCALISING), "The nodes to start on this host."),
    "velodyne": ("false", "Whether to start the driver of a VLP-16."),
}


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*declared({**SHARED_ARGUMENTS, **OWN_ARGUMENTS}), OpaqueFunction(function=actions)])


def actions(context: LaunchContext) -> list[Action]:
    session = Session(context, folders=("map",))
    return [*session.stage_nodes(), *session.velodyne(), *session.viewers()]
