"""Making room for a result without losing an earlier one."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp

from lingbot_map.errors import InputError
from lingbot_map.export.stage import OPTIONAL_FILES

USUAL_FILES = ("trajectory.tum", "settings.yaml", "report.json", "report.html")


def check_writable(folder: Path) -> None:
    """Raise InputError unless files can be written there. Nothing is created, as the run may yet fail."""
    with _explained(folder):
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists() or each.is_symlink())
        TemporaryFile(dir=nearest).close()


def result_files(folder: Path) -> list[Path]:
    """The files that a save would replace or remove."""
    return sorted(file for file in folder.glob("*") if file.name in USUAL_FILES or OPTIONAL_FILES.fullmatch(file.name))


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
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another output folder.") from error
