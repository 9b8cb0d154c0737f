"""The IMU's latest samples, for whatever the sweeps do not carry."""

from dataclasses import replace

import numpy as np

from lingbot_map.records.sensing import Capture, ImuSamples

MOST_SAMPLES = 20_000  # kept while no sweep is placed


class ImuHistory:
    def __init__(self) -> None:
        self.samples = ImuSamples(np.zeros(0, np.int64), np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0), np.zeros(0))

    @property
    def newest_ns(self) -> int:
        return int(self.samples.stamps_ns[-1]) if len(self.samples.stamps_ns) else 0

    def add(self, samples: ImuSamples) -> None:
        """Take in at least one more sample. If time has gone back, they replace all others."""
        is_later = samples.stamps_ns[0] > self.newest_ns
        self.samples = _joined(self.samples, slice(-MOST_SAMPLES, None) if is_later else slice(0), samples)

    def forget_before(self, stamp_ns: int) -> None:
        """Keep the last sample at or before this stamp, and those after it."""
        first = max(int(np.searchsorted(self.samples.stamps_ns, stamp_ns, "right")) - 1, 0)
        self.samples = ImuSamples(*(column[first:] for column in vars(self.samples).values()))

    def bridged(self, capture: Capture) -> Capture:
        """The capture with the earlier samples in front of its own, as it needs if the sweeps before it were lost."""
        if not len(capture.imu.stamps_ns):
            return capture
        earlier = slice(np.searchsorted(self.samples.stamps_ns, capture.imu.stamps_ns[0]))
        return replace(capture, imu=_joined(self.samples, earlier, capture.imu))


def _joined(first: ImuSamples, part: slice, second: ImuSamples) -> ImuSamples:
    columns = zip(vars(first).values(), vars(second).values(), strict=True)
    return ImuSamples(*(np.concatenate((one[part], other)) for one, other in columns))
