"""Coverage-guided fuzzing (pip install atheris) of what reads clouds and saved projects, with bounds checked.

A finding is an exception other than a refusal, a crash, 10 s on one input, or 2 GB of memory. Its input is saved in the
work folder; name that file after the target to run it again.
"""

# ruff: noqa: E402
import argparse
import inspect
import json
import os
import shutil
import sqlite3
import sys
import warnings
from contextlib import closing, suppress
from pathlib import Path
from zlib import crc32

from runs import ROOT, run

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("target", choices=["clouds", "packets", "records", "file"])
parser.add_argument("finding", nargs="?", type=Path)
parser.add_argument("--seconds", type=int, default=60)
parser.add_argument("--work", type=Path, default=Path("out/fuzz"))
options = parser.parse_args()
os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(options.work / "kernels"))
sys.path.append(str(ROOT / "test"))

import atheris
import dialects
import numpy as np

from lingbot_map.errors import InputError
from lingbot_map.formats.project import PROJECT_FILE, read_project
from lingbot_map.sensors.cloud import CloudDecoder
from lingbot_map.sensors.lidar import Lidar
from lingbot_map.sensors.messages import CLOUD, LIVOX_TYPES, VELODYNE_SCAN, BrokenMessage, stamp_ns_of
from lingbot_map.sensors.unpacking import unpacker
from lingbot_map.simulation.drive import Drive
from lingbot_map.simulation.messages import write_bag
from lingbot_map.simulation.routes import Loop

BETWEEN = b"<next>"  # the messages of one input
TYPES = CLOUD, LIVOX_TYPES[0], VELODYNE_SCAN
ODD_VALUES = (
    *("null", "true", "-1", "0", "1", "3", "1000000", str(2**63), "1" + "0" * 400, "0.5", "NaN", "Infinity"),
    *('""', '"O"', '"<f4"', '">i8"', '"V0"', '"f4,f4"', "[]", "[0, 3]", "[-1]", "[[]]", "{}", '["<f8", [], 0]'),
)
FUZZED = ("lingbot_map.sensors.", "lingbot_map.formats.", "lingbot_map.records.")


def decode(data):
    """The first byte picks the type and the serialisation."""
    kind = data[0] if data else 0
    unpack, lidar, decoder = unpacker(TYPES[kind // 2 % 3], bool(kind % 2)), Lidar(), CloudDecoder()
    with suppress(InputError):
        messages = filter(None, map(unpack, data[1:].split(BETWEEN)))
        for cloud in [*(each for sent in messages for each in lidar.add(sent, stamp_ns_of(sent))), *lidar.flush()]:
            with suppress(BrokenMessage):
                if sweep := decoder.decode(cloud):
                    assert all(np.isfinite(each).all() for each in (sweep.points, sweep.times_s, sweep.intensity))
                    assert -2 < sweep.times_s.min() <= sweep.times_s.max() <= 0
                    assert abs(sweep.stamp_ns) < 2**63


def cloud_seeds(names):
    stream = [each for each in Drive(duration_s=0.31, imu=None).messages() if each.msgtype == CLOUD]
    for name in names:

        def thinned(turn, name=name):
            rows = np.s_[:48] if name == "VelodyneScan" else np.s_[::38, ::8]
            turn.points, turn.elapsed_s, turn.absolute_s = (
                each[rows] for each in (turn.points, turn.elapsed_s, turn.absolute_s)
            )
            return dialects.DIALECTS[name](turn)

        sent = dialects.rewritten(stream, thinned)
        for is_ros1, serialize in enumerate((dialects.cdr, dialects.ros1_bytes)):
            yield bytes([2 * TYPES.index(sent[0].msgtype) + is_ros1]) + BETWEEN.join(map(serialize, sent))


def saved_project():
    if not (options.work / "map").exists():
        shutil.rmtree(options.work / "bag", ignore_errors=True)
        write_bag(options.work / "bag", Drive(1.5, route=Loop(rest_s=None)).messages())
        run("-m", "lingbot_map", "build", options.work / "bag", "-o", options.work / "map")
    return options.work / "map" / PROJECT_FILE


def read_file(data):
    (options.work / PROJECT_FILE).write_bytes(data)
    with suppress(InputError):
        read_project(options.work)


def read_record(data):
    """The first byte picks a row, and each pair after it a value in the row's JSON and an odd one to put there."""
    path = options.work / PROJECT_FILE
    path.write_bytes(saved_project().read_bytes())
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        rows = database.execute("SELECT id, data FROM parts").fetchall()
        row, old = rows[sum(data[:1]) % len(rows)]
        line, _, arrays = old.partition(b"\n")
        tree = [json.loads(line)]
        for at, odd in zip(data[1:9:2], data[2:9:2], strict=False):
            places = list(places_in(tree))
            parent, key = places[at % len(places)]
            parent[key] = json.loads(ODD_VALUES[odd % len(ODD_VALUES)])
        record = json.dumps(tree[0]).encode() + b"\n" + arrays  # with a right checksum, so that it is believed
        database.execute("UPDATE parts SET data = ?, crc32 = ? WHERE id = ?", (record, crc32(record), row))
    with suppress(InputError):
        read_project(options.work)


def places_in(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from places_in(tree[key])


def instrument():
    """Our own Python only: numba cannot compile instrumented code."""
    for name, module in list(sys.modules.items()):
        if name.startswith(FUZZED):
            members = [each for each in vars(module).values() if getattr(each, "__module__", None) == name]
            methods = [method for each in members if isinstance(each, type) for method in vars(each).values()]
            for member in members + methods:
                if inspect.isfunction(function := member.__wrapped__ if hasattr(member, "cache_info") else member):
                    atheris.instrument_func(function)


def main():
    target, seeds = {
        "clouds": (decode, lambda: cloud_seeds(set(dialects.DIALECTS) - {"VelodyneScan"})),
        "packets": (decode, lambda: cloud_seeds(["VelodyneScan"])),
        "records": (read_record, lambda: [bytes([row, 1, 1]) for row in range(8)]),
        "file": (read_file, lambda: [saved_project().read_bytes()]),
    }[options.target]
    if target is not decode:
        saved_project()  # before the clock runs
    corpus = options.work / options.target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    warnings.simplefilter("error", RuntimeWarning)  # users would see them
    instrument()
    limits = f"-max_total_time={options.seconds}", "-timeout=10", "-rss_limit_mb=2048", "-print_final_stats=1"
    atheris.Setup([sys.argv[0], *limits, f"-artifact_prefix={options.work}/", str(options.finding or corpus)], target)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
