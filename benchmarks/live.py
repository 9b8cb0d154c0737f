"""Measures the live nodes on a bag: start-up, drops, agreement with the offline run, latency, CPU and memory.

    .venv-test/bin/python benchmarks/live.py BAG [--seconds S] [--launch] [--runs apart composed apart@3 composed@3]

The bag needs /velodyne_points, /imu/data and /tf_static. `@3` plays three times as fast. Odometry, tf and the map all
have a subscriber. Beside the nodes runs a bare one, which only subscribes to the two sensors on rclpy's default
executor: CPU times swing too much between runs to be compared across them.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep

import numpy as np
import rclpy
from live_player import Player, recording

from lingbot_map.nodes import APART, READY, STAGES
from lingbot_map.nodes.dds import dds_environment
from lingbot_map.pipeline import Pipeline, Recording
from lingbot_map.settings import Settings

BARE_NODE = f"""
import rclpy
from sensor_msgs.msg import Imu, PointCloud2
rclpy.init()
node = rclpy.create_node("bare")
node.create_subscription(PointCloud2, "/velodyne_points", lambda message: None, 30)
node.create_subscription(Imu, "/imu/data", lambda message: None, 4000)
print({READY!r}, flush=True)
try:
    rclpy.spin(node)
except (KeyboardInterrupt, Exception):
    pass
"""
SETTLING_POSES = 30  # the first sweeps are held back until the start is known


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bag", type=Path)
    parser.add_argument("--seconds", type=float, default=1e9, help="play only the bag's beginning")
    parser.add_argument("--runs", nargs="+", default=["apart", "composed", "apart@3", "composed@3"])
    parser.add_argument("--launch", action="store_true", help="start the nodes with ros2 launch")
    options = parser.parse_args()
    use_loopback()
    rclpy.init()
    with TemporaryDirectory() as folder:
        with running(command("composed", Path(folder, "warm-up"), False)):
            pass
        offline = Pipeline(Settings())
        offline.run(Recording((each.msgtype, each.decoded()) for each in recording(options.bag, options.seconds)))
        offline.save(Path(folder, "offline"))
        for run in options.runs:
            layout, _, rate = run.partition("@")
            print(run, *measure(options, layout, float(rate or 1), Path(folder, run)), sep="\n  ", flush=True)


def use_loopback() -> None:
    os.environ.update(dds_environment(Path(__file__).resolve().parent.parent / "config/fastdds.xml"))
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID="47")
    if os.getenv("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def command(layout: str, output: Path, launches: bool) -> list[str]:
    if launches:
        launch = ["ros2", "launch", "--noninteractive", "lingbot_map", "mapping.launch.py"]
        return [*launch, f"output:={output}", f"composed:={layout == 'composed'}"]
    node = [sys.executable, "-m", "lingbot_map.nodes", *[APART] * (layout == "apart"), *STAGES]
    return [*node, "--ros-args", "--log-level", "warn", "-p", f"output:={output}"]


@contextmanager
def running(command_line: list[str]) -> Iterator[list[int]]:
    """Yield the ids of the process and of all that it has started, once it is ready. It gets Ctrl-C afterwards."""
    with TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        process = subprocess.Popen(command_line, stdout=log, stderr=log)
        try:
            while READY not in (text := Path(log.name).read_text()):
                if process.poll() is not None:
                    sys.exit(text)
                sleep(0.02)
            yield family_of(process.pid)
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()


def family_of(pid: int) -> list[int]:
    children = (int(word) for file in Path(f"/proc/{pid}/task").glob("*/children") for word in file.read_text().split())
    return [pid, *(each for child in children for each in family_of(child))]


def measure(options: argparse.Namespace, layout: str, rate: float, output: Path) -> list[str]:
    player = Player()
    with running([sys.executable, "-c", BARE_NODE]) as bare:
        start_s = monotonic()
        with running(command(layout, output, options.launch)) as family:
            pids = family[options.launch :]  # without ros2 launch itself
            ready_s = monotonic() - start_s
            sleep(2.0)
            player.connect()
            start_s, start_cpu_s = monotonic(), cpu_s(bare + pids)
            player.play(recording(options.bag, options.seconds), rate)
            bare_share, *shares = 100 * (cpu_s(bare + pids) - start_cpu_s) / (monotonic() - start_s)
            sleep(1.0)
            pss_mb, rss_mb = megabytes(pids, "smaps_rollup", "Pss"), megabytes(pids, "status", "VmHWM")
            stop_s = monotonic()
        saved_s = monotonic() - stop_s
    median_ms, late_ms = np.percentile(player.latencies_ms()[SETTLING_POSES:], [50, 99])
    figures = [
        f"ready in {ready_s:.1f} s, and saved {saved_s:.1f} s after Ctrl-C",
        f"CPU {sum(shares):.1f} % of a core ({' + '.join(f'{share:.1f}' for share in shares)}), "
        f"{sum(shares) / bare_share:.2f} times the bare node's {bare_share:.1f} %",
        f"memory {pss_mb:.0f} MB (PSS), or {rss_mb:.0f} MB with shared pages counted in each process (peak RSS)",
        f"latency {median_ms:.1f} ms in the median, {late_ms:.1f} ms at the 99th percentile",
        f"odometry at {player.odometry_hz():.0f} Hz",
    ]
    player.close()
    return figures + agreement(output, output.with_name("offline"))


def agreement(live: Path, offline: Path) -> list[str]:
    ours, theirs = (np.loadtxt(each / "trajectory.tum") for each in (live, offline))
    apart_mm = 1e3 * np.linalg.norm(ours[:, 1:4] - theirs[np.isin(theirs[:, 0], ours[:, 0]), 1:4], axis=1).max()
    same_map = (live / "map.pgm").read_bytes() == (offline / "map.pgm").read_bytes()
    return [
        f"{len(ours)} of {len(theirs)} sweeps, at most {apart_mm:.2f} mm from the offline poses",
        f"{'the same' if same_map else 'another'} map",
        *json.loads((live / "report.json").read_text())["warnings"],
    ]


def cpu_s(pids: list[int]) -> np.ndarray:
    """User and system time of each process, with all its threads."""
    columns = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return np.array([int(each[11]) + int(each[12]) for each in columns]) / os.sysconf("SC_CLK_TCK")


def megabytes(pids: list[int], file: str, key: str) -> float:
    return sum(int(Path(f"/proc/{pid}/{file}").read_text().split(f"\n{key}:")[1].split()[0]) for pid in pids) * 1024e-6


if __name__ == "__main__":
    main()
