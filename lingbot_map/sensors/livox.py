"""Livox's CustomMsg."""

from lingbot_map.sensors.layouts import cloud_of
from lingbot_map.sensors.messages import Cloud
from lingbot_map.sensors.wire import Wire

POINT = [
    ("offset_time", "u4"),
    *((axis, "f4") for axis in "xyz"),
    *((name, "u1") for name in ("reflectivity", "tag", "line")),
]


def livox_cloud(wire: Wire) -> Cloud:
    header = wire.header()
    wire.number("Q")  # the base of the point times, which is the header's stamp
    wire.number("I")  # the count of points, which their list repeats
    wire.number("I")  # the LiDAR's number and three spare bytes
    return cloud_of(header, wire.records(POINT), "A Livox CustomMsg")
