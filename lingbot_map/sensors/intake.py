"""A LiDAR's clouds as sweeps in the order of time, with a count of those that were of no use."""

from dataclasses import replace

import numpy as np

from lingbot_map.errors import InputError
from lingbot_map.records.calibration import Correction
from lingbot_map.records.sensing import Sweep
from lingbot_map.sensors.cloud import CloudDecoder
from lingbot_map.sensors.messages import BrokenMessage, Message, stamp_ns_of
from lingbot_map.sensors.stamps import RisingStamps

MOST_FAULTS_IN_A_ROW = 20  # more are no accident, and skipping them would lose the rest of the drive


class CloudIntake:
    def __init__(self) -> None:
        self.count = 0  # of clouds, usable or not
        self.frame = ""
        self.decoder = CloudDecoder()
        self.order: RisingStamps[Sweep] = RisingStamps()
        self._empty = self._broken = self._broken_in_a_row = 0
        self._fault = ""  # why the last broken cloud was skipped
        self._after_header_ns = 0  # the last sweep's stamp

    def add(self, cloud: Message | None, correction: Correction) -> list[Sweep]:
        self.count += 1
        try:
            sweep = self._decode(cloud, correction)
        except BrokenMessage as fault:
            self._broken += 1
            self._broken_in_a_row += 1
            self._fault = str(fault)
            if self._broken_in_a_row >= MOST_FAULTS_IN_A_ROW:
                raise self._unreadable() from None
            return []
        self._broken_in_a_row = 0
        if sweep is None:
            self._empty += 1
            return []
        sweeps = self.order.add(sweep.stamp_ns, sweep)
        if self.order.refused_in_a_row >= MOST_FAULTS_IN_A_ROW:
            raise InputError(
                f"The clouds' stamps stopped, went back or keep jumping, now to {sweep.stamp_ns * 1e-9:.3f} s. "
                "Play a bag only once, and let the LiDAR's clock settle before mapping."
            )
        return sweeps

    def flush(self) -> list[Sweep]:
        """Raises InputError if no cloud held a valid point."""
        sweeps = self.order.flush()
        if self.order.newest_ns is not None:
            return sweeps
        if self._broken:
            raise self._unreadable()
        raise InputError(
            f"None of the {self.count} clouds holds a valid point. "
            "Check that the LiDAR is uncovered and that the driver's range limits let returns through."
        )

    def as_snapshot(self, sweep: Sweep) -> Sweep:
        """As if all its points had been taken at the header's stamp."""
        stamp_ns = sweep.stamp_ns - self._after_header_ns
        return replace(sweep, stamp_ns=stamp_ns, times_s=np.zeros_like(sweep.times_s), times_guessed=False)

    def counts(self) -> list[tuple[int, str]]:
        return [
            (self._empty, "Clouds skipped because they held no valid point"),
            (self._broken, f"Clouds skipped because {self._fault}"),
            (self.order.refused, "Clouds skipped because their stamps repeated or were out of order"),
            (self.decoder.untimed, "Clouds taken as snapshots for lack of point times (right if they have no skew)"),
        ]

    def _decode(self, cloud: Message | None, correction: Correction) -> Sweep | None:
        if cloud is None:
            raise BrokenMessage("the bytes are garbled; copy or record the bag again")
        sweep = self.decoder.decode(cloud)
        if sweep is None:
            return None
        if sweep.stamp_ns <= 0:
            raise BrokenMessage("the header has no stamp; have the driver stamp its clouds")
        self.frame = self.frame or sweep.frame
        if sweep.frame != self.frame:
            raise InputError(
                f"The cloud topic mixes the frames {self.frame!r} and {sweep.frame!r}. "
                "Give each LiDAR a topic of its own."
            )
        if not sweep.times_guessed:
            return sweep
        sweep = replace(sweep, stamp_ns=sweep.stamp_ns + correction.sweep_offset_ns)
        self._after_header_ns = sweep.stamp_ns - stamp_ns_of(cloud)
        return self.as_snapshot(sweep) if correction.is_snapshot else sweep

    def _unreadable(self) -> InputError:
        return InputError(f"The clouds cannot be used because {self._fault}.")
