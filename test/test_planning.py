"""Routes are checked against nav2's formula spelt out, and against SciPy's Dijkstra."""

from math import ceil, exp, hypot

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from plans import dijkstra_cost_m, rooms, saved
from typer.testing import CliRunner

from lingbot_map.cli.commands import app
from lingbot_map.errors import InputError
from lingbot_map.formats.nav2_map import write_nav2_map
from lingbot_map.formats.path_file import parse_path
from lingbot_map.planning.costmap import Costmap
from lingbot_map.planning.floorplan import Floorplan, read_floorplan
from lingbot_map.planning.hindrance import NoRoute
from lingbot_map.planning.routes import plan_route, reachable
from lingbot_map.records.mapping import Grid

LEFT, RIGHT = (-2.0, -1.0), (2.0, 1.0)  # a spot in each room


def littered(seed, cell_m=0.05):
    cells = np.random.default_rng(seed).choice(np.int8([0, 100, -1]), (45, 60), p=[0.94, 0.01, 0.05])
    return Floorplan(Grid(cells, cell_m, (-1.0, 2.0)))


@pytest.mark.parametrize(("radius_m", "cell_m"), [(0.22, 0.05), (0.2, 0.05), (0.22, 0.02), (0.05, 0.1)])
def test_costs_follow_the_inflation_formula(radius_m, cell_m):
    floorplan = littered(0, cell_m)
    cells, costs = floorplan.grid.cells, Costmap(floorplan, radius_m).costs
    walls = np.argwhere(cells == 100)
    for (y, x), cost in np.ndenumerate(costs):
        steps = np.hypot(*(walls - (y, x)).T).min()
        wanted = 254 if steps == 0 else 253 if steps * cell_m <= radius_m else 0
        if not wanted and steps <= ceil(1.2 * radius_m / cell_m):
            wanted = int(252 * exp(-10 * (steps * cell_m - radius_m)))
        assert cost == (255 if cells[y, x] < 0 and wanted < 253 else wanted)


def test_a_route_is_safe_and_costs_what_dijkstras_does():
    found = refused = 0
    for seed in range(40):
        floorplan = littered(seed)
        costmap = Costmap(floorplan, (0.03, 0.1, 0.17, 0.22)[seed % 4])
        ends = np.random.default_rng(seed).choice(np.argwhere(costmap.costs < 253), 2)
        start_m, goal_m = floorplan.in_metres(ends[:, ::-1] + 0.5)
        cost_m = dijkstra_cost_m(costmap, *ends)
        assert reachable(costmap, start_m)[tuple(ends[1])] == np.isfinite(cost_m)
        if np.isinf(cost_m):
            refused += 1
            with pytest.raises(NoRoute):
                plan_route(costmap, start_m, goal_m)
            continue
        found, route = found + 1, plan_route(costmap, start_m, goal_m)
        columns, rows = floorplan.in_cells(route.xy_m).astype(int).T
        prices = 1 + 2 * costmap.costs[rows, columns][1:].astype(float) / 252
        assert_allclose([route.cost_m, prices @ np.hypot(*np.diff(route.xy_m.T))], cost_m, atol=1e-9)
        assert_allclose(route.xy_m[[0, -1]], [start_m, goal_m])
        assert costmap.costs[rows, columns].max() < 253
    assert found > 20 and refused > 1


@pytest.mark.parametrize("door_cells", [1, 4, 7, 8])
def test_the_narrowest_gap_is_measured_and_placed(door_cells):
    cells = rooms(door_cells).cells
    cells[10, 60] = 0  # a crack, which is no better
    with pytest.raises(NoRoute, match=f"gap on the best way is {0.05 * door_cells:.2f} m wide") as caught:
        plan_route(Costmap(Floorplan(Grid(cells, 0.05, (-3.0, -2.0))), 0.22), LEFT, RIGHT)
    if door_cells > 1:
        assert hypot(*np.subtract(caught.value.where_m, (0.025, 0.025 * door_cells))) < 0.03


@pytest.mark.parametrize(
    ("door", "start", "goal", "reason"),
    [
        (0, (0.02, -1.0), RIGHT, r"start \(0.02, -1.00\) is blocked: it is on an obstacle"),
        (0, LEFT, (0.17, -1.0), "goal .* is blocked: it is 0.15 m from an obstacle"),
        (0, LEFT, (2.5, -1.5), "goal .* is in unknown space"),
        (0, (-3.01, 0.0), RIGHT, "outside the map, which spans x -3.00 to 3.00 and y -2.00 to 2.00"),
        (0, (np.nan, 0.0), RIGHT, "outside the map"),
        (0, LEFT, (np.inf, 0.0), "outside the map"),
        (-1, LEFT, RIGHT, r"through unknown space, such as at \(0.0[23], 0\."),
        (100, LEFT, RIGHT, "walled off"),
    ],
)
def test_a_refusal_says_why(door, start, goal, reason):
    with pytest.raises(NoRoute, match=reason):
        plan_route(Costmap(Floorplan(rooms(door=door)), 0.22), start, goal)


def test_a_refusal_blames_a_keep_out_zone_or_unknown_space_where_no_obstacle_is_at_fault():
    zone = np.zeros(rooms().cells.shape, bool)
    zone[35:60, 58:63] = True
    costmap = Costmap(Floorplan(rooms(), zone), 0.22)
    with pytest.raises(NoRoute, match=r"keep-out zones close every way, such as at \(-0.0[78], 0\."):
        plan_route(costmap, LEFT, RIGHT)
    with pytest.raises(NoRoute, match=r"0\.10 m from a keep-out zone"):
        plan_route(costmap, (-0.17, 0.4), RIGHT)
    half_seen = rooms()
    half_seen.cells[43:56, 60] = -1
    with pytest.raises(NoRoute, match=r"0\.15 m wide.*One side of it is unknown"):
        plan_route(Costmap(Floorplan(half_seen), 0.22), LEFT, RIGHT)


@pytest.mark.parametrize("layout", [(0.05, (-1.0, 0.5), 0.0), (0.1, (-1.0, 0.5), 0.0), (0.1, (0.0, 0.5), np.pi / 2)])
def test_a_keep_out_mask_may_have_a_layout_of_its_own(tmp_path, layout):
    square_metre = Grid(np.full([round(1 / layout[0])] * 2, 100, np.int8), *layout)
    write_nav2_map(tmp_path / "map_keepout.yaml", tmp_path / "mask.pgm", square_metre)
    keep_out = read_floorplan(saved(tmp_path, rooms())).keep_out
    assert keep_out[50:70, 40:60].all() and keep_out.sum() == 400


def test_a_route_that_brushes_unknown_space_says_so():
    costmap = Costmap(Floorplan(rooms()), 0.22)
    assert not plan_route(costmap, LEFT, RIGHT).caveat
    assert "over unknown space, first at (1.8" in plan_route(costmap, (1.0, -1.5), (1.9, -1.5)).caveat
    bare = Costmap(Floorplan(Grid(np.zeros((20, 20), np.int8), 0.05, (0.0, 0.0))), 0.22)
    assert plan_route(bare, (0.5, 0.5), (0.5, 0.1)).caveat  # beyond the map's edge nothing is known


def test_a_route_may_end_where_it_starts():
    assert plan_route(Costmap(Floorplan(rooms()), 0.22), LEFT, LEFT).length_m == 0


def plan(path, output, *more, start=LEFT, goal=RIGHT):
    arguments = ["plan", path, "--start", *start, "--goal", *goal, "-o", output, *more]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_command_writes_a_route_and_its_picture_and_keeps_what_is_there(tmp_path):
    path, output = saved(tmp_path, rooms(), "map.png"), tmp_path / "route.csv"
    assert "A route of 4." in plan(path, output).output
    assert output.read_text().startswith("x,y\n-1.9750,-0.9750\n")
    assert_allclose(parse_path(output.read_bytes())[-1], RIGHT, atol=0.026)
    picture = Image.open(tmp_path / "route.png")
    assert picture.getpixel((picture.width // 6, picture.height * 3 // 4)) == (0x15, 0x80, 0x3D)  # the start
    (tmp_path / "other.png").mkdir()
    for name, more, cause in [
        ("other.csv", ["--force"], "no plain file"),
        ("x" * 300, [], "Cannot write"),
        ("route.csv", [], "add --force"),
        ("map.csv", ["--force"], "part of the map"),
        ("map.yaml", ["--force"], "part of the map"),
        ("more.csv", ["--robot-radius", "0.5"], "0.80 m wide"),
        ("more.csv", ["--robot-radius", "-1"], "from 0.01 to 3"),
    ]:
        with pytest.raises(InputError, match=cause):
            plan(path, tmp_path / name, *more)
    assert [each.name for each in tmp_path.glob("*.csv")] == ["route.csv"]


def test_a_turned_origin_turns_the_coordinates(tmp_path):
    path = saved(tmp_path, Grid(rooms().cells, 0.05, (0.0, 0.0), np.pi / 2))
    assert "turned by 90.0°" in plan(path, tmp_path / "route.csv", start=(-1, 1), goal=(-3, 5)).output
    x, y = parse_path((tmp_path / "route.csv").read_bytes()).T
    assert -2.8 < x[np.abs(y - 3.025).argmin()] < -2.0  # in the door


@pytest.mark.parametrize(
    ("mode", "free_thresh", "negate"), [("trinary", 0.25, 0), ("trinary", 0.25, 1), ("scale", 0.1, 0)]
)
def test_unknown_grey_stays_unknown_though_nav2_would_load_it_as_free(tmp_path, mode, free_thresh, negate):
    path = saved(tmp_path, rooms(door=-1))
    text = path.read_text().replace("0.196", str(free_thresh)).replace("trinary", mode)
    path.write_text(text.replace("negate: 0", f"negate: {negate}"))
    if negate:
        ImageOps.invert(Image.open(tmp_path / "map.pgm")).save(tmp_path / "map.pgm")
    floorplan = read_floorplan(path)
    assert_array_equal(floorplan.grid.cells, rooms(door=-1).cells)
    assert "Set free_thresh: 0.196" in floorplan.warnings[0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.196", "19.6", "from 0 to 1"),  # which would make walls free
        ("0.196", "0.9", "above `occupied_thresh`"),
        ("0.05", "1e-320", "`resolution`"),
        ("-3.0", "1e308", "`origin`"),
        ("map.pgm", "x" * 300, "too long"),
        ("map.pgm", "map.pgm" + " " * 70_000, "does not describe a map"),
        ("map.pgm", "lying.pgm", "damaged"),
        ("map.pgm", "broken.png", "damaged"),
    ],
    ids=lambda text: text[:12],
)
@pytest.mark.filterwarnings("error")
def test_an_absurd_map_is_refused(tmp_path, old, new, cause):
    (tmp_path / "lying.pgm").write_bytes(b"P5 10000 10000 255\n\0")
    Image.effect_noise((400, 400), 99).save(broken := tmp_path / "broken.png")
    broken.write_bytes(b"\0DAT".join(broken.read_bytes().rsplit(b"IDAT", 1)))
    path = saved(tmp_path, rooms())
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_floorplan(path)


@pytest.mark.parametrize(
    "data",
    [
        b"x,y\n1.5,-2\n3,4\n",
        b"1.5,-2\n3,4",
        '\ufeffMy route\r\n\r\n"t";"Y [m]";"X [m]"\r\n0;-2;1,5\r\n;;\r\n1;4;3\r\n'.encode(),
        "x\ty\n1.5\t\N{MINUS SIGN}2\n3\t4\n".encode("utf-16"),
        b"# timestamp tx ty tz qx qy qz qw\n10.0 1.5 -2 0 0 0 0 1\n10.1 3 4 0 0 0 0 1\n",
        b"# format: timestamp tx ty tz qx qy qz qw\n10.0 1.5 -2 0 0 0 0 1\n10.1 3 4 0 0 0 0 1\n",
        b"# y x t\n# x and y in metres\n-2 1.5 0\n4 3 1\n",
        b"Plot of x and y\nt,x,y\n0,1.5,-2\n1,3,4\n",
        b"10.0 1.5 -2 0 0 0 0 1\n10.1 3 4 0 0 0 0 1\n",
        b"1 0 0 1.5 0 1 0 -2 0 0 1 0\n1 0 0 3 0 1 0 4 0 0 1 0\n",
    ],
)
def test_a_path_may_be_saved_in_many_ways(data):
    assert parse_path(data).tolist() == [[1.5, -2], [3, 4]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no positions"),
        (b"\x89PNG\0\xff", "no positions"),
        (b"1,2,3", "no header"),
        (b"t,x\n1,2", "no header"),
        (b"x,y\n1e308,2", "Line 2"),
        (b"x,y\n1,2\n3", "Line 3"),
        (b"x,y\n#DIV/0!,2\n3,4", "Line 2"),
    ],
)
def test_a_bad_path_is_explained(data, cause):
    with pytest.raises(InputError, match=cause):
        parse_path(data)
