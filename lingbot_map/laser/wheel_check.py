"""What the laser shows about the wheels, and the wheels about the laser's mount."""

from math import atan2, degrees, hypot

from lingbot_map.errors import InputError
from lingbot_map.planar.poses import Pose

FIRM_SUPPORT = 8.0  # a step counts only if the scan alone fixed it
TRUSTED_M = 10.0  # the wheels' own scale counts like a measurement over this way
ENOUGH_RAD, ENOUGH_M = 0.6, 2.0  # to tell that the two disagree
ASKEW_DEG = 20.0


class WheelCheck:
    def __init__(self) -> None:
        self.is_mirrored = False
        self._rolled_m = self._matched_m = 0.0  # of the steps without slip
        self._along_m = self._across_m = 0.0  # the matched motion, in the direction of the wheels' and across it
        self._with_rad = self._against_rad = 0.0

    @property
    def scale(self) -> float | None:
        return self._rolled_m / self._matched_m if self._matched_m > ENOUGH_M else None

    @property
    def _correction(self) -> float:
        return (self._matched_m + TRUSTED_M) / (self._rolled_m + TRUSTED_M)

    def corrected(self, rolled: Pose) -> Pose:
        """A step by the wheels, without the error of scale that they have shown. That counts in a bare corridor."""
        scale = self._correction
        return scale * rolled[0], scale * rolled[1], rolled[2]

    def add(self, rolled: Pose, matched: Pose, support: float) -> None:
        """One step, as `corrected` gave it and as matched. Raises InputError if the map would be mirrored."""
        turn_rad = min(abs(rolled[2]), abs(matched[2]), 0.1)
        if turn_rad > 0.005:
            self._with_rad += turn_rad * (rolled[2] * matched[2] > 0)
            self._against_rad += turn_rad * (rolled[2] * matched[2] < 0)
        self.is_mirrored |= self._against_rad > ENOUGH_RAD + 4 * self._with_rad
        if self.is_mirrored:
            raise InputError(
                "By the laser the robot turns left where by the wheels it turns right, so the map would be mirrored. "
                "If the laser is upside down, give its transform a roll of 180°, as with "
                "--set adapter.xyz_rpy_base_lidar=0,0,0,180,0,0; else check its driver's and the wheels' signs."
            )
        length_m = hypot(*rolled[:2])
        if support >= FIRM_SUPPORT and length_m > 0.002:
            along_m = (rolled[0] * matched[0] + rolled[1] * matched[1]) / length_m
            self._along_m += along_m
            self._across_m += (rolled[0] * matched[1] - rolled[1] * matched[0]) / length_m
            if abs(along_m - length_m) < 0.02 + 0.3 * length_m:
                self._rolled_m += length_m / self._correction
                self._matched_m += along_m

    def warnings(self) -> list[str]:
        askew_deg = degrees(atan2(self._across_m, self._along_m))
        if hypot(self._along_m, self._across_m) < ENOUGH_M or abs(askew_deg) < ASKEW_DEG:
            return []
        return [
            f"By the laser the robot drives {askew_deg:+.0f}° from where the wheels say, so its poses are turned by "
            f"as much. Add {-askew_deg:+.0f}° to the yaw in the laser's transform."
        ]
