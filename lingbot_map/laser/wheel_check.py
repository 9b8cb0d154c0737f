"""What the laser shows about the wheels, and the wheels about the laser's mount."""

from math import atan2, degrees, hypot, inf

from lingbot_map.errors import InputError
from lingbot_map.planar.poses import ORIGIN, Pose, after, apart_m
from lingbot_map.records.status import DOUBT

STRETCH_M, LEVER_M = 0.05, 1.0  # the two are compared over such a move, however many scans that takes
FIRM_SUPPORT = 8.0  # a stretch's way counts only if the scans alone fixed it
SLIP_M, SLIP_SHARE = 0.02, 0.3  # the wheels have slipped if the two differ by more
LEAST_TURN_RAD, MOST_TURN_RAD = 0.003, 0.1  # of a stretch, to count and as counted
SUSPECT_RAD, MIRRORED_RAD, OUTWEIGHS = 0.1, 0.6, 4.0  # of turns against the wheels, beyond so many times those with
ENOUGH_M, ASKEW_DEG = 2.0, 20.0
STILL_M, BORNE_M, SWAY_LEVER_M = 1e-4, 0.15, 3.0  # a step of still wheels, and more than a standing robot sways
SPUN_M, SPUN_SHARE = 3.0, 0.05  # of the way: more is no mere slip
STEADY = 0.9  # a wrong mount turns at least this share of the way alike, unlike a passing fault
OPPOSED = "By the laser the robot turns left where by the wheels it turns right"
OPPOSED_CURE = (
    "If the laser is upside down, give its transform a roll of 180°, as with "
    "--set adapter.xyz_rpy_base_lidar=0,0,0,180,0,0; else check the signs and clocks of it and the wheels."
)


class WheelCheck:
    def __init__(self) -> None:
        self.is_mirrored = False
        self.is_borne = False  # the robot moves on still wheels: it is carried, or its encoders have stopped
        self._unrolled = ORIGIN  # its motion since they did
        self._stretch = ORIGIN, ORIGIN, inf  # as rolled, as matched, and its least support
        self._matched_m = 0.0  # of the stretches without slip
        self._slipped_m = 0.0  # the matched way of the others
        self._spun_m = 0.0  # the wheels' way in those where the scans hardly moved
        self._slip_share = 0.0  # of about the last ENOUGH_M
        self._along_m = self._across_m = 0.0  # the matched motion, in the direction of the wheels' and across it
        self._opposed_rad = 0.0

    @property
    def is_slipping(self) -> bool:
        """Where the laser could last tell. So it seems, too, when an encoder is dead."""
        return self._slip_share > 0.5

    def add(self, rolled: Pose, matched: Pose, support: float) -> None:
        """One step, as the wheels gave it and as matched. Raises InputError if the map would be mirrored."""
        is_still = apart_m(ORIGIN, rolled, LEVER_M) < STILL_M
        self._unrolled = after(self._unrolled, matched) if is_still else ORIGIN
        self.is_borne = is_still and (self.is_borne or apart_m(ORIGIN, self._unrolled, SWAY_LEVER_M) > BORNE_M)
        rolled_before, matched_before, least_support = self._stretch
        self._stretch = after(rolled_before, rolled), after(matched_before, matched), min(least_support, support)
        rolled, matched, support = self._stretch
        if max(apart_m(ORIGIN, rolled, LEVER_M), apart_m(ORIGIN, matched, LEVER_M)) >= STRETCH_M:
            self._stretch = ORIGIN, ORIGIN, inf
            self._compare_turns(rolled[2], matched[2])
            if support >= FIRM_SUPPORT:
                self._compare_ways(rolled, matched)
        if self.is_mirrored:
            raise InputError(f"{OPPOSED}, so the map would be mirrored. {OPPOSED_CURE}")

    def warnings(self) -> list[str]:
        if self._opposed_rad > SUSPECT_RAD and not self.is_mirrored:
            return [f"{DOUBT} {OPPOSED}, as if it were mirrored. {OPPOSED_CURE}"]
        askew_deg = degrees(atan2(self._across_m, self._along_m))
        is_steady = hypot(self._along_m, self._across_m) > max(ENOUGH_M, STEADY * (self._matched_m + self._slipped_m))
        if is_steady and abs(askew_deg) > ASKEW_DEG:
            return [
                f"{DOUBT} By the laser the robot drives {askew_deg:+.0f}° from where the wheels say, so its poses are "
                f"turned by as much. Add {-askew_deg:+.0f}° to the yaw in the laser's transform."
            ]
        if self._spun_m > max(SPUN_M, SPUN_SHARE * self._matched_m):
            return [
                f"{DOUBT} For {self._spun_m:.0f} m the wheels went on while the scans stood still. Unless they spun, "
                "the laser sees something that moves with it. Level it, or put its load in preprocess.body_box_m."
            ]
        if self._slipped_m > max(self._matched_m, ENOUGH_M):
            return ["The wheels' way mostly disagrees with the laser's. Check the odometry's encoders, unit and clock."]
        return []

    def _compare_turns(self, rolled_rad: float, matched_rad: float) -> None:
        turn_rad = min(abs(rolled_rad), abs(matched_rad), MOST_TURN_RAD)
        if turn_rad > LEAST_TURN_RAD:
            self._opposed_rad += turn_rad if rolled_rad * matched_rad < 0 else -OUTWEIGHS * turn_rad
        self.is_mirrored |= self._opposed_rad > MIRRORED_RAD

    def _compare_ways(self, rolled: Pose, matched: Pose) -> None:
        rolled_m, matched_m = hypot(*rolled[:2]), hypot(*matched[:2])
        if max(rolled_m, matched_m) < STRETCH_M / 2:  # a turn on the spot
            return
        along_m = (rolled[0] * matched[0] + rolled[1] * matched[1]) / (rolled_m + 1e-9)
        if has_rolled := rolled_m > matched_m / 2:
            self._along_m += along_m
            self._across_m += (rolled[0] * matched[1] - rolled[1] * matched[0]) / rolled_m
        has_slipped = not has_rolled or abs(along_m - rolled_m) > SLIP_M + SLIP_SHARE * rolled_m
        self._slip_share += min(matched_m / ENOUGH_M, 1.0) * (has_slipped - self._slip_share)
        self._spun_m += rolled_m * (has_slipped and matched_m < rolled_m / 2)
        if has_slipped:
            self._slipped_m += matched_m
        else:
            self._matched_m += along_m
