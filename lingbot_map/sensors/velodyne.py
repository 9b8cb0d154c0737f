"""Raw Velodyne packets, through velodyne-decoder."""

import struct
import weakref
from importlib import import_module
from typing import Any

import numpy as np

from lingbot_map.arrays import Ints
from lingbot_map.errors import InputError
from lingbot_map.sensors.layouts import cloud_of
from lingbot_map.sensors.messages import Cloud, header_at
from lingbot_map.sensors.wire import Wire

PACKET_BYTES = 1206
PACKET = [("sec", "i4"), ("nanosec", "u4"), ("blocks", "V1200"), ("clock_us", "V4"), ("factory", "V2")]
POINT = np.dtype([(name, "f4") for name in ("x", "y", "z", "intensity", "time", "column", "ring", "return_type")])
HOUR_US = 3_600_000_000  # the sensor's clock starts again each hour
LONGEST_SCAN_US = 500_000
FARTHEST_M = 350.0
MOST_FAILURES_IN_A_ROW = 3


def extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError("Raw Velodyne packets need one more package: pip install velodyne-decoder") from None


class VelodyneScans:
    """Turns one sensor's VelodyneScan messages into clouds. Its packets name its model."""

    def __init__(self) -> None:
        self._library = extra("velodyne_decoder")
        self._decoder = self._library.ScanDecoder(self._library.Config(max_range=FARTHEST_M))
        self._failures = 0
        # The library prints a page of complaints if its objects outlive Python.
        weakref.finalize(self, vars(self).clear)

    def cloud(self, wire: Wire) -> Cloud:
        """Raises ValueError if the message is garbled."""
        header, packets = wire.header(), wire.records(PACKET)
        if len(packets) == 0:
            return cloud_of(header, np.empty(0, POINT), "Velodyne packets")
        header_ns = header.stamp.sec * 1_000_000_000 + header.stamp.nanosec
        host_ns = packets["sec"].astype(np.int64) * 1_000_000_000 + packets["nanosec"]
        host_ns = host_ns if host_ns.all() else np.full(len(packets), header_ns)
        elapsed_us = _elapsed_us(np.frombuffer(packets["clock_us"].tobytes(), "<u4").astype(np.int64), host_ns)
        start_ns = int((host_ns - 1000 * elapsed_us).min())  # by the packet that the network delayed least
        points = self._points(packets["blocks"].tolist(), elapsed_us.tolist(), packets["factory"].tolist())
        model = self._decoder.model_id.name
        return cloud_of(header_at(start_ns + 1000 * int(elapsed_us[-1]), header.frame_id), points, f"{model} packets")

    def _points(self, blocks: list[bytes], elapsed_us: list[int], factory: list[bytes]) -> Any:
        """With times that count from the last packet."""
        library = self._library
        packets = library.PacketVector()
        for data, at_us, tail in zip(blocks, elapsed_us, factory, strict=True):
            packets.append(library.VelodynePacket(0.0, data + struct.pack("<I", at_us) + tail))
        try:
            _, points = self._decoder.decode(packets)
        except (RuntimeError, IndexError, ValueError) as error:
            self._failures += 1
            if self._failures < MOST_FAILURES_IN_A_ROW and self._decoder.model_id is not None:
                raise ValueError from error
            raise InputError(
                "The Velodyne packets do not name a model that is known (VLP-16, Puck Hi-Res, VLP-32C, HDL-32E or "
                "VLS-128). Convert them with the driver's velodyne_pointcloud node, and map its clouds."
            ) from error
        self._failures = 0
        return points.view(POINT).ravel()


def _elapsed_us(clock_us: Ints, host_ns: Ints) -> Ints:
    """Since the first packet: by the sensor's clock, which the network cannot disturb, unless it stands or jumps."""
    elapsed_us = (clock_us - clock_us[0]) % HOUR_US
    if 0 < elapsed_us.max() <= LONGEST_SCAN_US:
        return elapsed_us
    return np.clip((host_ns - host_ns[0]) // 1000, 0, LONGEST_SCAN_US)


def scan_bytes(packets: list[tuple[int, bytes]], frame: bytes = b"velodyne") -> bytes:
    """Packets, each after its time of arrival, as a VelodyneScan of ROS 1."""
    stamps = [struct.pack("<II", *divmod(stamp_ns, 1_000_000_000)) for stamp_ns, _ in packets]
    head = [bytes(4), stamps[-1], struct.pack("<I", len(frame)), frame, struct.pack("<I", len(packets))]
    return b"".join([*head, *(stamp + packet for stamp, (_, packet) in zip(stamps, packets, strict=True))])
