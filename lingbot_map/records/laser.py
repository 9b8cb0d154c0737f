"""A 2D laser's data, free of any driver's dialect."""

from dataclasses import dataclass, replace

from lingbot_map.arrays import Bools, Floats, Floats32

SUSPECT_M2 = 1.0  # the variance of a position just after the robot may have been carried


@dataclass(frozen=True)
class LaserCapture:
    """A scan with all that is needed to place it: the laser adapter's output.

    The *level laser* frame is at the laser and has the base's axes, however the laser is mounted.
    """

    stamp_ns: int  # the header's, which is the time of the first ray. Stamps may bunch or step back.
    period_s: float  # the true time since the scan before, as well as it can be told
    frame: str
    base_frame: str
    T_base_laser: Floats
    points: Floats32  # (N, 3) the returns in the level laser frame, ray after ray; z is 0
    times_s: Floats32  # (N,) after the stamp
    duration_s: float  # from the first ray to the last; 0 if the driver gives none
    intensity: Floats32  # (N,) 0 where the driver gives none
    T_wheels_base: Floats  # (K, 4, 4) by the robot's own odometry, at even steps over the duration; K is 0 without it

    def only(self, is_kept: Bools) -> "LaserCapture":
        """With some of its returns."""
        if is_kept.all():
            return self
        points, times_s, intensity = (each.compress(is_kept, 0) for each in (self.points, self.times_s, self.intensity))
        return replace(self, points=points, times_s=times_s, intensity=intensity)
