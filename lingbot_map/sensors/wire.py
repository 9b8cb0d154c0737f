"""Reading a serialised message field by field, so that a long list of records can be taken as one array."""

import struct
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from lingbot_map.sensors.messages import Header, Stamp


class Wire:
    """Raises ValueError or struct.error where the bytes are too few.

    ROS 1 packs fields tightly. CDR begins with four bytes that name the byte order, and aligns each field to its size.
    """

    def __init__(self, data: bytes, is_ros1: bool) -> None:
        self._data, self._is_ros1 = memoryview(data)[0 if is_ros1 else 4 :], is_ros1
        self._order: Literal["<", ">"] = "<" if is_ros1 or data[1:2] != b"\0" else ">"
        self._at = 0

    def number(self, code: str) -> int:
        size = struct.calcsize(self._order + code)
        self._at += size + (0 if self._is_ros1 else -self._at % size)
        return struct.unpack_from(self._order + code, self._data, self._at - size)[0]

    def header(self) -> Header:
        if self._is_ros1:
            self.number("I")  # a sequence number
        stamp, length = Stamp(self.number("i"), self.number("I")), self.number("I")
        self._at += length
        return Header(stamp, bytes(self._data[self._at - length : self._at]).rstrip(b"\0").decode())

    def records(self, fields: list[tuple[str, str]]) -> NDArray[np.void]:
        """The list that ends the message."""
        dtype = np.dtype(fields, align=not self._is_ros1).newbyteorder(self._order)
        count = self.number("I")
        padding = dtype.itemsize - np.dtype(fields).itemsize  # which the last record may lack
        return np.frombuffer(b"".join([self._data[self._at :], bytes(padding)]), dtype, count)
