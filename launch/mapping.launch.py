"""Map live: starts the five nodes. Ctrl-C saves the result."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from lingbot_map.formats.settings_file import read_settings, values_of
from lingbot_map.nodes import DEFAULT_OUTPUT, STAGES

CONFIG = Path(__file__).resolve().parent.parent / "config"
ARGUMENTS = {
    "points": ("", "The PointCloud2 topic. Empty: as in params_file, else /velodyne_points."),
    "imu": ("", "The Imu topic. Empty: as in params_file, else /imu/data."),
    "params_file": (str(CONFIG / "vlp16.yaml"), "A YAML file of settings."),
    "output": (DEFAULT_OUTPUT, "The folder for the result. An earlier result in it is moved aside."),
    "rviz": ("false", "Whether to start RViz2."),
    "use_sim_time": ("false", "Whether to follow /clock."),
}


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=value, description=text) for name, (value, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])


def nodes(context: LaunchContext) -> list[Node]:
    """The settings are read here, once: so every form of file works, and a mistake stops the launch with one line."""
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    topics = [f"adapter.{name}_topic={given[name]}" for name in ("points", "imu") if given[name]]
    values = values_of(read_settings(Path(given["params_file"]).expanduser(), topics)) | {"output": given["output"]}
    clock = {"use_sim_time": ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)}
    parameters = {name: as_parameter(value) for name, value in values.items()}
    stages = [
        Node(
            package="lingbot_map",
            executable="lingbot-node",
            exec_name=stage,
            arguments=[stage],
            parameters=[parameters, clock],
            output="screen",
            sigkill_timeout="60",  # saving a large map may take longer than launch usually waits
            on_exit=Shutdown(reason=f"the {stage} node has ended"),
        )
        for stage in STAGES
    ]
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(CONFIG / "mapping.rviz")],
        parameters=[clock],
        condition=IfCondition(given["rviz"]),
    )
    return [*stages, rviz]


def as_parameter(value: object) -> object:
    """Text stays text, and an empty list, which ROS cannot pass, goes as empty text."""
    if value == ():
        value = ""
    return ParameterValue(value, value_type=str) if isinstance(value, str) else value
