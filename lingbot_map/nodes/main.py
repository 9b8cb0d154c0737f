"""A node's life: start, spin, and wind down so that no sweep is lost."""

import os
import signal
from collections.abc import Callable
from importlib import import_module
from time import monotonic

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args

from lingbot_map.errors import InputError
from lingbot_map.nodes import STAGES
from lingbot_map.nodes.stage_node import StageNode


def main(argv: list[str]) -> None:
    """Run the node of the stage that the arguments name."""
    _on_stop_signal(lambda: os._exit(0))  # nothing can be lost yet, and compiling is slow to interrupt
    try:
        rclpy.init(args=argv, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"ROS refuses the arguments ({reason}). Start the nodes with mapping.launch.py.") from error
    try:
        arguments = remove_ros_args(argv)[1:]
        if len(arguments) != 1 or arguments[0] not in STAGES:
            raise InputError(f"Name one stage: lingbot-node {{{','.join(STAGES)}}} [--ros-args ...]")
        stage = arguments[0]
        _spin(getattr(import_module(f"lingbot_map.nodes.{stage}"), f"{stage.capitalize()}Node")())
    finally:
        rclpy.try_shutdown()


def _spin(node: StageNode) -> None:
    """Ctrl-C reaches all nodes at once, so each works on until the one before it has ended. Further signals wait."""
    stops_s: list[float] = []
    _on_stop_signal(lambda: stops_s.append(monotonic()))
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    node.get_logger().info("Ready.")
    try:
        while not stops_s or not (node.has_all_input() or monotonic() > stops_s[0] + node.patience_s):
            executor.spin_once(timeout_sec=0.1)
    finally:
        node.finish()
        executor.shutdown()
        node.destroy_node()


def _on_stop_signal(action: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: action())
