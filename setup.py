"""Builds with both colcon and pip. The version and description are those of package.xml."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "lingbot_map"
MANIFEST = ElementTree.parse(Path(__file__).with_name("package.xml"))


def shared(folder: str, pattern: str) -> tuple[str, list[str]]:
    return f"share/{NAME}/{folder}", sorted(map(str, Path(folder).glob(pattern)))


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "viewer/page/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        shared("launch", "*.launch.py"),
        shared("config", "*.*"),
    ],
    install_requires=[
        "aiohttp>=3.8",
        "apsw",
        "mcap>=1.2",
        "numba>=0.57,!=0.58.0",  # 0.58.0 installs beside NumPy 1.21, then refuses it
        "numpy>=1.21",
        "pillow>=9",
        "pyyaml>=5.4",
        "rich>=13",
        "rosbags>=0.11",
        "scipy>=1.8",
        "typer>=0.16",
        "zstandard",
    ],
    extras_require={
        "camera": ["opencv-python-headless>=4.5.4"],
        "mesh": ["open3d>=0.17"],
        "test": [
            "deno",
            "mypy",
            "opencv-python-headless>=4.5.4",
            "playwright",
            "pytest",
            "ruff",
            "types-PyYAML",
            "velodyne-decoder>=3",
        ],
        "velodyne": ["velodyne-decoder>=3"],
    },
    entry_points={
        "console_scripts": ["lingbot-map = lingbot_map.entry:command", "lingbot-node = lingbot_map.entry:node"]
    },
    zip_safe=False,
)
