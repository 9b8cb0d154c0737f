import runpy
from pathlib import Path

import numpy as np
import pytest

from lingbot_map.errors import InputError
from lingbot_map.formats.settings_file import DECLARATIONS, read_settings, settings_from, write_settings
from lingbot_map.settings import Settings

ROOT = Path(__file__).parent.parent
EXPECTED = settings_from({"occupancy.resolution_m": 0.1, "adapter.xyz_imu_lidar_m": (0.0, 0.001, 1.0)})
FORMS = {
    "flat": "occupancy.resolution_m: 0.1\nadapter.xyz_imu_lidar_m: [0, 0.001, 1]\n",
    "nested": "occupancy:\n  resolution_m: 1e-1\nadapter:\n  imu_topic:\n  xyz_imu_lidar_m: [0, 1e-3, 1.]\nexport:\n",
    "merged": """other: {ros__parameters: {a: &usual {resolution_m: 0.5}, b: &mount {xyz_imu_lidar_m: [0, 1e-3, 1]}}}
occupancy: {<<: *usual, resolution_m: 0.1}
adapter: {<<: *mount}
""",
    "ros": """# a robot's file, with sections for other nodes
/**:
  ros__parameters:
    use_sim_time: true
    occupancy.resolution_m: "0.1"
robot:
  lingbot_adapter:
    ros__parameters:
      adapter:
        xyz_imu_lidar_m:
          - 0.0
          - 0.001
          - 1.0
amcl:
  ros__parameters: {alpha1: 0.2}
""",
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "settings.yaml"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_means_the_same_however_it_was_saved(file, form, encoding, newline):
    file.write_text(FORMS[form], encoding, newline=newline)
    assert read_settings(file) == EXPECTED


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u3000", " \u200b"])
def test_spaces_copied_from_a_web_page_are_spaces(file, form, space):
    file.write_text(FORMS[form].replace("\n", " \n").replace(" ", space), "utf-8")
    assert read_settings(file) == EXPECTED


def test_a_whole_number_may_be_written_as_a_real_one():
    name, declared = next((name, each) for name, each in DECLARATIONS.items() if each.kind is int)
    assert settings_from({name: f"{declared.default:e}"}) == Settings()


def test_assignments_win_over_the_file(file):
    file.write_text("occupancy.resolution_m: 0.5")
    assert read_settings(file, ["occupancy.resolution_m = .1", "adapter.xyz_imu_lidar_m=0,1e-3,1"]) == EXPECTED


@pytest.mark.parametrize("text", ["", "no", "010", "1e3", "~", "null", "a: b # c", "'\"\\\n", "Süd/<b>"])
def test_written_settings_read_back_unchanged(file, text):
    settings = settings_from({"adapter.base_frame": text, "preprocess.body_box_m": (1e-7, 0, 0, 1, 1, 1)})
    write_settings(file, settings)
    assert read_settings(file) == settings


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("\noccupancy:\n  resolutoin_m: 0.1", r"line 3: .* Did you mean occupancy.resolution_m\?"),
        ("/**:\n  ros__parameters:\n    resolution_m: 0.1", r"Did you mean occupancy.resolution_m\?"),
        ("occupancy:\n  resolution_m:0.1", "line 2: occupancy is a group .* space after each colon"),
        ("occupancy.resolution_m: 0,1", "Give a number from 0.01 to 1"),
        ("occupancy.resolution_m: 5", "Give a number from 0.01 to 1"),
        ("occupancy.resolution_m: [0.1]", "Give a number"),
        ("adapter.xyz_imu_lidar_m: [0, 0, nan]", "0 or 3 numbers"),
        ("adapter.xyz_imu_lidar_m: [0, 0]", "0 or 3 numbers"),
        ("occupancy.resolution_m: 0.1\noccupancy: {resolution_m: 0.2}", "given twice"),
        ("occupancy:\n\tresolution_m: 0.1", "line 2, is not YAML"),
        ("occupancy.resolution_m=0.1", "holds no settings"),
        ("live.map_frame: /odom", "a name of its own"),
        ("live.odom_frame:", "a name of its own"),
        ("adapter.base_frame: map", "a name of its own"),
        ("a: &a {b: *a}", "no setting"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("/**:\n  ros_parameters:\n    occupancy.resolution_m: 0.1", "'ros_parameters' .* two underscores"),
        ("mapper: {ros__parameters: {ocupancy: {resolution_m: 0.1}}}", r"Did you mean occupancy.resolution_m\?"),
        ("Min_Range: 1", r"Did you mean preprocess.min_range_m\?"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_with_its_cure(file, text, complaint):
    file.write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_settings(file)


def test_settings_that_depend_on_each_other_are_judged_when_all_are_read(file):
    file.write_text("live.map_frame: odom")
    assert read_settings(file, ["live.odom_frame=wheels"]).live.map_frame == "odom"


def test_a_damaged_file_gives_settings_or_one_line(file):
    rng = np.random.default_rng(0)
    complaints = []
    for _ in range(300):
        data = np.frombuffer(FORMS["ros"].encode(), np.uint8).copy()
        data[rng.integers(len(data), size=2)] = rng.choice(list(b"\0\t\n !&*-:?[]{}'\"9x\xff"), 2)
        file.write_bytes(data.tobytes())
        try:
            assert isinstance(read_settings(file), Settings)
        except InputError as error:
            complaints.append(str(error))
    assert complaints
    assert not any("\n" in complaint for complaint in complaints)


def test_the_defaults_are_valid_and_the_shipped_file_keeps_them():
    assert settings_from({name: declared.default for name, declared in DECLARATIONS.items()}) == Settings()
    assert read_settings(ROOT / "config/vlp16.yaml") == Settings()


def test_the_reference_page_is_current():
    page = runpy.run_path(str(ROOT / "docs/settings_page.py"))["page"]()
    assert (ROOT / "docs/settings.md").read_text(encoding="utf-8") == page, "run `make docs`"


def test_a_saved_map_brings_its_settings_but_opens_no_port_to_the_network(tmp_path):
    (tmp_path / "settings.yaml").write_text("viewer.host: 0.0.0.0\noccupancy.robot_height_m: 0.8")
    settings = read_settings(saved=tmp_path)
    assert (settings.occupancy.robot_height_m, settings.viewer) == (0.8, Settings().viewer)


def test_a_step_as_high_as_the_robot_is_refused():
    with pytest.raises(InputError, match="Make the step the lower"):
        read_settings(None, ["occupancy.step_height_m=0.3", "occupancy.robot_height_m=0.3"])
