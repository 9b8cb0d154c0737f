"""One pass over a recording: what its stages share, and the books that are kept on them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from lingbot_map.errors import InputError
from lingbot_map.export.dump import dump
from lingbot_map.meter import Meter
from lingbot_map.pipeline.recording import Recording
from lingbot_map.records.calibration import Correction
from lingbot_map.records.status import StageStatus
from lingbot_map.settings import Settings

if TYPE_CHECKING:
    from lingbot_map.vision.film import Film

STAGES = "adapter", "preprocess", "camera", "odometry", "localiser", "graph", "occupancy"
Record = TypeVar("Record")


@dataclass
class Restart(Exception):
    """A sensor has proved so wrong that the recording is better mapped again."""

    correction: Correction | None = None  # of the IMU
    camera_fault: tuple[str, ...] = ()  # why the camera is left out, if it is


@dataclass
class Attempt:
    settings: Settings
    recording: Recording
    lesson: Restart  # of the attempts before
    may_restart: bool
    dumps: Mapping[str, Path]  # a folder for each stage whose output is to be written
    dumped: Counter[str]
    film: "Film | None" = None
    has_placed: bool = False  # any sweep
    cut_short: InputError | None = None  # why the input ended early
    meters: dict[str, Meter] = field(default_factory=dict)

    def meter(self, stage: str, warnings: Callable[[], Iterable[str]]) -> Meter:
        return self.meters.setdefault(stage, Meter(stage, warnings))

    def statuses(self) -> list[StageStatus]:
        return [self.meters[stage].status() for stage in STAGES if stage in self.meters]

    def shown(self, stage: str, record: Record) -> Record:
        if stage in self.dumps:
            dump(record, self.dumps[stage], self.dumped[stage])
            self.dumped[stage] += 1
        return record

    @contextmanager
    def cutting_short(self) -> Iterator[None]:
        """A fault in the input ends it, and what came before is kept."""
        try:
            yield
        except InputError as fault:
            if not self.has_placed:
                raise
            self.cut_short = fault


def warmed(records: Iterator[Record], warm_up: Callable[[], None]) -> Iterator[Record]:
    """Load kernels when the first record comes: bad input fails sooner, and the stage's time leaves it out."""
    for count, record in enumerate(records):
        if count == 0:
            warm_up()
        yield record
