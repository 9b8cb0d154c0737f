"""Running and measuring the commands, for the map benchmarks."""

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


def report_of(folder):
    return json.loads((folder / "report.json").read_bytes())


def row(*cells):
    print("|", " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))
