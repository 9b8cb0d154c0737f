"""The first stage: messages in, captures out."""

from collections import deque
from math import atan2, degrees, hypot

from lingbot_map.errors import InputError
from lingbot_map.records.sensing import Capture, ImuSamples, Rig, Sweep
from lingbot_map.sensors.cloud import CloudDecoder, warm_up
from lingbot_map.sensors.imu import ImuBuffer
from lingbot_map.sensors.messages import CLOUD, IMU, BrokenMessage, Message
from lingbot_map.sensors.mounts import USUAL_BASE_FRAME, Mounts
from lingbot_map.sensors.stamps import RisingStamps
from lingbot_map.settings import AdapterSettings

__all__ = ["Adapter", "warm_up"]

# Waits are measured by the sweeps' stamps, not by the wall clock, so that live and offline runs agree.
IMU_WAIT_NS = 1_000_000_000
RIG_WAIT_NS = 2_000_000_000
MOST_WAITING = 100
MOST_TILT_DEG = 60.0  # of a robot's base at the start, by the force that its IMU feels
MOST_FAULTS_IN_A_ROW = 20  # more are no accident, and skipping them would lose the rest of the drive


class Adapter:
    """Joins each sweep to the IMU samples that cover it and to the rig, in whatever order the messages come."""

    def __init__(self, settings: AdapterSettings, expects_imu: bool = True, mounts: Mounts | None = None) -> None:
        """Static transforms are sent only once, so an adapter that succeeds another takes over its `mounts`."""
        self.clouds = 0  # taken in, usable or not
        self._expects_imu = expects_imu
        self._decoder = CloudDecoder()
        self._imu = ImuBuffer()
        self._mounts = mounts or Mounts(settings)
        self._order: RisingStamps[Sweep] = RisingStamps()
        self._waiting: deque[Sweep] = deque(maxlen=MOST_WAITING)
        self._rig: Rig | None = None
        self._rig_imu_frame: str | None = None
        self._lidar_frame = ""
        self._first_ns: int | None = None
        self._released_ns: int | None = None
        self._empty = self._broken = self._broken_in_a_row = self._without_imu = self._overflowed = 0
        self._tilt_deg: float | None = None  # of the base, by the first IMU samples
        self._fault = ""  # why the last broken cloud was skipped
        self._imu_lead_s: float | None = None  # of its clock over the LiDAR's, when a sweep last went without it

    def add(self, msgtype: str, message: Message | None) -> list[Capture]:
        """Take in a cloud, an IMU message or static transforms, and return the captures that this completes.

        None stands for a message that could not be deserialised.
        """
        if msgtype == CLOUD:
            self._add_cloud(message)
        else:
            collector = self._imu if msgtype == IMU else self._mounts
            if message is None:
                collector.broken += 1
            else:
                collector.add(message)
        captures = []
        while self._waiting and self._imu_is_settled() and self._rig_is_settled():
            captures.append(self._capture())
        return captures

    def flush(self) -> list[Capture]:
        """The input has ended: wait for nothing more. Raises InputError if no cloud held a valid point."""
        self._hold(self._order.flush())
        if self._first_ns is None:
            if self._broken:
                raise self._unreadable()
            raise InputError(
                f"None of the {self.clouds} clouds holds a valid point. "
                "Check that the LiDAR is uncovered and that the driver's range limits let returns through."
            )
        return [self._capture() for _ in range(len(self._waiting))]

    @property
    def is_waiting(self) -> bool:
        """Whether a sweep is held back for the IMU or the transforms."""
        return bool(self._waiting)

    def newest_ns(self, msgtype: str) -> int | None:
        """The latest stamp that was believed, of the clouds or of the IMU."""
        return (self._order if msgtype == CLOUD else self._imu.order).newest_ns

    def imu_since(self, stamp_ns: int) -> ImuSamples:
        """The IMU's samples after this stamp, which may be ahead of the sweeps. None until their axes are fixed."""
        is_fixed = self._rig is None or self._rig_imu_frame == self._imu.frame
        return self._imu.since(stamp_ns if is_fixed else self._imu.order.newest_ns or stamp_ns)

    def warnings(self) -> list[str]:
        counted = [
            (self._empty, "Clouds skipped because they held no valid point"),
            (self._broken, f"Clouds skipped because {self._fault}"),
            (self._order.refused, "Clouds skipped because their stamps repeated or were out of order"),
            (self._overflowed, "Clouds dropped while the static transforms or the IMU were awaited"),
            (self._decoder.untimed, "Clouds taken as snapshots for lack of point times, which blurs a moving LiDAR"),
            (self._imu.broken, "IMU messages skipped because a reading was missing or beyond any IMU's range"),
            (
                self._imu.in_other_unit,
                f"IMU messages skipped because the acceleration averages {self._imu.mean_force:.1f} and not 9.8 "
                "(have the driver give m/s², not g, with gravity left in)",
            ),
            (self._imu.order.refused, "IMU messages skipped because their stamps repeated or were out of order"),
            (self._mounts.broken, "Static transforms skipped because they were not rigid or closed a ring"),
            (self._without_imu, f"Sweeps without IMU samples ({self._why_no_imu()})"),
        ]
        return [*self._tilt_warning(), *(f"{text}: {count}." for count, text in counted if count)]

    def _tilt_warning(self) -> list[str]:
        """Any other frame than the usual base may be a sensor's, which can be mounted at any angle."""
        if not self._rig or self._rig.base_frame != USUAL_BASE_FRAME or (self._tilt_deg or 0.0) < MOST_TILT_DEG:
            return []
        return [
            f"By the IMU, {USUAL_BASE_FRAME} starts {self._tilt_deg:.0f}° from upright. If it does not, the map is "
            "wrong: check the IMU's transform, and that it reads +9.8 m/s² upwards at rest."
        ]

    def _add_cloud(self, cloud: Message | None) -> None:
        self.clouds += 1
        try:
            sweep = self._decode(cloud)
        except BrokenMessage as fault:
            self._broken += 1
            self._broken_in_a_row += 1
            self._fault = str(fault)
            if self._broken_in_a_row >= MOST_FAULTS_IN_A_ROW:
                raise self._unreadable() from None
            return
        self._broken_in_a_row = 0
        if sweep is None:
            self._empty += 1
            return
        self._hold(self._order.add(sweep.stamp_ns, sweep))
        if self._order.refused_in_a_row >= MOST_FAULTS_IN_A_ROW:
            raise InputError(
                f"The clouds' stamps stopped, went back or keep jumping, now to {sweep.stamp_ns * 1e-9:.3f} s. "
                "Play a bag only once, and let the LiDAR's clock settle before mapping."
            )

    def _decode(self, cloud: Message | None) -> Sweep | None:
        if cloud is None:
            raise BrokenMessage("the bytes are garbled; copy or record the bag again")
        sweep = self._decoder.decode(cloud)
        if sweep is None:
            return None
        if sweep.stamp_ns <= 0:
            raise BrokenMessage("the header has no stamp; have the driver stamp its clouds")
        self._lidar_frame = self._lidar_frame or sweep.frame
        if sweep.frame != self._lidar_frame:
            raise InputError(
                f"The cloud topic mixes the frames {self._lidar_frame!r} and {sweep.frame!r}. "
                "Give each LiDAR a topic of its own."
            )
        return sweep

    def _hold(self, sweeps: list[Sweep]) -> None:
        for sweep in sweeps:
            self._first_ns = self._first_ns or sweep.stamp_ns
            self._overflowed += len(self._waiting) == MOST_WAITING
            self._waiting.append(sweep)

    def _imu_is_settled(self) -> bool:
        """Whether the IMU has covered the oldest sweep, or is too far behind the newest to wait for."""
        imu_ns = self._imu.order.newest_ns or 0
        return (
            not self._expects_imu
            or imu_ns >= self._waiting[0].stamp_ns
            or self._waiting[-1].stamp_ns - max(imu_ns, self._first_ns or 0) > IMU_WAIT_NS
        )

    def _rig_is_settled(self) -> bool:
        return (
            self._rig is not None
            or self._waiting[-1].stamp_ns - self._waiting[0].stamp_ns > RIG_WAIT_NS
            or self._mounts.is_complete(self._lidar_frame, self._imu.frame)
        )

    def _capture(self) -> Capture:
        rig = self._fixed_rig()
        sweep = self._waiting.popleft()
        start_ns = self._released_ns or sweep.stamp_ns + round(float(sweep.times_s.min()) * 1e9)
        samples = self._imu.take(start_ns, sweep.stamp_ns)
        self._released_ns = sweep.stamp_ns
        if len(samples.stamps_ns) == 0:
            self._without_imu += 1
            if (imu_ns := self._imu.order.newest_ns) is not None:
                self._imu_lead_s = (imu_ns - sweep.stamp_ns) * 1e-9
        elif self._tilt_deg is None:
            x, y, z = rig.T_base_imu[:3, :3] @ samples.accel_m_s2.mean(axis=0)
            self._tilt_deg = degrees(atan2(hypot(x, y), z))
        return Capture(sweep, samples, rig)

    def _fixed_rig(self) -> Rig:
        """A map has one rig. If that began with the IMU at the LiDAR, a late IMU's readings are turned to suit it."""
        if self._rig is None or self._rig_imu_frame != self._imu.frame:
            rig = self._mounts.rig(self._lidar_frame, self._imu.frame)
            if self._rig is not None:
                self._imu.R_given_imu = self._rig.T_base_imu[:3, :3].T @ rig.T_base_imu[:3, :3]
            self._rig, self._rig_imu_frame = self._rig or rig, self._imu.frame
        return self._rig

    def _why_no_imu(self) -> str:
        if self._imu.frame is None and (self._imu.broken or self._imu.in_other_unit):
            return "none of its messages could be used"
        if self._imu.frame is None:
            return "no IMU message came; check adapter.imu_topic"
        if self._imu_lead_s is None:
            return "the IMU started after the LiDAR; start it first"
        return f"the IMU's newest stamp was {self._imu_lead_s:+.1f} s from the sweep's: it paused or has another clock"

    def _unreadable(self) -> InputError:
        return InputError(f"The clouds cannot be used because {self._fault}.")
