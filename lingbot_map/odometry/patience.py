"""When odometry is given up for a new one. In a saved map that costs nothing, as the robot's place is found again."""

from lingbot_map.records.tracking import Registered

GIVE_UP_SWEEPS = 10


class Patience:
    def __init__(self) -> None:
        self._untracked = 0

    def ends_with(self, sweeps: list[Registered]) -> bool:
        """Whether tracking has been lost for so long that the robot was likely carried off."""
        for registered in sweeps:
            self._untracked = 0 if registered.estimate.health.tracking else self._untracked + 1
        return self._untracked >= GIVE_UP_SWEEPS
