"""Records as bytes, for the saved project and for the nodes: an ament_python package cannot define messages.

The bytes are one line of JSON followed by the contents of the arrays. The JSON mirrors the record: an object for a
record, a list for a tuple, and `[dtype, shape, offset]` for an array, with the offset counted from the line's end.
The reader knows the record's type, whose hints say what each value is.
"""

import json
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from math import prod
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

Piece = bytes | memoryview
Decoder = Callable[[Any, memoryview], Any]  # from a JSON value and the arrays' contents

_hints_of: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def encode(record: object) -> list[Piece]:
    """The bytes in pieces, so that they are copied only once, into the message."""
    contents: list[Piece] = []

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            offset = sum(map(len, contents))
            contents.append(value.ravel().view(np.uint8).data)
            return value.dtype.str, value.shape, offset
        if is_dataclass(value):
            return {name: getattr(value, name) for name in _hints_of(type(value))}
        return value.item()  # a NumPy scalar

    line = json.dumps(record, default=plain).encode()
    return [line, b"\n", *contents]


def decode(hint: Any, data: bytes, start: int = 0) -> Any:
    """The record that begins at `start`, with fresh and writable arrays."""
    end = data.index(b"\n", start)
    return _decoder(hint)(json.loads(data[start:end]), memoryview(data)[end + 1 :])


@cache
def _decoder(hint: Any) -> Decoder:
    origin, members = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):  # X | None
        some = _decoder(next(each for each in members if each is not NoneType))
        return lambda value, contents: None if value is None else some(value, contents)
    if is_dataclass(origin):
        named = {name: _decoder(member) for name, member in _hints_of(hint).items()}
        return lambda value, contents: hint(**{name: each(value[name], contents) for name, each in named.items()})
    if origin is tuple:
        items = [_decoder(member) for member in members if member is not ...]
        return lambda value, contents: tuple(items[i % len(items)](item, contents) for i, item in enumerate(value))
    return lambda value, contents: _array(contents, *value) if isinstance(value, list) else hint(value)


def _array(contents: memoryview, dtype: str, shape: list[int], offset: int) -> np.ndarray:
    return np.frombuffer(contents, dtype, prod(shape), offset).reshape(shape).copy()
