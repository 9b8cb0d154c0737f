"""Where the sensors sit: from /tf_static, or from the settings."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.errors import InputError
from lingbot_map.geometry import quaternion
from lingbot_map.geometry.frames import FrameTree
from lingbot_map.geometry.se3 import inverse, pose_from_quat, pose_from_xyz_rpy
from lingbot_map.records.sensing import Rig
from lingbot_map.sensors.messages import Message, frame_name
from lingbot_map.settings import AdapterSettings

USUAL_BASE_FRAME = "base_link"
LEVEL_COSINE = float(np.cos(np.radians(5.0)))  # a base that leans more is likelier to have a tilted IMU than a ramp
QUATERNION_SLACK = 0.01  # how far from 1 the norm of a rounded quaternion may be


class Mounts:
    """Collects static transforms, and works out the rig from them."""

    def __init__(self, settings: AdapterSettings) -> None:
        if settings.quat_imu_lidar_xyzw and not _is_unit(settings.quat_imu_lidar_xyzw):
            raise InputError("adapter.quat_imu_lidar_xyzw is no unit quaternion. For no rotation, give [0, 0, 0, 1].")
        self._settings = settings
        self._base_frame = frame_name(settings.base_frame)
        self.tree = FrameTree()
        self.broken = 0

    def add(self, tf: Message) -> None:
        """Take in a tf2_msgs/TFMessage."""
        for stamped in tf.transforms:
            parent, child = frame_name(stamped.header.frame_id), frame_name(stamped.child_frame_id)
            try:
                self.tree.add(parent, child, pose_of(stamped.transform))
            except ValueError:
                self.broken += 1

    def frames(self) -> list[str]:
        return self.tree.frames()

    def lookup(self, a: str, b: str) -> Floats | None:
        """T_a_b, or None if nothing links the two."""
        return self.tree.lookup(a, b)

    def is_complete(self, lidar_frame: str, imu_frame: str | None) -> bool:
        """Whether both sensors are linked to the robot, so that no further transform is worth waiting for."""
        base_frame = self._base_frame or USUAL_BASE_FRAME
        return all(self.tree.lookup(base_frame, frame or lidar_frame) is not None for frame in (lidar_frame, imu_frame))

    def extrinsic(self, lidar_frame: str, imu_frame: str) -> Floats | None:
        """T_imu_lidar, if its rotation is given. What the settings have of it wins over the transforms."""
        self._mount_by_setting(lidar_frame)
        xyz, quat_xyzw = self._settings.xyz_imu_lidar_m, self._settings.quat_imu_lidar_xyzw
        T_imu_lidar = self.tree.lookup(imu_frame, lidar_frame) if imu_frame else None  # no name is no frame
        if T_imu_lidar is None:
            return pose_from_quat(quat_xyzw, xyz or (0.0, 0.0, 0.0)) if quat_xyzw else None
        return pose_from_quat(quat_xyzw or quaternion.quat_xyzw(T_imu_lidar), xyz or T_imu_lidar[:3, 3])

    def rig(self, lidar_frame: str, imu_frame: str | None = None, T_imu_lidar: Floats | None = None) -> Rig:
        """The rig by what is known now. An IMU with no extrinsic is put at the LiDAR."""
        self._mount_by_setting(lidar_frame)
        anchors = [(lidar_frame, np.eye(4))]
        if imu_frame is not None and T_imu_lidar is not None:
            anchors.append((imu_frame, T_imu_lidar))
        candidates = [self._base_frame] if self._base_frame else [USUAL_BASE_FRAME, self.tree.root(lidar_frame)]
        for base_frame in candidates:
            for anchor, T_anchor_lidar in reversed(anchors) if base_frame == imu_frame else anchors:
                if (T_base_anchor := self.tree.lookup(base_frame, anchor)) is not None:
                    T_base_lidar = T_base_anchor @ T_anchor_lidar
                    return Rig(base_frame, T_base_lidar, T_base_lidar @ inverse(anchors[-1][1]))
        raise InputError(
            f"No static transform links the base frame {self._base_frame!r} to the LiDAR's frame {lidar_frame!r} "
            f"({self.known()}). Publish one, or change adapter.base_frame."
        )

    def _mount_by_setting(self, lidar_frame: str) -> None:
        """As if it were published as a static transform."""
        if not self._settings.xyz_rpy_base_lidar:
            return
        root = self.tree.root(lidar_frame)
        is_usual = root == lidar_frame or USUAL_BASE_FRAME in self.frames()
        base_frame = self._base_frame or (USUAL_BASE_FRAME if is_usual else root)
        try:
            self.tree.add(base_frame, lidar_frame, pose_from_xyz_rpy(self._settings.xyz_rpy_base_lidar))
        except ValueError:
            raise InputError(
                f"adapter.xyz_rpy_base_lidar cannot mount {lidar_frame!r} on {base_frame!r}, which is that frame or "
                "hangs from it. Change the static transform instead."
            ) from None

    def known(self) -> str:
        return f"/tf_static has {', '.join(map(repr, self.frames())) or 'no frames'}"


def _is_unit(quat_xyzw: tuple[float, ...]) -> bool:
    return bool(abs(np.linalg.norm(quat_xyzw) - 1) < QUATERNION_SLACK)


def pose_of(transform: Message) -> Floats:
    """The matrix of a geometry_msgs/Transform. Raises ValueError if it is not rigid."""
    q, t = transform.rotation, transform.translation
    quat_xyzw, xyz = (q.x, q.y, q.z, q.w), (t.x, t.y, t.z)
    if not (_is_unit(quat_xyzw) and np.isfinite(xyz).all()):
        raise ValueError("not a rigid transform")
    return pose_from_quat(quat_xyzw, xyz)
