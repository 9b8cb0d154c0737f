"""The stages chained for a 3D LiDAR whose poses are given: no IMU is read, and nothing is matched."""

from collections.abc import Iterator

from lingbot_map.meter import Meter
from lingbot_map.odometry.given import placed
from lingbot_map.pipeline import Pipeline
from lingbot_map.records.sensing import Capture
from lingbot_map.records.tracking import Prepared, Registered
from lingbot_map.sensors import adapter
from lingbot_map.sensors.feed import Messages
from lingbot_map.sensors.messages import CLOUD, TF


class _CloudAdapter(adapter.Adapter):
    def warnings(self) -> list[str]:
        self._without_imu = 0  # none was wanted
        return super().warnings()


class GivenPipeline(Pipeline):
    def _take(self, messages: Messages, film: object) -> None:
        stage = _CloudAdapter(self._settings.adapter, expects_imu=False)
        self._film, self._meters = None, {"adapter": Meter("adapter", stage.warnings)}
        self._map(self._clouds(stage, messages))

    def _clouds(self, stage: _CloudAdapter, messages: Messages) -> Iterator[Capture]:
        meter = self._meters["adapter"]
        with self._cutting_short():
            for msgtype, message in messages:
                if msgtype in (CLOUD, TF):
                    yield from (meter.sweep if msgtype == CLOUD else meter.timed)(stage.add, msgtype, message)
            yield from meter.timed(stage.flush)

    def _track(self, sweeps: Iterator[Prepared]) -> Iterator[Registered]:
        assert self.given
        meter = self._meters["odometry"] = Meter("odometry", self.given.warnings)
        yield from filter(None, (meter.sweep(placed, prepared, self.given) for prepared in sweeps))
        self.given.check_use()
