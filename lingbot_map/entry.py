"""The two programs. Both import late, so that NumPy loads only after its threads are limited."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from lingbot_map.errors import InputError


def command() -> None:
    """`lingbot-map`"""
    gc.set_threshold(200_000)  # a run makes next to no cycles, and each search for them goes through all of numba
    with _program():
        from lingbot_map.cli.commands import app

        app(prog_name="lingbot-map")


def node() -> None:
    """`lingbot-node`"""
    from lingbot_map.nodes.processes import ignore_stop_signals, on_stop_signal

    gc.disable()  # until the nodes are ready, which they then are sooner
    on_stop_signal(lambda: os._exit(0))  # until the nodes are made
    with _program():
        try:
            from lingbot_map.nodes.main import main
        except ModuleNotFoundError as error:
            raise InputError(f"The nodes need ROS 2 ({error}). Source its setup.bash first.") from error
        try:
            main(sys.argv)
        finally:
            ignore_stop_signals()


@contextmanager
def _program() -> Iterator[None]:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # on matrices this small, more threads only burn CPU
    try:
        yield
    except InputError as error:
        sys.exit(f"error: {error}")
