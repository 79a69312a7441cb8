import hmac
import json
import socket
import time
from contextlib import closing

import pytest

from atia_core.errors import InputError
from atia_core.health import Level
from atia_ftm_driver.backends import udp
from atia_ftm_driver.backends.base import Measurement
from atia_ftm_driver.endpoints import Endpoint
from atia_ftm_driver.forwarder import Forwarder

KEY = b"0123456789abcdef" * 4


class Phone:
    """Written from docs/radios.md alone."""

    def __init__(self, port, key=None, name="phone-1"):
        self.key, self.name, self.seq, self.ticket = key, name, 0, None
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.settimeout(10)
        self.socket.connect(("127.0.0.1", port))

    def send(self, *ranges, **more):
        self.seq += 1
        packet = {"sender": self.name, "seq": self.seq, "ticket": self.ticket, "ranges": ranges} | more
        datagram = json.dumps(packet).encode()
        if self.key:
            datagram = hmac.new(self.key, datagram, "sha256").hexdigest().encode() + b" " + datagram
        self.socket.send(datagram)
        return datagram

    def greet(self):
        self.send()
        while (answer := json.loads(self.socket.recv(999)[65:]))["seq"] != self.seq:
            pass
        self.ticket = answer["ticket"]
        return self


def reading(range_m, **more):
    return {"anchor": "gate", "device": "ann", "range_m": range_m} | more


@pytest.fixture
def listen(start_radio, free_port, tmp_path):
    def listen(key=None, **more):
        if key:
            (tmp_path / "key").write_bytes(key + b"\r\n")
            more["shared_key_file"] = tmp_path / "key"
        radio = start_radio(**{"kind": "udp", "listen": free_port, "devices": ["ann", "bob"]} | more)
        radio.says("none arrives")
        return radio

    return listen


@pytest.fixture
def phone(free_port):
    phones = []
    yield lambda *arguments: phones.append(Phone(free_port, *arguments)) or phones[-1]
    for each in phones:
        each.socket.close()


def ranges_until(radio, until, last_m):
    until(lambda: radio.heard and radio.heard[-1].range_m == last_m)
    return [it.range_m for it in radio.heard]


def test_the_least_packet_is_stamped_as_it_arrives(listen, phone, until):
    radio, before_ns = listen(), time.time_ns()
    phone().socket.send(b'{"ranges": [{"anchor": "gate", "device": "ann", "range_m": -0.4}]}')
    (heard,) = until(lambda: radio.heard)
    assert heard[1:] == ("gate", "ann", -0.4, None, None)
    assert before_ns <= heard.stamp_ns <= time.time_ns()
    assert radio.status().level == Level.OK


def test_each_senders_clock_is_aligned_and_a_delay_is_taken_out(listen, phone, until):
    radio, start_ns = listen(), time.time_ns()
    ann, bob = phone(None, "a"), phone(None, "b")
    ann.send(reading(1, t_ms=4_600), sent_ms=5_000)
    bob.send(reading(2, device="bob", t_ms=9e8), sent_ms=9e8)
    time.sleep(0.5)
    ann.send(reading(3, t_ms=5_010), sent_ms=5_010)  # It has been under way for half a second.
    ranges_until(radio, until, 3)
    assert [(it.stamp_ns - start_ns) / 1e9 for it in radio.heard] == pytest.approx([-0.4, 0, 0], abs=0.15)


def test_repeats_strangers_and_nonsense_give_no_range(listen, phone, until):
    radio, sender = listen(anchors={"gate": "02:5E:00:00:00:09"}), phone()
    good = reading(4, anchor="02:5e:00:00:00:09", t_ms=70)
    sender.send(good, good, good | {"range_m": 0, "t_ms": 71}, good | {"range_m": 5, "t_ms": 9e5}, sent_ms=80)
    for nonsense in (b"\xff\x00", b"[" * 9000, b'{"ranges": [{"anchor": "02:5e:00"}]}'):
        sender.socket.send(nonsense)
    sender.send(good | {"range_m": float("nan")})
    sender.send(good | {"device": "02:5e:00:00:00:77"}, good | {"device": "Bob"}, good | {"range_m": 6})
    assert ranges_until(radio, until, 6) == [4, 6]
    assert {it.anchor for it in radio.heard} == {"gate"}
    assert "02:5e" not in repr(radio.says("there are 2, and never heard: bob"))
    assert [radio.counted(cause) for cause in ("repeat", "malformed", "far from")] == [1, 4, 1]


def test_with_a_key_only_signed_packets_count_and_each_once(listen, phone, until):
    radio, sender = listen(KEY), phone(KEY).greet()
    first = sender.send(reading(1))
    sender.socket.send(first)
    sender.socket.send(first.replace(b'"range_m": 1', b'"range_m": 7'))
    phone().send(reading(8), ticket=sender.ticket)
    phone(b"another key" * 4).send(reading(9), ticket=sender.ticket)
    sender.send(reading(2))
    assert ranges_until(radio, until, 2) == [1, 2]
    assert [radio.counted(cause) for cause in ("replayed", "is wrong", "not signed")] == [1, 2, 1]


def test_a_replay_is_refused_after_the_receiver_restarts(listen, phone, until):
    radio, sender = listen(KEY), phone(KEY).greet()
    old = sender.send(reading(1))
    ranges_until(radio, until, 1)
    radio.close()
    radio = listen(KEY)
    sender.socket.send(old)
    sender.greet().send(reading(2))
    assert ranges_until(radio, until, 2) == [2]


def test_a_replay_is_refused_after_its_sender_reboots(listen, phone, until):
    radio = listen(KEY)
    old = phone(KEY, "first boot").greet().send(reading(1, t_ms=9e6))
    rebooted = phone(KEY, "second boot").greet()
    rebooted.send(reading(2, t_ms=50))
    rebooted.socket.send(old)
    rebooted.send(reading(3, t_ms=60))
    assert ranges_until(radio, until, 3) == [1, 2, 3]


def test_a_replay_is_refused_after_its_sender_is_forgotten(listen, phone, until, monkeypatch):
    monkeypatch.setattr(udp, "MOST_SENDERS", 3)
    radio, sender = listen(KEY), phone(KEY).greet()
    old = sender.send(reading(1))
    for number in range(4):
        phone(KEY, f"other {number}").greet().send()
    sender.socket.send(old)
    sender.greet().send(reading(2))
    assert ranges_until(radio, until, 2) == [1, 2]


def test_a_busy_port_and_a_missing_key_name_their_fix(listen, start_radio, free_port, tmp_path):
    first = listen()
    second = start_radio(kind="udp", listen=free_port, devices=["ann"])
    assert second.says("is in use").level == Level.ERROR
    first.close()
    second.says("none arrives")
    start_radio(kind="udp", listen=free_port, devices=["ann"], shared_key_file=tmp_path / "no").says(
        "openssl"
    )


def test_forwarded_ranges_keep_their_stamps_and_wait_for_the_receiver(listen, free_port, until):
    sent = [Measurement(time.time_ns() - n * 10**8, "shed", "ann", 30.0 + n, -70.0, 0.5) for n in range(20)]
    with closing(Forwarder(Endpoint("127.0.0.1", free_port), KEY)) as forwarder:
        forwarder.send(sent)
        assert forwarder.status().level == Level.ERROR
        radio = listen(KEY)
        until(lambda: forwarder.send([]) or len(radio.heard) == 20)
        assert [it[1:] for it in radio.heard] == [it[1:] for it in sent]
        assert [it.stamp_ns for it in radio.heard] == pytest.approx([it.stamp_ns for it in sent], abs=1e8)
        assert (forwarder.status().level, radio.status().level) == (Level.OK, Level.OK)

        radio.close()
        radio = listen(KEY)
        until(lambda: forwarder.send([sent[0]._replace(stamp_ns=time.time_ns())]) or radio.heard)


def test_nothing_unsigned_is_sent_beyond_loopback(free_port):
    with pytest.raises(InputError, match="only signed"):
        Forwarder(Endpoint("0.0.0.0", free_port), None)
