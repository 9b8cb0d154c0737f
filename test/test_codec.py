from dataclasses import dataclass, fields, is_dataclass
from importlib import import_module
from pkgutil import iter_modules
from types import UnionType
from typing import Union, get_args, get_origin, get_type_hints

import numpy as np
import pytest

from lingbot_map import records
from lingbot_map.arrays import Floats
from lingbot_map.formats.codec import decode, encode

MODULES = [import_module(f"{records.__name__}.{each.name}") for each in iter_modules(records.__path__)]
MEMBERS = [each for module in MODULES for each in vars(module).values()]
RECORDS = list(dict.fromkeys(each for each in MEMBERS if isinstance(each, type) and is_dataclass(each)))


@dataclass(frozen=True)
class Optionals:
    pose: Floats | None
    poses: tuple[Floats | None, ...]


def example(hint, rng):
    """A random value of this type, with awkward sizes, layouts and numbers."""
    origin, members = get_origin(hint), get_args(hint)
    if is_dataclass(hint):
        return hint(**{name: example(member, rng) for name, member in get_type_hints(hint).items()})
    if origin is tuple:
        return tuple(example(each, rng) for each in (members[:1] * rng.integers(3) if ... in members else members))
    if origin in (Union, UnionType):
        return example(members[0], rng) if rng.integers(2) else None
    if hint in (str, int, float, bool):
        choices = {str: ["", 'ü\n"'], int: [-1, 2**62 + 1], float: [0.1 + 0.2, float("inf")], bool: [False, True]}
        return choices[hint][rng.integers(2)]
    values = rng.uniform(0, 100, rng.integers(0, 4, rng.integers(1, 4)))
    return values.astype(rng.choice(["f4", "f8", "i8", "u1", "?"])).T


def round_trip(kind, record):
    return decode(kind, b"".join([b"head\n", *encode(record)]), start=5)


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    if is_dataclass(expected):
        for each in fields(expected):
            assert_same(getattr(actual, each.name), getattr(expected, each.name))
    elif isinstance(expected, tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray):
        assert (actual.dtype, actual.shape, actual.tolist()) == (expected.dtype, expected.shape, expected.tolist())
        assert actual.flags.behaved
        assert actual.flags.c_contiguous
    else:
        assert actual == expected


@pytest.mark.parametrize("kind", [*RECORDS, Optionals], ids=lambda kind: kind.__name__)
def test_every_record_survives_the_wire(kind):
    rng = np.random.default_rng(0)
    for _ in range(20):
        record = example(kind, rng)
        assert_same(round_trip(kind, record), record)


def test_numpy_scalars_arrive_as_plain_numbers():
    kind = tuple[int, float, bool]
    assert_same(round_trip(kind, (np.int64(2**62 + 1), np.float32(0.5), np.True_)), (2**62 + 1, 0.5, True))
