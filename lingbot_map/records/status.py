"""What a stage says about its own work."""

from dataclasses import dataclass

DOUBT = "The map may be wrong."  # a warning that begins so keeps the verdict from being Good


@dataclass(frozen=True)
class StageStatus:
    """A stage's totals since the start, for the report."""

    stage: str  # such as adapter or odometry
    sweeps: int  # taken in, usable or not
    cpu_s: float
    warnings: tuple[str, ...]  # whole sentences
    cut_short: bool = False  # its input broke off; a warning says why

    def plus(self, later: "StageStatus") -> "StageStatus":
        """Of two recordings together."""
        warnings = tuple(dict.fromkeys(self.warnings + later.warnings))
        return StageStatus(self.stage, self.sweeps + later.sweeps, self.cpu_s + later.cpu_s, warnings, later.cut_short)
