"""One short weaving drive, simulated, in each driver's dialect and each kind of file, mapped with no options."""

import argparse
import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from calibration import error_m
from runs import ROOT, header, report_of, row

from lingbot_map.cli.jobs import Job
from lingbot_map.settings import Settings
from lingbot_map.simulation.devices import LAST_PACKET_NS, Vlp16
from lingbot_map.simulation.drive import START_NS, Drive
from lingbot_map.simulation.routes import Loop, poses

sys.path.append(str(ROOT / "test"))
from dialects import CONTAINERS, DIALECTS, rewritten, write_pcap, write_rosbag2

CUT = ("bare mcap", "bare db3", "ros1")


def weaving(times_s):
    """Round the hall, while the heading swings by 25° to either side at up to 75°/s."""
    angles = np.zeros((len(times_s), 3))
    angles[:, 2] = 0.44 * np.sin(3.0 * times_s) * (0.5 - 0.5 * np.cos(np.pi * np.clip((times_s - 1.0) / 1.5, 0, 1)))
    return Loop()(times_s) @ poses(np.zeros_like(angles), angles)


class SnapshotLidar(Vlp16):
    """As in a simulator: the whole sweep is rendered at its stamp."""

    def sweep(self, boxes, route_of_lidar, start_s, rng):
        stamp_s = start_s + LAST_PACKET_NS * 1e-9
        return super().sweep(boxes, lambda times_s: route_of_lidar(np.full_like(times_s, stamp_s)), start_s, rng)


def cut_short(write):
    def write_cut(folder, stream):
        file = write(folder, stream)
        file.write_bytes(file.read_bytes()[: file.stat().st_size * 4 // 5])
        return file

    return write_cut


def in_dialect(dialect):
    return lambda folder, stream: write_rosbag2(folder, rewritten(stream, dialect))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", help="words in the names of the variants to try")
    words = parser.parse_args().only
    variants = {name: in_dialect(dialect) for name, dialect in DIALECTS.items()}
    variants |= CONTAINERS | {f"{name}, cut short": cut_short(CONTAINERS[name]) for name in CUT}
    variants["pcap, without the IMU"] = write_pcap
    drive = Drive(duration_s=10.0, route=weaving)
    snapshots, gazebo = replace(drive, lidar=SnapshotLidar()), in_dialect(DIALECTS["ring by ring"])
    variants["a simulator's snapshots"] = lambda folder, _: gazebo(folder, snapshots.messages())
    stream = list(drive.messages())
    header("Variant", "Sweeps", "ATE, m", "From the clean run, m", "First warning")
    with TemporaryDirectory() as work:
        clean, base, lidar = (Path(work, f"{name}.tum") for name in ("clean", "base", "lidar"))
        stamps_ns = START_NS + np.arange(0, 10**10 + 1, 10**6)
        for file, T_base_frame in (base, np.eye(4)), (lidar, drive.T_base_lidar):
            np.savetxt(
                file, np.column_stack([stamps_ns * 1e-9, (drive.T_world_base(stamps_ns) @ T_base_frame)[:, :3, 3]])
            )
        for name, write in variants.items():
            if clean.exists() and words and not any(word in name for word in words):
                continue
            with TemporaryDirectory() as folder:
                result = Path(folder, "map")
                with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                    Job(Settings(), result, {}).map_bags([write(Path(folder, "bag"), stream)])
                if not clean.exists():
                    clean.write_bytes((result / "trajectory.tum").read_bytes())
                report, has_base = report_of(result), write is not write_pcap
                errors_m = error_m(result, base if has_base else lidar), error_m(result, clean) if has_base else ""
                row(name, report["sweeps_used"], *errors_m, "".join(report["warnings"][:1]).replace(folder, "")[:90])


if __name__ == "__main__":
    main()
