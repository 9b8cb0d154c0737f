"""A process's life: start its nodes, serve them, and wind down so that no sweep is lost."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from time import monotonic

import rclpy
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args

from lingbot_map.errors import InputError
from lingbot_map.nodes import APART, NODES, READY, stages_from
from lingbot_map.nodes.channels import Wiring
from lingbot_map.nodes.loop import Loop
from lingbot_map.nodes.processes import FORKING, collect_stops, on_stop_signal, run_apart, stop_with_launcher
from lingbot_map.nodes.stage_node import StageNode
from lingbot_map.nodes.warming import load_kernels

COMPILING = "Compiling the kernels, which takes a minute or two. This happens only on the first start."
PATIENCE_S, MORE_PATIENCE_S = 2.0, 0.5  # at a stop, for the stages before to finish; more for each of them


def main(argv: list[str]) -> None:
    """Run the nodes of the stages that the arguments name: in this process, or with `--apart` each in its own."""
    with _asking_ros():
        words = remove_ros_args(argv)[1:]
    stages = stages_from(" ".join(word for word in words if word != APART))
    classes = {stage: _node_class(stage) for stage in stages}
    if APART in words:  # before DDS starts its threads
        all_ready = FORKING.Barrier(len(stages))
        run_apart(stages, lambda stage: _run({stage: classes[stage]}, argv, lambda: all_ready.wait() == 0))
    else:
        _run(classes, argv, lambda: True)


def _run(classes: dict[str, type[StageNode]], argv: list[str], await_others: Callable[[], bool]) -> None:
    """`await_others` returns true in the one process that is to say that all are ready."""
    stop_with_launcher()
    stops_s = collect_stops()  # a node that is half made cannot be taken down
    with _asking_ros():
        rclpy.init(args=argv, signal_handler_options=SignalHandlerOptions.NO)
    try:
        wiring = Wiring(list(classes))
        nodes = [each(wiring) for each in reversed(classes.values())][::-1]
        on_stop_signal(_give_up)
        if stops_s:
            _give_up()
        for node in nodes:
            load_kernels(node.warm_up, partial(node.get_logger().info, COMPILING))
        _serve(nodes, announces=await_others())
    finally:
        _leave_ros()


def _give_up() -> None:
    """Nothing can be lost yet, and compiling is slow to interrupt."""
    _leave_ros()
    os._exit(0)


def _leave_ros() -> None:
    """Otherwise DDS's shared memory stays taken until the next boot."""
    collect_stops()
    rclpy.try_shutdown()


@contextmanager
def _asking_ros() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"ROS refuses the arguments ({reason}). Start the nodes with mapping.launch.py.") from error


def _node_class(stage: str) -> type[StageNode]:
    return getattr(import_module(f"lingbot_map.nodes.{stage}"), f"{stage.capitalize()}Node")


def _serve(nodes: list[StageNode], announces: bool) -> None:
    """Ctrl-C reaches all nodes at once, so each works on until the one before it has ended. Further signals wait."""
    gc.freeze()  # a collection that walked through all that was imported would stall a sweep
    gc.enable()
    sys.setswitchinterval(0.0005)  # so would a save, if its thread kept the interpreter for long
    stops_s = collect_stops()
    loop = Loop(nodes)
    with ExitStack() as unfinished:  # even if one node fails, the later ones finish and save
        for node in reversed(nodes):
            unfinished.callback(node.finish)
            node.start()
        if announces:
            print(READY, flush=True)
        while not stops_s:
            loop.turn()
        for node in nodes:
            node.is_stopping = True
        for node in nodes:
            last_s = stops_s[0] + PATIENCE_S + MORE_PATIENCE_S * NODES.index(node.stage_name)
            while node.awaits_input() and monotonic() < last_s:
                loop.turn()
            node.finish()
        unfinished.pop_all()
