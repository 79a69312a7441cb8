"""Sends measurements to another computer's radio of kind `udp`."""

import math
import secrets
import socket
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from pydantic import ValidationError

from atia_core.errors import InputError
from atia_core.health import Level, Status
from atia_ftm_driver.backends.base import Measurement
from atia_ftm_driver.endpoints import Endpoint
from atia_ftm_driver.formats import packets
from atia_ftm_driver.formats.packets import Answer, Packet, PacketError, Reading

HEARTBEAT_S = 0.5  # An empty packet fetches the ticket, and keeps the clocks aligned.
UNANSWERED_S = 3.0
MOST_WAITING = 2000
RANGES_PER_PACKET = 8  # They fit into one Ethernet frame.


class Forwarder:
    """While the receiver does not answer, ranges wait. They keep the times at which they were measured."""

    def __init__(self, receiver: Endpoint, key: bytes | None) -> None:
        if not receiver.is_loopback and not key:
            raise InputError("Another computer takes only signed ranges. Give --shared-key-file.")
        self._receiver, self._key = receiver, key
        self._name, self._seq, self._answered_seq = secrets.token_urlsafe(9), 0, 0
        self._ticket: str | None = None
        self._sent_s = self._answered_s = -math.inf
        self._socket: socket.socket | None = None
        self._waiting: deque[Measurement] = deque(maxlen=MOST_WAITING)
        self._count = 0
        self._trouble = ""

    def drain(self) -> bool:
        """Gives the receiver a moment to answer. False if ranges are still waiting then."""
        deadline_s = time.monotonic() + 2 * HEARTBEAT_S
        while self._waiting and time.monotonic() < deadline_s:
            time.sleep(HEARTBEAT_S / 10)
            self.send(())
        return not self._waiting

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def send(self, measurements: Iterable[Measurement]) -> None:
        """Call this several times a second, with or without measurements."""
        self._waiting.extend(it for it in measurements if math.isfinite(it.range_m))
        try:
            self._take_answers()
            while self._waiting and self._is_answered:
                batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), RANGES_PER_PACKET))]
                self._send_packet(batch)
            if time.monotonic() - self._sent_s > HEARTBEAT_S:
                self._send_packet([])
        except OSError as error:
            self._trouble, self._answered_s = f"{error.strerror}: ", -math.inf
            self.close()  # The network may come up later, or the name lead to another address.

    def status(self) -> Status:
        values = {"sent": self._count}
        if self._is_answered:
            return Status("sending", Level.OK, "the receiver answers", values)
        advice = "check its `listen`, its firewall, and that both have the same key"
        return Status(
            "sending", Level.ERROR, f"the receiver does not answer; {self._trouble}{advice}", values
        )

    @property
    def _is_answered(self) -> bool:
        return time.monotonic() - self._answered_s < UNANSWERED_S

    def _take_answers(self) -> None:
        with suppress(BlockingIOError):
            while self._socket:
                with suppress(PacketError, ValidationError):
                    datagram = self._socket.recv(packets.LARGEST_PACKET)
                    answer = Answer.model_validate_json(packets.opened(datagram, self._key))
                    if answer.sender == self._name and answer.seq > self._answered_seq:
                        self._ticket, self._answered_seq = answer.ticket, answer.seq
                        self._answered_s, self._trouble = time.monotonic(), ""

    def _send_packet(self, measurements: list[Measurement]) -> None:
        self._seq, self._sent_s = self._seq + 1, time.monotonic()
        self._socket = self._socket or self._connect()
        # By the steady clock, so that a step of this computer's system clock does not move later ranges.
        sent_ms, now_ns = time.monotonic() * 1e3, time.time_ns()
        readings = [
            Reading.model_construct(
                **{name: value for name, value in it._asdict().items() if name != "stamp_ns"},
                t_ms=round(sent_ms - (now_ns - it.stamp_ns) / 1e6, 2),
            )
            for it in measurements
        ]
        packet = Packet(
            sender=self._name, seq=self._seq, ticket=self._ticket, sent_ms=sent_ms, ranges=readings
        )
        self._socket.send(packets.sealed(packet, self._key))
        self._count += len(readings)

    def _connect(self) -> socket.socket:
        # IPv4 first, as the receiver listens on it unless it is told otherwise.
        family, kind, _, _, address = min(socket.getaddrinfo(*self._receiver, type=socket.SOCK_DGRAM))
        self._socket = socket.socket(family, kind)
        self._socket.setblocking(False)
        self._socket.connect(address)
        return self._socket
