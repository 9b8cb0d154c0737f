"""Map live. Ctrl-C saves the result."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction

from lingbot_map.nodes.launching import ARGUMENTS, Session, declared

OWN_ARGUMENTS = {"velodyne": ("false", "Whether to start the driver of a VLP-16.")}


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*declared(ARGUMENTS | OWN_ARGUMENTS), OpaqueFunction(function=actions)])


def actions(context: LaunchContext) -> list[Action]:
    session = Session(context)
    return [*session.stage_nodes(), *session.velodyne(), *session.viewers()]
