"""Settings as ROS parameters."""

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from lingbot_map.formats.settings_file import DECLARATIONS, NOT_SETTINGS, describe, settings_from, values_of
from lingbot_map.settings import Settings

OUTPUT = "output"  # the result folder, which only the export node uses


def declare_settings(node: Node) -> Settings:
    """Check the parameters that the node was started with, and declare every setting with its help.

    The node must declare its overrides automatically: that is how a misspelt name is found.
    """
    given = {
        name: () if parameter.value is None else parameter.value  # an empty list arrives without a value
        for name, parameter in node.get_parameters_by_prefix("").items()
        if name.split(".")[0] not in (*NOT_SETTINGS, OUTPUT)
    }
    settings = settings_from(given)
    for name, value in values_of(settings).items():
        if name in given:
            node.undeclare_parameter(name)
        descriptor = ParameterDescriptor(
            description=DECLARATIONS[name].spec.help, additional_constraints=describe(name), read_only=True
        )
        node.declare_parameter(name, value, descriptor, ignore_override=True)
    return settings
