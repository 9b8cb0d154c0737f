"""An hour of simulated laps of a hall through the live nodes, as fast as they take it. Prints memory and losses.

.venv-test/bin/python benchmarks/soak.py [--minutes 60] [--layout composed|apart]
"""

import argparse
import json
import struct
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep

import numpy as np
import rclpy
from geometry_msgs.msg import PoseWithCovarianceStamped
from live import command, cpu_s, megabytes, running, use_loopback
from live_player import KINDS, TOPICS
from nav_msgs.msg import OccupancyGrid
from runs import header, row

from lingbot_map.nodes.channels import latched
from lingbot_map.sensors.messages import CLOUD, TF, stamp_ns_of
from lingbot_map.simulation.devices import SWEEP_NS, Imu
from lingbot_map.simulation.drive import Drive
from lingbot_map.simulation.routes import Loop

LAP_SWEEPS = 200
LAP_NS, IMU_PER_SWEEP = LAP_SWEEPS * SWEEP_NS, 20
AHEAD = 12  # sweeps by which the player may lead the poses: more than odometry holds back at the start


def lap():
    """Rows of a type, a stamp and bytes. The motion and the sensors' timing repeat exactly after it."""
    speed_m_s = np.pi * sum(Loop().radii_m) / (LAP_NS * 1e-9)
    route, imu = Loop(speed_m_s=speed_m_s, rest_s=None, sway_rad=0.0), Imu(rate_hz=IMU_PER_SWEEP * 1e9 / SWEEP_NS)
    drive = Drive(LAP_NS * 1e-9, route=route, imu=imu)
    tf, *sensors = drive.messages()
    end_ns = tf.arrival_ns + LAP_NS - 1000
    rows = [(each.msgtype, stamp_ns_of(each.message), each.serialized()) for each in sensors]
    return tf.serialized(), [each for each in rows if each[1] < end_ns]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--layout", default="composed", choices=["composed", "apart"])
    options = parser.parse_args()
    use_loopback()
    tf, messages = lap()
    rclpy.init()
    node = rclpy.create_node("player")
    publishers = {
        kind: node.create_publisher(KINDS[kind], topic, latched(1) if kind == TF else 1000)
        for topic, kind in TOPICS.items()
    }
    poses = node.create_subscription(PoseWithCovarianceStamped, "/lingbot/pose", print, 1000)
    node.create_subscription(OccupancyGrid, "/map", print, 1)
    with TemporaryDirectory() as folder:
        with running(command(options.layout, Path(folder), False)) as pids:
            while not all(each.get_subscription_count() for each in publishers.values()):
                sleep(0.1)
            sleep(2.0)
            publishers[TF].publish(tf)
            sent = play(messages, publishers, poses, pids, options.minutes)
        report = json.loads(Path(folder, "report.json").read_bytes())
    header("Sweeps sent", "Read", "Tracked", "Verdict", "Warnings")
    row(sent, report["sweeps"], report["sweeps_used"], report["verdict"], report["warnings"])


def play(messages, publishers, poses, pids, minutes):
    header("Minute", "Times real time", "CPU ms a sweep", "Memory, MB")
    laps, sent, placed = round(minutes * 60e9 / LAP_NS), 0, 0
    stride, since_s, since_cpu_s = max(laps // 12, 1), monotonic(), cpu_s(pids).sum()
    for number in range(laps):
        for msgtype, stamp_ns, data in messages:
            while msgtype == CLOUD and sent - placed > AHEAD + 20 * (placed == 0):
                if poses.handle.take_message(poses.msg_type, True):
                    placed += 1
                else:
                    sleep(0.002)
            if msgtype == CLOUD and placed == 0:  # in the first burst, DDS would let the clouds overtake the IMU
                sleep(0.05)
            stamp = struct.pack("<iI", *divmod(stamp_ns + number * LAP_NS, 10**9))
            publishers[msgtype].publish(data[:4] + stamp + data[12:])
            sent += msgtype == CLOUD
        if (number + 1) % stride == 0:
            now_s, now_cpu_s = monotonic(), cpu_s(pids).sum()
            pace, cpu_ms = stride * LAP_NS * 1e-9 / (now_s - since_s), 1e3 * (now_cpu_s - since_cpu_s) / stride
            memory_mb = megabytes(pids, "smaps_rollup", "Pss_Anon")  # libraries are shared with whatever else runs
            row(round((number + 1) * LAP_NS / 60e9), pace, cpu_ms / LAP_SWEEPS, round(memory_mb))
            since_s, since_cpu_s = now_s, now_cpu_s
    sleep(2.0)
    return sent


if __name__ == "__main__":
    main()
