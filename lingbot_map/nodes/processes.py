"""When a process is to stop, and a process for each node."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing import get_context
from multiprocessing.process import BaseProcess
from threading import Thread
from time import monotonic, sleep

from lingbot_map.errors import InputError
from lingbot_map.nodes import LAUNCHER_PID

FORKING = get_context("fork")
STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
POLL_S, ORPHAN_POLL_S = 0.05, 0.2


def on_stop_signal(action: Callable[[], None]) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: action())


def collect_stops() -> list[float]:
    """From now on, a stop signal only adds its time to this list."""
    stops_s: list[float] = []
    on_stop_signal(lambda: stops_s.append(monotonic()))
    return stops_s


def ignore_stop_signals() -> None:
    """On its way out Python drops its handlers, and a second Ctrl-C would turn a good end into a crash."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def stop_with_launcher() -> None:
    """Have a stop signal come once the process that started this one has gone, as ros2 launch does on SIGTERM."""

    def watch() -> None:
        while not _is_orphan():
            sleep(ORPHAN_POLL_S)
        os.kill(os.getpid(), signal.SIGTERM)

    if LAUNCHER_PID in os.environ:
        Thread(target=watch, daemon=True).start()


def run_apart(stages: list[str], run: Callable[[str], None]) -> None:
    """Fork for each stage, and see to it that all stop together. After the imports, so that they share that memory.

    A `Process` skips the libraries' exit handlers. That of ROS's tracer would crash on threads that no child has.
    """
    from numba.core.registry import cpu_target

    cpu_target.target_context.refresh()  # the rest of numba, which each child would load for itself
    gc.freeze()
    pipe, parent = os.pipe(), os.getpid()
    children = [FORKING.Process(target=_run_child, name=stage, args=(run, stage, parent, *pipe)) for stage in stages]
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # Python would drop one that meets a child being born
    for child in children:
        child.start()
    _wait_for_a_stop(children)
    for child in children:
        child.terminate()
    for child in children:
        child.join()
    codes = {child.name: child.exitcode or 0 for child in children}
    reasons = [*_complaints(*pipe), *(_why_killed(stage, -code) for stage, code in codes.items() if code < 0)]
    if reasons:
        raise InputError("\n".join(dict.fromkeys(reasons)))
    sys.exit(max(codes.values()))


def _run_child(run: Callable[[str], None], stage: str, parent: int, inlet: int, outlet: int) -> None:
    """The parent tells of bad input, so that what all nodes object to is said once."""
    os.environ[LAUNCHER_PID] = str(parent)
    os.close(inlet)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    try:
        run(stage)
    except InputError as error:
        with suppress(BrokenPipeError):
            os.write(outlet, os.fsencode(f"{error}\0"))
            sys.exit(1)
        sys.exit(f"error: {error}")


def _complaints(inlet: int, outlet: int) -> list[str]:
    os.close(outlet)
    with os.fdopen(inlet, "rb") as pipe:
        return os.fsdecode(pipe.read()).split("\0")[:-1]


def _is_orphan() -> bool:
    return os.environ.get(LAUNCHER_PID) not in (None, str(os.getppid()))


def _wait_for_a_stop(children: Sequence[BaseProcess]) -> None:
    stops_s = collect_stops()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    while not stops_s and not _is_orphan() and all(child.is_alive() for child in children):
        sleep(POLL_S)


def _why_killed(stage: str, number: int) -> str:
    return (
        f"The {stage} node was ended by {signal.Signals(number).name}, so the others have stopped. "
        "If memory ran out, `dmesg` says so."
    )
