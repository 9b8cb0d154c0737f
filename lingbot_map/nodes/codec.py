"""Records as bytes, since an ament_python package cannot define messages.

The bytes are one line of JSON followed by the contents of the arrays. The JSON mirrors the record: an object for a
record, a list for a tuple, and `[dtype, shape, offset]` for an array, with the offset counted from the line's end.
The reader knows the record's type, whose hints say what each value is.
"""

import json
from dataclasses import fields, is_dataclass
from functools import cache
from math import prod
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

Record = TypeVar("Record")

_hints_of = cache(get_type_hints)


def encode(record: object) -> bytes:
    contents: list[bytes] = []

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            return {each.name: getattr(value, each.name) for each in fields(value)}
        if isinstance(value, np.ndarray):
            offset = sum(map(len, contents))
            contents.append(value.tobytes())
            return [value.dtype.str, value.shape, offset]
        return value.item()  # a NumPy scalar

    line = json.dumps(record, default=plain).encode()
    return b"".join([line, b"\n", *contents])


def decode(kind: type[Record], data: bytes) -> Record:
    """The record, with fresh and writable arrays."""
    start = data.index(b"\n") + 1

    def typed(hint: Any, value: Any) -> Any:
        origin, members = get_origin(hint) or hint, get_args(hint)
        if origin in (Union, UnionType):  # X | None
            return None if value is None else typed(next(each for each in members if each is not NoneType), value)
        if is_dataclass(origin):
            return hint(**{name: typed(member, value[name]) for name, member in _hints_of(hint).items()})
        if origin is tuple:
            members = members[:1] * len(value) if members[-1] is ... else members
            return tuple(typed(member, item) for member, item in zip(members, value, strict=True))
        if isinstance(value, list):
            dtype, shape, offset = value
            return np.frombuffer(data, dtype, prod(shape), start + offset).reshape(shape).copy()
        return hint(value)

    return typed(kind, json.loads(data[:start]))
