"""Who may import whom."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "lingbot_map"
GROUND = {"arrays", "errors", "jit", "meter", "settings", "records", "geometry"}
ROS = {"rclpy", "launch", "launch_ros", "ament_index_python", "rcl_interfaces", "std_srvs", "tf2_ros"}

# What each part may use of the others, besides the ground. A dotted name allows only that module.
ALLOWED = {
    **{part: set() for part in GROUND},
    "formats": set(),
    "planar": set(),
    "sensors": set(),
    "preprocess": set(),
    "odometry": set(),
    "laser": {"planar"},
    "graph": {"planar"},
    "occupancy": {"planar"},
    "export": {"formats", "result_folder"},
    "result_folder": {"export.stage"},
    "vision": {"sensors"},
    "calibration": {"sensors", "preprocess.stage", "odometry.stage"},
    "diagnosis": {"sensors", "calibration", "preprocess.sampling", "laser.stage"},
    "planning": {"formats"},
    "viewer": {"formats", "planning", "graph.solver"},
    "simulation": {"sensors"},
}
SHELLS = {"pipeline", "api", "cli", "nodes", "entry", "__init__", "__main__"}


def imports_of(part):
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{each.name}" for each in node.names)


def test_every_part_has_its_place():
    parts = {path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")}
    assert parts == set(ALLOWED) | SHELLS


@pytest.mark.parametrize("part", ALLOWED)
def test_a_part_imports_only_what_lies_under_it(part):
    allowed = tuple(f"lingbot_map.{each}." for each in {part, "__version__", *GROUND, *ALLOWED[part]})
    ours = [name for name in imports_of(part) if name.startswith("lingbot_map.")]
    assert [name for name in ours if not f"{name}.".startswith(allowed)] == []


@pytest.mark.parametrize("part", sorted(set(ALLOWED) | SHELLS - {"nodes"}))
def test_only_the_nodes_import_ros(part):
    tops = {name.partition(".")[0] for name in imports_of(part)}
    assert [top for top in tops if top in ROS or top.endswith("_msgs")] == []


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("cli.commands", "numpy numba scipy aiohttp"), ("pipeline.lidar", "cv2 open3d aiohttp velodyne_decoder rclpy")],
)
def test_what_is_not_needed_is_not_loaded(module, unwanted):
    code = f"import sys, lingbot_map.{module}; print(*set(sys.modules) & set(sys.argv[1:]))"
    assert subprocess.check_output([sys.executable, "-c", code, *unwanted.split()], text=True).split() == []
