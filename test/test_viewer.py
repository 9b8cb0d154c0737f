"""The browser view's server, as its page and as strangers meet it."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import Future
from http.client import HTTPConnection
from io import BytesIO
from queue import Queue
from zipfile import ZipFile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pages import GIVE_UP_S, Visitor, decoded
from PIL import Image
from plans import T_BASE_BELIEVED, T_BASE_LIDAR, believed_drive, result_folder, rooms, saved, wall_points

from lingbot_map.errors import InputError
from lingbot_map.formats.cloud import write_cloud
from lingbot_map.formats.cloud_reader import Cloud, read_cloud
from lingbot_map.geometry.se3 import inverse, transform
from lingbot_map.planning.floorplan import Floorplan, read_floorplan
from lingbot_map.planning.picture import WALL
from lingbot_map.records.mapping import Grid
from lingbot_map.sensors.mounts import Mounts
from lingbot_map.settings import AdapterSettings, Settings, ViewerSettings
from lingbot_map.simulation.routes import poses
from lingbot_map.viewer.alignment import Mount
from lingbot_map.viewer.live import LiveFeed
from lingbot_map.viewer.saved import scene_of
from lingbot_map.viewer.scene import SWEEP_POINTS, Scene, cloud_message
from lingbot_map.viewer.server import Server
from lingbot_map.viewer.tiles import Tiles
from lingbot_map.viewer.touch_up import INKS, Stroke, painted, save_copy

UPGRADE = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
UPGRADE["Sec-WebSocket-Key"] = "AAAAAAAAAAAAAAAAAAAAAA=="


def serving(scene):
    return Server(scene, ViewerSettings(port=0)).running()


class Everywhere(socket.socket):
    """It says that it listens on all addresses, but a test has no business on the network."""

    def getsockname(self):
        return "0.0.0.0", super().getsockname()[1]


def get(port, path, **headers):
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    response.data = response.read()
    connection.close()
    return response


@pytest.fixture
def live(tmp_path):
    return Scene("live", tmp_path, Settings(), is_live=True)


def test_a_wrong_host_origin_or_path_is_refused(tmp_path):
    path = result_folder(tmp_path / "result")
    for secret in (tmp_path / "secret", path.with_name("notes.txt")):
        secret.write_text("secret")
    path.with_name("report.html").symlink_to(tmp_path / "secret")
    with serving(scene_of(path, Settings())) as server:
        port = server.port
        assert "frame-ancestors 'none'" in get(port, "/").headers["Content-Security-Policy"]
        assert get(port, "/files/trajectory.tum").data == path.with_name("trajectory.tum").read_bytes()
        assert get(port, "/socket", Host="localhost:9000", Origin="http://localhost:9000", **UPGRADE).status == 101
        for host in ("other.invalid", f"other.invalid:{port}", "localhost.invalid", "a@localhost", "192.0.2.1", ""):
            assert get(port, "/", Host=host).status == 403
        for origin in ("http://other.invalid", "null", f"http://127.0.0.1:{port + 1}"):
            assert get(port, "/socket", Origin=origin, **UPGRADE).status == 403
        names = "../secret", "..%2Fsecret", "%2E%2E/secret", f"/{tmp_path}/secret", "notes.txt", "report.html"
        for name in (*names, "../server.py", "..%2Fserver.py"):
            assert get(port, f"/{name}").status == get(port, f"/files/{name}").status == 404


def test_beyond_loopback_everything_needs_the_token(tmp_path, monkeypatch):
    loopback = Everywhere(fileno=socket.create_server(("127.0.0.1", 0)).detach())
    monkeypatch.setattr("lingbot_map.viewer.server._listening", lambda *_: loopback)
    with serving(scene_of(result_folder(tmp_path), Settings())) as server:
        port, token = server.port, server.invitation.partition("token=")[2].split()[0]
        assert f"http://127.0.0.1:{port}/?token={token}" in server.invitation
        cookie = get(port, f"/?token={token}").headers["Set-Cookie"]
        assert "HttpOnly" in cookie and "SameSite=Strict" in cookie
        for path in ("/", "/main.js", "/cloud", "/files/map.ply", "/socket"):
            for query in ("", "?token=", f"?token={token[:-1]}", "?token=%C3%A9%FF"):
                assert get(port, path + query, **UPGRADE).status == 403
            assert get(port, path, Cookie=cookie.partition(";")[0], **UPGRADE).status in (200, 101)
        assert get(port, f"/?token={token}", Host="other.invalid").status == 403


def test_nonsense_ends_only_its_own_connection_and_is_not_logged(live, caplog):
    too_many = [{"ink": "wall", "width": 1, "points": [[0, 0]] * 100_001}]
    with serving(live) as server, Visitor(server.url) as bystander:
        assert get(server.port, "/?token=" + "a" * 9000).status == 400
        for wishes in ([1], {"radius": float("nan")}, {"view": [99, 0, 0, 0, 0]}, {"strokes": too_many}):
            with Visitor(server.url) as visitor, pytest.raises(TypeError, match="1003"):
                visitor.send(wishes=wishes)
                visitor.until("nothing")
        live.show_robot(np.eye(4), np.zeros((0, 3)))
        bystander.until("robot")
    assert not caplog.records


def test_the_command_serves_a_built_result_until_ctrl_c(built):
    command = [sys.executable, "-m", "lingbot_map", "view", built, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[1]
            assert url.startswith("http://127.0.0.1:")
            port = int(url.strip("/").rpartition(":")[2])
            with pytest.raises(InputError, match="Choose another port"):
                Server(Scene("", built, Settings(), False), ViewerSettings(port=port))
            with Visitor(url) as visitor:
                latest = {each["kind"]: each for each in visitor.until("over")}
                assert decoded(get(port, "/cloud").data)["count"] == len(read_cloud(built / "map.pcd").rows)
                process.send_signal(signal.SIGINT)
                assert (process.wait(), process.stderr.read()) == (0, "")
        finally:
            process.kill()
    assert next(iter(latest)) == "about"  # the page draws nothing without it
    assert_allclose(latest["path"]["points"], np.loadtxt(built / "trajectory.tum")[:, 1:4], atol=1e-3)
    assert_allclose(np.array(latest["mount"]["pose"])[:3, 3], (0.2, 0.0, 0.6))


@pytest.mark.parametrize("level", [0, 1, 3])
def test_a_wall_of_one_cell_is_in_its_place_at_every_level(level):
    cells = np.zeros((301, 700), np.int8)
    cells[300, 13] = 100
    tiles = Tiles(Floorplan(Grid(cells, 0.05, (-333 * 0.05, 7 * 0.05))))
    found = [
        (256 * key[1] + x, 256 * key[2] + y)
        for key in tiles.keys(level, -9, -9, 9, 9)
        for y, x in np.argwhere(np.asarray(Image.open(BytesIO(tiles.png(key)))) == WALL)
    ]
    assert found == [(-320 >> level, 307 >> level)]


def test_a_page_gets_the_tiles_in_its_view_and_then_those_that_change(live):
    def tiles():
        return [tuple(each["key"]) for each in visitor.until("drawn", lambda drawn: drawn["view"]) if "key" in each]

    cells = np.zeros((1000, 1000), np.int8)
    live.show_floorplan(Floorplan(Grid(cells, 0.05, (0.0, 0.0))))
    with serving(live) as server, Visitor(server.url) as visitor:
        visitor.send(wishes={"view": [0, 1, 1, 2, 1]})
        assert tiles() == [(0, 1, 1), (0, 2, 1)]
        grown = np.pad(cells, ((0, 0), (37, 0)))
        grown[300, 37 + 600] = grown[900, 900] = 100
        live.show_floorplan(Floorplan(Grid(grown, 0.05, (-37 * 0.05, 0.0))))
        assert tiles() == [(0, 2, 1)]
        visitor.send(wishes={"view": [2, -5, -5, 5, 5]})
        assert tiles() == [(2, -1, 0), (2, 0, 0)]


def test_a_stalled_page_is_skipped_while_another_gets_every_sweep(live):
    sweep, T = np.random.default_rng(0).normal(size=(SWEEP_POINTS, 3)), np.eye(4)
    with serving(live) as server, Visitor(server.url) as stalled, Visitor(server.url) as quick:
        for T[0, 3] in range(30):
            live.show_robot(T, sweep)
            assert quick.until("robot")[-1]["pose"][0] == T[0, 3]
        assert quick.bytes / 30 < 10_000
        heard = stalled.until("robot", lambda robot: robot["pose"][0] == 29)
        assert sum(each["kind"] == "robot" for each in heard) <= 3


def test_saves_that_hang_hold_up_no_other_page(live):
    saves = Queue()
    live.save = lambda: saves.put(save := Future()) or save
    live.show_floorplan(Floorplan(rooms()))
    with serving(live) as server:
        for _ in range(33):  # more than asyncio has threads
            with Visitor(server.url) as impatient:
                impatient.send(do="save")
                save = saves.get(timeout=GIVE_UP_S)
        with Visitor(server.url) as visitor:
            visitor.send(wishes={"view": [0, -1, -1, 0, 0]})
            visitor.until("tile")
        assert not save.cancelled()


def test_a_page_hears_a_pulse_while_the_news_only_repeats_itself(live, monkeypatch):
    monkeypatch.setattr("lingbot_map.viewer.client.PULSE_S", 0.1)
    monkeypatch.setattr("lingbot_map.viewer.client.SIGHTINGS_S", 0.01)
    with serving(live) as server, Visitor(server.url) as visitor:
        visitor.send(wishes={"motion": "turn"})
        visitor.until("sightings")
        assert [[each["kind"] for each in visitor.until("over")] for _ in range(3)] == [["over"]] * 3


def test_copies_replace_nothing_and_keep_what_was_not_painted(tmp_path):
    grid = rooms()
    grid.cells[5, 5] = 42
    strokes = [
        Stroke(INKS["keepout"], 0.25, ((-2.0, -1.0), (-1.0, -1.0))),
        Stroke(INKS["free"], 0.05, ((-1.52, -1.02), (0.02, -1.02))),
        Stroke(INKS["wall"], 0.05, ((1.02, 1.02),)),
        Stroke(INKS["wall"], 1.0, ((-1e8, 50.0), (1e8, 50.0))),
    ]
    (tmp_path / "touched-up-2").symlink_to("nowhere")
    folders = [save_copy(painted(Floorplan(grid), each), tmp_path) for each in (strokes, [])]
    assert [each.name for each in folders] == ["touched-up-1", "touched-up-3"]
    edited, plain = (read_floorplan(each / "map.yaml") for each in folders)
    assert_array_equal(plain.grid.cells, grid.cells)
    assert np.argwhere(edited.grid.cells != grid.cells).tolist() == [[19, 60], [60, 80]]
    assert plain.keep_out is None
    assert np.flatnonzero(edited.keep_out[:, 25]).tolist() == [18, 19, 20, 21, 22]
    assert np.flatnonzero(edited.keep_out[:, 35]).tolist() == [18, 20, 21, 22]


def test_a_download_holds_the_map_and_its_mask(tmp_path):
    with serving(scene_of(saved(tmp_path, rooms()), Settings())) as server, Visitor(server.url) as visitor:
        visitor.send(wishes={"strokes": [{"ink": "keepout", "width": 0.5, "points": [[1, 1]]}]}, do="zip")
        archive = ZipFile(BytesIO(visitor.until("zip")[-1]["body"]))
    assert archive.namelist() == ["map.pgm", "map.yaml", "map_keepout.pgm", "map_keepout.yaml"]
    assert archive.read("map.pgm") == (tmp_path / "map.pgm").read_bytes()


@pytest.mark.parametrize("motion", ["turn", "straight"])
def test_sweeps_fall_together_under_the_true_mount_and_not_under_the_one_in_use(live, motion):
    feed = LiveFeed(live)
    feed.add_mount(Mount("base_link", "lidar", T_BASE_BELIEVED))
    for tilt_rad, T_odom_base in zip(np.linspace(0, 0.1, 156), believed_drive(), strict=True):
        T_map_odom = poses(np.zeros((1, 3)), [[tilt_rad, 0, 0]])[0]
        feed.add_sweep(T_map_odom @ T_odom_base, T_odom_base, transform(T_map_odom, wall_points()))

    def spread_m(mount):
        return np.ptp([transform(base @ mount, points) for _, points, base in live.sightings(motion)], axis=0).max()

    assert len(live.sightings(motion)) == 8
    (T_first, *_), *_, (T_last, _, T_start_base) = live.sightings(motion)
    assert_allclose(T_BASE_LIDAR @ inverse(T_first) @ T_last, T_start_base @ T_BASE_LIDAR, atol=0.005)
    assert spread_m(T_BASE_LIDAR) < 0.005 < 0.15 < spread_m(T_BASE_BELIEVED)


def test_the_copied_setting_mounts_the_lidar():
    rig = Mounts(AdapterSettings(xyz_rpy_base_lidar=(0.3, -0.1, 0.5, 2.0, -3.0, 10.0))).rig("lidar", None)
    assert rig.base_frame == "base_link"
    assert_allclose(inverse(rig.T_base_lidar) @ T_BASE_LIDAR, np.eye(4), atol=1e-9)


@pytest.mark.parametrize("name", ["map.pcd", "map.ply"])
def test_a_cloud_is_read_as_it_was_written(tmp_path, name):
    points = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)
    write_cloud(tmp_path / name, [points])
    assert_array_equal(read_cloud(tmp_path / name).xyz_m(), points[:, :3])
    assert read_cloud(tmp_path / name).colours() is None


def test_colours_packed_into_a_float_reach_the_page_with_their_points():
    rows = np.zeros(3, [(name, "<f4") for name in ("x", "y", "z", "intensity", "rgb")])
    rows["x"], rows["rgb"] = (1, np.nan, 3), np.uint32([0x102030, 0, 0xFF8001]).view("<f4")
    message = decoded(cloud_message(Cloud(rows), 10))
    assert_allclose(message["points"][:, 0], (1, 3), atol=1e-3)
    assert message["body"].hex() == "102030ff8001"


@pytest.mark.parametrize("name", ["map.ply", "trajectory.tum", "report.json"])
def test_a_damaged_file_is_named_and_the_map_still_shows(tmp_path, name):
    path = result_folder(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-30])
    scene = scene_of(path, Settings())
    assert scene.floorplan and name in decoded(scene.messages["health"])["notices"][-1]["text"]
