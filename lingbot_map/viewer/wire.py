"""Messages to the page: four bytes with the length of a JSON head, that head, and any bytes. See page/link.js."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lingbot_map.arrays import Floats

Points = NDArray[np.floating]  # (N, 2) or (N, 3)


def packed(kind: str, body: bytes = b"", **head: Any) -> bytes:
    text = json.dumps({"kind": kind, **head}, separators=(",", ":"), default=_listed).encode()
    return len(text).to_bytes(4, "little") + text + body


def packed_points(kind: str, points: Points, more: bytes = b"", **head: Any) -> bytes:
    """Each coordinate goes as one of 65,536 steps across the points' extent. They must be finite."""
    low = points.min(axis=0) if len(points) else np.zeros(points.shape[1])
    step = max(float((points - low).max(initial=0.0)), 1e-3) / 65535
    body = np.rint((points - low) / step).astype("<u2").tobytes()
    return packed(kind, body + more, low=low, step=step, count=len(points), **head)


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """No regular stride is used, as that could keep a single ring of a sweep."""
    if len(rows) <= most:
        return np.asarray(rows)
    starts = np.arange(most + 1) * len(rows) // most
    return np.asarray(rows[np.random.default_rng(0).integers(starts[:-1], starts[1:])])


def finite(points: Points) -> Points:
    return points[np.isfinite(points).all(axis=1)]


def _listed(array: Floats) -> Any:
    return np.round(np.asarray(array, np.float64), 6).tolist()
