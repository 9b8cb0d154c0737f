"""Settings as ROS parameters."""

from pathlib import Path
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from lingbot_map.formats.settings_file import DECLARATIONS, NOT_SETTINGS, describe, settings_from, values_of
from lingbot_map.nodes import DEFAULT_OUTPUT
from lingbot_map.settings import Settings

OUTPUT = "output"  # the result folder, which only the export node uses
RESUME = "resume"  # a result folder whose map is to go on
MAP = "map"  # one in whose map the robot is to be localised


def declare_settings(node: Node) -> Settings:
    """Check the parameters that the node was started with, and declare every setting with its help.

    The node must declare its overrides automatically: that is how a misspelt name is found.
    """
    overrides: dict[str, Any] = node.get_parameters_by_prefix("")
    given = {
        name: () if parameter.value is None else parameter.value  # an empty list arrives without a value
        for name, parameter in overrides.items()
        if name.split(".")[0] not in (*NOT_SETTINGS, OUTPUT, RESUME, MAP)
    }
    settings = settings_from(given)
    for name, value in values_of(settings).items():
        _declare(node, name, value, DECLARATIONS[name].spec.help, describe(name))
    return settings


def declare_output(node: Node) -> Path:
    folder = str(node.get_parameter(OUTPUT).value) if node.has_parameter(OUTPUT) else DEFAULT_OUTPUT
    if folder == DEFAULT_OUTPUT:
        folder += node.get_namespace()  # so that two robots do not share it
    _declare(node, OUTPUT, folder, "The folder for the result.", "text")
    return Path(folder).expanduser().absolute()


def declare_saved_map(node: Node, name: str) -> Path | None:
    folder = str(node.get_parameter(name).value) if node.has_parameter(name) else ""
    _declare(node, name, folder, "The result folder of a saved map, if any.", "text")
    path = Path(folder).expanduser().absolute()
    return (path.parent if path.is_file() else path) if folder else None


def _declare(node: Node, name: str, value: object, description: str, takes: str) -> None:
    if node.has_parameter(name):
        node.undeclare_parameter(name)
    descriptor = ParameterDescriptor(description=description, additional_constraints=takes, read_only=True)
    node.declare_parameter(name, value, descriptor, ignore_override=True)
