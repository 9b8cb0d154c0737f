"""One line of `check`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str  # whole sentences; a fault's ends with its cure
    is_fault: bool = False
    is_fatal: bool = False  # `build` would make no map
