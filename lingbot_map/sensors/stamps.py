"""Keeping a stream's stamps in order."""

from typing import Generic, TypeVar

Item = TypeVar("Item")

JUMP_NS = 2_000_000_000


class RisingStamps(Generic[Item]):
    """Lets through only items whose stamps strictly rise.

    An item that jumps far ahead, like the very first, is believed only when the next one follows it closely.
    Otherwise one stray stamp from the future would shut out all that come after.
    """

    def __init__(self) -> None:
        self.refused = 0
        self.refused_in_a_row = 0
        self.newest_ns: int | None = None  # of those let through
        self._doubted: tuple[int, Item] | None = None

    def add(self, stamp_ns: int, item: Item) -> list[Item]:
        passed = self._settle(0 < stamp_ns - self._doubted[0] <= JUMP_NS) if self._doubted else []
        if self.newest_ns is None or stamp_ns > self.newest_ns + JUMP_NS:
            self._doubted = stamp_ns, item
        elif stamp_ns > self.newest_ns:
            self.newest_ns, self.refused_in_a_row = stamp_ns, 0
            passed.append(item)
        else:
            self._refuse()
        return passed

    def flush(self) -> list[Item]:
        """No more will come. An item in doubt is believed only if it is the stream's only one."""
        return self._settle(self.newest_ns is None)

    def _settle(self, believed: bool) -> list[Item]:
        if self._doubted is None:
            return []
        (stamp_ns, item), self._doubted = self._doubted, None
        if not believed:
            self._refuse()
            return []
        self.newest_ns = stamp_ns
        return [item]

    def _refuse(self) -> None:
        self.refused += 1
        self.refused_in_a_row += 1
