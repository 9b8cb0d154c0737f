"""Image operations on the window's square layers. The window's rim is never seen, so they may wrap round."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Bools, Ints
from lingbot_map.jit import lean_kernel

Layer = NDArray[Any]
SIDES = ((0, 1), (0, -1), (1, 0), (-1, 0))  # rows up and columns across


def beside(layer: Layer, side: tuple[int, int], away: int = 1) -> Layer:
    """In each place, the value that lies so far to that side of it."""
    flat = layer.ravel()
    by = away * (side[0] * len(layer) + side[1])
    return np.concatenate((flat[by:], flat[:by])).reshape(layer.shape)


def sides_in(mask: Bools) -> NDArray[np.uint8]:
    """How many of its four neighbours are set."""
    set_ones = mask.view(np.uint8)
    return _with_neighbours(_with_neighbours(set_ones, set_ones, [1]), set_ones, [len(mask)]) - set_ones


def summed(layer: Layer, reach: int = 1, stride: int = 1) -> Layer:
    """The sum over the square that reaches so many strides to each side. For a mask, whether any is set."""
    for apart in (stride, stride * len(layer)):
        layer = _with_neighbours(layer, layer, range(apart, reach * apart + 1, apart))
    return layer


def pooled(layer: Layer, choose: np.ufunc) -> Layer:
    """The least or the greatest in the 3 x 3 places round each."""
    for side in ((0, 1), (1, 0)):
        layer = choose(layer, choose(beside(layer, side), beside(layer, side, -1)))
    return layer


def _with_neighbours(start: Layer, layer: Layer, offsets: Iterable[int]) -> Layer:
    """`start`, plus the layer's values so many places before and after."""
    total, flat = start.flatten(), layer.ravel()
    for offset in offsets:
        total[:-offset] += flat[offset:]
        total[offset:] += flat[:-offset]
    return total.reshape(layer.shape)


def enlarged(layer: Layer, times: int) -> Layer:
    """A layer of bytes, 1, 2, 4 or 8 times as fine. Along rows, widening the integers is far faster than `repeat`."""
    ones = np.ones(times, np.uint8).view(f"u{times}")
    return np.multiply(layer, ones, order="C").view(layer.dtype).repeat(times, axis=-2)


def tiles_of(layer: Layer, tiles: Ints, side: int) -> Layer:
    """The squares at these rows and columns, out of a layer that is `side` of them wide."""
    size = len(layer) // side
    return layer.reshape(side, size, side, size)[tiles[:, 0], :, tiles[:, 1]]


def between(ends: Bools, passable: Bools, longest: int) -> Bools:
    """The runs of up to `longest` passable places, along a row or a column, that have an end on both sides."""
    runs = np.zeros(ends.size, np.bool_)
    passable = passable & ~ends
    for side, stride in (((0, 1), 1), ((1, 0), len(ends))):
        starts = np.flatnonzero(ends & beside(passable, side))
        _mark_runs(runs, starts, ends.ravel(), passable.ravel(), stride, longest)
    return runs.reshape(ends.shape)


@lean_kernel
def _mark_runs(runs: Bools, starts: Ints, ends: Bools, passable: Bools, stride: int, longest: int) -> None:
    for start in starts:
        stop, last = start + stride, min(start + (longest + 1) * stride, len(ends) - stride)
        while stop < last and passable[stop]:
            stop += stride
        if stop <= last and ends[stop]:
            for place in range(start + stride, stop, stride):
                runs[place] = True
