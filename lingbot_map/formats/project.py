"""project.db: a map that can be opened again. SQLite makes each save whole or void, and adds only what is new."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any
from zlib import crc32

from lingbot_map.errors import InputError
from lingbot_map.formats.atomic import atomic_path
from lingbot_map.formats.codec import decode, encode
from lingbot_map.formats.project_shapes import check_shapes
from lingbot_map.records.project import Head, Project, SavedKeyframe, SavedTile

PROJECT_FILE, VERSION = "project.db", 1
APPLICATION_ID = int.from_bytes(b"LBOT", "big")
RECORDS: dict[str, Any] = {"head": Head, "keyframe": SavedKeyframe, "tile": SavedTile, "contents": tuple[int, ...]}
KINDS = {record: kind for kind, record in RECORDS.items()} | {tuple: "contents"}
SCHEMA = f"""
PRAGMA page_size = 8192;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE parts (id INTEGER PRIMARY KEY, kind TEXT, crc32 INTEGER, data BLOB);
"""


class ProjectWriter:
    """Remembers which parts its file holds. A part is known by its identity, as none is ever altered."""

    def __init__(self) -> None:
        self._rows: dict[int, tuple[int, object]] = {}  # by a part's id: its row, and the part to keep that id taken
        self._written: tuple[int, ...] | None = None

    def write(self, folder: Path, project: Project) -> Path:
        path = folder / PROJECT_FILE
        try:
            if _identity(path) == self._written:
                self._update(path, project)
            else:
                self._rows, self._written = {}, None
                with atomic_path(path) as draft:
                    self._update(draft, project, SCHEMA)
                    Path(f"{path}-journal").unlink(missing_ok=True)  # of a killed save: it would be applied to this one
        except sqlite3.Error as error:
            raise InputError(f"Cannot write {path}: {error}. Choose a writable folder with room.") from error
        self._written = _identity(path)
        return path

    def _update(self, path: Path, project: Project, schema: str = "") -> None:
        parts = [project.head, *project.keyframes, *project.tiles]
        parts.append((len(project.keyframes), len(project.tiles)))  # so that a reader misses a row that is lost
        rows = {id(part): self._rows[id(part)] for part in parts if id(part) in self._rows}
        with closing(sqlite3.connect(path)) as database:
            database.executescript(schema)
            with database:
                gone = [(row,) for key, (row, _) in self._rows.items() if key not in rows]
                database.executemany("DELETE FROM parts WHERE id = ?", gone)
                for part in (part for part in parts if id(part) not in rows):
                    data = b"".join(encode(part))
                    values = KINDS[type(part)], crc32(data), data
                    row = database.execute("INSERT INTO parts VALUES (NULL, ?, ?, ?)", values).lastrowid
                    rows[id(part)] = row or 0, part
        self._rows = rows


def read_project(folder: Path, with_tiles: bool = True) -> Project:
    """Open the project in a result folder. Raises InputError if there is none that is whole."""
    path = folder / PROJECT_FILE
    _check_readable(path)
    try:
        # Not read-only, so that SQLite can undo a save that was cut off. It writes nothing else.
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)) as database:
            _check_version(path, database)
            parts: dict[str, list[Any]] = defaultdict(list)
            for kind, checksum, data in database.execute("SELECT kind, crc32, data FROM parts"):
                if crc32(data) != checksum:
                    raise ValueError(f"a {kind} fails its checksum")
                parts[kind].append(decode(RECORDS[kind], data) if with_tiles or kind != "tile" else None)
        if len(parts["head"]) != 1 or parts["contents"] != [(len(parts["keyframe"]), len(parts["tile"]))]:
            raise ValueError("parts are missing")
        project = Project(parts["head"][0], tuple(parts["keyframe"]), tuple(filter(None, parts["tile"])))
        check_shapes(project)
    except (sqlite3.Error, ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy, or build the map again.") from error
    return project


def _check_readable(path: Path) -> None:
    """SQLite would give no reason."""
    try:
        path.open("rb").close()
    except NotADirectoryError:
        raise InputError(f"{path.parent} is a file. Give the result folder that holds {PROJECT_FILE}.") from None
    except FileNotFoundError:
        raise InputError(
            f"{path} does not exist. Give the result folder of `lingbot-map build` or of a live run; "
            "`export` and touch-ups write none."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its path and its permissions.") from error


def _check_version(path: Path, database: sqlite3.Connection) -> None:
    (owner,), (version,) = (database.execute(f"PRAGMA {key}").fetchone() for key in ("application_id", "user_version"))
    if owner != APPLICATION_ID:
        raise ValueError("it is no lingbot-map project")
    if version > VERSION:
        raise InputError(f"{path} has format version {version}, and this program reads {VERSION}. Update lingbot-map.")


def _identity(path: Path) -> tuple[int, ...]:
    """Tells a file from any other that may take its place, and from itself once altered."""
    status = path.stat() if path.exists() else None
    return (status.st_ino, status.st_mtime_ns, status.st_size) if status else ()
