"""Small drives with a 2D laser, and ways to spoil them."""

from dataclasses import replace

import numpy as np

from lingbot_map.geometry.level import level_part
from lingbot_map.laser.stage import LaserOdometry
from lingbot_map.sensors.laser_adapter import LaserAdapter
from lingbot_map.sensors.messages import TF
from lingbot_map.sensors.scan import SCAN
from lingbot_map.sensors.wheels import ODOMETRY
from lingbot_map.settings import Settings
from lingbot_map.simulation.drive import START_NS
from lingbot_map.simulation.laser_drive import LaserDrive, Ring
from lingbot_map.simulation.world import HALL


def hall_drive(duration_s=6.0, start_m=0.0, **changes):
    """A lap takes 27 s."""
    ring = Ring((5.0, 3.5), radius_m=1.5, speed_m_s=1.2, start_m=start_m)
    return replace(LaserDrive(duration_s, HALL, ring, rays=240), **changes)


def pairs(recorded):
    return [(each.msgtype, each.message) for each in recorded]


def altered(recorded, msgtype, change):
    """`change` takes such a message and its time in the drive, and returns another, or None to drop it."""
    for each in recorded:
        if each.msgtype != msgtype:
            yield each
        elif (message := change(each.message, (each.arrival_ns - START_NS) * 1e-9)) is not None:
            yield each._replace(message=message)


def without(recorded, msgtype):
    return altered(recorded, msgtype, lambda *_: None)


def with_wheels_off(recorded, error_at):
    """`error_at` gives the x, y and yaw by which the odometry is off at a time."""

    def change(odometry, time_s):
        (x, y, yaw), pose = error_at(time_s), odometry.pose.pose
        half = np.arctan2(pose.orientation.z, pose.orientation.w) + yaw / 2
        position = replace(pose.position, x=pose.position.x + x, y=pose.position.y + y)
        pose = replace(pose, position=position, orientation=replace(pose.orientation, z=np.sin(half), w=np.cos(half)))
        return replace(odometry, pose=replace(odometry.pose, pose=pose))

    return altered(recorded, ODOMETRY, change)


def with_ranges(recorded, change):
    return altered(recorded, SCAN, lambda scan, time_s: replace(scan, ranges=change(scan.ranges.copy(), time_s)))


def with_a_load(recorded, range_m, width_deg):
    """A flat thing that rides behind the laser."""

    def hidden(ranges_m, _):
        aside_rad = np.pi - abs(np.linspace(-np.pi, np.pi, len(ranges_m), endpoint=False))
        is_behind = aside_rad < np.radians(width_deg / 2)
        ranges_m[is_behind] = np.minimum(ranges_m, range_m / np.cos(aside_rad))[is_behind]
        return ranges_m

    return with_ranges(recorded, hidden)


def with_still_wheels(recorded, from_s):
    last = None

    def held(odometry, time_s):
        nonlocal last
        last = odometry.pose if time_s < from_s else last
        return replace(odometry, pose=last)

    return altered(recorded, ODOMETRY, held)


def spliced(before, behind, time_s):
    cut_ns = START_NS + round(time_s * 1e9)
    return [each for each in before if each.arrival_ns < cut_ns] + [
        each for each in behind if each.arrival_ns >= cut_ns
    ]


def listed_backwards(drive):
    """As Slamtec's driver has it: the laser sweeps clockwise, but its rays are listed as if it went the other way.

    The drive's laser must be upside down, which makes it sweep so.
    """

    def turned(scan, _):
        return replace(scan, ranges=scan.ranges[::-1].copy(), angle_min=scan.angle_min + scan.angle_increment)

    upright = next(replace(drive, T_base_laser=drive.T_base_laser @ np.diag([1, -1, -1, 1])).messages()).message
    return altered(altered(drive.messages(), SCAN, turned), TF, lambda *_: upright)


def restamped(message, by_s):
    stamp = message.header.stamp
    sec, nanosec = divmod(stamp.sec * 10**9 + stamp.nanosec + round(by_s * 1e9), 10**9)
    return replace(message, header=replace(message.header, stamp=replace(stamp, sec=sec, nanosec=nanosec)))


def captures_of(recorded, settings=None):
    adapter = LaserAdapter(settings or Settings())
    return [capture for pair in pairs(recorded) for capture in adapter.add(*pair)] + adapter.flush(), adapter


def tracked(recorded):
    odometry = LaserOdometry()
    return [odometry.add(capture) for capture in captures_of(recorded)[0]], odometry


def errors(drive, stamps_ns, T_map_base, origin=None):
    """The greatest in metres and in radians. The map's frame is where the `origin` drive began."""
    truth = np.linalg.inv((origin or drive).T_world_base(START_NS)[0]) @ drive.T_world_base(stamps_ns)
    off = np.abs([level_part(T) for T in np.linalg.inv(truth) @ T_map_base])
    return np.hypot(off[:, 0], off[:, 1]).max(), off[:, 3].max()
