"""The ROS 2 nodes. Each wraps one stage and only translates."""

import re

from lingbot_map.errors import InputError

STAGES = ("adapter", "preprocess", "odometry", "graph", "occupancy", "export")
LOCALISING = (*STAGES[:3], "localiser")  # the stages in a map that is not to change
LASER_STAGES, LASER_LOCALISING = ("laser", *STAGES[3:]), ("laser", "localiser")  # with a 2D laser
NODES = ("laser", *STAGES, "localiser", "camera", "viewer")
DEFAULT_OUTPUT = "lingbot_map_result"
APART = "--apart"
READY = "Ready."  # each `lingbot-node` prints this once, whatever the log level
LAUNCHER_PID = "LINGBOT_MAP_LAUNCHER_PID"  # if this variable is set, the nodes save and end when that parent has gone


def stages_from(text: str) -> list[str]:
    """The stages that a list such as `adapter,preprocess` names, in their order."""
    names = re.findall(r"[^\s,\[\]]+", text)
    if not names or not set(names) <= set(NODES):
        raise InputError(f"{text!r} is no list of stages. Name one or more of {','.join(NODES)}.")
    return [stage for stage in NODES if stage in names]
