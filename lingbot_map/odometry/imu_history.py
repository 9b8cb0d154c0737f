"""The IMU's latest samples, for whatever the sweeps do not carry."""

from dataclasses import replace

from lingbot_map.records.sensing import NO_IMU, Capture, ImuSamples

MOST_SAMPLES = 20_000  # kept while no sweep is placed


class ImuHistory:
    def __init__(self) -> None:
        self.samples = NO_IMU

    @property
    def newest_ns(self) -> int:
        return self.samples.newest_ns

    def add(self, samples: ImuSamples) -> None:
        """Take in at least one more sample. If time has gone back, they replace all others."""
        is_later = samples.stamps_ns[0] > self.newest_ns
        self.samples = self.samples.part(slice(-MOST_SAMPLES, None)).continued_by(samples) if is_later else samples

    def forget_before(self, stamp_ns: int) -> None:
        self.samples = self.samples.since(stamp_ns)

    def bridged(self, capture: Capture) -> Capture:
        """The capture with the earlier samples in front of its own, as it needs if the sweeps before it were lost."""
        if not len(capture.imu.stamps_ns):
            return capture
        earlier = self.samples.part(self.samples.stamps_ns < capture.imu.stamps_ns[0])
        return replace(capture, imu=earlier.continued_by(capture.imu))
