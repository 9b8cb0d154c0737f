"""A process for each node. They are forked after the imports, so they start sooner and share that memory."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from time import sleep

from numba.core.registry import cpu_target

from lingbot_map.errors import InputError
from lingbot_map.nodes import LAUNCHER_PID

POLL_S = 0.05


def on_stop_signal(action: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: action())


def is_orphan() -> bool:
    """Whether the process that started this one has gone. On SIGTERM, ros2 launch leaves without a word."""
    return os.environ.get(LAUNCHER_PID) not in (None, str(os.getppid()))


def fork_for_each(stages: list[str]) -> str:
    """Returns in each child, with its stage. The parent only sees to it that they all stop together."""
    cpu_target.target_context.refresh()  # the rest of numba, which each child would load for itself
    gc.freeze()
    parent, children = os.getpid(), {}
    for stage in stages:
        if (child := os.fork()) == 0:
            os.environ[LAUNCHER_PID] = str(parent)
            return stage
        children[stage] = child
    _wait_for_a_stop()
    sys.exit(_stop(children))


def _wait_for_a_stop() -> None:
    signals: list[None] = []
    on_stop_signal(lambda: signals.append(None))
    while not (signals or is_orphan() or os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
        sleep(POLL_S)


def _stop(children: dict[str, int]) -> int:
    """Returns the worst exit code. A child that fails has said why, unless it was killed."""
    for child in children.values():
        os.kill(child, signal.SIGTERM)
    codes = {stage: os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for stage, child in children.items()}
    for stage, code in codes.items():
        if code < 0 and code != -signal.SIGTERM:  # ours may meet one that is already on its way out
            raise InputError(
                f"The {stage} node was ended by {signal.Signals(-code).name}, so the others have stopped. "
                "If memory ran out, `dmesg` says so."
            )
    return max(0, *codes.values())
