"""The tree of frames that are bolted together."""

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.se3 import inverse


class FrameTree:
    """Static transforms. As in tf2, a frame has one parent, and the newest transform for it wins."""

    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, Floats]] = {}

    def add(self, parent: str, child: str, T_parent_child: Floats) -> None:
        """Hang a frame on its parent. Raises ValueError if that would close a ring."""
        if child in self.lineage(parent):
            raise ValueError(f"{child!r} would be its own ancestor")
        self._parents[child] = (parent, T_parent_child)

    def frames(self) -> list[str]:
        return sorted({*self._parents, *(parent for parent, _ in self._parents.values())})

    def outline(self) -> list[str]:
        """A line for each frame, indented under its parent, with its place there."""
        lines = []
        for lineage in sorted(self.lineage(frame)[::-1] for frame in self.frames()):
            place = "  ({:.3f}, {:.3f}, {:.3f}) m".format(*self._parents[lineage[-1]][1][:3, 3]) if lineage[1:] else ""
            lines.append("  " * (len(lineage) - 1) + lineage[-1] + place)
        return lines

    def lineage(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        frames = [frame]
        while frames[-1] in self._parents:
            frames.append(self._parents[frames[-1]][0])
        return frames

    def root(self, frame: str) -> str:
        return self.lineage(frame)[-1]

    def lookup(self, a: str, b: str) -> Floats | None:
        """T_a_b, or None if nothing links the two."""
        if self.root(a) != self.root(b):
            return None
        return inverse(self._T_root(a)) @ self._T_root(b)

    def _T_root(self, frame: str) -> Floats:
        T_root_frame = np.eye(4)
        for link in self.lineage(frame)[:-1]:
            T_root_frame = self._parents[link][1] @ T_root_frame
        return T_root_frame
