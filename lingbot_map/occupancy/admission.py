"""Which sweeps may be mapped, and when."""

import numpy as np

from lingbot_map.records.tracking import Estimate, Registered

MAX_SPEED_M_S = 70.0
AGREEING = 5  # so many poses must follow from each other before they are believed
MOST_HELD = 2 * AGREEING


class Admission:
    """Holds sweeps back at the start and after a jump, so that no wild pose gets into the map."""

    def __init__(self) -> None:
        self._last: Estimate | None = None
        self._held: list[Registered] = []
        self._tracked = self._admitted = 0

    @property
    def refused(self) -> int:
        """How many sweeps have been left out for their poses."""
        return self._tracked - self._admitted - (len(self._held) if self._last is None else 0)

    def add(self, registered: Registered) -> list[Registered]:
        """The sweeps that may be mapped now."""
        estimate = registered.estimate
        if not estimate.health.tracking:
            return []
        self._tracked += 1
        if self._last is not None and _follows(estimate, self._last):
            return self._admit([registered])
        self._held = [*self._held[1 - MOST_HELD :], registered]
        chain = self._chain_to(estimate)
        return self._admit(chain) if len(chain) >= AGREEING else []

    def flush(self) -> list[Registered]:
        """The sweeps of a recording that is too short for any to have been admitted."""
        chains = [self._chain_to(held.estimate) for held in self._held if self._last is None]
        return self._admit(max(chains, key=len)) if any(chains) else []

    def _chain_to(self, estimate: Estimate) -> list[Registered]:
        return [held for held in self._held if _follows(estimate, held.estimate)]

    def _admit(self, sweeps: list[Registered]) -> list[Registered]:
        self._last, self._held = sweeps[-1].estimate, []
        self._admitted += len(sweeps)
        return sweeps


def _follows(estimate: Estimate, earlier: Estimate) -> bool:
    """Whether a robot could have got from one pose to the other. Never, if either is not finite."""
    change = estimate.T_odom_base - earlier.T_odom_base
    reach_m = 1.0 + MAX_SPEED_M_S * abs(estimate.stamp_ns - earlier.stamp_ns) * 1e-9
    return bool(np.isfinite(change).all() and np.linalg.norm(change[:3, 3]) <= reach_m)
