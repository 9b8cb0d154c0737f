"""Where a 2D laser sits. It is never guessed, as one that hangs upside down would give a mirrored map."""

from contextlib import suppress
from math import acos, degrees, hypot
from typing import NamedTuple

from lingbot_map.arrays import Floats
from lingbot_map.errors import InputError
from lingbot_map.geometry.frames import FrameTree
from lingbot_map.geometry.se3 import pose_from_xyz_rpy
from lingbot_map.sensors.messages import Message, frame_name
from lingbot_map.sensors.mounts import USUAL_BASE_FRAME, pose_of
from lingbot_map.sensors.wheels import is_odom_frame
from lingbot_map.settings import AdapterSettings

MOST_TILT_DEG, FARTHEST_M = 20.0, 15.0


class LaserRig(NamedTuple):
    base_frame: str
    T_base_laser: Floats


class LaserMount:
    """Collects the robot's own transforms, from /tf too, where ROS 1 robots repeat the static ones."""

    def __init__(self, settings: AdapterSettings) -> None:
        self._given, self._base_frame = settings.xyz_rpy_base_lidar, frame_name(settings.base_frame)
        self.tree = FrameTree()

    def add(self, tf: Message) -> None:
        for stamped in tf.transforms:
            parent, child = frame_name(stamped.header.frame_id), frame_name(stamped.child_frame_id)
            if not (is_odom_frame(parent) or is_odom_frame(child)):
                with suppress(ValueError):
                    self.tree.add(parent, child, pose_of(stamped.transform))

    def is_complete(self, laser_frame: str) -> bool:
        """Whether no further transform is worth waiting for."""
        return bool(self._given) or self.tree.lookup(self._base_frame or USUAL_BASE_FRAME, laser_frame) is not None

    def rig(self, laser_frame: str, wheels_frame: str | None) -> LaserRig:
        """The rig by what is known now. `wheels_frame` is the frame whose poses the robot's odometry gives."""
        frames, root = self.tree.frames(), self.tree.root(laser_frame)
        if USUAL_BASE_FRAME in (*frames, laser_frame):
            usual = USUAL_BASE_FRAME
        else:
            usual = wheels_frame or (root if root != laser_frame else USUAL_BASE_FRAME)
        base_frame = self._base_frame or usual
        T_base_laser = pose_from_xyz_rpy(self._given) if self._given else self.tree.lookup(base_frame, laser_frame)
        if T_base_laser is None:
            raise InputError(
                f"The transform from {base_frame!r} to the laser's frame {laser_frame!r} is missing "
                f"(tf has {', '.join(map(repr, frames)) or 'no fixed frames'}), and a guess might mirror the map. "
                "Publish it on /tf_static, or give --set adapter.xyz_rpy_base_lidar=0,0,0,0,0,0 with the laser's x, y "
                "and z in metres and its roll, pitch and yaw in degrees; upside down, the roll is 180."
            )
        if (away_m := hypot(*T_base_laser[:3, 3])) > FARTHEST_M:
            raise InputError(
                f"The laser's frame {laser_frame!r} is {away_m:.0f} m from {base_frame!r}, which no robot spans. "
                "Give its transform in metres."
            )
        if (tilt_deg := degrees(acos(min(abs(T_base_laser[2, 2]), 1.0)))) > MOST_TILT_DEG:
            raise InputError(
                f"The laser's frame {laser_frame!r} is tilted by {tilt_deg:.0f}° in {base_frame!r}, so its scans show "
                "no floor plan. Use a level laser, or correct its transform."
            )
        return LaserRig(base_frame, T_base_laser)
