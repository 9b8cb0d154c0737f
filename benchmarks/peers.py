"""Read a bag into one of the C++ odometry systems on PyPI, with its stock settings and the true extrinsic.

    python benchmarks/peers.py rko-lio BAG [-o DIR]

It prints the CPU time per sweep without the reading, and writes the LiDAR's poses to DIR/trajectory.tum. Nothing of
lingbot-map is imported, so the whole script also stands for what a peer's user would run. The bag must have
Velodyne's fields, and both sensors' frames as children of one frame, or one as a child of the other.
"""

import argparse
import json
from pathlib import Path
from time import process_time
from typing import NamedTuple

import numpy as np
from rosbags.highlevel import AnyReader

FIELD_TYPES = {2: "u1", 4: "u2", 6: "u4", 7: "f4", 8: "f8"}


class Frame(NamedTuple):
    points: np.ndarray  # (N, 3)
    stamps_ns: np.ndarray  # (N,)
    imu: list  # of (stamp_ns, accel, gyro), since the frame before
    T_imu_lidar: np.ndarray


class RkoLio:
    def __init__(self):
        from rko_lio.config import LIOConfig
        from rko_lio.lio import LIO

        self._lio = LIO(LIOConfig())

    def add(self, frame):
        T_lidar_imu = np.linalg.inv(frame.T_imu_lidar)
        for stamp_ns, accel, gyro in frame.imu:
            self._lio.add_imu_measurement(accel, gyro, stamp_ns, T_lidar_imu)
        self._lio.register_scan(frame.points, frame.stamps_ns)
        return np.array(self._lio.pose())


class KissIcp:
    def __init__(self):
        from kiss_icp.config import load_config
        from kiss_icp.kiss_icp import KissICP

        self._icp = KissICP(load_config(None))

    def add(self, frame):
        span_ns = np.ptp(frame.stamps_ns)
        shares = (frame.stamps_ns - frame.stamps_ns.min()) / span_ns if span_ns else np.array([])
        self._icp.register_frame(frame.points, shares)
        return self._icp.last_pose


class Se3Lio:
    def __init__(self):
        from se3_lio import SE3LIO

        self._make, self._lio = SE3LIO, None

    def add(self, frame):
        self._lio = self._lio or self._make(lidar_extrinsic=frame.T_imu_lidar)
        if not frame.imu:
            return None
        start_ns = frame.stamps_ns.min()
        imu = [(stamp_ns * 1e-9, *accel, *gyro) for stamp_ns, accel, gyro in frame.imu]
        state, _ = self._lio.register_frame(frame.points, (frame.stamps_ns - start_ns) * 1e-9, imu, start_ns * 1e-9)
        return np.array(state.pose) @ frame.T_imu_lidar if state.stamp > 0 else None


PEERS = {"rko-lio": RkoLio, "kiss-icp": KissIcp, "se3-lio": Se3Lio}


def read_frames(bag):
    """Each sweep, once the IMU has passed its end."""
    mounts, imu, waiting, imu_frame = {}, [], [], None
    with AnyReader([bag]) as reader:
        kinds = ("PointCloud2", "Imu", "TFMessage")
        for connection, _, data in reader.messages([c for c in reader.connections if c.msgtype.endswith(kinds)]):
            message = reader.deserialize(data, connection.msgtype)
            if connection.topic == "/tf_static":
                mounts |= {each.child_frame_id: _matrix(each.transform) for each in message.transforms}
            elif connection.msgtype.endswith("Imu"):
                a, w, imu_frame = message.linear_acceleration, message.angular_velocity, message.header.frame_id
                imu.append((_stamp_ns(message), (a.x, a.y, a.z), (w.x, w.y, w.z)))
            elif connection.msgtype.endswith("PointCloud2"):
                points, stamps_ns = _decode(message)
                waiting.append((stamps_ns.max(), points, stamps_ns, message.header.frame_id))
            while waiting and imu and imu[-1][0] > waiting[0][0]:
                end_ns, points, stamps_ns, lidar_frame = waiting.pop(0)
                due = sum(sample[0] <= end_ns for sample in imu)
                T_imu_lidar = np.linalg.inv(mounts.get(imu_frame, np.eye(4))) @ mounts.get(lidar_frame, np.eye(4))
                yield Frame(points, stamps_ns, imu[:due], T_imu_lidar)
                del imu[:due]


def _stamp_ns(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def _decode(cloud):
    names, formats, offsets = zip(*((f.name, FIELD_TYPES[f.datatype], f.offset) for f in cloud.fields), strict=True)
    layout = np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": cloud.point_step})
    table = cloud.data.view(layout)
    if not cloud.is_dense:
        table = table[np.isfinite(table["x"])]
    points = np.stack([table[axis] for axis in "xyz"], axis=1, dtype=np.float64)
    return points, _stamp_ns(cloud) + (table["time"] * 1e9).astype(np.int64)


def _matrix(transform):
    q, t = transform.rotation, transform.translation
    skew, T = np.cross(np.eye(3), (q.x, q.y, q.z)), np.eye(4)
    T[:3, :3], T[:3, 3] = np.eye(3) + 2 * q.w * skew + 2 * skew @ skew, (t.x, t.y, t.z)
    return T


def write_trajectory(folder, poses):
    """Write a dictionary of poses by their stamps."""
    from scipy.spatial.transform import Rotation

    rows = [(ns * 1e-9, *T[:3, 3], *Rotation.from_matrix(T[:3, :3]).as_quat()) for ns, T in poses.items()]
    folder.mkdir(parents=True, exist_ok=True)
    np.savetxt(folder / "trajectory.tum", rows, fmt="%.6f")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("bag", type=Path)
    parser.add_argument("-o", "--output", type=Path)
    options = parser.parse_args()
    peer, poses, costs_s = PEERS[options.peer](), {}, []
    for frame in read_frames(options.bag):
        start_s = process_time()
        T_world_lidar = peer.add(frame)
        costs_s.append(process_time() - start_s)
        if T_world_lidar is not None:
            poses[int(frame.stamps_ns.max())] = T_world_lidar
    if options.output:
        write_trajectory(options.output, poses)
    print(json.dumps({"sweeps": len(costs_s), "cpu_ms_per_sweep": round(1e3 * float(np.mean(costs_s)), 2)}))


if __name__ == "__main__":
    main()
