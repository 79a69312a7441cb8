"""Ranges that others have measured, as JSON over UDP."""

import errno
import secrets
import socket
import time
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from threading import Event
from typing import Any

from atia_core.errors import InputError
from atia_ftm_driver.backends.base import Listening, Measurement, Miss, Report
from atia_ftm_driver.endpoints import read_endpoint
from atia_ftm_driver.formats import packets
from atia_ftm_driver.formats.packets import Answer, Packet, PacketError
from atia_ftm_driver.formats.repeats import Repeats
from atia_ftm_driver.peers import read_peers
from atia_ftm_driver.roster import Roster
from atia_ftm_driver.sender_clock import SenderClock
from atia_ftm_driver.settings import UdpSettings

POLL_S = 0.2
MOST_SENDERS = 1024
AGES_NS = (-(10**8), 60 * 10**9)  # How long before its packet a range may have been measured.

_BINDING_FAULTS = {
    errno.EADDRINUSE: "is in use; stop the other listener, or choose another port",
    errno.EACCES: "may not be opened; choose a port above 1023",
}


@dataclass
class _Sender:
    seq: int | None = None
    clock: SenderClock | None = None


class Udp:
    """A signed packet counts once. It must carry the current ticket, and a `seq` above its sender's last.

    The ticket is drawn anew whenever those last numbers are forgotten, so an old packet never has it. That
    needs no file, and no clock that the two sides agree on.
    """

    caveat: str | None = None

    def __init__(self, name: str, settings: UdpSettings) -> None:
        self._settings = settings
        self._roster = Roster(name, read_peers(settings.devices), read_peers(settings.anchors), carried=True)
        self._repeats = Repeats(trust_times=True)
        self._forget_senders()

    def measure(self, stop: Event) -> Iterator[Report]:
        key = packets.read_key(path) if (path := self._settings.shared_key_file) else None
        with self._bound_socket() as listener:
            yield Listening(f"none arrives; send to {self._settings.listen}, and let it through the firewall")
            while not stop.is_set():
                try:
                    datagram, origin = listener.recvfrom(packets.LARGEST_PACKET)
                    yield from self._receive(datagram, key, listener, origin)
                except TimeoutError:
                    continue
                except PacketError as error:
                    yield Miss(str(error))

    def _bound_socket(self) -> socket.socket:
        endpoint = read_endpoint(self._settings.listen)
        listener = socket.socket(
            socket.AF_INET6 if ":" in endpoint.host else socket.AF_INET, socket.SOCK_DGRAM
        )
        try:
            listener.bind(endpoint)
        except OSError as error:
            listener.close()
            cause = _BINDING_FAULTS.get(error.errno or 0, "is not an address of this computer; see `ip addr`")
            raise InputError(f"{self._settings.listen} {cause}") from None
        listener.settimeout(POLL_S)
        return listener

    def _receive(
        self, datagram: bytes, key: bytes | None, listener: socket.socket, origin: Any
    ) -> Iterator[Measurement | Miss]:
        # Unlike the system's clock, this one is never stepped, and runs on while the computer sleeps.
        arrival_ns, now_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME), time.time_ns()
        packet = packets.parse_packet(packets.opened(datagram, key))
        if len(self._senders) >= MOST_SENDERS:
            self._forget_senders()
        if packet.sender is not None and packet.seq is not None:
            answer = Answer(sender=packet.sender, seq=packet.seq, ticket=self._ticket)
            with suppress(OSError):  # Its sender will ask again.
                listener.sendto(packets.sealed(answer, key), origin)
        if key and packet.ticket != self._ticket and not packet.ranges:  # It has asked for the ticket.
            return
        sender = self._vouched_sender(packet) if key else self._sender(packet)
        sent_ns, delay_ns = _timing(packet, sender, arrival_ns)
        for reading in packet.ranges:
            result = self._repeats.screened(reading.result())
            age_ns = 0 if result.clock_ns is None or sent_ns is None else sent_ns - result.clock_ns
            if not AGES_NS[0] <= age_ns <= AGES_NS[1]:
                result = result.failed("its `t_ms` is far from `sent_ms`; take both from one clock")
            yield self._roster.admit(result, now_ns - delay_ns - max(age_ns, 0))

    def _vouched_sender(self, packet: Packet) -> _Sender:
        if packet.sender is None or packet.seq is None:
            raise PacketError("a signed packet has no `sender` or no `seq`; see docs/radios.md")
        if packet.ticket != self._ticket:
            raise PacketError(
                "a packet has an old ticket, and may be a replay; a sender takes up the new one"
            )
        sender = self._sender(packet)
        if sender.seq is not None and packet.seq <= sender.seq:
            raise PacketError(
                "a packet is replayed or overtaken; a sender that restarts needs a new `sender`"
            )
        sender.seq = packet.seq
        return sender

    def _sender(self, packet: Packet) -> _Sender:
        """A phone that only sends its own ranges need not name itself twice."""
        name = packet.sender or tuple(reading.device for reading in packet.ranges[:1])
        return self._senders.setdefault(name, _Sender())

    def _forget_senders(self) -> None:
        self._senders: dict[Hashable, _Sender] = {}
        self._ticket = secrets.token_urlsafe(12)


def _timing(packet: Packet, sender: _Sender, arrival_ns: int) -> tuple[int | None, int]:
    """When it was sent by its sender's clock, and how much longer it took than the quickest packets do."""
    times_ms = [reading.t_ms for reading in packet.ranges if reading.t_ms is not None]
    sent_ms = max(times_ms, default=None) if packet.sent_ms is None else packet.sent_ms
    if sent_ms is None:
        return None, 0
    sent_ns = round(sent_ms * 1e6)
    sender.clock = sender.clock or SenderClock(sent_ns, arrival_ns)
    offset_ns = sender.clock.offset_ns(sent_ns, arrival_ns)
    if offset_ns is None:
        raise PacketError("a packet is over 2 s late; the network has stalled, or its sender has restarted")
    return sent_ns, arrival_ns - sent_ns - offset_ns
