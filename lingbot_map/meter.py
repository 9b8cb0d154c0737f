"""Keeping the books on a stage, for both the commands and the nodes."""

from collections.abc import Callable, Iterable
from time import thread_time
from typing import ParamSpec, TypeVar

from lingbot_map.records.status import StageStatus

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Meter:
    """Counts the sweeps that one stage takes in and the CPU time that it spends."""

    def __init__(self, stage: str, warnings: Callable[[], Iterable[str]]) -> None:
        self.stage = stage
        self.sweeps = 0
        self._warnings = warnings
        self._cpu_s = 0.0

    def timed(self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        start_s = thread_time()
        try:
            return work(*args, **kwargs)
        finally:
            self._cpu_s += thread_time() - start_s

    def sweep(self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        """Do the work for one more sweep."""
        self.sweeps += 1
        return self.timed(work, *args, **kwargs)

    def status(self, more_warnings: Iterable[str] = ()) -> StageStatus:
        return StageStatus(self.stage, self.sweeps, self._cpu_s, (*more_warnings, *self._warnings()))
