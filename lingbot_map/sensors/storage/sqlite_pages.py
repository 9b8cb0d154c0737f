"""The rows that are left in a SQLite file that was cut short (sqlite.org/fileformat.html).

SQLite itself finds rows through a tree, whose upper pages are rewritten as the file grows and so may lie beyond the
cut. Then it reaches none of them. But each leaf page can be read by itself.
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

TABLE_LEAF = 13
FIXED_SIZES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0)  # by serial type; from 12 on come blobs and text in turn


class Cell(NamedTuple):
    start: int  # of its payload in the file
    size: int  # of its payload, which may go on in a chain of other pages


def whole_rows(path: Path, shape: str) -> Iterator[tuple[int, list[Any]]]:
    """The rows in the order of their keys, each after its key. Text comes as bytes.

    `shape` has a letter for each of the first columns: - for null, i for an integer, s for text and b for a blob.
    """
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        page_size = int.from_bytes(data[16:18], "big")
        page_size = 65536 if page_size == 1 else page_size
        cells: list[tuple[int, Cell]] = []
        for page in range(page_size, len(data), page_size):
            if data[page] == TABLE_LEAF:
                with suppress(IndexError, struct.error):
                    cells.extend(each for each in _cells(data, page) if _shape(data, each[1]).startswith(shape))
        rows = ((key, _payload(data, cell, page_size)) for key, cell in sorted(cells))
        for (key, payload), _ in groupby(rows):  # a page that was given up may still hold copies
            if payload:
                yield key, _values(payload)


def _cells(data: mmap.mmap, page: int) -> Iterator[tuple[int, Cell]]:
    (count,) = struct.unpack_from(">H", data, page + 3)
    for offset in struct.unpack_from(f">{count}H", data, page + 8):
        size, at = _varint(data, page + offset)
        key, at = _varint(data, at)
        yield key, Cell(at, size)


def _payload(data: mmap.mmap, cell: Cell, page_size: int) -> bytes | None:
    """None if a part of it is lost."""
    local = cell.size
    if local > page_size - 35:
        least = (page_size - 12) * 32 // 255 - 23
        local = least + (cell.size - least) % (page_size - 4)
        local = local if local <= page_size - 35 else least
    parts, link = [data[cell.start : cell.start + local]], cell.start + local
    for left in range(min(cell.size, len(data)) - local, 0, 4 - page_size):
        link = (int.from_bytes(data[link : link + 4], "big") - 1) * page_size
        if link <= 0:
            return None
        parts.append(data[link + 4 : link + min(4 + left, page_size)])
    payload = b"".join(parts)
    return payload if len(payload) == cell.size else None


def _shape(data: mmap.mmap, cell: Cell) -> str:
    serials, _ = _header(data, cell.start)
    return "".join("-" if serial == 0 else "i" if serial < 12 else "bs"[serial % 2] for serial in serials)


def _values(payload: bytes) -> list[Any]:
    serials, at = _header(payload, 0)
    values: list[Any] = []
    for serial in serials:
        size = FIXED_SIZES[serial] if serial < 12 else (serial - 12) // 2
        value, at = payload[at : at + size], at + size
        values.append(value if serial >= 12 else 1 if serial == 9 else int.from_bytes(value, "big", signed=True))
    return values


def _header(data: mmap.mmap | bytes, start: int) -> tuple[list[int], int]:
    """A row's serial types, and where its values begin."""
    size, at = _varint(data, start)
    serials = []
    while at < start + min(size, 127):
        serial, at = _varint(data, at)
        serials.append(serial)
    return serials, at


def _varint(data: mmap.mmap | bytes, start: int) -> tuple[int, int]:
    value = 0
    for at in range(start, start + 8):
        value = value << 7 | data[at] & 0x7F
        if data[at] < 0x80:
            return value, at + 1
    return value << 8 | data[start + 8], start + 9
