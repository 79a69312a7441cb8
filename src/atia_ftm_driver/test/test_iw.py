from collections import Counter
from pathlib import Path

import pytest

from atia_core.health import Level
from atia_ftm_driver.backends import iw

ANN = "02:5e:00:00:00:04"


@pytest.fixture
def start(start_radio, iw_program):
    return lambda devices, **more: start_radio(
        kind="iw", interface="wlan9", program=iw_program, devices=devices, rate_hz=100, **more
    )


def requests(program):
    return [line.split("|")[:-1] for line in (program.parent / "requests").read_text().splitlines()]


def test_any_number_of_peers_take_equal_turns_in_fives(start, iw_program):
    heard = start({f"tag{n}": f"02:5e:00:00:00:{n:02x}" for n in range(1, 13)}).hears(60)
    assert set(Counter(it.device for it in heard).values()) <= {4, 5, 6}
    assert {len(request) - 1 for request in requests(iw_program)} == {5}
    for it in heard:
        assert (it.anchor, it.rssi_dbm) == ("roof", -61)
        assert it.range_m == pytest.approx(int(it.device[3:]) * 1.49896, abs=1e-4)


def test_a_request_has_each_peers_own_channel(start, iw_program):
    start({"ann": "02-5E-00-00-00-04 bw=80 cf=5180 cf1=5210", "bob": "025e00000005"}).hears(2)
    command, *peers = requests(iw_program)[0]
    assert command.split()[1:] == ["dev", "wlan9", "measurement", "ftm_request", "/dev/stdin", "timeout=2000"]
    assert peers == [f" {ANN} bw=80 cf=5180 cf1=5210", "02:5e:00:00:00:05 bw=20 cf=2412"]


def test_a_range_is_stamped_when_the_card_measured_it(start, iw_program):
    (iw_program.parent / "slow").touch()
    (first,) = start({"ann": ANN}).hears(1)
    assert first.stamp_ns == pytest.approx(
        int((iw_program.parent / "stamps").read_text().split()[0]), abs=5e7
    )


def test_a_silent_peer_is_named_and_asked_less_often(start, iw_program):
    radio = start({"ann": ANN, "bob": "06:5e:00:00:00:01"})
    assert {it.device for it in radio.hears(15)} == {"ann"}
    status = radio.says("bob: no response")
    assert status.level == Level.WARN
    assert "06:5e" not in repr(status)
    assert sum("06:5e" in "".join(request) for request in requests(iw_program)[:15]) < 8


@pytest.mark.parametrize(
    ("output", "fix"),
    [
        ("command failed: Operation not permitted (-1)", "setcap cap_net_admin"),
        ("command failed: Operation not supported (-95)", "not supported by this card"),
        ("command failed: No such device (-19)", "`iw dev` lists them"),
        (f"Usage: iw {ANN}", "lists `measurement ftm_request`"),
    ],
)
def test_a_refusal_names_its_fix_and_ranging_resumes(start, iw_program, output, fix):
    (iw_program.parent / "error").write_text(output)
    radio = start({"ann": ANN})
    assert (radio.says(fix).level, radio.heard) == (Level.ERROR, [])
    (iw_program.parent / "error").unlink()
    radio.hears(1)
    assert radio.status().level == Level.OK


def test_a_hung_iw_is_ended(start, iw_program, monkeypatch):
    monkeypatch.setattr(iw, "HUNG_S", 0.5)
    (iw_program.parent / "hang").touch()
    radio = start({"ann": ANN})
    radio.says("hung")
    assert not Path("/proc", requests(iw_program)[0][0].split()[0]).exists()
    (iw_program.parent / "hang").unlink()
    radio.hears(1)


def test_a_missing_program_is_named(start, iw_program):
    iw_program.unlink()
    assert start({"ann": ANN}).says("correct `program`").level == Level.ERROR
