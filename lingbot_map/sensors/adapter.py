"""The first stage: messages in, captures out."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from lingbot_map.arrays import Floats
from lingbot_map.geometry.se3 import inverse, pose
from lingbot_map.records.calibration import Correction
from lingbot_map.records.sensing import NO_IMU, Capture, ImuSamples, Rig, Sweep
from lingbot_map.records.status import DOUBT
from lingbot_map.sensors.cloud import warm_up
from lingbot_map.sensors.imu import ImuBuffer
from lingbot_map.sensors.intake import CloudIntake
from lingbot_map.sensors.leads import Leads
from lingbot_map.sensors.messages import CLOUD, IMU, Message
from lingbot_map.sensors.mounts import USUAL_BASE_FRAME, Mounts
from lingbot_map.sensors.tilt import FLOOR_OVERHEAD, StartTilt, sees_floor_overhead
from lingbot_map.sensors.wheels import ODOMETRY, Wheels
from lingbot_map.settings import AdapterSettings

__all__ = ["Adapter", "warm_up"]

# Waits are measured by the sweeps' stamps, not by the wall clock, so that live and offline runs agree.
IMU_WAIT_NS = 1_000_000_000
RIG_WAIT_NS = 2_000_000_000
MOST_WAITING = 100
MOST_TILT_DEG = 60.0  # of a robot's base at the start
FEW = 9  # sweeps or readings, which may be odd by chance


class Adapter:
    """Joins each sweep to the IMU samples that cover it and to the rig, in whatever order the messages come."""

    def __init__(
        self,
        settings: AdapterSettings,
        expects_imu: bool = True,
        mounts: Mounts | None = None,
        correction: Correction | None = None,
    ) -> None:
        """Static transforms are sent only once, so an adapter that succeeds another takes over its `mounts`."""
        self.clouds, self.imu, self.mounts = CloudIntake(), ImuBuffer(), mounts or Mounts(settings)
        self.wheels, self.leads = Wheels(), Leads(self.clouds.order, self.imu.order)
        self.rig: Rig | None = None  # fixed at the first capture
        self.sees_floor_overhead = False  # in that capture
        self._expects_imu = expects_imu
        self._waiting: deque[Sweep] = deque(maxlen=MOST_WAITING)
        self._mounted_frame: str | None = None  # the IMU's, once its readings suit the rig
        self._first_ns: int | None = None
        self._released_ns: int | None = None
        self._without_imu = self._without_imu_in_a_row = self._overflowed = 0
        self._tilt = StartTilt()
        self.correct(correction or Correction(imu_offset_ns=round(settings.imu_time_offset_s * 1e9)))

    def add(self, msgtype: str, message: Message | None) -> list[Capture]:
        """Take in a cloud, an IMU or Odometry message or static transforms, and return the captures that it completes.

        None stands for a message that could not be deserialised.
        """
        if msgtype == CLOUD:
            self._hold(self.clouds.add(message, self.correction))
        elif msgtype == ODOMETRY:
            if message is not None:
                self.wheels.add_odometry(message)
        else:
            collector = self.imu if msgtype == IMU else self.mounts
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
        self._hold(self.clouds.flush())
        return [self._capture() for _ in range(len(self._waiting))]

    def captures(self, messages: Iterable[tuple[str, Message | None]]) -> Iterator[Capture]:
        """Of a whole recording."""
        for msgtype, message in messages:
            yield from self.add(msgtype, message)
        yield from self.flush()

    def take_over(self, imu: ImuBuffer) -> None:
        """From the adapter of the map before, which has had the samples that the next sweeps need."""
        self.imu, imu.broken, imu.too_fast, imu.frozen, imu.order.refused = imu, 0, 0, 0, 0
        self.correct(self.correction)

    def correct(self, correction: Correction) -> None:
        self.correction, self._mounted_frame = correction, None
        self.imu.offset_ns, self.imu.gyro_unit = correction.imu_offset_ns, correction.gyro_unit

    @property
    def is_waiting(self) -> bool:
        """Whether a sweep is held back for the IMU or the transforms."""
        return bool(self._waiting)

    @property
    def lacks_extrinsic(self) -> bool:
        return self.imu.frame is not None and self._mounted_frame is None and self.extrinsic() is None

    @property
    def has_better_base(self) -> bool:
        """Whether the LiDAR's frame stands in for the robot's, whose transform has come since."""
        is_stand_in = self.rig is not None and self.rig.base_frame == self.clouds.frame
        return is_stand_in and self.true_rig().base_frame != self.clouds.frame

    @property
    def is_suspect(self) -> bool:
        """Whether the IMU is wrong in a way that shows without odometry."""
        has_other_clock = self._without_imu_in_a_row >= FEW and len(self.possible_leads_ns()) > 1
        return self.lacks_extrinsic or has_other_clock or self.is_overturned or self.imu.too_fast > FEW

    def newest_ns(self, msgtype: str) -> int | None:
        """The latest stamp that was believed, of the clouds or of the IMU, each by its own clock."""
        return (self.clouds.order if msgtype == CLOUD else self.imu.order).newest_ns

    def imu_since(self, stamp_ns: int) -> ImuSamples:
        """The IMU's samples after this stamp, which may be ahead of the sweeps. None until their axes are fixed."""
        return self.imu.since(stamp_ns) if self.rig is None or self._is_imu_usable else NO_IMU

    def possible_leads_ns(self) -> list[int]:
        """How far the IMU's clock may be ahead of the LiDAR's: as taken so far, or as the messages' order has it."""
        return self.leads.possible_ns(-self.imu.offset_ns)

    def extrinsic(self) -> Floats | None:
        """T_imu_lidar, as corrected or else as given."""
        if self.correction.T_imu_lidar is not None or self.imu.frame is None:
            return self.correction.T_imu_lidar
        return self.mounts.extrinsic(self.clouds.frame, self.imu.frame)

    def true_rig(self) -> Rig:
        """By all that is known now."""
        T_imu_lidar, R_base_lidar = self.extrinsic(), self.correction.R_base_lidar
        rig = self.mounts.rig(self.clouds.frame, self.imu.frame, T_imu_lidar)
        if T_imu_lidar is None or R_base_lidar is None:
            return rig
        T_base_lidar = pose(R_base_lidar, rig.T_base_lidar[:3, 3])
        return Rig(rig.base_frame, T_base_lidar, T_base_lidar @ inverse(T_imu_lidar))

    def warnings(self) -> list[str]:
        mirrored = [f"{DOUBT} {FLOOR_OVERHEAD}"] * self.sees_floor_overhead
        return [*mirrored, *self.imu_notes(self.correction), *self.doubts(), *self.losses()]

    def imu_notes(self, correction: Correction) -> list[str]:
        """What is done about the IMU. The unit of one that is unfit is only a guess."""
        return [*correction.notes, *([] if correction.imu_is_unfit else self.imu.notes())]

    def losses(self) -> list[str]:
        return [f"{text}: {count}." for count, text in self.counts() if count]

    def counts(self) -> list[tuple[int, str]]:
        """Of messages that were of no use."""
        return [
            *self.clouds.counts(),
            (self._overflowed, "Clouds dropped while the static transforms or the IMU were awaited"),
            *self.imu.counts(),
            (self.mounts.broken, "Static transforms skipped because they were not rigid or closed a ring"),
        ]

    def doubts(self) -> list[str]:
        """What is still wrong with the IMU."""
        doubts = [f"Sweeps without IMU samples ({self._why_no_imu()}): {self._without_imu}."] * bool(self._without_imu)
        if self.is_overturned:
            doubts.append(
                f"By the IMU, {USUAL_BASE_FRAME} starts {self._tilt.deg:.0f}° from upright. If it does not, the map is "
                "wrong: check the IMU's transform, and that it reads +9.8 m/s² upwards at rest."
            )
        return doubts

    @property
    def is_overturned(self) -> bool:
        """Any other frame than the usual base may be a sensor's, which can be mounted at any angle."""
        return bool(self.rig and self.rig.base_frame == USUAL_BASE_FRAME and self._tilt.deg > MOST_TILT_DEG)

    @property
    def _is_imu_usable(self) -> bool:
        return self._mounted_frame is not None and not self.correction.imu_is_unfit

    def _hold(self, sweeps: list[Sweep]) -> None:
        if sweeps:
            self.leads.add(sweeps[-1].stamp_ns)
        for sweep in sweeps:
            self._first_ns = self._first_ns or sweep.stamp_ns
            self._overflowed += len(self._waiting) == MOST_WAITING
            self._waiting.append(sweep)

    def _imu_is_settled(self) -> bool:
        """Whether the IMU has covered the oldest sweep, or is too far behind the newest to wait for."""
        imu_ns = self.imu.newest_ns or 0
        return (
            not self._expects_imu
            or imu_ns >= self._waiting[0].stamp_ns
            or self._waiting[-1].stamp_ns - max(imu_ns, self._first_ns or 0) > IMU_WAIT_NS
        )

    def _rig_is_settled(self) -> bool:
        return (
            self.rig is not None
            or self._waiting[-1].stamp_ns - self._waiting[0].stamp_ns > RIG_WAIT_NS
            or self.mounts.is_complete(self.clouds.frame, self.imu.frame)
        )

    def _capture(self) -> Capture:
        rig = self._fixed_rig()
        sweep = self._waiting.popleft()
        if self._released_ns is None:
            self.sees_floor_overhead = sees_floor_overhead(sweep, rig)
        start_ns = self._released_ns or sweep.stamp_ns + round(float(sweep.times_s.min()) * 1e9)
        samples = self.imu.take(start_ns, sweep.stamp_ns) if self._is_imu_usable else NO_IMU
        self._released_ns = sweep.stamp_ns
        self._without_imu += not len(samples.stamps_ns)
        self._without_imu_in_a_row = 0 if len(samples.stamps_ns) else self._without_imu_in_a_row + 1
        self._tilt.add(samples, rig)
        return Capture(sweep, samples, rig, self._wheel_step(start_ns, sweep.stamp_ns, rig))

    def _wheel_step(self, start_ns: int, end_ns: int, rig: Rig) -> Floats | None:
        """The wheels are not waited for: their last motion is taken to go on for a moment."""
        if self.wheels.frame is None or (poses := self.wheels.poses_at([start_ns, end_ns])) is None:
            return None
        self.wheels.forget_before(end_ns)
        if (T_wheels_base := self.mounts.lookup(self.wheels.frame, rig.base_frame)) is None:
            if rig.base_frame != USUAL_BASE_FRAME:  # whose axes a base_footprint that tf leaves out would share
                return None
            T_wheels_base = np.eye(4)
        return inverse(poses[0] @ T_wheels_base) @ poses[1] @ T_wheels_base

    def _fixed_rig(self) -> Rig:
        """A map has one rig. If the IMU or its true mount comes later, the readings are turned to suit that."""
        rig = self.rig = self.rig or self.true_rig()
        if self._mounted_frame is None and (T_imu_lidar := self.extrinsic()) is not None:
            self.imu.R_given_imu = (inverse(rig.T_base_imu) @ rig.T_base_lidar @ inverse(T_imu_lidar))[:3, :3]
            self._mounted_frame = self.imu.frame
        return rig

    def _why_no_imu(self) -> str:
        if not self._expects_imu:
            return "the recording has none"
        if self.imu.frame is None and not self.imu.broken:
            return "no IMU message came; check adapter.imu_topic"
        if self.imu.frame is None or self.imu.accel_unit is None or self.correction.imu_is_unfit:
            return "its messages could not be used"
        if self.imu.order.newest_ns is None:
            return "its stamps do not advance; have its driver stamp each message"
        if self.lacks_extrinsic:
            return (
                f"no static transform links its frame {self.imu.frame!r} to the LiDAR's {self.clouds.frame!r}, and "
                f"the motion has not shown one; {self.mounts.known()}. Publish one, or drive a few curves"
            )
        if len(leads_ns := self.possible_leads_ns()) > 1:
            return (
                f"its stamps are {(leads_ns[1] - leads_ns[0]) * 1e-9:+.1f} s from the LiDAR's; stamp both by one clock"
            )
        return "the IMU paused, or started after the LiDAR"
