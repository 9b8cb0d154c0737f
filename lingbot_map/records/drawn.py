"""What the occupancy node hands to the export node."""

from dataclasses import dataclass

from lingbot_map.records.graph import GraphUpdate
from lingbot_map.records.mapping import MapUpdate
from lingbot_map.records.tracking import Estimate


@dataclass(frozen=True)
class Drawn:
    """A few seconds of the drive: its poses, its keyframes, and the tiles that it changed."""

    estimates: tuple[Estimate, ...]
    keyframes: tuple[GraphUpdate, ...]
    update: MapUpdate | None
    is_latest: bool  # the drawing has come to a halt, so no more may follow for long
