"""Network captures of a Velodyne. Each sender is a topic, and each turn a VelodyneScan."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from ipaddress import ip_address
from itertools import starmap
from pathlib import Path

from lingbot_map.errors import InputError
from lingbot_map.sensors.messages import VELODYNE_SCAN
from lingbot_map.sensors.storage.entries import Channel, Entry, Scanned, Storage
from lingbot_map.sensors.velodyne import PACKET_BYTES, extra, scan_bytes

BLOCK_FLAG = b"\xff\xee"
TURN = 36_000  # hundredths of a degree
LONGEST_TURN_NS = 300_000_000

Turn = list[tuple[int, bytes]]  # packets, each after its time of arrival


def open_storage(path: Path, _: ExitStack) -> Storage:
    storage = Scanned(partial(_scan, path))
    if not storage.counts:
        raise InputError(
            f"{path} holds no whole Velodyne data packet. Capture UDP port 2368, or, with another make of LiDAR, "
            "play the file through its driver and record the clouds."
        )
    return storage


def _scan(path: Path) -> Iterator[Entry]:
    turns: dict[str, Turn] = defaultdict(list)
    try:
        for sender, stamp_ns, packet in _packets(path):
            if sender in turns and _is_over(turns[sender], stamp_ns, packet):
                yield _entry(sender, turns.pop(sender))
            turns[sender].append((stamp_ns, packet))
    except Exception:  # the packets before a cut are good
        yield from starmap(_entry, turns.items())
        raise
    yield from starmap(_entry, turns.items())


def _entry(sender: str, turn: Turn) -> Entry:
    return Channel(sender, VELODYNE_SCAN, True), turn[-1][0], scan_bytes(turn)


def _is_over(turn: Turn, stamp_ns: int, packet: bytes) -> bool:
    (start_ns, first), (_, last) = turn[0], turn[-1]
    return _angle(first, packet) < _angle(first, last) or abs(stamp_ns - start_ns) > LONGEST_TURN_NS


def _angle(first: bytes, packet: bytes) -> int:
    return (int.from_bytes(packet[2:4], "little") - int.from_bytes(first[2:4], "little")) % TURN


def _packets(path: Path) -> Iterator[tuple[str, int, bytes]]:
    dpkt = extra("dpkt")
    links = {1: dpkt.ethernet.Ethernet, 113: dpkt.sll.SLL, 276: dpkt.sll2.SLL2}  # `tcpdump -i any` writes the last two
    is_whole = True
    with path.open("rb") as file:
        reader = dpkt.pcap.UniversalReader(file)
        link = links.get(reader.datalink(), dpkt.ip.IP)
        for stamp_s, frame in reader:
            try:
                layer = link(frame)
            except dpkt.UnpackError:
                is_whole = False
                continue
            ip = getattr(layer, "ip", layer)
            if isinstance(udp := ip.data, dpkt.udp.UDP):
                is_whole = len(udp) >= udp.ulen
                if len(udp.data) == PACKET_BYTES and udp.data.startswith(BLOCK_FLAG):
                    yield f"{ip_address(ip.src)}:{udp.dport}", round(stamp_s * 1_000_000) * 1000, udp.data
    if not is_whole:
        raise EOFError("its packets are cut short")
