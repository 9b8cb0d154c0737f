"""Making room for a result without losing an earlier one."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp

from lingbot_map.errors import InputError

RESULT_NAMES = (
    *(f"map.{suffix}" for suffix in ("yaml", "pgm", "png", "json", "pcd", "ply")),
    *("trajectory.tum", "trajectory.kitti", "settings.yaml", "report.json", "report.html"),
)


def check_writable(folder: Path) -> None:
    """Raise InputError unless files can be written there. Nothing is created, as the run may yet fail."""
    with _explained(folder):
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists() or each.is_symlink())
        TemporaryFile(dir=nearest).close()


def result_files(folder: Path) -> list[Path]:
    return [folder / name for name in RESULT_NAMES if (folder / name).is_file()]


def move_aside(folder: Path) -> Path | None:
    """Move an earlier result into a new subfolder, and return that. Other files stay."""
    with _explained(folder):
        files = result_files(folder)
        if not files:
            return None
        written = datetime.fromtimestamp(files[0].stat().st_mtime)
        aside = Path(mkdtemp(prefix=f"earlier-{written:%Y-%m-%d-%H%M}-", dir=folder))
        aside.chmod(folder.stat().st_mode)
        for file in files:
            file.rename(aside / file.name)
        return aside


@contextmanager
def replacing(folder: Path) -> Iterator[None]:
    """Once the block has written a result, remove what is left of the earlier one, so that the two do not mix."""

    def versions() -> set[tuple[Path, int, int]]:
        return {(file, file.stat().st_ino, file.stat().st_mtime_ns) for file in result_files(folder)}

    before = versions()
    yield
    with _explained(folder):
        for file, *_ in before & versions():
            file.unlink()


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another output folder.") from error
