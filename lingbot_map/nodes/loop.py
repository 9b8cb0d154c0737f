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

SERVICE_PERIOD_S = 0.2  # each node has seven services, and to wait on them all with every turn would cost too much


class Reader:
    """A subscription. One that does not wake the loop is read only when its owner drains it."""

    def __init__(self, subscription: Subscription, wakes: bool) -> None:
        self.subscription, self.handle, self.wakes = subscription, subscription.handle, wakes
        self.published_ns = 0  # of the latest message, by its publisher's wall clock

    def take(self) -> bool:
        """Hand the oldest message to the callback. False if there is none."""
        subscription = self.subscription
        if (taken := self.handle.take_message(subscription.msg_type, subscription.raw)) is None:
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
        self.context.on_shutdown(self.destroy_node)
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
        self._ticks = [Tick(SERVICE_PERIOD_S, self._serve_calls), *(tick for node in nodes for tick in node.ticks)]
        self._services = {service.handle.pointer: service for node in nodes for service in node.services}
        self._service_handles = [service.handle for service in self._services.values()]
        context = nodes[0].context.handle
        self._topics = bindings.WaitSet(sum(len(node.readers) for node in nodes), 0, 0, 0, 0, 0, context)
        self._calls = bindings.WaitSet(0, 0, 0, 0, len(self._services), 0, context)
        self._due_s = 0.0

    def turn(self) -> None:
        """Wait for work, then serve each topic and timer that has some, once."""
        readers = [reader for node in self._nodes for reader in node.readers if reader.wakes]
        self._topics.clear_entities()
        for reader in readers:
            self._topics.add_subscription(reader.handle)
        self._topics.wait(max(round(1e9 * (self._due_s - monotonic())), 0))
        if ready := self._topics.get_ready_entities("subscription"):
            for reader in readers:
                if reader.handle.pointer in ready:
                    reader.take()
        if (now_s := monotonic()) >= self._due_s:
            for tick in self._ticks:
                if now_s >= tick.due_s:
                    tick.due_s = (now_s // tick.period_s + 1) * tick.period_s  # so that timers share their wake-ups
                    tick.callback()
            self._due_s = min(tick.due_s for tick in self._ticks)

    def _serve_calls(self) -> None:
        self._calls.clear_entities()
        for handle in self._service_handles:
            self._calls.add_service(handle)
        self._calls.wait(0)
        for pointer in self._calls.get_ready_entities("service"):
            _serve(self._services[pointer])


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
