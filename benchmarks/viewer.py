"""Measures routes and the browser view.

    .venv-test/bin/python benchmarks/viewer.py routes
    .venv-test/bin/python benchmarks/viewer.py page
    .venv-test/bin/python benchmarks/viewer.py live BAG [--seconds S]

`routes` and `page` draw their own maps. `page` needs Chromium, and `live` needs rclpy and a bag as for live.py.
"""

import argparse
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep, time

import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent / "test"))

from pages import Visitor, chromium
from plans import dijkstra_cost_m, saved

from lingbot_map.planning.costmap import Costmap
from lingbot_map.planning.floorplan import Floorplan
from lingbot_map.planning.routes import plan_route
from lingbot_map.records.mapping import Grid

CELL_M, ROOM = 0.05, 100
PHASE_S, SETTLING_S = 3.0, 0.4
WHOLE_MAP = {"view": [0, -9, -9, 9, 9]}
FIRST_DRAWN = """new MutationObserver(() => {
  if (document.getElementById("map")?.ariaBusy === "false") globalThis.drawnMs ??= performance.now();
}).observe(document, { attributes: true, subtree: true })"""
PANNING = """async (frames) => {
  const { plane, redraw } = await import("./map.js"), times = [];
  for (let i = 0; i < frames; i++) {
    plane.pan(20 * Math.cos(i / 20), 20 * Math.sin(i / 20));
    redraw();
    times.push(await new Promise(requestAnimationFrame));
  }
  return times;
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["routes", "page", "live", "visit"])
    parser.add_argument("source", nargs="?", help="the bag for `live`; `visit` is its client, and takes an address")
    parser.add_argument("--seconds", type=float, default=30.0)
    options = parser.parse_args()
    {"routes": routes, "page": page, "live": live, "visit": visit}[options.what](options)


def site(height: int, width: int) -> Grid:
    """Rooms of 5 m with a door in each wall, and litter."""
    cells = np.zeros((height, width), np.int8)
    cells[np.random.default_rng(0).random(cells.shape, np.float32) < 0.001] = 100
    in_door = (abs(np.arange(max(height, width)) % ROOM - ROOM // 2) < 12) * np.int8(100)
    cells[::ROOM], cells[:, ::ROOM] = 100 - in_door[:width], 100 - in_door[:height, None]
    cells[5:35, 5:35] = cells[-35:-5, -35:-5] = 0
    return Grid(cells, CELL_M, (0.0, 0.0))


def routes(_: argparse.Namespace) -> None:
    """From corner to corner, so that the search covers the whole map."""
    for height, width, repeats in ((800, 1200, 9), (5000, 5000, 3)):
        floorplan, ends, times_ms = Floorplan(site(height, width)), [(20, 20), (height - 20, width - 20)], []
        for _ in range(repeats + 1):
            start_s = perf_counter()
            costmap = Costmap(floorplan, 0.22)
            route = plan_route(costmap, *floorplan.in_metres(np.fliplr(ends) + 0.5))
            times_ms.append(1e3 * (perf_counter() - start_s))
        print(f"{width} x {height}: costmap and a route of {route.length_m:.0f} m in {median(times_ms[1:]):.0f} ms")
        if height < 1000:  # SciPy's graph of the large map would take several GB
            print(f"  cost {route.cost_m:.9f}, and by SciPy's Dijkstra {dijkstra_cost_m(costmap, *ends):.9f}")


def page(_: argparse.Namespace) -> None:
    with TemporaryDirectory() as folder, chromium() as browser:
        command = [sys.executable, "-m", "lingbot_map", "view", saved(Path(folder), site(5000, 5000)), "--port", "0"]
        tab = browser.new_page(viewport={"width": 1280, "height": 800})
        tab.add_init_script(FIRST_DRAWN)
        start_s = perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = server.stdout.readline().split()[1]
                print(f"5000 x 5000: the command listens after {perf_counter() - start_s:.2f} s")
                tab.goto(url)
                tab.wait_for_selector("#map[aria-busy=false]")
                print(f"  first drawn whole {tab.evaluate('drawnMs'):.0f} ms after the page was asked for")
                for zoom in (2, 4, 8, 16):
                    tab.click("#zoom-in")
                    gaps_ms = np.diff(tab.evaluate(PANNING, 120))
                    print(f"  panning at {zoom} x: {1e3 / gaps_ms.mean():.0f} frames/s, longest {gaps_ms.max():.0f} ms")
            finally:
                server.terminate()


def live(options: argparse.Namespace) -> None:
    """The stages run in one process, and the viewer in another. Five pages come and go, as a machine's speed drifts."""
    import rclpy
    from live import BARE_NODE, SETTLING_POSES, command, running
    from live_player import Player, recording

    from lingbot_map.nodes.dds import dds_environment

    os.environ.update(dds_environment(Path(__file__).resolve().parent.parent / "config/fastdds.xml"))
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID="48")
    if os.getenv("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    rclpy.init()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    viewer = [sys.executable, "-m", "lingbot_map.nodes", "viewer", "--ros-args", "-p", f"viewer.port:={port}"]
    visitors = [sys.executable, __file__, "visit", f"http://127.0.0.1:{port}/", "--seconds", str(options.seconds)]
    player = Player()
    with TemporaryDirectory() as folder:
        stages, bare = command("composed", Path(folder), False), [sys.executable, "-c", BARE_NODE]
        with running(stages), running(bare), running(viewer), subprocess.Popen(visitors):
            sleep(2.0)
            player.connect()
            start_s = time()
            player.play(recording(Path(options.source), options.seconds), 1.0)
    latencies_ms = player.latencies_ms()
    phases, into_s = np.divmod(start_s + np.linspace(0, options.seconds, len(latencies_ms)), PHASE_S)
    counts = (into_s > SETTLING_S) & (np.arange(len(phases)) >= SETTLING_POSES)
    for phase, name in enumerate(("no page", "five pages, one stalled")):
        chosen_ms = latencies_ms[counts & (phases % 2 == phase)]
        median_ms, late_ms = np.percentile(chosen_ms, [50, 95])
        print(f"{name}: latency {median_ms:.1f} ms (median of {len(chosen_ms)}), {late_ms:.1f} ms (95th percentile)")
    player.close()


def visit(options: argparse.Namespace) -> None:
    """In every other phase, five pages look at the whole map at its finest level."""
    last_s, rates = time() + options.seconds, []
    sleep(4.0)  # odometry holds its first sweeps back
    while (end_s := (time() // (2 * PHASE_S) + 1) * 2 * PHASE_S) < last_s:
        sleep(max(end_s - PHASE_S - time(), 0.0))
        with Visitor(options.source) as stalled, ThreadPoolExecutor(4) as pool:
            stalled.send(wishes=WHOLE_MAP)
            rates += filter(None, pool.map(partial(rates_until, end_s), [options.source] * 4))
    sweeps_hz, kb_s = np.array(rates).T
    print(f"each page: {sweeps_hz.mean():.1f} sweeps/s, {kb_s.mean():.0f} kB/s, and {kb_s.max():.0f} kB/s at the most")


def rates_until(end_s: float, url: str) -> tuple[float, float] | None:
    if end_s - time() < PHASE_S / 2:
        return None
    with Visitor(url) as visitor:
        visitor.send(wishes=WHOLE_MAP)
        for _ in range(3):  # the first may be an old one
            visitor.until("robot")
        start_s, start_bytes, sweeps = time(), visitor.bytes, 0
        while time() < end_s:
            sweeps += bool(visitor.until("robot"))
        return sweeps / (time() - start_s), (visitor.bytes - start_bytes) / (time() - start_s) / 1e3


if __name__ == "__main__":
    main()
