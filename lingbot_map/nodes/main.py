"""A process's life: start its nodes, serve them, and wind down so that no sweep is lost."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from time import monotonic

import rclpy
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args

from lingbot_map.errors import InputError
from lingbot_map.nodes import LAUNCHER_PID, NODES, READY, stages_from
from lingbot_map.nodes.channels import Wiring
from lingbot_map.nodes.loop import Loop
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.nodes.warming import load_kernels

COMPILING = "Compiling the kernels, which takes a minute or two. This happens only on the first start."
PATIENCE_S, MORE_PATIENCE_S = 2.0, 0.5  # at a stop, for the stages before to finish; more for each of them


def main(argv: list[str]) -> None:
    """Run the nodes of the stages that the arguments name."""
    _on_stop_signal(lambda: os._exit(0))  # nothing can be lost yet, and compiling is slow to interrupt
    try:
        rclpy.init(args=argv, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"ROS refuses the arguments ({reason}). Start the nodes with mapping.launch.py.") from error
    try:
        wiring = Wiring(stages_from(" ".join(remove_ros_args(argv)[1:])))
        nodes = [_node_class(stage)(wiring) for stage in reversed(wiring.stages)][::-1]
        for node in nodes:
            load_kernels(node.warm_up, partial(node.get_logger().info, COMPILING))
        _serve(nodes)
    finally:
        rclpy.try_shutdown()


def _node_class(stage: str) -> type[StageNode]:
    return getattr(import_module(f"lingbot_map.nodes.{stage}"), f"{stage.capitalize()}Node")


def _serve(nodes: list[StageNode]) -> None:
    """Ctrl-C reaches all nodes at once, so each works on until the one before it has ended. Further signals wait."""
    gc.freeze()  # a collection that walked through all that was imported would stall a sweep
    gc.enable()
    sys.setswitchinterval(0.0005)  # so would a save, if its thread kept the interpreter for long
    stops_s: list[float] = []
    _on_stop_signal(lambda: stops_s.append(monotonic()))
    launcher = os.environ.get(LAUNCHER_PID)
    loop = Loop(nodes)
    with ExitStack() as unfinished:  # even if one node fails, the later ones finish and save
        for node in reversed(nodes):
            unfinished.callback(node.finish)
            node.start()
        print(READY, flush=True)
        while not stops_s:
            loop.turn()
            if launcher and launcher != str(os.getppid()):  # on SIGTERM, ros2 launch leaves without a word
                stops_s.append(monotonic())
        for node in nodes:
            last_s = stops_s[0] + PATIENCE_S + MORE_PATIENCE_S * NODES.index(node.stage_name)
            while node.awaits_input() and monotonic() < last_s:
                loop.turn()
            node.finish()
        unfinished.pop_all()


def _on_stop_signal(action: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: action())
