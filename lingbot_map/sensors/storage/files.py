"""Which files make up a recording, and of what kind each is."""

import re
import shlex
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import yaml
import zstandard

from lingbot_map.errors import InputError
from lingbot_map.sensors.storage.entries import Storage

KINDS = "the folder of a ROS 2 bag, or an .mcap, .db3, .bag or .pcap file"
PCAP_MAGICS = ("d4c3b2a1", "a1b2c3d4", "4d3cb2a1", "a1b23c4d", "0a0d0d0a")
MODULES = {  # by a file's first bytes
    b"\x89MCAP0\r\n": "mcap_file",
    b"SQLite format 3\0": "sqlite_file",
    b"#ROSBAG V2.0\n": "ros1_file",
    **dict.fromkeys(map(bytes.fromhex, PCAP_MAGICS), "pcap_file"),
}
FILE_NAME = re.compile(  # ROS 1 also puts the time into each split's name
    r"(?P<stem>.*?)((_?\d{4}(-\d\d){5})?_(?P<split>\d+))?\.(?P<kind>mcap|db3|bag|pcap|pcapng)(\.zstd?|\.active)?",
    re.DOTALL,
)


def files_of(path: Path) -> list[Path]:
    """In the order of recording. Some of those that a metadata.yaml lists may be missing."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give {KINDS}.")
    folder = path.parent if path.name == "metadata.yaml" else path
    if not folder.is_dir():
        return [path]
    listed = [_as_kept(file) for file in _listed(folder)]
    return listed if any(file.exists() for file in listed) else _splits(folder)


def open_file(path: Path, stack: ExitStack) -> Storage:
    """What must be closed or removed afterwards is put on the stack."""
    with path.open("rb") as file:
        head = file.read(16)
    if head.startswith(zstandard.FRAME_HEADER):
        return open_file(_unpacked(path, stack), stack)
    for magic, module in MODULES.items():
        if head.startswith(magic):
            return import_module(f"{__package__}.{module}").open_storage(path, stack)
    raise ValueError("its first bytes are of no known kind" if head else "it is empty")


def _listed(folder: Path) -> list[Path]:
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError):  # a recorder writes it last, and it is not needed
        metadata = yaml.safe_load((folder / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"]
        return [folder / Path(name).name for name in metadata["relative_file_paths"]]
    return []


def _as_kept(file: Path) -> Path:
    """Unpacked if it is there so, for the recorder may have died while it packed the file."""
    plain = file.with_name(file.name.removesuffix(".zstd"))
    return next(filter(Path.exists, (plain, plain.with_name(f"{plain.name}.zstd"))), file)


def _splits(folder: Path) -> list[Path]:
    files = {_as_kept(file) for file in folder.iterdir() if file.is_file() and not file.name.startswith(".")}
    names = {file: name for file in files if (name := FILE_NAME.fullmatch(file.name))}
    if not names:
        inner = sorted({file.parent for file in folder.glob("*/*") if FILE_NAME.fullmatch(file.name)})
        raise InputError(f"{folder} holds no recording of its own. Give {_either(inner) or KINDS}.")
    numbers = {file: int(name["split"] or -1) for file, name in names.items()}
    is_one = len({name.group("stem", "kind") for name in names.values()}) == 1 and min(numbers.values()) == 0
    if len(names) > 1 and not (is_one and len(set(numbers.values())) == len(names)):
        raise InputError(f"{folder} holds several recordings. Give {_either(sorted(names))}.")
    return sorted(numbers, key=numbers.__getitem__)


def _either(paths: list[Path]) -> str:
    return " or ".join(shlex.quote(str(path)) for path in paths)


def _unpacked(path: Path, stack: ExitStack) -> Path:
    """Of a file that is cut short, what comes before the cut."""
    with path.open("rb") as packed:
        try:
            copy = Path(stack.enter_context(TemporaryDirectory(prefix="lingbot-map-")), path.name)
            with copy.open("wb") as plain, suppress(zstandard.ZstdError):
                zstandard.ZstdDecompressor().copy_stream(packed, plain)
        except OSError as error:
            raise InputError(
                f"{path} cannot be unpacked in {gettempdir()}: {error.strerror}. Set TMPDIR to a folder with more room."
            ) from error
    return copy
