"""The page in a real headless Chromium, as a user works it. What it draws is read back from its canvases."""

import shlex
from contextlib import ExitStack, contextmanager
from io import BytesIO

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pages import CHROMIUM, GIVE_UP_S, chromium
from PIL import Image
from plans import HOSTILE, believed_drive, result_folder, rooms, wall_points

from lingbot_map.formats.settings_file import read_settings
from lingbot_map.planning.floorplan import Floorplan, read_floorplan
from lingbot_map.settings import Settings, ViewerSettings
from lingbot_map.viewer.live import LiveFeed
from lingbot_map.viewer.saved import scene_of
from lingbot_map.viewer.scene import Notice, Scene
from lingbot_map.viewer.server import Server

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=1000 * GIVE_UP_S)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH: sudo apt install chromium")

WALL, FREE, UNKNOWN, REACHABLE, KEEP_OUT, ROUTE = "1c2430", "ffffff", "d5dae1", "d3f2df", "f3a6ae", "2563eb"
PLACE = """async (point) => {
  const { plane } = await import("./map.js"), box = plane.canvas.getBoundingClientRect();
  await new Promise(requestAnimationFrame);
  const [u, v] = plane.toPixels(point);
  return [box.left + u, box.top + v];
}"""
UNTIL_COLOUR = """async ([point, wanted, patienceMs]) => {
  const { plane } = await import("./map.js"), end = Date.now() + patienceMs;
  for (;;) {
    const rgb = plane.pen.getImageData(...plane.toPixels(point), 1, 1).data.slice(0, 3);
    const colour = [...rgb].map((level) => level.toString(16).padStart(2, "0")).join("");
    if (colour === wanted || Date.now() > end) return colour;
    await new Promise((done) => setTimeout(done, 30));
  }
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def opened(browser, url, **options):
    """No script may fail, and nothing may be fetched from elsewhere."""
    with browser.new_context(**{"viewport": {"width": 1000, "height": 640}} | options) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(1000 * GIVE_UP_S)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith((url, "blob:")) or faults.append(request.url))
        page.goto(url)
        yield page
        assert not faults


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return result_folder(tmp_path_factory.mktemp("viewed") / HOSTILE).parent


@pytest.fixture(scope="module")
def url(folder):
    with Server(scene_of(folder / "map.yaml", Settings()), ViewerSettings(port=0)).running() as server:
        yield server.url


@pytest.fixture(scope="module")
def shared_page(browser, url):
    with opened(browser, url) as page:
        yield page


@pytest.fixture
def page(shared_page):
    expect(shared_page.locator("#map")).to_have_attribute("aria-busy", "false")
    use(shared_page, "overview")
    shared_page.click("#fit")
    return shared_page


def use(page, tool):
    page.click(f"nav [data-tool={tool}]")


def tap(page, *point):
    page.mouse.click(*page.evaluate(PLACE, point))


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def sees(page, point, colour):
    assert page.evaluate(UNTIL_COLOUR, [point, colour, 1000 * GIVE_UP_S]) == colour


def test_a_map_loads_zooms_and_is_measured(page):
    for point, colour in (((0.025, -1), WALL), ((0.025, 0.4), FREE), ((2.5, -1.5), UNKNOWN), ((2.5, 1.5), FREE)):
        sees(page, point, colour)
    expect(page.locator("h1")).to_have_text(f"{HOSTILE}/map.yaml")
    expect(page.locator("#notices .warning")).to_have_text(HOSTILE)
    expect(page.locator("#scale")).to_have_text("1 m")
    fixed = page.evaluate(PLACE, (1, 1))
    page.mouse.move(*fixed)
    page.mouse.wheel(0, -400)
    expect(page.locator("#scale")).to_have_text("0.5 m")
    assert_allclose(page.evaluate(PLACE, (1, 1)), fixed, atol=2)
    expect(page.locator("#coordinates")).to_have_text("x 1.00 y 1.00 m")
    use(page, "ruler")
    tap(page, 0.5, 0.5)
    tap(page, 1.1, 1.3)
    expect(page.locator("#ruler-result")).to_have_text("1.00 m")
    page.click("#ruler-clear")


def test_a_route_is_planned_refused_and_compared(page):
    use(page, "route")
    tap(page, -2, 0.42)
    sees(page, (2, 1), REACHABLE)
    tap(page, 2, 0.42)
    expect(page.locator("#route-result")).to_contain_text("The robot can get there. The route is")
    sees(page, (1, 0.425), ROUTE)
    page.fill("#radius", "0.5")
    page.keyboard.press("Enter")
    expect(page.locator("#route-result")).to_contain_text("0.80 m wide, at (0.03, 0.40)")
    sees(page, (2, -0.5), FREE)
    page.click("#route-clear")
    page.set_input_files("#overlay-file", {"name": "a.csv", "mimeType": "text/csv", "buffer": b"x,y\n1,-1\n1.05,-1"})
    sees(page, (1.025, -1), "7c3aed")
    page.set_input_files("#overlay-file", {"name": "a.csv", "mimeType": "text/csv", "buffer": b"1000,-1000"})
    expect(page.locator("#toast")).to_contain_text("outside this map")


def test_a_touch_up_is_undone_redone_and_saved_as_a_copy(page, folder):
    original = (folder / "map.pgm").read_bytes()
    use(page, "paint")
    for ink, y in (("Wall", 1.5), ("Keep-out", -1.5)):
        page.click(f"label:text-is('{ink}')")
        drag(page, page.evaluate(PLACE, (-2, y)), page.evaluate(PLACE, (-1, y)))
    sees(page, (-1.5, -1.5), KEEP_OUT)
    page.click("#undo")
    sees(page, (-1.5, -1.5), FREE)
    page.click("#redo")
    page.click("#save-copy")
    expect(page.locator("#toast")).to_contain_text("touched-up-1")
    copy = read_floorplan(folder / "touched-up-1/map.yaml")
    assert (copy.grid.cells[70, 30], copy.grid.cells[10, 30], copy.keep_out[10, 30]) == (100, 0, True)
    assert (folder / "map.pgm").read_bytes() == original
    with page.expect_download() as started:
        use(page, "overview")
        page.click("#download")
    assert started.value.suggested_filename == "map.zip"


def test_the_sensor_is_moved_until_the_sweeps_fall_together(page, tmp_path):
    use(page, "align")
    expect(page.locator("#align-result")).to_contain_text("cm apart")
    assert float(page.inner_text("#align-result").split()[3]) > 20
    box = page.locator("#above").bounding_box()
    per_m = 0.94 * min(box["width"], box["height"]) / 8
    u, v = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    drag(page, (u + 0.1 * per_m, v), (u + 0.3 * per_m, v + 0.1 * per_m))
    assert_allclose([float(page.input_value(f"[name={name}]")) for name in "xy"], (0.3, -0.1), atol=0.03)
    for name, value in {"x": 0.3, "y": -0.1, "roll": 2, "pitch": -3, "yaw": 10}.items():
        page.fill(f"[name={name}]", str(value))
    expect(page.locator("#align-result")).to_have_text("The sweeps lie 0.0 cm apart.")
    page.click("#copy-settings")
    (tmp_path / "mount.yaml").write_text(page.input_value("#copied"))
    assert read_settings(tmp_path / "mount.yaml").adapter.xyz_rpy_base_lidar == (0.3, -0.1, 0.5, 2, -3, 10)
    page.click("#copy-transform")
    words = shlex.split(page.input_value("#copied"))
    assert words[-6:] == ["--yaw", "0.17453", "--frame-id", "base_link", "--child-frame-id", "it's; $(a)"]


def test_the_cloud_shows_in_its_colours(page):
    use(page, "cloud")
    expect(page.locator("#cloud-count")).to_have_text(f"{len(wall_points())} points")
    pixels = np.asarray(Image.open(BytesIO(page.locator("#cloud").screenshot())).convert("RGB"))
    assert (pixels == (255, 0, 0)).all(axis=2).sum() > 500


def test_a_phone_sees_a_live_run_by_touch_and_finds_it_again(browser, tmp_path):
    scene = Scene("live", tmp_path, Settings(), is_live=True)
    feed, server = LiveFeed(scene), Server(scene, ViewerSettings(port=0))
    phone = {"viewport": {"width": 390, "height": 750}, "has_touch": True, "is_mobile": True}
    with ExitStack() as first, opened(browser, first.enter_context(server.running()).url, **phone) as page:
        expect(page.locator("#status")).to_have_text("Live")
        expect(page.locator("#waiting")).to_be_visible()
        scene.show_floorplan(Floorplan(rooms()))
        sees(page, (1.5, 1.5), FREE)
        feed.add_patch(85, 65, np.full((10, 10), 100, np.int8))
        sees(page, (1.5, 1.5), WALL)
        feed.add_sweep(believed_drive()[0], None, np.array([[1.0, -1.0, 0.0]]))
        sees(page, (1.0, -1.0), "f97316")
        scene.show_health([Notice("error", "Tracking is lost.")], {})
        expect(page.locator("#status")).to_have_text("Live · 1 problem")

        fingers, (u, v) = page.context.new_cdp_session(page), page.evaluate(PLACE, (0, 0))
        for kind, apart in (("touchStart", 40), ("touchMove", 60), ("touchEnd", 0)):
            points = [{"x": u + side * apart, "y": v, "id": 1 + side} for side in (-1, 1) if apart]
            fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        assert page.evaluate(PLACE, (1, 0))[0] - u == pytest.approx(1.5 * 0.94 * 390 / 6, abs=5)
        page.tap("nav [data-tool=route]")
        for x in (-1.5, 1.5):
            page.touchscreen.tap(*page.evaluate(PLACE, (x, 0.4)))
        expect(page.locator("#route-result")).to_contain_text("can get there")

        first.close()
        expect(page.locator("#status")).to_have_text("Reconnecting…")
        scene.show_floorplan(Floorplan(rooms(door=100)))
        with Server(scene, ViewerSettings(port=server.port)).running():
            expect(page.locator("#route-result")).to_contain_text("walled off")
        with Server(Scene("live", tmp_path, Settings(), is_live=True), ViewerSettings(port=server.port)).running():
            expect(page.locator("#waiting")).to_be_visible()  # the next run shows nothing of this one
