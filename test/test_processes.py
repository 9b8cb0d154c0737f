"""How `lingbot-node` ends, with a few lines in place of the nodes."""

import os
import signal
import subprocess
import sys

PROGRAM = """
import os, signal, sys, time, types
from lingbot_map import entry
from lingbot_map.nodes import processes

def main(argv):
    {}

sys.modules["lingbot_map.nodes.main"] = types.SimpleNamespace(main=main)
{}
entry.node()
"""


def program(main, before=""):
    return [sys.executable, "-c", PROGRAM.format(main, before)]


def assert_ends_quietly(command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=240, check=False)
    assert (result.returncode, result.stderr) == (0, "")


def test_ctrl_c_during_the_imports_gives_no_traceback():
    slow = "class Slow:\n    def __getattr__(self, _): signal.raise_signal(signal.SIGINT)\n"
    assert_ends_quietly(program("pass", slow + 'sys.modules["lingbot_map.nodes.main"] = Slow()'))


def test_ctrl_c_on_the_way_out_is_no_crash():
    assert_ends_quietly(
        program("pass", "class Late:\n    def __del__(self, kill=signal.raise_signal): kill(2)\nlate = Late()")
    )


def test_children_that_are_still_starting_end_when_their_parent_is_killed():
    start = "lambda _: (processes.stop_with_launcher(), print(flush=True), time.sleep(240), print('left'))"
    with subprocess.Popen(program(f"processes.run_apart(['a'], {start})"), stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        os.kill(parent.pid, signal.SIGKILL)
        assert parent.stdout.read() == b""
