"""A recorded camera. Its images are read apart from the other topics, and only as far as the sweeps have got."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from lingbot_map.errors import InputError
from lingbot_map.meter import Meter
from lingbot_map.records.mapping import MapUpdate
from lingbot_map.records.tracking import Prepared, Registered
from lingbot_map.sensors.bag import Bag
from lingbot_map.sensors.messages import Message, stamp_ns_of
from lingbot_map.sensors.mounts import Mounts
from lingbot_map.sensors.stamps import RisingStamps
from lingbot_map.settings import Settings
from lingbot_map.vision import topics
from lingbot_map.vision.choice import Source, notes_on, sources_in
from lingbot_map.vision.joining import OLDEST_NS, Joiner
from lingbot_map.vision.painter import Painter, warm_up

if TYPE_CHECKING:
    from lingbot_map.vision.stage import Camera


class Still(NamedTuple):
    stamp_ns: int
    image: Message
    info: Message  # the latest when it was recorded


class Film:
    """Whatever is wrong with a camera is a warning: the sweeps then pass as they are."""

    def __init__(self, bag: Bag, settings: Settings) -> None:
        self._mounts, self._painter = Mounts(settings.adapter), Painter()
        self._joiner, self._order = Joiner(self._mounts), RisingStamps[Still]()
        self._camera: Camera | None = None
        self._next: Still | None = None
        self._has_views = False
        self.meter = Meter("camera", self.warnings)
        try:
            self._notes = self._open(bag, settings)
        except InputError as fault:
            self._notes = [f"The camera is not used: {fault}"]

    def joined(self, prepared: Prepared) -> Prepared:
        """With the views that were taken since the sweep before."""
        return self.meter.sweep(self._joined, prepared)

    def keep_shots(self, registered: Registered) -> None:
        self.meter.timed(self._painter.add, registered)

    def painted(self, update: MapUpdate) -> MapUpdate:
        return self.meter.timed(self._painter.painted, update)

    def warnings(self) -> list[str]:
        skipped = self._camera.warnings() if self._camera else []
        if self._order.refused:
            skipped.append(
                f"Images skipped because their stamps repeated or were out of order: {self._order.refused}. "
                "Have the driver stamp each with the time at which it was taken."
            )
        is_explained = skipped and not self._has_views  # so the clock is not to blame
        return self._notes + skipped + ([] if is_explained else self._joiner.warnings())

    def _open(self, bag: Bag, settings: Settings) -> list[str]:
        """Returns what is to be said of the choice of a camera."""
        for tf in filter(None, (each.message for each in bag.read(bag.static))):
            self._mounts.add(tf)
        if not (sources := sources_in(bag, settings.camera, self._mounts.frames())):
            return []
        try:
            from lingbot_map.vision.stage import Camera
        except ImportError:
            return [topics.NO_OPENCV]
        self._camera = Camera(topics.is_rectified(sources[0].images.name))
        self._stills = self._read(bag, sources[0], self._camera)
        warm_up()
        return notes_on(sources)

    def _read(self, bag: Bag, source: Source, camera: "Camera") -> Iterator[Still]:
        info = source.first_info
        with suppress(InputError):  # the reading of the sweeps meets the same damage, and reports it
            for topic, _, message in bag.read([source.images, source.infos]):
                if topic == source.infos:
                    info = message or info
                elif message is None:
                    camera.add(None)
                else:
                    yield from self._order.add(stamp_ns_of(message), Still(stamp_ns_of(message), message, info))
        yield from self._order.flush()

    def _joined(self, prepared: Prepared) -> Prepared:
        stamp_ns = prepared.capture.sweep.stamp_ns
        while self._camera and (still := self._next or next(self._stills, None)):
            self._next, self._joiner.newest_ns = still, still.stamp_ns
            if still.stamp_ns > stamp_ns:
                break
            self._next, self._camera.info = None, still.info
            if stamp_ns - still.stamp_ns <= OLDEST_NS and (view := self._camera.add(still.image)):
                self._joiner.add(view)
                self._has_views = True
        return self._joiner.joined(prepared)
