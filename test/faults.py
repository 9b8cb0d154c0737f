"""Ways to spoil a recording. Each takes and returns a list of `Recorded`, and leaves its input as it was."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
from numpy.lib.recfunctions import repack_fields
from scipy.spatial.transform import Rotation

from lingbot_map.sensors.messages import CLOUD, IMU, TF, stamp_ns_of
from lingbot_map.simulation.devices import VELODYNE_POINT
from lingbot_map.simulation.messages import cloud_message


def turn(axes, *degrees):
    return Rotation.from_euler(axes, degrees if len(axes) > 1 else degrees[0], degrees=True).as_matrix()


def changed(msgtype, change):
    return lambda stream: [
        each._replace(message=change(each.message)) if each.msgtype == msgtype else each for each in stream
    ]


def together(*faults):
    def spoil(stream):
        for fault in faults:
            stream = fault(stream)
        return stream

    return spoil


def readings(gyro=1.0, accel=1.0):
    """Each is multiplied by a number or a matrix."""

    def times(factor, vector):
        return type(vector)(*np.dot(factor, (vector.x, vector.y, vector.z)).tolist())

    return changed(
        IMU,
        lambda imu: replace(
            imu,
            angular_velocity=times(gyro, imu.angular_velocity),
            linear_acceleration=times(accel, imu.linear_acceleration),
        ),
    )


def turned_imu(R):
    return readings(R, R)


def restamped(msgtype, stamp_of):
    def change(message):
        header = deepcopy(message.header)
        header.stamp.sec, header.stamp.nanosec = divmod(int(stamp_of(stamp_ns_of(message))), 10**9)
        return replace(message, header=header)

    return changed(msgtype, change)


def shifted(msgtype, seconds):
    return restamped(msgtype, lambda stamp_ns: stamp_ns + round(seconds * 1e9))


def jittered(msgtype, seconds):
    rng = np.random.default_rng(0)
    return restamped(msgtype, lambda stamp_ns: stamp_ns + round(rng.uniform(-seconds, seconds) * 1e9))


def points(change):
    def rewritten(cloud):
        table = cloud.data.view(VELODYNE_POINT).reshape(cloud.height, cloud.width).copy()
        return cloud_message(change(table), stamp_ns_of(cloud), cloud.header.frame_id)

    return changed(CLOUD, rewritten)


def turned_clouds(R):
    def change(table):
        table["x"], table["y"], table["z"] = np.tensordot(R, [table[axis] for axis in "xyz"], 1)
        return table

    return points(change)


def left_out(msgtype, start_s=-1.0, end_s=np.inf):
    return lambda stream: [
        each
        for each in stream
        if each.msgtype != msgtype or not start_s <= (each.arrival_ns - stream[0].arrival_ns) * 1e-9 < end_s
    ]


without_tf = left_out(TF)
without_point_times = points(lambda table: repack_fields(table[["x", "y", "z", "intensity", "ring"]]))
