"""What the launch files are made of."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from ament_index_python import PackageNotFoundError, get_package_share_directory
from launch.action import Action
from launch.actions import DeclareLaunchArgument, Shutdown
from launch.launch_context import LaunchContext
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from rclpy.exceptions import InvalidNamespaceException
from rclpy.validate_namespace import validate_namespace

from lingbot_map.errors import InputError
from lingbot_map.formats.settings_file import BOOLEANS, read_settings, values_of
from lingbot_map.nodes import APART, DEFAULT_OUTPUT, LAUNCHER_PID, STAGES, stages_from
from lingbot_map.nodes.dds import dds_environment
from lingbot_map.settings import Settings

CONFIG = Path(get_package_share_directory("lingbot_map")) / "config"
ARGUMENTS = {
    "points": ("", "The PointCloud2 topic. Empty: as in params_file, else velodyne_points."),
    "imu": ("", "The Imu topic. Empty: as in params_file, else imu/data."),
    "camera": ("", "An Image topic, or a CompressedImage topic that ends in /compressed. Empty: as in params_file."),
    "camera_info": ("", "The CameraInfo topic. Empty: as in params_file, else camera_info beside the image."),
    "params_file": (str(CONFIG / "vlp16.yaml"), "A YAML file of settings."),
    "output": (DEFAULT_OUTPUT, "The folder for the result. An earlier result in it is moved aside."),
    "resume": ("", "A result folder whose map is to go on."),
    "rviz": ("false", "Whether to start RViz2."),
    "web": ("false", "Whether to serve the browser view."),
    "web_host": ("", "Where it listens: 0.0.0.0 for other devices. Empty: as in params_file, else loopback."),
    "web_port": ("", "Its port. Empty: as in params_file, else 8642."),
    "use_sim_time": ("false", "Whether to follow /clock."),
    "composed": ("false", "Whether to run all nodes in one process."),
    "stages": (",".join(STAGES), "The nodes to start on this host."),
    "namespace": ("", "The namespace of the nodes, their topics and their services."),
    "namespaced_tf": ("false", "Whether tf and tf_static are in the namespace too, as with nav2's."),
}
SAVE_S = "120"  # how long a node may take to end before launch kills it


def declared(arguments: Mapping[str, tuple[str | None, str]]) -> list[Action]:
    return [
        DeclareLaunchArgument(name, default_value=value, description=text) for name, (value, text) in arguments.items()
    ]


class Session:
    """One launch's arguments. They are checked here, once, so that a mistake stops the launch with one line."""

    def __init__(
        self,
        context: LaunchContext,
        folders: tuple[str, ...] = ("output", "resume"),
        sensors: tuple[str, ...] = ("points", "imu"),
    ) -> None:
        """Only those `folders` go to the nodes: a launch file that includes ours may have a `map` of its own."""
        self._folders = folders
        self.given: dict[str, str] = dict(context.launch_configurations)
        topics = [f"adapter.{name}_topic={self.given[name]}" for name in sensors if self.given[name]]
        for name, key in ("camera", "image_topic"), ("camera_info", "info_topic"):
            topics += [f"camera.{key}={self.given[name]}"] if self.given.get(name) else []
        web = [f"viewer.{name}={self.given[f'web_{name}']}" for name in ("host", "port") if self.given[f"web_{name}"]]
        self.settings = self._read_settings(topics + web)
        self.environment = dds_environment(CONFIG / "fastdds.xml")
        self.namespace = self.given["namespace"].strip("/")
        try:
            validate_namespace(f"/{self.namespace}")
        except InvalidNamespaceException:
            raise InputError(f"{self.namespace!r} is no namespace. Use only letters, digits, _ and /.") from None

    def _read_settings(self, assignments: list[str]) -> Settings:
        """A saved map is taken up with the settings that made it, unless the user names others."""
        file = Path(self.given["params_file"]).expanduser()
        saved = [Path(self.given[name]).expanduser() for name in self._folders if name != "output" and self.given[name]]
        if file.parent != CONFIG or not saved:
            return read_settings(file, assignments)
        return read_settings(None, assignments, saved[0].parent if saved[0].is_file() else saved[0])

    def flag(self, name: str) -> bool:
        try:
            return (BOOLEANS | {"1": True, "0": False})[self.given[name].lower()]
        except KeyError:
            raise InputError(f"{name} cannot be {self.given[name]!r}. Give true or false.") from None

    def stage_nodes(self) -> list[Node]:
        """If one ends, so does the launch, which saves the map."""
        stages = stages_from(self.given["stages"])
        has_camera = "camera" in stages or (self.settings.camera.is_live and "adapter" in stages)
        stages = [stage for stage in stages if stage != "camera"]
        return [*([self._beside("camera")] if has_camera else []), *([self._mapper(stages)] if stages else [])]

    def _mapper(self, stages: list[str]) -> Node:
        return self._our_node(
            "lingbot",
            stages if self.flag("composed") else [APART, *stages],
            sigterm_timeout=SAVE_S,
            on_exit=Shutdown(reason="the mapping has ended"),
        )

    def viewers(self) -> list[Node]:
        """The mapping goes on if one of them ends."""
        return [*self._rviz(), *self._web()]

    def _web(self) -> list[Node]:
        return [self._beside("viewer")] if self.flag("web") else []

    def _beside(self, name: str) -> Node:
        """A node of ours without which the mapping goes on."""
        return self._our_node(name, [name])

    def _our_node(self, name: str, words: list[str], **options: object) -> Node:
        values = values_of(self.settings) | {folder: self.given[folder] for folder in self._folders}
        environment = {LAUNCHER_PID: str(os.getpid())}
        options |= {"arguments": words, "exec_name": name}
        return self.node("lingbot_map", "lingbot-node", values, (), environment, **options)

    def _rviz(self) -> list[Node]:
        if not self.flag("rviz"):
            return []
        arguments = ["-d", str(CONFIG / "mapping.rviz"), "-f", self.settings.live.map_frame]
        return [self.node("rviz2", "rviz2", {}, arguments=arguments)]

    def velodyne(self) -> list[Node]:
        """The driver of a VLP-16, as its own launch file starts it, but keeping returns from 0.4 m."""
        if not self.flag("velodyne"):
            return []
        calibration = str(_share("velodyne_pointcloud") / "params" / "VLP16db.yaml")
        topic = self.settings.adapter.points_topic or "velodyne_points"
        decoding = {"model": "VLP16", "calibration": calibration, "min_range": 0.4, "max_range": 130.0}
        return [
            self.node("velodyne_driver", "velodyne_driver_node", {"model": "VLP16", "rpm": 600.0}),
            self.node("velodyne_pointcloud", "velodyne_transform_node", decoding, [("velodyne_points", topic)]),
        ]

    def node(
        self,
        package: str,
        executable: str,
        values: Mapping[str, object],
        remappings: Iterable[tuple[str, str]] = (),
        environment: Mapping[str, str] | None = None,
        **options: object,
    ) -> Node:
        _share(package)
        tf = [("/tf", "tf"), ("/tf_static", "tf_static")] if self.flag("namespaced_tf") else []
        values = {**values, "use_sim_time": self.flag("use_sim_time")}
        return Node(
            package=package,
            executable=executable,
            namespace=self.namespace or None,
            parameters=[{name: _as_parameter(value) for name, value in values.items()}],
            remappings=[*remappings, *tf],
            additional_env={**self.environment, **(environment or {})},
            output="screen",
            **options,
        )


def _share(package: str) -> Path:
    try:
        return Path(get_package_share_directory(package))
    except PackageNotFoundError:
        apt_name = f"ros-{os.getenv('ROS_DISTRO', '$ROS_DISTRO')}-{package.replace('_', '-')}"
        raise InputError(f"{package} is not installed. Run `sudo apt install {apt_name}`.") from None


def _as_parameter(value: object) -> object:
    """Text stays text, and an empty list, which ROS cannot pass, goes as empty text."""
    if value == ():
        value = ""
    return ParameterValue(value, value_type=str) if isinstance(value, str) else value
