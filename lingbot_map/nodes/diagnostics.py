"""Saying what is wrong, in the log and on /diagnostics."""

from collections.abc import Iterable, Mapping
from time import monotonic

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from lingbot_map.nodes.loop import LoopNode
from lingbot_map.nodes.messages import header

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
REMINDER_S = 15.0  # between two log lines about a problem that lasts
NEWS_S = 5.0  # for this long, something that has happened counts as a problem

Problem = tuple[bytes, str]  # its level, and a sentence with cause and cure


class Diagnostics:
    def __init__(self, node: LoopNode) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._name = f"{node.get_namespace()}/{node.get_name()}".lstrip("/")
        self._logged_s: dict[str, float] = {}  # by subject
        self._events: dict[str, tuple[Problem, float]] = {}  # by subject, with when it last happened
        self._totals: list[str] = []

    def note(self, level: bytes, text: str) -> None:
        """Something has just gone wrong."""
        self._events[_subject(text)] = (level, text), monotonic()
        self._log(level, text)

    def report(self, problems: Iterable[Problem], totals: Iterable[str], figures: Mapping[str, object]) -> None:
        """Publish what is wrong now. `totals` are sentences that count mishaps: each is news when it changes."""
        earlier, self._totals = self._totals, list(totals)
        for total in self._totals:
            if total not in earlier:
                self.note(WARN, total)
        current = list(problems)
        for problem in current:
            self._log(*problem)
        current += [problem for problem, when_s in list(self._events.values()) if monotonic() - when_s < NEWS_S]
        current.sort(reverse=True)
        values = [*figures.items(), *(("so far", total) for total in self._totals)]
        status = DiagnosticStatus(
            level=current[0][0] if current else OK,
            name=self._name,
            message=" ".join(text for _, text in current) or "OK",
            hardware_id="lingbot_map",
            values=[KeyValue(key=key, value=str(value)) for key, value in values],
        )
        self._publisher.publish(DiagnosticArray(header=header(self._node.now_ns(), ""), status=[status]))

    def _log(self, level: bytes, text: str) -> None:
        if monotonic() - self._logged_s.get(_subject(text), -REMINDER_S) < REMINDER_S:
            return
        self._logged_s[_subject(text)] = monotonic()
        if level == ERROR:  # rclpy wants a call site for each severity
            self._node.get_logger().error(text)
        else:
            self._node.get_logger().warning(text)


def _subject(text: str) -> str:
    """A sentence without its numbers."""
    return "".join(filter(str.isalpha, text))
