"""Running and measuring the commands, and finding the bags."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)}


class Run(NamedTuple):
    output: str
    cpu_s: float
    peak_mb: float


def run(*arguments):
    """Run Python in a process of its own."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    return Run(output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def build(bag, folder, *settings):
    options = (word for setting in settings for word in ("--set", setting))
    return run("-m", "lingbot_map", "build", bag, "-o", folder, "--force", *options)


def bag_of(options, scene, seed=0):
    """A real drive, or a simulated one, which is recorded first if it is missing."""
    if scene.startswith("kitti"):
        return options.shared / "data" / "lidar3d" / scene
    bag = (options.bags or options.work / "bags") / f"{scene}_{seed}"
    if not bag.exists():
        run("-B", options.shared / "yardstick" / "record.py", scene, bag, "--seed", seed)
    return bag


def score(options, bag, folder, frame="base"):
    return json.loads(run("-B", options.shared / "yardstick" / "score.py", bag, folder, "--frame", frame).output)


def parser_of(description, work, scenes, seeds):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="holds yardstick/ and data/")
    parser.add_argument("--work", type=Path, default=Path(work))
    parser.add_argument("--bags", type=Path, help="holds bags named SCENE_SEED; by default WORK/bags")
    parser.add_argument("--scenes", nargs="+", default=scenes)
    parser.add_argument("--seeds", nargs="+", type=int, default=seeds)
    return parser


def run_parts(parser, parts):
    """Run the parts that the command line names, or all."""
    by_name = {part.__name__: part for part in parts}
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(by_name)}; all by default")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(by_name):
        parser.error(f"there is no part {unknown.pop()}")
    for name in options.parts or by_name:
        by_name[name](options)


def report_of(folder):
    return json.loads((folder / "report.json").read_bytes())


def row(*cells):
    print("|", " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))
