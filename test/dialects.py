"""A simulated drive as other drivers would have published it, and as other recorders would have kept it."""

import shutil
import sqlite3
import struct
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import zstandard
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from lingbot_map.sensors.messages import CLOUD, LIVOX_TYPES, VELODYNE_SCAN, stamp_ns_of
from lingbot_map.simulation.devices import FIRING_NS, FIRING_ORDER, FIRINGS_PER_PACKET, LAST_PACKET_NS, TURN_S
from lingbot_map.simulation.drive import START_NS
from lingbot_map.simulation.messages import cloud_message

INTERFACES = Path(__file__).parent / "ros"


@cache
def types(store=Stores.ROS2_HUMBLE):
    typestore = get_typestore(store)
    for file in INTERFACES.glob("[ltv]*/msg/*.msg"):  # Livox, tf2 and Velodyne
        typestore.register(get_types_from_msg(file.read_text(), str(file.relative_to(INTERFACES).with_suffix(""))))
    return typestore


def new(msgtype, *values):
    return types().types[msgtype](*values)


class Turn:
    """One simulated cloud as (firings, rings) columns."""

    def __init__(self, cloud):
        layout = [(field.name, "<u2" if field.name == "ring" else "<f4") for field in cloud.fields]
        self.points = cloud.data.view(layout).reshape(cloud.height, cloud.width)
        self.end_ns = stamp_ns_of(cloud)  # as a Velodyne stamps it
        self.start_ns = self.end_ns - LAST_PACKET_NS
        self.elapsed_s = self.points["time"].astype(float) + LAST_PACKET_NS * 1e-9
        self.absolute_s = self.start_ns * 1e-9 + self.elapsed_s

    def laid_out(self, layout, step=None, miss=np.nan, xyz="f4", **columns):
        """`layout` is like "ring:u2@16". Fields that are not given are copied, or else left 0."""
        size = int(xyz[-1])
        fields = f"x:{xyz}@0 y:{xyz}@{size} z:{xyz}@{2 * size} {layout}".replace("@", ":").split()
        names, formats, offsets = zip(*(each.split(":") for each in fields), strict=True)
        dtype = {"names": names, "formats": formats, "offsets": list(map(int, offsets))}
        points = np.zeros(self.points.shape, {**dtype, "itemsize": step} if step else dtype)
        for name in names:
            if name in columns:
                points[name] = columns[name]
            elif name in self.points.dtype.names:
                points[name] = np.nan_to_num(self.points[name], nan=miss if name in "xyz" else 0.0)
        return points


def dense(points):
    return points[np.isfinite(points["x"])][None]


def clouds(stamp_ns, *parts):
    return [cloud_message(np.ascontiguousarray(points), stamp_ns, "velodyne") for points in parts]


def velodyne(turn, per_second=1.0, order="<"):
    layout = f"intensity:{order}f4@12 ring:{order}u2@16 time:{order}f4@18"
    return turn.laid_out(layout, xyz=f"{order}f4", time=turn.points["time"] * per_second)


def ouster(turn):
    layout = "intensity:f4@16 t:u4@20 reflectivity:u2@24 ring:u2@26 ambient:u2@28 range:u4@32"
    return clouds(turn.start_ns, turn.laid_out(layout, 48, t=np.rint(turn.elapsed_s * 1e9)).T)


def livox(turn):
    layout, lines = "intensity:f4@12 tag:u1@16 line:u1@17 timestamp:f8@18", turn.points["ring"]
    points = turn.laid_out(layout, miss=0.0, line=lines, timestamp=turn.absolute_s * 1e9)
    return clouds(turn.start_ns, points.reshape(1, -1))


def livox_custom(turn):
    layout, offsets_ns = "t:u4@12 intensity:u1@16 ring:u1@17", np.rint(turn.elapsed_s * 1e9)
    rows = turn.laid_out(layout, miss=0.0, t=offsets_ns).ravel().tolist()
    point = types().types["livox_ros_driver2/msg/CustomPoint"]
    points = [point(t, x, y, z, intensity, 0, ring) for x, y, z, t, intensity, ring in rows]
    header = clouds(turn.start_ns, turn.points)[0].header
    return [new(LIVOX_TYPES[0], header, turn.start_ns, len(points), 1, np.zeros(3, np.uint8), points)]


def hesai(turn, header_ns=None, clock_s=0.0):
    points = turn.laid_out("intensity:f4@12 ring:u2@16 timestamp:f8@18", timestamp=turn.absolute_s + clock_s)
    return clouds(header_ns or turn.start_ns, points.reshape(1, -1))


def nebula(turn):
    layout = "intensity:u1@12 return_type:u1@13 channel:u2@14 azimuth:f4@16 distance:f4@24 time_stamp:u4@28"
    points = turn.laid_out(layout, channel=turn.points["ring"], time_stamp=np.rint(turn.elapsed_s * 1e9))
    return clouds(turn.start_ns, dense(points))


def nebula_extended(turn):
    layout = "intensity:f4@16 ring:u2@20 azimuth:f4@24 distance:f4@28 return_type:u1@32 time_stamp:f8@40"
    return clouds(turn.start_ns, dense(turn.laid_out(layout, time_stamp=turn.absolute_s)))


def unitree(turn):
    points = turn.laid_out("intensity:f4@16 ring:u2@20 time:f4@24", 32, ring=1, time=turn.elapsed_s)
    return clouds(turn.start_ns, dense(points))


def padded_rows(turn):
    (cloud,) = clouds(turn.end_ns, velodyne(turn))
    rows = np.pad(cloud.data.reshape(cloud.height, -1), ((0, 0), (0, 10)), constant_values=255)
    return [replace(cloud, data=rows.ravel(), row_step=rows.shape[1])]


def sliced(turn, count, layout="intensity:f4@12 ring:u2@16 time:f4@18"):
    """Each slice is stamped at its last firing."""
    for rows in np.array_split(np.arange(len(turn.points)), count):
        end_ns = int(rows[-1]) * FIRING_NS
        points = turn.laid_out(layout, time=turn.elapsed_s - end_ns * 1e-9)[rows]
        yield from clouds(turn.start_ns + end_ns, points)


def packets(turn):
    """Each packet after the time of its first firing."""
    blocks = np.zeros(len(turn.points) // 2, [("flag", ">u2"), ("azimuth", "<u2"), ("returns", "<u2,u1", 32)])
    since_start_s = (turn.start_ns - START_NS + 2 * FIRING_NS * np.arange(len(blocks))) * 1e-9
    blocks["flag"], blocks["azimuth"] = 0xFFEE, np.rint(since_start_s / TURN_S * 36_000) % 36_000
    fired = turn.points[:, np.argsort(FIRING_ORDER)].reshape(-1, 32)
    ranges_m = np.sqrt(fired["x"] ** 2 + fired["y"] ** 2 + fired["z"] ** 2)
    blocks["returns"]["f0"] = np.rint(np.nan_to_num(ranges_m) / 0.002)
    blocks["returns"]["f1"] = np.nan_to_num(fired["intensity"])
    for count, twelve in enumerate(blocks.reshape(-1, 12)):
        stamp_ns = turn.start_ns + count * FIRINGS_PER_PACKET * FIRING_NS
        yield stamp_ns, twelve.tobytes() + struct.pack("<IBB", stamp_ns // 1000 % 3_600_000_000, 0x37, 0x22)


def velodyne_scan(turn):
    def packet(stamp_ns, data):
        stamp = new("builtin_interfaces/msg/Time", *divmod(stamp_ns, 1_000_000_000))
        return new("velodyne_msgs/msg/VelodynePacket", stamp, np.frombuffer(data, np.uint8))

    header = clouds(turn.end_ns, turn.points)[0].header
    return [new(VELODYNE_SCAN, header, [packet(*each) for each in packets(turn)])]


TIMED = {
    "velodyne": lambda turn: clouds(turn.end_ns, velodyne(turn)),
    "milliseconds": lambda turn: clouds(turn.end_ns, dense(velodyne(turn, 1e3))),
    "microseconds": lambda turn: clouds(turn.end_ns, dense(velodyne(turn, 1e6))),
    "big-endian": lambda turn: clouds(turn.end_ns, velodyne(turn, order=">")),
    "float64": lambda turn: clouds(turn.end_ns, turn.laid_out("intensity:f4@24 time:f8@32", xyz="f8", miss=np.inf)),
    "padded rows": padded_rows,
    "shuffled": lambda turn: clouds(turn.end_ns, np.random.default_rng(0).permutation(dense(velodyne(turn)), axis=1)),
    "dual returns": lambda turn: clouds(turn.end_ns, velodyne(turn).repeat(2, axis=0)),
    "ouster": ouster,
    "livox": livox,
    "livox CustomMsg": livox_custom,
    "hesai": hesai,
    "hesai on its own clock": partial(hesai, clock_s=-2.7e8),
    "robosense stamped last": lambda turn: hesai(turn, turn.end_ns),
    "nebula": nebula,
    "nebula extended": nebula_extended,
    "unitree": unitree,
    "half turns": partial(sliced, count=2),
    "sixths of a turn": partial(sliced, count=6),
}
RINGS = "intensity:f4@16 ring:u2@20"
UNTIMED = {
    "old velodyne": lambda turn: clouds(turn.end_ns, dense(turn.laid_out(RINGS, 32))),
    "robosense XYZI": lambda turn: clouds(turn.start_ns, turn.laid_out("intensity:f4@12").reshape(1, -1)),
    "ring by ring": lambda turn: clouds(turn.end_ns, turn.laid_out(RINGS).T),
    "ring by ring, no rings": lambda turn: clouds(turn.start_ns, dense(turn.laid_out("").T)),
    "epoch in float32": lambda turn: clouds(turn.end_ns, turn.laid_out("time:f4@12", time=turn.absolute_s)),
    "untimed slices": partial(sliced, count=6, layout=RINGS),
}
DIALECTS = {**TIMED, **UNTIMED, "VelodyneScan": velodyne_scan}


def rewritten(stream, dialect):
    """The recorded messages with each cloud in the dialect. A slice arrives when it ends."""
    result = []
    for each in stream:
        parts = list(dialect(Turn(each.message))) if each.msgtype == CLOUD else [each.message]
        for part in parts:
            result.append(each._replace(message=part, arrival_ns=stamp_ns_of(part) if parts[1:] else each.arrival_ns))
    return sorted(result, key=lambda each: each.arrival_ns)


def write_rosbag2(folder, stream, storage=rosbag2.StoragePlugin.MCAP, compression=None):
    writer = rosbag2.Writer(folder, version=8, storage_plugin=storage)
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = cache(lambda topic, msgtype: writer.add_connection(topic, msgtype, typestore=types()))
        for each in stream:
            writer.write(connection(each.topic, each.msgtype), each.arrival_ns, cdr(each))
    return folder


write_sqlite = partial(write_rosbag2, storage=rosbag2.StoragePlugin.SQLITE3)


def cdr(each):
    return bytes(types().serialize_cdr(each.message, each.msgtype))


def ros1_bytes(each):
    return bytes(types().cdr_to_ros1(cdr(each), each.msgtype))


def write_ros1(folder, stream, lz4=False):
    folder.mkdir()
    writer = rosbag1.Writer(folder / "drive.bag")
    if lz4:
        writer.set_compression(writer.CompressionFormat.LZ4)
    with writer:
        connection = cache(partial(writer.add_connection, typestore=types(Stores.ROS1_NOETIC)))
        for each in stream:
            writer.write(connection(each.topic, each.msgtype), each.arrival_ns, ros1_bytes(each))
    return folder / "drive.bag"


def write_ros1_mcap(folder, stream, **options):
    folder.mkdir()
    with (folder / "drive.mcap").open("wb") as file:
        writer = McapWriter(file, **options)
        writer.start("ros1")

        @cache
        def channel(topic, msgtype):
            return writer.register_channel(topic, "ros1", writer.register_schema(msgtype, "ros1msg", b""))

        for each in stream:
            key = channel(each.topic, each.msgtype.replace("/msg/", "/"))
            writer.add_message(key, each.arrival_ns, ros1_bytes(each), each.arrival_ns)
        writer.finish()
    return folder / "drive.mcap"


def write_pcap(folder, stream):
    """Only the LiDAR."""
    folder.mkdir()
    ip = struct.pack(">BxH4xBB2x4s4s", 0x45, 1234, 64, 17, bytes([192, 168, 1, 201]), b"\xff" * 4)
    head = b"\xff" * 6 + bytes(6) + b"\x08\x00" + ip + struct.pack(">4H", 2368, 2368, 1214, 0)
    with (folder / "drive.pcap").open("wb") as file:
        file.write(struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
        for turn in (Turn(each.message) for each in stream if each.msgtype == CLOUD):
            for stamp_ns, data in packets(turn):
                file.write(struct.pack("<4I", *divmod(stamp_ns // 1000, 1_000_000), 1248, 1248) + head + data)
    return folder / "drive.pcap"


def bare(write):
    def write_bare(folder, stream):
        (write(folder, stream) / "metadata.yaml").unlink()
        return next(folder.iterdir())

    return write_bare


def splits_without_metadata(folder, stream):
    """So many that the order of their names is not that of their numbers. The last is packed."""
    folder.mkdir()
    for number, part in enumerate(np.array_split(np.arange(len(stream)), 11)):
        file = bare(write_sqlite)(folder / "part", stream[part[0] : part[-1] + 1])
        last = file.rename(folder / f"drive_{number}.db3")
        file.parent.rmdir()
    last.with_suffix(".db3.zstd").write_bytes(zstandard.compress(last.read_bytes()))
    last.unlink()
    return folder


def rows_in_the_log(folder, stream):
    """As a killed recorder leaves it: the later half is only in the write-ahead log."""
    live = write_sqlite(folder.with_name(f"{folder.name}-live"), stream[: len(stream) // 2])
    with closing(sqlite3.connect(next(live.glob("*.db3")))) as database:
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0")
        keys = dict(database.execute("SELECT name, id FROM topics"))
        rows = [(keys[each.topic], each.arrival_ns, cdr(each)) for each in stream[len(stream) // 2 :]]
        database.executemany("INSERT INTO messages (topic_id, timestamp, data) VALUES (?, ?, ?)", rows)
        database.commit()
        shutil.copytree(live, folder, ignore=shutil.ignore_patterns("*-shm"))
    shutil.rmtree(live)
    return folder


CONTAINERS = {
    "mcap": write_rosbag2,
    "sqlite": write_sqlite,
    "bare mcap": bare(write_rosbag2),
    "bare db3": bare(write_sqlite),
    "zstd chunks": partial(write_rosbag2, compression="STORAGE"),
    "zstd file": partial(write_sqlite, compression="FILE"),
    "bare zstd file": bare(partial(write_rosbag2, compression="FILE")),
    "bare zstd messages": bare(partial(write_sqlite, compression="MESSAGE")),
    "splits without metadata": splits_without_metadata,
    "rows in the log": rows_in_the_log,
    "ros1": write_ros1,
    "ros1 lz4": partial(write_ros1, lz4=True),
    "ros1 mcap": write_ros1_mcap,
    "mcap without chunks": partial(write_ros1_mcap, use_chunking=False),
}
