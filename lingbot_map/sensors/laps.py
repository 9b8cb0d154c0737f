"""Noticing that time has begun again, as when a bag loops or a simulator is reset."""

from lingbot_map.sensors.messages import CLOUD, IMU, Message, stamp_ns_of

BACK_NS = 500_000_000  # a stamp that is less far behind is merely out of order
MOST_HELD = {CLOUD: 2, IMU: 2000}  # one more cloud is a new lap; one more IMU message is a fault of its clock


class Laps:
    """Holds back the messages from the past, until it is clear whether they are strays or begin a new lap."""

    def __init__(self) -> None:
        self._held: dict[str, list[tuple[str, Message]]] = {CLOUD: [], IMU: []}

    def add(
        self, msgtype: str, message: Message | None, newest_ns: int | None
    ) -> tuple[bool, list[tuple[str, Message]]]:
        """Whether a new lap begins, and the messages to go on with. `newest_ns` is the sensor's latest good stamp."""
        held = self._held[msgtype]
        held.append((msgtype, message))
        if message is None or newest_ns is None or not 0 < stamp_ns_of(message) < newest_ns - BACK_NS:
            return False, self._release(msgtype)
        if len(held) <= MOST_HELD[msgtype]:
            return False, []
        if msgtype == IMU:
            return False, self._release(IMU)
        return True, self._release(IMU) + self._release(CLOUD)

    def _release(self, msgtype: str) -> list[tuple[str, Message]]:
        held, self._held[msgtype] = self._held[msgtype], []
        return held
