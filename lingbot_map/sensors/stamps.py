"""Keeping a stream's stamps in order."""

from typing import Generic, TypeVar

Item = TypeVar("Item")

JUMP_NS = 2_000_000_000  # the longest step that a sensor's rate explains
SURE_NS = 250_000_000  # a step up to this is never doubted, so that jitter or one lost sweep delays nothing


class RisingStamps(Generic[Item]):
    """Lets through only items whose stamps strictly rise.

    An item that is further ahead than the steps so far explain, like the very first, is believed only when the next
    one follows it closely. Otherwise one stray stamp from the future would shut out those that come after.
    """

    def __init__(self) -> None:
        self.refused = 0
        self.refused_in_a_row = 0
        self.newest_ns: int | None = None  # of those let through
        self.most_ahead_ns = self.most_back_ns = 0  # of a stamp from the newest before it
        self._doubted: tuple[int, Item] | None = None
        self._step_ns = 0  # between the last two let through

    def add(self, stamp_ns: int, item: Item) -> list[Item]:
        passed = self._settle(0 < stamp_ns - self._doubted[0] <= JUMP_NS) if self._doubted else []
        if self.newest_ns is None or stamp_ns - self.newest_ns > min(max(2 * self._step_ns, SURE_NS), JUMP_NS):
            self._doubted = stamp_ns, item
        elif stamp_ns > self.newest_ns:
            self._believe(stamp_ns)
            self.refused_in_a_row = 0
            passed.append(item)
        else:
            self.most_back_ns = max(self.most_back_ns, self.newest_ns - stamp_ns)
            self._refuse()
        return passed

    def begin_again(self) -> None:
        """Take the next stamp as the first."""
        self.newest_ns, self._doubted, self.refused_in_a_row = None, None, 0

    def flush(self) -> list[Item]:
        """No more will come. An item in doubt is believed unless it has jumped far."""
        if self._doubted is None:
            return []
        return self._settle(self.newest_ns is None or self._doubted[0] - self.newest_ns <= JUMP_NS)

    def _settle(self, believed: bool) -> list[Item]:
        if self._doubted is None:
            return []
        (stamp_ns, item), self._doubted = self._doubted, None
        if not believed:
            self._refuse()
            return []
        self._believe(stamp_ns)
        self.most_ahead_ns = max(self.most_ahead_ns, self._step_ns)
        return [item]

    def _believe(self, stamp_ns: int) -> None:
        self._step_ns = 0 if self.newest_ns is None else stamp_ns - self.newest_ns
        self.newest_ns = stamp_ns

    def _refuse(self) -> None:
        self.refused += 1
        self.refused_in_a_row += 1
