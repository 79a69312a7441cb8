import pytest

from atia_core.health import Level
from atia_ftm_driver.backends import esp32


@pytest.fixture
def start(start_radio, esp32_board):
    def start(tags, devices=None):
        esp32_board.tags = tags
        return start_radio(kind="esp32", port=esp32_board.port, devices=devices or list(tags))

    return start


def links(heard):
    return {(it.device, round(it.range_m, 2)) for it in heard}


def test_listed_tags_are_ranged_in_turn_and_no_others(start, esp32_board):
    radio = start({"t1": 20, "t2": 40, "stranger": 60}, {"ann": "t1", "bob": "t2"})
    radio.hears(4)
    assert [it[1:] for it in radio.heard[:4]] == [
        ("roof", "ann", 3, -58, None),
        ("roof", "bob", 6, -58, None),
    ] * 2
    assert not any("stranger" in command for command in esp32_board.commands)
    assert esp32_board.commands.count("scan") == 1
    assert radio.status().level == Level.OK


def test_a_range_is_stamped_in_the_middle_of_its_measurement(start, esp32_board):
    esp32_board.session_s, esp32_board.report_s = 0.3, 0.3
    (first,) = start({"t1": 20}).hears(1)
    assert first.stamp_ns == pytest.approx(esp32_board.middles_ns[0], abs=7e7)


def test_an_ssid_stays_text(start):
    ssid = '-c 8 "; restart \\'
    assert links(start({ssid: 20}, {"ann": ssid}).hears(1)) == {("ann", 3)}


def test_a_tag_that_is_off_costs_no_turn_and_is_found_later(start, esp32_board, monkeypatch, until):
    monkeypatch.setattr(esp32, "RESCAN_S", (0.2, 0.2))
    radio = start({"t1": 20}, ["t1", "t2"])
    radio.says("t2: a scan does not find it")
    radio.hears(3)
    assert not any("t2" in command for command in esp32_board.commands)
    esp32_board.tags = {"t1": 20, "t2": 40}
    until(lambda: ("t2", 6) in links(radio.heard))
    assert radio.status().level == Level.OK


@pytest.mark.parametrize(
    ("tag", "cause"), [("silent", "t2: no response"), (0, "t2: a success of exactly 0 m")]
)
def test_a_failure_is_named_and_gives_no_range(start, tag, cause):
    radio = start({"t1": 20, "t2": tag})
    assert "02:5e" not in repr(radio.says(cause))
    assert links(radio.hears(4)) == {("t1", 3)}


@pytest.mark.parametrize("trouble", ["hang", "stale"])
def test_a_late_result_is_never_credited_to_the_next_tag(start, esp32_board, monkeypatch, trouble):
    monkeypatch.setattr(esp32, "HUNG_S", 0.3)
    radio = start({"t1": trouble, "t2": 40})
    radio.says("hung")
    esp32_board.tags["t1"] = 20
    radio.hears(4)
    assert "restart" in esp32_board.commands
    assert links(radio.heard) == {("t1", 3), ("t2", 6)}


@pytest.mark.parametrize(
    ("trouble", "fix"), [("crash", "stronger supply"), ("unable", "use an S2, S3 or C3")]
)
def test_a_fault_of_the_board_names_its_fix(start, esp32_board, trouble, fix):
    radio = start({"t1": trouble})
    assert (radio.says(fix).level, radio.heard) == (Level.ERROR, [])
    esp32_board.tags["t1"] = 20
    radio.hears(1)


def test_ranging_resumes_when_the_cable_is_back(start, esp32_board):
    radio = start({"t1": 20})
    radio.hears(1)
    esp32_board.unplug()
    status = radio.says("does not exist; plug the radio in")
    assert "02:5E" not in status.message  # Which its port's name holds.
    esp32_board.plug_in()
    assert links(radio.hears(2)) == {("t1", 3)}


def test_a_port_is_not_shared(start):
    start({"t1": 20}).hears(1)
    assert start({"t1": 20}).says("is in use").level == Level.ERROR


def test_other_firmware_is_named(start_radio, dwm_board):
    start_radio(kind="esp32", port=dwm_board.port, devices=["t1"]).says("example `wifi/ftm`")
