"""Making room for a result without losing an earlier one."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryFile, mkdtemp
from typing import Any

from lingbot_map.errors import InputError
from lingbot_map.export.stage import OPTIONAL_FILES

USUAL_FILES = ("trajectory.tum", "settings.yaml", "report.json", "report.html")
EARLIER = "earlier-"  # and when it was written
DRAFT = ".saving-"  # and the id of the process

Fingerprint = tuple[int, ...] | None


def check_writable(folder: Path) -> None:
    """Raise InputError unless files can be written there. Nothing is created, as the run may yet fail."""
    with _explained(folder):
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists() or each.is_symlink())
        TemporaryFile(dir=nearest).close()


def check_replaceable(folder: Path, force: bool) -> Fingerprint:
    """Raise InputError unless a result can be written there, and no other is in its way. Returns what may go."""
    check_writable(folder)
    if not force and (files := result_files(folder)):
        raise InputError(f"{files[0]} exists. Choose another output folder, or add --force to replace the result.")
    return fingerprint(folder)


def result_files(folder: Path) -> list[Path]:
    """The files that a save would replace or remove."""
    return sorted(file for file in folder.glob("*") if file.name in USUAL_FILES or OPTIONAL_FILES.fullmatch(file.name))


def earlier_results(folder: Path) -> set[Path]:
    """The subfolders that results were moved aside to."""
    return set(folder.glob(f"{EARLIER}*"))


def fingerprint(folder: Path) -> Fingerprint:
    """Tells the result in a folder from any other that may take its place."""
    with suppress(OSError):
        status = (folder / USUAL_FILES[0]).stat()
        return status.st_ino, status.st_mtime_ns
    return ()


@contextmanager
def drafted(folder: Path, own: Fingerprint, updated: str = "") -> Iterator[Path]:
    """Yield a folder to save into. Only a whole result moves up from it, so an image never meets another's YAML.

    The result that was there is replaced if it is the `own` one, and else kept in a new subfolder. Other files stay,
    and so does the one of the result that the caller has `updated` in place.
    """
    draft = folder / f"{DRAFT}{os.getpid()}"
    try:
        with _explained(folder):
            for other in folder.glob(f"{DRAFT}*"):
                if not Path("/proc", other.name.removeprefix(DRAFT)).exists():  # it was killed while saving
                    rmtree(other, ignore_errors=True)
            draft.mkdir(parents=True, exist_ok=True)
            yield draft
            if fingerprint(folder) != own:
                _move_aside(folder)
            for file in result_files(folder):  # first, so that no project meets another's journal
                if file.name != updated and not (draft / file.name).exists():
                    file.unlink()
            for file in sorted(draft.iterdir()):
                file.replace(folder / file.name)
    finally:
        rmtree(draft, ignore_errors=True)


def save_once(save: Callable[[Path], None], folder: Path, replaceable: Fingerprint) -> dict[str, Any]:
    """Save a whole run and return its report. One that has failed never costs a result that had not."""
    with drafted(folder, replaceable) as draft:
        save(draft)
        report = _report_in(draft)
        if report["failed"] and not _report_in(folder).get("failed"):
            _move_aside(folder)
    return report


def _report_in(folder: Path) -> dict[str, Any]:
    with suppress(OSError, TypeError, ValueError):
        return dict(json.loads((folder / "report.json").read_bytes()))
    return {}


def _move_aside(folder: Path) -> None:
    if files := result_files(folder):
        written = datetime.fromtimestamp(files[0].stat().st_mtime)
        aside = Path(mkdtemp(prefix=f"{EARLIER}{written:%Y-%m-%d-%H%M%S}-", dir=folder))
        aside.chmod(folder.stat().st_mode)
        for file in files:
            file.rename(aside / file.name)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another output folder.") from error
