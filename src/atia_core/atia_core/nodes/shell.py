"""The life of a node: checked settings, diagnostics each second, and a clean end on Ctrl-C."""

import gc
import math
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterable
from threading import Event

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer

from atia_core.errors import InputError
from atia_core.health import Level, Status, gist

EXIT_BAD_INPUT = 2
DISCOVERY_S = 2.5  # Until then, a silent topic is no news for the log.
REPEAT_S = 30.0


class Shell(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.stopping = Event()
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged: dict[str, tuple[str, float]] = {}
        self._started_s = time.monotonic()
        self.every(1.0, self._report)  # REP 107
        self.every(0.25, lambda: None)  # Wakes the executor, so that it notices a signal.

    def statuses(self) -> Iterable[Status]:
        raise NotImplementedError

    def close(self) -> None:
        """Finish what is under way. Raises InputError if the node has failed at its job."""

    def every(self, period_s: float, callback: Callable[[], object]) -> Timer:
        """By the steady clock, which runs on while a bag is paused or has not begun."""
        return self.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def from_system_time(self, stamp_ns: int) -> int:
        """A driver's stamp by the node's clock, which may be simulated."""
        clock = self.get_clock()
        return (
            max(stamp_ns + clock.now().nanoseconds - time.time_ns(), 0)
            if clock.ros_time_is_active
            else stamp_ns
        )

    def spin_while(self, condition: Callable[[], object]) -> None:
        while condition():
            self.executor.spin_once()

    def _report(self) -> None:
        statuses = list(self.statuses())
        message = DiagnosticArray(status=[self._diagnostic(status) for status in statuses])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)
        if time.monotonic() - self._started_s > DISCOVERY_S and not self.stopping.is_set():
            for status in statuses:
                self._log(status)

    def _diagnostic(self, status: Status) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=bytes([status.level]),
            name=f"{self.get_fully_qualified_name().lstrip('/')}: {status.part}",
            message=status.message,
            hardware_id=socket.gethostname(),
            values=[KeyValue(key=key, value=str(value)) for key, value in status.values.items()],
        )

    def _log(self, status: Status) -> None:
        """Each change, and a lasting fault now and then."""
        news, logged_s = self._logged.get(status.part, ("", -math.inf))
        if news == gist(status.message) and not (status.level and time.monotonic() - logged_s > REPEAT_S):
            return
        self._logged[status.part] = gist(status.message), time.monotonic()
        line = f"{status.part}: {status.message}"
        match status.level:  # rclpy ties a severity to the line that logs it.
            case Level.OK:
                self.get_logger().info(line)
            case Level.WARN:
                self.get_logger().warning(line)
            case Level.ERROR:
                self.get_logger().error(line)


def run(make_node: Callable[[], Shell]) -> None:
    """rclpy's own signal handler would end the context before the node could publish its last messages."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    stopping = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    executor = SingleThreadedExecutor()  # The multi-threaded one drops images, and burns a core.
    try:
        node = make_node()
        executor.add_node(node)
        gc.freeze()  # A full collection of the libraries' objects would take longer than a frame.
        try:
            node.spin_while(lambda: not stopping.is_set() and not node.stopping.is_set())
        finally:
            node.stopping.set()
            node.close()
            node.destroy_node()
    except InputError as error:
        rclpy.logging.get_logger("atia").fatal(str(error))
        sys.exit(EXIT_BAD_INPUT)
    finally:
        executor.shutdown()
        rclpy.try_shutdown()
