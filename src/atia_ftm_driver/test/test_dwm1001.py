import pytest

from atia_core.health import Level

FIX = "DIST,2,AN0,0A1F,0.00,0.00,0.00,4.25,AN1,0090,0.00,0.00,0.00,11.50"
RANGES = {("roof", "ann", 4.25), ("roof", "bob", 11.5)}


@pytest.fixture
def start(start_radio, dwm_board):
    dwm_board.lines = [FIX]
    listed = {"devices": {"ann": "DW0a1f", "bob": "0090"}}
    return lambda **lists: start_radio(kind="dwm1001", port=dwm_board.port, **(lists or listed))


def links(heard):
    return {it[1:4] for it in heard}


@pytest.mark.parametrize("before", ["just powered", "in its shell", "toggled off", "streaming"])
def test_the_stream_is_turned_on_whatever_state_the_module_is_in(start, dwm_board, before):
    typed = {"in its shell": [], "toggled off": ["lec", "lec"], "streaming": ["lec"]}
    for line in ["", "", *typed[before]] if before in typed else []:
        dwm_board.on_command(line)
    assert links(start().hears(20)) == RANGES


def test_a_stream_that_is_on_but_silent_is_not_toggled_off(start, dwm_board, until):
    for line in ("", "", "lec"):
        dwm_board.on_command(line)
    dwm_board.lines = []
    radio = start()
    radio.says("no module answers")
    until(lambda: dwm_board.commands[-1] == "lec" and dwm_board.streaming)


def test_a_carried_module_is_the_device(start):
    heard = start(anchors={"gate": "0x0A1F", "shed": "0090"}).hears(4)
    assert links(heard) == {("gate", "roof", 4.25), ("shed", "roof", 11.5)}


def test_unlisted_modules_are_counted_so_that_a_typo_shows(start):
    radio = start(devices={"ann": "0A1F", "bob": "0009"})
    assert links(radio.hears(4)) == {("roof", "ann", 4.25)}
    radio.says("not listed are ignored; there are 1, and never heard: bob")


def test_a_garbled_line_gives_no_range_at_all(start, dwm_board):
    dwm_board.lines = [FIX.replace("4.25", "7.77").replace("AN1,0090,0.00,", "AN1,0090,"), FIX]
    radio = start()
    assert links(radio.hears(10)) == RANGES
    assert "0090" not in repr(radio.says("garbled"))


def test_ranging_resumes_after_a_restart_and_after_the_cable_is_back(start, dwm_board):
    radio = start()
    radio.hears(2)
    dwm_board.reset()
    radio.hears(20)
    dwm_board.unplug()
    assert radio.says("plug the radio in").level == Level.ERROR
    dwm_board.reset()
    dwm_board.plug_in()
    assert links(radio.hears(4)) == RANGES


def test_a_module_in_anchor_mode_is_named(start, dwm_board):
    dwm_board.mode = "ani"
    assert start().says("type `nmt`").level == Level.ERROR


def test_a_file_is_no_serial_port(start_radio, tmp_path):
    (tmp_path / "log.txt").touch()
    start_radio(kind="dwm1001", port=tmp_path / "log.txt", devices=["0A1F"]).says("is not a serial port")
