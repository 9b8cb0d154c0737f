"""Measures routes and the browser view.

    .venv-test/bin/python benchmarks/viewer.py routes
    .venv-test/bin/python benchmarks/viewer.py page
    .venv-test/bin/python benchmarks/viewer.py live BAG [--seconds S] [--pages 0 5]

`routes` and `page` draw their own maps. `page` needs Chromium, and `live` needs rclpy and a bag as for live.py.
"""

import argparse
import os
import socket
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent / "test"))

from pages import Visitor, chromium
from plans import dijkstra_cost_m, saved

from lingbot_map.planning.costmap import Costmap
from lingbot_map.planning.floorplan import Floorplan
from lingbot_map.planning.routes import plan_route
from lingbot_map.records.mapping import Grid

CELL_M, ROOM = 0.05, 100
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
    parser.add_argument("--pages", type=int, nargs="+", default=[0, 5], help="of five, one is stalled")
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
    """The nodes run in one process, and the viewer in another."""
    import rclpy
    from live import BARE_NODE, SETTLING_POSES, commands, running
    from live_player import Player, recording

    from lingbot_map.nodes.dds import dds_environment

    os.environ.update(dds_environment(Path(__file__).resolve().parent.parent / "config/fastdds.xml"))
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_LOCALHOST_ONLY="1", ROS_DOMAIN_ID="48")
    rclpy.init()
    for pages in options.pages:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        viewer = [sys.executable, "-m", "lingbot_map.nodes", "viewer", "--ros-args", "-p", f"viewer.port:={port}"]
        player, url = Player(), f"http://127.0.0.1:{port}/"
        with TemporaryDirectory() as folder, ExitStack() as stack:
            others = [[sys.executable, "-c", BARE_NODE], viewer]
            stack.enter_context(running([*commands("composed", Path(folder), False), *others], 3))
            if pages > 1:
                stack.enter_context(Visitor(url)).send(wishes={"view": [0, -9, -9, 9, 9]})
            client = [sys.executable, __file__, "visit", url, "--seconds", str(options.seconds - 5)]
            clients = [stack.enter_context(subprocess.Popen(client)) for _ in range(pages - (pages > 1))]
            sleep(2.0)
            player.connect()
            player.play(recording(Path(options.source), options.seconds), 1.0)
            for each in clients:
                each.wait()
        median_ms, late_ms = np.percentile(player.latencies_ms()[SETTLING_POSES:], [50, 99])
        print(f"{pages} pages: latency {median_ms:.1f} ms in the median, {late_ms:.1f} ms at the 99th percentile")
        player.close()


def visit(options: argparse.Namespace) -> None:
    """Look at the whole map at its finest level. The sweeps that odometry holds back at first do not count."""
    with Visitor(options.source) as visitor:
        visitor.send(wishes={"view": [0, -9, -9, 9, 9]})
        visitor.until("robot")
        first_s, counts = perf_counter(), Counter()
        while perf_counter() - first_s < 1.0:
            visitor.until("over")
        start_s, start_bytes = perf_counter(), visitor.bytes
        while (took_s := perf_counter() - start_s) < options.seconds:
            counts.update(each["kind"] for each in visitor.until("over"))
        rate_kb_s = (visitor.bytes - start_bytes) / took_s / 1e3
        print(f"  a page: {counts['robot'] / took_s:.1f} sweeps/s, {counts['tile']} tiles, {rate_kb_s:.0f} kB/s")


if __name__ == "__main__":
    main()
