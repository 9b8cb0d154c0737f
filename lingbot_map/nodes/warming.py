"""Loading kernels in several processes at once, without compiling any twice."""

import fcntl
from collections.abc import Callable
from pathlib import Path

from numba.core import config, event

from lingbot_map.errors import InputError


class _NotCached(BaseException):
    """No Exception, so that numba passes it on untouched."""


class _RefuseToCompile(event.Listener):
    def on_start(self, event: object) -> None:
        raise _NotCached

    def on_end(self, event: object) -> None:
        pass


def load_kernels(warm_up: Callable[[], None], announce: Callable[[], object]) -> None:
    """If the cache lacks a kernel, say so and compile. Processes take turns at that, so each finds the others' work."""
    try:
        with event.install_listener("numba:compile", _RefuseToCompile()):
            warm_up()
    except _NotCached:
        announce()
        folder = Path(vars(config)["CACHE_DIR"])
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = (folder / "compiling.lock").open("w")
        except OSError as error:
            raise InputError(
                f"Cannot keep compiled kernels in {folder}: {error.strerror}. Set XDG_CACHE_HOME to a writable folder."
            ) from error
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            warm_up()
