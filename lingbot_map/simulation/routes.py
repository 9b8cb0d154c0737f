"""How the robot moves."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from lingbot_map.arrays import Floats

Route = Callable[[Floats], Floats]  # times (N,) in seconds to T_world_base (N, 4, 4); must be smooth


def poses(xyz: Floats, roll_pitch_yaw: Floats) -> Floats:
    """A stack of transforms from (N, 3) positions and (N, 3) angles."""
    T = np.tile(np.eye(4), (len(xyz), 1, 1))
    T[:, :3, :3], T[:, :3, 3] = Rotation.from_euler("xyz", roll_pitch_yaw).as_matrix(), xyz
    return T


@dataclass(frozen=True)
class Loop:
    """An ellipse round the origin, anticlockwise from its lowest y, with the base on the floor."""

    radii_m: tuple[float, float] = (5.0, 3.5)
    speed_m_s: float = 1.2  # about: the pace varies round the ellipse. 0 stands still
    rest_s: float | None = 1.0  # standing at the start; None starts at full speed
    run_up_s: float = 1.5
    sway_rad: float = 0.01  # rocking in roll and pitch

    def __call__(self, times_s: Floats) -> Floats:
        travelled_m = self.speed_m_s * self._time_at_speed_s(times_s)
        a, b = self.radii_m
        angle = travelled_m / ((a + b) / 2)
        xyz = np.column_stack([a * np.sin(angle), -b * np.cos(angle), np.zeros_like(angle)])
        roll, pitch = self.sway_rad * np.sin(3.1 * travelled_m), self.sway_rad * np.sin(2.3 * travelled_m)
        return poses(xyz, np.column_stack([roll, pitch, np.arctan2(b * np.sin(angle), a * np.cos(angle))]))

    def _time_at_speed_s(self, times_s: Floats) -> Floats:
        """The integral of a throttle that opens along a smoothstep."""
        if self.rest_s is None:
            return times_s
        opening = np.clip((times_s - self.rest_s) / self.run_up_s, 0.0, 1.0)
        return self.run_up_s * (opening**3 - opening**4 / 2) + np.maximum(times_s - self.rest_s - self.run_up_s, 0.0)
