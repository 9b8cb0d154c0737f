"""The loop that serves the nodes of a process.

rclpy's executor rebuilds its wait set in Python for every message, which costs more than the mapping itself. This loop
makes the same calls into rclpy's bindings, but lets fast topics such as the IMU's pile up and be read in batches.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from time import monotonic
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation as bindings
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.service import Service
from rclpy.subscription import Subscription

LONGEST_WAIT_S = 0.25  # a signal does not end a wait


class Reader:
    """A subscription. One that does not wake the loop is read only when its owner drains it."""

    def __init__(self, subscription: Subscription, wakes: bool) -> None:
        self.subscription, self.wakes = subscription, wakes
        self.published_ns = 0  # of the latest message, by its publisher's wall clock

    def take(self) -> bool:
        """Hand the oldest message to the callback. False if there is none."""
        subscription = self.subscription
        if (taken := subscription.handle.take_message(subscription.msg_type, subscription.raw)) is None:
            return False
        self.published_ns = taken[1]["source_timestamp"]
        subscription.callback(taken[0])
        return True

    def drain(self) -> None:
        """Take all that is queued, and no more however fast others come."""
        for _ in range(self.subscription.qos_profile.depth):
            if not self.take():
                return


@dataclass
class Tick:
    period_s: float
    callback: Callable[[], None]
    due_s: float = 0.0


class LoopNode(Node):
    """A node for `Loop`. Its services may answer with a Future."""

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.readers: list[Reader] = []
        self.ticks: list[Tick] = []
        self._clock_readers = [Reader(each, wakes=False) for each in self.subscriptions]  # with use_sim_time

    def read(
        self,
        kind: Any,
        topic: str,
        qos: QoSProfile,
        receive: Callable[[Any], None],
        wakes: bool = True,
        raw: bool = False,
    ) -> Reader:
        self.readers.append(Reader(self.create_subscription(kind, topic, receive, qos, raw=raw), wakes))
        return self.readers[-1]

    def stop_reading(self, reader: Reader) -> None:
        self.readers.remove(reader)
        self.destroy_subscription(reader.subscription)

    def every(self, period_s: float, callback: Callable[[], None]) -> None:
        """A timer on the wall clock, which also runs while simulated time stands still."""
        self.ticks.append(Tick(period_s, callback))

    def now_ns(self) -> int:
        """ROS time."""
        for reader in self._clock_readers:
            reader.drain()
        return self.get_clock().now().nanoseconds


class Loop:
    def __init__(self, nodes: Sequence[LoopNode]) -> None:
        self._nodes = nodes
        self._ticks = [tick for node in nodes for tick in node.ticks]
        self._services = {service.handle.pointer: service for node in nodes for service in node.services}
        readers = sum(len(node.readers) for node in nodes)
        self._wait_set = bindings.WaitSet(readers, 0, 0, 0, len(self._services), 0, nodes[0].context.handle)

    def turn(self) -> None:
        """Wait for work, then serve each topic, service and timer that has some, once."""
        readers = [reader for node in self._nodes for reader in node.readers if reader.wakes]
        wait_set = self._wait_set
        wait_set.clear_entities()
        for reader in readers:
            wait_set.add_subscription(reader.subscription.handle)
        for service in self._services.values():
            wait_set.add_service(service.handle)
        wait_s = min(tick.due_s for tick in self._ticks) - monotonic()
        wait_set.wait(round(1e9 * min(max(wait_s, 0.0), LONGEST_WAIT_S)))

        ready = wait_set.get_ready_entities("subscription")
        for reader in readers:
            if reader.subscription.handle.pointer in ready:
                reader.take()
        for pointer in wait_set.get_ready_entities("service"):
            _serve(self._services[pointer])
        now_s = monotonic()
        for tick in self._ticks:
            if now_s >= tick.due_s:
                tick.due_s = (now_s // tick.period_s + 1) * tick.period_s  # so that timers share their wake-ups
                tick.callback()


def _serve(service: Service) -> None:
    kind: Any = service.srv_type
    request, header = service.handle.service_take_request(kind.Request)
    if header is None:
        return
    response = service.callback(request, kind.Response())
    if isinstance(response, Future):
        response.add_done_callback(lambda done: service.send_response(done.result(), header))
    else:
        service.send_response(response, header)
