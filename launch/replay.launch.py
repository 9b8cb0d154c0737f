"""Map a bag through the live nodes. It plays once they are ready, and the result is saved when it ends."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction

from lingbot_map.nodes.launching import ARGUMENTS, Session, declared
from lingbot_map.nodes.replaying import bag_player, once_ready

OWN_ARGUMENTS = {
    "bag": (None, "A ROS 2 bag's folder, or an .mcap or .db3 file."),
    "rate": ("1.0", "How many times faster than it was recorded."),
    "loop": ("false", "Whether to play it again and again, each time into a new map."),
    "points": ("", "The PointCloud2 topic. Empty: as in params_file, else the bag's only one."),
    "imu": ("", "The Imu topic. Empty: as in params_file, else the bag's only one."),
    "use_sim_time": ("true", "Whether to follow the player's /clock."),
}


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*declared({**ARGUMENTS, **OWN_ARGUMENTS}), OpaqueFunction(function=actions)])


def actions(context: LaunchContext) -> list[Action]:
    session = Session(context)
    player = bag_player(session)
    nodes = session.stage_nodes()
    return [once_ready(nodes, player), *nodes, *session.viewers()]
